"""Fitting the chance that a person gives the scorer's very mark, on held-out essays."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from essay_scoring.reading.confidence import Confidence
from essay_scoring.reading.scale import ScoreScale
from modeling_aes import EssayScoringConfig

# The priors, which matter only with few marks. Each is a standard deviation.
STRETCH, STRETCH_PRIOR = 0.15, 0.2  # the log of how much further apart the cuts lie than the marks do
SHIFT_PRIOR = 0.25  # of the marks' spread
SPREAD_PRIOR = GROWTH_PRIOR = 0.5  # as logs
CUT_PRIOR = 0.25  # of a step
MOST_FREE_CUTS = 12  # on a longer scale they stay evenly spaced
LOGISTIC_DEVIATION = np.pi / 3**0.5


def even_cuts(scale: ScoreScale) -> np.ndarray:
    steps = len(scale.scores) - 1
    return (np.arange(steps) + 0.5) / steps


def fit_confidence(config: EssayScoringConfig, held_out_outputs: Sequence[float], scores: Sequence[float]) -> None:
    """The likeliest ordinal model, given the priors."""
    scale, cuts = config.scale, even_cuts(config.scale)
    shares, marks = (
        np.array(scale.to_unit(map(scale.continuous_score, held_out_outputs))),
        np.array(scale.to_unit(scores)),
    )
    steps = np.rint(marks * len(cuts)).astype(int)
    error = np.sqrt((np.sum((shares - marks) ** 2) + marks.var()) / (len(marks) + 1)) + 1e-3

    def model_of(parameters: np.ndarray) -> Confidence:
        stretch, shift, spread, growth, *moves = parameters
        moved = cuts + shift * SHIFT_PRIOR * marks.std() + np.array(moves or 0) * CUT_PRIOR / len(cuts)
        stretched = marks.mean() + (moved - marks.mean()) * np.exp(STRETCH + stretch * STRETCH_PRIOR)
        width = error / LOGISTIC_DEVIATION * np.exp(spread * SPREAD_PRIOR)
        return Confidence(np.sort(stretched).tolist(), float(width), float(growth * GROWTH_PRIOR))

    def cost(parameters: np.ndarray) -> float:
        return parameters @ parameters / 2 - np.log(model_of(parameters).chances(shares, steps) + 1e-9).sum()

    count = 4 + (len(cuts) if len(cuts) <= MOST_FREE_CUTS else 0)
    config.confidence = vars(model_of(minimize(cost, np.zeros(count), bounds=[(-8, 8)] * count).x))
