"""Whether to use a scorer's marks, how far they are from the markers' and what to do next, in plain words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import binomtest

from essay_scoring.evaluation.statistics import bootstrap, kappa, mean_difference
from essay_scoring.model.scale import Grades, ScoreScale, format_score

STANDARD, WEAK = 0.70, 0.40  # of QWK
FEWEST_ESSAYS = 30  # with fewer, a bootstrap interval is itself too narrow
AGREEMENT = 0.9
MOST_STEPS = 12  # on a longer scale, "close" is a tenth of it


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


def advise(
    human: np.ndarray,
    predicted: np.ndarray,
    baseline: np.ndarray,
    scale: ScoreScale,
    grades: Grades = None,
    error_after: Mapping[str, float] | None = None,
    is_unfit: bool = False,
) -> Advice:
    """From held-out marks: people's, the scorer's, and those that length alone gives."""
    count, agreement, errors = len(human), bootstrap(kappa, human, predicted), np.abs(predicted - human)
    unit = "grade" if isinstance(grades, list) else "mark"
    steps = len(scale.scores) - 1
    close = scale.score_step * (round(steps / 10) if steps > MOST_STEPS else 1)
    within = f"within {'one ' + unit if close == 1 else f'{close:.2g} {unit}s'}"
    same, near = (binomtest(int(np.sum(errors <= limit + 1e-6)), count) for limit in (0, close))
    likely = [test.proportion_ci(0.9, "wilson") for test in (same, near)]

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
    distance = (
        f"On {count} essays whose marks it had not seen, it gave your {unit} to {same.statistic:.0%} (likely "
        f"{likely[0].low:.0%} to {likely[0].high:.0%}) and was {within} for {near.statistic:.0%} (likely "
        f"{likely[1].low:.0%} to {likely[1].high:.0%})."
    )

    # An essay that a person checks ends with the right mark. The shares assume the worse end of each range.
    unchecked = [min((1 - AGREEMENT) / max(1 - span.low, 1e-9), 1) for span in likely]
    notes = [
        f"For nine in ten final marks to be {within} of yours, about {unchecked[1]:.0%} of the class could go "
        f"unchecked. For nine in ten to be exactly yours, about {unchecked[0]:.0%} could."
    ]
    if error_after:
        later = ", ".join(f"{errors.mean() * ratio:.2f} after {more} more" for more, ratio in error_after.items())
        notes.append(
            f"It misses by {errors.mean():.2f} {unit}s on average. More marking should bring that to about {later}."
        )
    if np.ptp(human) < 0.7 * (scale.score_max - scale.score_min):
        low, high, lowest, highest = (
            format_score(x, grades) for x in (human.min(), human.max(), scale.score_min, scale.score_max)
        )
        notes.append(
            f"Your marks run only from {low} to {high}, on a scale from {lowest} to {highest}. "
            "It has not been checked outside that."
        )
    if agreement.value <= kappa(human, baseline):
        notes.append("So far it does no better than counting the words in each essay.")
    return Advice(use, distance, next_step, notes, is_unfit)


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
