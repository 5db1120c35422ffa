"""From a model's outputs to scores and figures."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from essay_scoring.calibration import calibrated
from essay_scoring.examples import Examples
from essay_scoring.metrics import agreement
from essay_scoring.scale import TOLERANCE, Scale
from modeling_aes import BertForEssayScoring, EssayScoringConfig, ScoreScale


def to_scores(scale: ScoreScale, outputs: Sequence[float], calibrated: bool = True) -> tuple[list[float], list[float]]:
    """The predicted scores and the continuous scores."""
    continuous = [scale.continuous_score(output, calibrated) for output in outputs]
    return list(map(scale.nearest_score, continuous)), continuous


def figures(scale: ScoreScale, outputs: Sequence[float], examples: Examples, marking: Scale) -> dict[str, float]:
    uncalibrated = agreement(examples.scores, *to_scores(scale, outputs, calibrated=False), marking)
    return {
        **agreement(examples.scores, *to_scores(scale, outputs), marking),
        "qwk_uncalibrated": uncalibrated["qwk"],
        "loss": float(np.mean(np.square(np.subtract(outputs, examples.labels)))),
    }


def interval_figures(config: EssayScoringConfig, outputs: Sequence[float], examples: Examples) -> dict[str, float]:
    low, high = np.transpose(list(map(config.interval, to_scores(config.scale, outputs)[1])))
    covered = (low - TOLERANCE <= examples.scores) & (examples.scores <= high + TOLERANCE)
    return {"interval_coverage": float(covered.mean()), "interval_width": float(np.mean(high - low))}


def flag_figures(model: BertForEssayScoring, examples: Examples) -> dict[str, Any]:
    flags = [model.screen.flags(essay, model.config.flag_limits) for essay in examples.essays]
    return {
        "flagged": sum(map(bool, flags)) / len(flags),
        "flags": dict(Counter(name for raised in flags for name in raised)),
    }


def candidate_figures(
    config: EssayScoringConfig, validation: Examples, calibrate: bool, outputs: Sequence[float]
) -> dict[str, float]:
    """Validation figures of a model in training, calibrated as it would be if it were the one saved."""
    marking = Scale(config.score_min, config.score_max, config.score_step)
    scale = calibrated(marking, outputs, validation.labels) if calibrate else config.scale
    return figures(scale, outputs, validation, marking)
