"""Inferring a scale from the marks on it."""

import math
from collections.abc import Iterable
from itertools import pairwise

from essay_scoring.errors import InputError
from essay_scoring.model.scale import TOLERANCE, ScoreScale

MAX_SCORES = 1001


def gap_warnings(scores: Iterable[float], name: str = "score") -> list[str]:
    used = sorted(set(scores))
    gaps = [(below, above) for below, above in pairwise(used) if above - below > (used[-1] - used[0]) / 2]
    return [f"No essay has a {name} between {a:g} and {b:g}. Look for a mistyped score." for a, b in gaps if used[3:]]


def infer_scale(scores: Iterable[float], bounds: list[float] | None = None, step: float | None = None) -> ScoreScale:
    """The coarsest scale that holds the scores, given whichever of its bounds and step are known."""
    seen = set(scores)
    low, high = bounds or (min(seen), max(seen))
    if step is None:
        step = math.gcd(*(round((score - low) / TOLERANCE) for score in {*seen, high})) / round(1 / TOLERANCE) or 1
    scale = ScoreScale(low, high, step)
    if (high - low) / step >= MAX_SCORES:
        raise InputError(
            f"The scale would be {scale}, which is more than {MAX_SCORES} scores. "
            "Look for a mistyped score, or give `score_range` and `score_step`."
        )
    if bounds and high not in scale:
        raise InputError(f"Steps of {step:g} do not lead from {low:g} to {high:g}. Check `score_step`.")
    return scale
