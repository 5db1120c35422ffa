"""Agreement between a model's scores and people's."""

import numpy as np
from numpy.typing import ArrayLike

from essay_scoring.data.scales import infer_scale
from essay_scoring.errors import InputError
from essay_scoring.evaluation.kappa_metric import QuadraticWeightedKappa
from essay_scoring.evaluation.statistics import correlation, kappa
from essay_scoring.reading.scale import ScoreScale


def agreement(human: ArrayLike, predicted: ArrayLike, continuous: ArrayLike, scale: ScoreScale) -> dict[str, float]:
    """QWK and exact and adjacent agreement of the rounded scores; r and RMSE of the unrounded ones."""
    steps_apart = np.rint(np.abs(np.subtract(predicted, human)) / scale.score_step)
    return {
        **QuadraticWeightedKappa().compute(predictions=predicted, references=human, scale=scale.scores),
        "exact_agreement": float(np.mean(steps_apart == 0)),
        "adjacent_agreement": float(np.mean(steps_apart <= 1)),
        "pearson": float(correlation(np.array(human), np.array(continuous))),
        "rmse": float(np.sqrt(np.mean(np.square(np.subtract(human, continuous))))),
    }


def qwk(human: ArrayLike, predicted: ArrayLike) -> float:
    """Quadratic weighted kappa over the whole scale, so that a score which nobody got still counts as a step."""
    try:
        scores = np.array([np.asarray(human), np.asarray(predicted)], dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError("qwk takes two lists of numbers, with one from each for every essay.") from error
    if scores.ndim != 2 or not scores.size or not np.isfinite(scores).all():
        raise InputError("qwk takes two lists of numbers, with none missing.")
    if not _lie_on_a_scale(np.unique(scores).tolist()):
        raise InputError("These scores lie on no short, even scale. Round the predictions to marks first.")
    return float(kappa(*scores))


def _lie_on_a_scale(scores: list[float]) -> bool:
    try:
        scale = infer_scale(scores)
    except InputError:
        return False
    return all(score in scale for score in scores)
