"""The chance that a person would give the scorer's very mark."""

from dataclasses import dataclass

import numpy as np

from .scale import ScoreScale


@dataclass
class Confidence:
    """An ordinal model of people's marks. Everything is a share of the scale.

    A person's view of an essay is its score plus logistic noise, and she gives the mark between whose cuts it falls.
    """

    cuts: list[float]  # between each mark and the next
    spread: float  # of the noise, in the middle of the scale
    spread_growth: float  # the log of how much wider it is at the top than at the bottom

    def chances(self, shares: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Give the chances that essays with these scores get the marks that lie so many steps above the lowest."""
        cuts = np.r_[-np.inf, self.cuts, np.inf]
        spreads = self.spread * np.exp(self.spread_growth * (shares - 0.5))
        below, above = (np.tanh((cuts[edge] - shares) / spreads / 2) for edge in (steps, steps + 1))
        return (above - below) / 2

    def of(self, scale: ScoreScale, continuous: float) -> float:
        steps = round((scale.nearest_score(continuous) - scale.score_min) / scale.score_step)
        return float(self.chances(np.array(scale.to_unit([continuous])), np.array([steps]))[0])
