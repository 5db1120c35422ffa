"""Inferring a scale from the marks on it."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import pairwise

from essay_scoring.errors import InputError
from essay_scoring.reading.scale import ScoreScale

MAX_SCORES = 1001
STRAY_SHARE = 0.005  # or one mark
ENOUGH_FOR_A_PATTERN = 20  # marks
FEWEST_EXPECTED = 10  # essays that a prompt would have beyond its own marks, were it on the others' scale


def gap_warnings(scores: Iterable[float], name: str = "score") -> list[str]:
    used = sorted(set(scores))
    gaps = [(below, above) for below, above in pairwise(used) if above - below > (used[-1] - used[0]) / 2]
    return [f"No essay has a {name} between {a:g} and {b:g}. Look for a mistyped score." for a, b in gaps if used[3:]]


def _step(scores: Iterable[float]) -> float:
    exact = [Fraction(score).limit_denominator(10**6) for score in scores]
    unit = math.lcm(*(score.denominator for score in exact))
    return math.gcd(*(int((score - exact[0]) * unit) for score in exact)) / unit


def exact_thirds(scores: Sequence[float]) -> list[float]:
    """Where 1.33 and 1.67 are the rule, they stand for thirds, and 1.17 for a sixth."""

    def exact(score: float) -> float | None:
        places = len(f"{score:.9f}".rstrip("0").partition(".")[2])
        nearest = round(score * 6) / 6 if places > 1 else round(score * 3) / 3
        return round(nearest, 9) if abs(nearest - score) <= 0.7 * 10**-places else None

    odd = {score: exact(score) for score in set(scores) if score % 0.5}
    near = sum(odd.get(score) is not None for score in scores)
    if near < max(2, 0.9 * sum(score in odd for score in scores)):
        return list(scores)
    return [odd.get(score) or score for score in scores]


def stray_marks(scores: Sequence[float], everywhere: Counter[float], far: bool, between: bool) -> dict[float, str]:
    """Rare marks that would change the scale, each with the cause. `everywhere` counts those of all prompts."""
    counts, allowed = Counter(scores), max(1, STRAY_SHARE * len(scores))
    rare = {score for score in counts if everywhere[score] <= allowed}
    usual, strays = sorted(counts.keys() - rare), {}
    if between and usual[2:] and len(scores) >= ENOUGH_FOR_A_PATTERN / 2:
        # With few marks, the rest could be even by chance, though hardly whole.
        step = _step(usual) if len(scores) >= ENOUGH_FOR_A_PATTERN else _step([*usual, usual[0] + 1])
        off = {score for score in rare if abs(math.remainder(score - usual[0], step)) > 1e-6}
        if sum(counts[score] for score in off) <= max(2 * allowed if len(scores) > 50 else 1, 1):
            strays = dict.fromkeys(off, f"the other marks go in steps of {step:g}. To keep it, give `score_step`")
    kept = sorted(counts.keys() - strays.keys())
    for order in (kept, kept[::-1]) if far else ():
        # Near either end, a gap that is wide beside the span of all that lies within it.
        for count in range(1, min(4, len(kept) - 1)):
            rest, gap = order[count:], abs(order[count] - order[count - 1])
            wide = abs(rest[0] - rest[-1]) * max(0.5, ENOUGH_FOR_A_PATTERN / len(scores))
            if rare.issuperset(order[:count]) and gap > max(wide, 2 * _step(rest)):
                cause = f"the other marks run from {min(rest):g} to {max(rest):g}. To keep it, give `score_range`"
                strays |= dict.fromkeys(order[:count], cause)
    return strays


def scale_mismatch(scores_by_prompt: dict[str, list[float]]) -> str | None:
    """Say so if a prompt never gets marks that are common on the others."""
    everywhere = Counter(score for scores in scores_by_prompt.values() for score in scores)
    for prompt, scores in scores_by_prompt.items():
        low, high, others = min(scores), max(scores), everywhere.total() - len(scores)
        share = sum(count for score, count in everywhere.items() if not low <= score <= high) / max(others, 1)
        if share > 0.1 and share * len(scores) >= FEWEST_EXPECTED:
            return f"The marks of prompt {prompt} run from {low:g} to {high:g}, unlike {share:.0%} of the others'."
    return None


def infer_scale(scores: Iterable[float], bounds: list[float] | None = None, step: float | None = None) -> ScoreScale:
    """The coarsest scale that holds the scores, given whichever of its bounds and step are known."""
    seen = set(scores)
    low, high = bounds or (min(seen), max(seen))
    if step is None:
        step = _step({low, high, *seen}) or 1
    scale = ScoreScale(low, high, step)
    if (high - low) / step >= MAX_SCORES:
        raise InputError(
            f"The scale would be {scale}, which is more than {MAX_SCORES} scores.",
            hint="Look for a mistyped score, or give `score_range` and `score_step`.",
        )
    if bounds and high not in scale:
        raise InputError(f"Steps of {step:g} do not lead from {low:g} to {high:g}.", hint="Check `score_step`.")
    return scale
