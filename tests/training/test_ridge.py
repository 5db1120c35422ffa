import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from essay_scoring.training.ridge import fit as fitting
from essay_scoring.training.ridge import subspace
from essay_scoring.training.ridge.exact import PENALTIES
from essay_scoring.training.ridge.fit import LazyFeatures, fit_ridge, fit_ridges


def problem(essays, width):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(essays, width)) / width**0.5 + 0.1
    return features, features @ rng.normal(size=width) + rng.normal(size=essays) * 0.3 + 2


def assert_same(fit, features, labels, penalty, tolerance=1e-8):
    reference = Ridge(penalty).fit(features, labels)
    assert fit.penalty == penalty
    assert (*fit.weights, fit.intercept) == pytest.approx((*reference.coef_, reference.intercept_), abs=tolerance)
    held_out = cross_val_predict(Ridge(penalty), features, labels, cv=LeaveOneOut())
    assert fit.leave_one_out == pytest.approx(held_out, abs=tolerance)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-8), (torch.float32, 1e-4)])
@pytest.mark.parametrize("width", [2, 30, 90])
def test_ridge_matches_scikit_learn(width, dtype, tolerance):
    features, labels = problem(30, width)
    fit = fit_ridge(torch.tensor(features, dtype=dtype), labels)
    assert_same(fit, features, labels, RidgeCV(PENALTIES).fit(features, labels).alpha_, tolerance)


def test_each_set_of_labels_is_fitted_on_the_essays_that_have_one():
    features, labels = problem(30, 40)
    label_sets = np.array([labels, labels**2, -labels])
    label_sets[1, ::3] = np.nan
    for fit, row in zip(fit_ridges(torch.tensor(features), label_sets), label_sets, strict=True):
        kept = features[~np.isnan(row)], row[~np.isnan(row)]
        assert_same(fit, *kept, RidgeCV(PENALTIES).fit(*kept).alpha_)


@pytest.mark.parametrize("width", [8, 50])
def test_very_many_essays_are_fitted_within_a_sample_s_directions(monkeypatch, width):
    monkeypatch.setattr(fitting, "LARGEST_EXACT", 20)
    monkeypatch.setattr(subspace, "DIRECTIONS", 20)
    monkeypatch.setattr(subspace, "AT_ONCE", 7)
    features, labels = problem(39, width)
    fit = fit_ridge(LazyFeatures(lambda rows: torch.tensor(features[rows]).float()), labels)
    projected = features @ np.linalg.pinv(features[::2]) @ features[::2]
    assert_same(fit, projected, labels, RidgeCV(PENALTIES).fit(projected, labels).alpha_, 1e-3)
