"""What held-out predictions decide: the line that undoes regression's pull to the mean, and the interval's radius."""

import math
from collections.abc import Sequence

import numpy as np

from essay_scoring.errors import TrainingError
from essay_scoring.evaluation.statistics import correlation
from essay_scoring.reading.scale import ScoreScale
from modeling_aes import EssayScoringConfig

COVERAGE = 0.9


def fit_line(outputs: Sequence[float], labels: Sequence[float]) -> tuple[float, float] | None:
    """The slope and intercept that give the outputs the labels' mean and variance.

    None if the outputs do not rise with the labels: the line would then spread noise over the whole scale.
    """
    if not (np.std(outputs) > 1e-6 and correlation(np.array(outputs), np.array(labels)) > 0):
        return None
    slope = float(np.std(labels) / np.std(outputs))
    return slope, float(np.mean(labels) - slope * np.mean(outputs))


def calibrated(scale: ScoreScale, held_out_outputs: Sequence[float], labels: Sequence[float]) -> ScoreScale:
    """The scale with the line that fits these outputs, or with none if no line does."""
    return scale.with_calibration(*fit_line(held_out_outputs, labels) or ())


def fit_calibration(config: EssayScoringConfig, held_out_outputs: Sequence[float], labels: Sequence[float]) -> None:
    line = fit_line(held_out_outputs, labels)
    if line is None:
        raise TrainingError(
            "The model learnt nothing: its held-out predictions are constant or do not rise with the scores, so it "
            "was not saved. Check that the text and score columns belong together, or mark more essays."
        )
    config.calibration_slope, config.calibration_intercept = line


def fit_interval(config: EssayScoringConfig, held_out_outputs: Sequence[float], scores: Sequence[float]) -> None:
    """Split conformal prediction. With too few essays for the coverage, the interval is the whole scale."""
    errors = np.sort(np.abs(np.subtract(list(map(config.scale.continuous_score, held_out_outputs)), scores)))
    rank = math.ceil(round(COVERAGE * (len(errors) + 1), 9))
    config.interval_radius = float(errors[rank - 1]) if rank <= len(errors) else None
