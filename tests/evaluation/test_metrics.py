import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from essay_scoring.data.scales import infer_scale
from essay_scoring.errors import InputError
from essay_scoring.evaluation.kappa_metric import QuadraticWeightedKappa
from essay_scoring.evaluation.metrics import agreement
from essay_scoring.reading.scale import ScoreScale


def qwk(predictions, references, scale):
    return QuadraticWeightedKappa().compute(predictions=predictions, references=references, scale=scale.scores)["qwk"]


def test_qwk_counts_a_score_that_never_occurs():
    # The mean squared gap is 1 as paired, and 50/16 over all 16 pairings. Without the 3, QWK would be .80.
    assert qwk([1, 2, 4, 4], [1, 2, 2, 4], ScoreScale(1, 4)) == pytest.approx(1 - 1 / (50 / 16)) == 0.68


@pytest.mark.parametrize(
    "scale", [ScoreScale(2, 12), ScoreScale(1, 5, 0.5), ScoreScale(-40, 60, 20), ScoreScale(0, 1, 0.1)]
)
def test_qwk_matches_scikit_learn_and_the_definition(scale):
    rng, points = np.random.default_rng(0), np.array(scale.scores)
    for _ in range(5):
        first, second = rng.integers(len(points), size=(2, 12))
        a, b = points[first], points[second]
        ours = qwk(a, b, scale)
        assert ours == pytest.approx(cohen_kappa_score(first, second, labels=range(len(points)), weights="quadratic"))
        assert ours == pytest.approx(1 - np.mean((a - b) ** 2) / np.mean((a[:, None] - b) ** 2))


def test_constant_scores_give_zero_not_nan():
    assert qwk([2, 2], [2, 2], ScoreScale(0, 3)) == qwk([2, 2], [1, 3], ScoreScale(0, 3)) == 0
    assert agreement([1, 3], [2, 2], [2.0, 2.0], ScoreScale(0, 3))["pearson"] == 0


def test_a_score_off_the_scale_is_an_error():
    with pytest.raises(ValueError, match=r"2\.5"):
        qwk([1, 2.5], [1, 2], ScoreScale(0, 3))


def test_two_metrics_at_once_share_no_file(tmp_path):
    first, second = (QuadraticWeightedKappa(cache_dir=str(tmp_path)) for _ in range(2))
    first.add_batch(predictions=[0, 1], references=[0, 1])
    second.add_batch(predictions=[0, 1], references=[1, 0])
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    assert (first.compute(scale=[0, 1]), second.compute(scale=[0, 1])) == ({"qwk": 1}, {"qwk": -1})


def test_the_other_figures_by_hand():
    figures = agreement([1, 2, 3], [1, 2.5, 2], [1, 3, 2], ScoreScale(1, 5, 0.5))
    expected = {"exact_agreement": 1 / 3, "adjacent_agreement": 2 / 3, "pearson": 0.5, "rmse": (2 / 3) ** 0.5}
    assert {name: figures[name] for name in expected} == pytest.approx(expected)


def test_inferring_a_scale():
    assert infer_scale([1, 2.5, 4]) == ScoreScale(1, 4, 1.5)
    assert infer_scale([1, 1.5, 4]) == ScoreScale(1, 4, 0.5)
    assert infer_scale([-20, 40, 0]) == ScoreScale(-20, 40, 20)
    assert infer_scale([0.1, 0.3, 0.4]).scores == [0.1, 0.2, 0.3, 0.4]
    assert infer_scale([2, 4], [1, 6]) == ScoreScale(1, 6, 1)
    with pytest.raises(InputError, match="mistyped"):
        infer_scale([1, 2, 3.3333])
