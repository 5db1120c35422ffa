"""Fitting ridge heads, by whichever solver suits the number of essays. The intercept has no penalty."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from essay_scoring.training.ridge.exact import RidgeFit, fit_exact
from essay_scoring.training.ridge.subspace import fit_in_subspace

LARGEST_EXACT = 4000  # essays: the exact fit holds several squares of this size


@dataclass
class LazyFeatures:
    """A matrix with a row for each essay, which may be too large to hold."""

    rows: Callable[[list[int]], Tensor]

    def __getitem__(self, rows: list[int]) -> Tensor:
        return self.rows(rows)


def fit_ridge(features: Tensor | LazyFeatures, labels: Sequence[float]) -> RidgeFit:
    """The fit whose penalty has the least leave-one-out error."""
    return fit_ridges(features, [labels])[0]


def fit_ridges(features: Tensor | LazyFeatures, label_sets: Sequence[Sequence[float] | np.ndarray]) -> list[RidgeFit]:
    """A fit for each set of labels, in which NaN is a missing label. Sets with the same gaps share their work."""
    labels = torch.tensor(np.array(label_sets), dtype=torch.float64)
    is_known = ~labels.isnan()
    fits: dict[int, RidgeFit] = {}
    for pattern in is_known.unique(dim=0):
        sets = (is_known == pattern).all(1).nonzero()[:, 0].tolist()
        essays = pattern.nonzero()[:, 0].tolist()
        fits.update(zip(sets, _fit_on(features, essays, labels[sets][:, essays]), strict=True))
    return [fits[position] for position in range(len(labels))]


def _fit_on(features: Tensor | LazyFeatures, essays: list[int], label_sets: Tensor) -> list[RidgeFit]:
    is_narrow = isinstance(features, Tensor) and features.shape[1] <= LARGEST_EXACT  # it then squares the features
    if is_narrow or len(essays) <= LARGEST_EXACT:
        return fit_exact(features[essays].cpu(), label_sets)
    return fit_in_subspace(lambda rows: features[[essays[row] for row in rows]].cpu(), label_sets)
