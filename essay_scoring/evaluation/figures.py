"""From a model's outputs to scores and figures."""

from collections.abc import Sequence

import numpy as np

from essay_scoring.evaluation.metrics import agreement
from essay_scoring.reading.scale import TOLERANCE, ScoreScale


def to_scores(scale: ScoreScale, outputs: Sequence[float], calibrated: bool = True) -> tuple[list[float], list[float]]:
    """The predicted scores and the continuous scores."""
    continuous = [scale.continuous_score(output, calibrated) for output in outputs]
    return list(map(scale.nearest_score, continuous)), continuous


def figures(
    scale: ScoreScale, outputs: Sequence[float], human: Sequence[float], marking: ScoreScale
) -> dict[str, float]:
    """`marking` holds every human score, which the model's `scale` may not."""
    return {
        **agreement(human, *to_scores(scale, outputs), marking),
        "qwk_uncalibrated": agreement(human, *to_scores(scale, outputs, calibrated=False), marking)["qwk"],
        "loss": float(np.mean(np.square(np.subtract(outputs, scale.to_unit(human))))),
    }


def interval_figures(intervals: Sequence[tuple[float, float]], human: Sequence[float]) -> dict[str, float]:
    low, high = np.transpose(intervals)
    covered = (low - TOLERANCE <= human) & (human <= high + TOLERANCE)
    return {"interval_coverage": float(covered.mean()), "interval_width": float(np.mean(high - low))}
