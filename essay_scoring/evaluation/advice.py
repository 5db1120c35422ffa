"""Whether to use a scorer's marks, how far they are from the markers' and what to do next, in plain words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import binomtest

from essay_scoring.evaluation.statistics import bootstrap, kappa, mean_difference
from essay_scoring.reading.scale import Grades, ScoreScale, format_score

STANDARD, WEAK = 0.70, 0.40  # of QWK
FEWEST_ESSAYS = 30  # with fewer, a bootstrap interval is itself too narrow
FORECAST_MARKS = 25
MOST_STEPS = 12  # on a longer scale, "close" goes by how far apart her own marks are
CLOSE = 0.5  # of their standard deviation


@dataclass
class Advice:
    use: str
    distance: str
    next_step: str
    notes: list[str]
    is_unfit: bool


def unfitness(human: np.ndarray, predicted: np.ndarray) -> str | None:
    """Why these held-out scores show that a scorer must not be used."""
    agreement = bootstrap(kappa, human, predicted)
    if agreement.value < WEAK or (len(human) >= FEWEST_ESSAYS and agreement.high < STANDARD):
        return f"The model is weak: its validation QWK is {agreement.value:.2f}. Do not mark with it."
    return None


def _counted(amount: float, unit: str) -> str:
    return f"one {unit}" if amount == 1 else f"{amount:.3g} {unit}s"


def _distance(human: np.ndarray, errors: np.ndarray, scale: ScoreScale, unit: str) -> str:
    def share_within(limit: float) -> str:
        test = binomtest(int(np.sum(errors <= limit + 1e-6)), len(errors))
        likely = test.proportion_ci(0.9, "wilson")
        return f"{test.statistic:.0%} (likely {likely.low:.0%} to {likely.high:.0%})"

    start, step = f"On {len(errors)} essays whose marks it had not seen, it", scale.score_step
    if len(scale.scores) - 1 <= MOST_STEPS:
        near = f" and was within {_counted(step, unit)} for {share_within(step)}" if len(scale.scores) > 3 else ""
        return f"{start} gave your {unit} to {share_within(0)}{near}."
    close = step * max(round(CLOSE * human.std() / step), 1)
    worst = f" Its worst miss was {_counted(errors.max(), unit)}." if errors.max() > close else ""
    return f"{start} was within {_counted(close, unit)} of yours for {share_within(close)}.{worst}"


def _forecast(error: float, error_after: Mapping[str, float], unmarked: int | None, unit: str) -> str | None:
    """Forecast what more marks would buy, but only if she has that many essays left, and the gain would show."""
    possible = [more for more in error_after if unmarked is None or int(more) < unmarked]
    if not possible:
        return None
    more = min(possible, key=lambda count: abs(int(count) - FORECAST_MARKS))
    now, later = f"{error:.1f}", f"{error * error_after[more]:.1f}"
    if now == later or float(later) == 0:
        return None
    return f"It misses by {now} {unit}s on average. After {more} more of your marks, that should be about {later}."


def advise(
    human: np.ndarray,
    predicted: np.ndarray,
    baseline: np.ndarray,
    scale: ScoreScale,
    grades: Grades = None,
    error_after: Mapping[str, float] | None = None,
    is_unfit: bool = False,
    unmarked: int | None = None,
) -> Advice:
    """Advise from held-out marks: people's, the scorer's, and those of length alone. She could mark `unmarked`."""
    count, agreement, errors = len(human), bootstrap(kappa, human, predicted), np.abs(predicted - human)
    unit = "grade" if isinstance(grades, list) else "mark"

    is_unfit = is_unfit or bool(unfitness(human, predicted))
    if is_unfit:
        use = "Do not use these marks: they are not close enough to yours."
        next_step = "Mark more essays yourself, and check that each mark is beside the right essay."
    elif count >= FEWEST_ESSAYS and agreement.low >= STANDARD:
        use = "You can use these marks beside a person: they meet the usual standard of agreement."
        next_step = "Read the essays that are listed to check, and any whose mark decides something."
    else:
        side = "look close to yours" if agreement.value >= STANDARD else "look too far from yours so far"
        use = f"Use these marks only as a second opinion: they {side}, and {count} essays are too few to be sure."
        next_step = "Mark more essays, and until then read any essay whose mark matters."
    if unmarked == 0:
        next_step = "Every essay that it learnt from has your mark. If it marks any others, read those that matter."

    forecast = _forecast(errors.mean(), error_after or {}, unmarked, unit)
    notes = [forecast] if forecast else []
    if np.ptp(human) < 0.7 * (scale.score_max - scale.score_min):
        low, high = (format_score(mark, grades) for mark in (human.min(), human.max()))
        notes.append(f"Your marks run only from {low} to {high}. It has not been checked outside that.")
    if agreement.value <= kappa(human, baseline) and errors.any():
        notes.append("So far it does no better than counting the words in each essay.")
    return Advice(use, _distance(human, errors, scale, unit), next_step, notes, is_unfit)


def drift(own: Mapping[str, Any], human: np.ndarray, predicted: np.ndarray, continuous: np.ndarray) -> str:
    """Whether a saved scorer does worse on these essays than on its own held-out ones, by more than chance."""
    now, shift = bootstrap(kappa, human, predicted), bootstrap(mean_difference, human, continuous)
    figures = f"Its QWK is {now.value:.2f} here, and was {own['qwk']:.2f} when it was trained."
    if len(human) < FEWEST_ESSAYS:
        return f"These essays are too few to tell whether the scorer has drifted. {figures}"
    if shift.low > 0.15 or shift.high < -0.15:
        return f"The scorer has drifted: it now marks {'above' if shift.value > 0 else 'below'} people. {figures}"
    if own["qwk"] - now.value > np.hypot(own["qwk"] - own.get("qwk_low", own["qwk"]), now.high - now.value):
        return f"The scorer has drifted: it agrees with people less than it did. {figures}"
    return f"The scorer shows no drift. {figures}"
