"""A teacher's standard: how high her marks are for essays of some length, and how widely she spreads them.

It is what carries over best to her next question, and it is what a few new marks show worst.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from essay_scoring.training.length_prior import log_lengths
from modeling_aes import EssayScoringConfig

KEY = "standard"  # in a config's `trained_on`
# As how many new marks an earlier standard counts. These were chosen on PERSUADE's prompts with no set reading.
MARKS_FOR_LEVEL, MARKS_FOR_SPREAD = 3, 10
USUAL_DRIFT = 0.4  # of a class's mean from what the standard expects, as a share of its spread


@dataclass(frozen=True)
class MarkDistribution:
    """Marks are shares of the scale."""

    mean: float
    spread: float
    mean_length: float
    slope: float  # on length

    @classmethod
    def of_config(cls, config: EssayScoringConfig) -> "MarkDistribution | None":
        record = (config.trained_on or {}).get(KEY)
        return cls(**record) if record else None

    def level_for(self, counts: np.ndarray) -> float:
        """The mean mark that she would be expected to give this class."""
        return float(np.clip(self.mean + self.slope * (log_lengths(counts).mean() - self.mean_length), 0, 1))

    def joined_with(self, level: float, spread: float, counts: np.ndarray, errors: np.ndarray) -> tuple[float, float]:
        """The level and spread that new marks show, with these held-out errors. If they belie it, they stand alone."""
        count, gap = len(errors), self.level_for(counts) - level
        if abs(gap) > 2 * np.sqrt(np.mean(errors**2) / count + (USUAL_DRIFT * self.spread) ** 2):
            return level, spread
        level += gap * MARKS_FOR_LEVEL / (MARKS_FOR_LEVEL + count)
        return level, spread + (self.spread - spread) * MARKS_FOR_SPREAD / (MARKS_FOR_SPREAD + count)


def record_distribution(config: EssayScoringConfig, counts: np.ndarray, labels: Sequence[float]) -> None:
    lengths, marks = log_lengths(counts.astype(float)), np.array(labels)
    slope = np.mean((lengths - lengths.mean()) * marks) / max(lengths.var(), 1e-9)
    figures = (round(float(figure), 4) for figure in (marks.mean(), marks.std(), lengths.mean(), slope))
    config.trained_on = {**(config.trained_on or {}), KEY: vars(MarkDistribution(*figures))}
