"""Score scales."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from essay_scoring.errors import InputError

MAX_SCORES = 1001
TOLERANCE = 1e-6


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    step: float = 1

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g} in steps of {self.step:g}"

    def __contains__(self, score: float) -> bool:
        position = (score - self.low) / self.step
        return self.low - TOLERANCE <= score <= self.high + TOLERANCE and abs(position - round(position)) < TOLERANCE

    @property
    def scores(self) -> list[float]:
        return [round(self.low + i * self.step, 9) for i in range(round((self.high - self.low) / self.step) + 1)]

    def to_unit(self, scores: Iterable[float]) -> list[float]:
        return [(score - self.low) / (self.high - self.low) for score in scores]


def gap_warnings(scores: Iterable[float], name: str = "score") -> list[str]:
    used = sorted(set(scores))
    gaps = [(below, above) for below, above in pairwise(used) if above - below > (used[-1] - used[0]) / 2]
    return [f"No essay has a {name} between {a:g} and {b:g}. Look for a mistyped score." for a, b in gaps if used[3:]]


def infer_scale(scores: Iterable[float], bounds: list[float] | None = None, step: float | None = None) -> Scale:
    """The coarsest scale that holds the scores, given whichever of its bounds and step are known."""
    seen = set(scores)
    low, high = bounds or (min(seen), max(seen))
    if step is None:
        step = math.gcd(*(round((score - low) / TOLERANCE) for score in {*seen, high})) / round(1 / TOLERANCE) or 1
    scale = Scale(low, high, step)
    if (high - low) / step >= MAX_SCORES:
        raise InputError(
            f"The scale would be {scale}, which is more than {MAX_SCORES} scores. "
            "Look for a mistyped score, or give --score_range and --score_step."
        )
    if bounds and high not in scale:
        raise InputError(f"Steps of {step:g} do not lead from {low:g} to {high:g}. Check --score_step.")
    return scale
