"""The scale that marks lie on, and the way from a head's output to a mark."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

TOLERANCE = 1e-6

# How marks are spelt: the grades for the scores 1, 2 and so on, or a form such as "Level {}", or as plain numbers.
Grades = list[str] | str | None


def format_score(score: float, grades: Grades) -> str:
    """A score between two grades, such as the mean of two markers, names both."""
    if isinstance(grades, list):
        return "/".join(grades[place - 1] for place in sorted({math.floor(score), math.ceil(score)}))
    return (grades or "{}").replace("{}", f"{round(score, 2) + 0:g}")


@dataclass
class ScoreScale:
    """An evenly spaced scale, and the calibration of the outputs that are scored on it."""

    score_min: float
    score_max: float
    score_step: float = 1
    calibration_slope: float = 1.0
    calibration_intercept: float = 0.0

    def __str__(self) -> str:
        fractions: dict[float, str] = {3: "thirds", 6: "sixths"}
        step = fractions.get(round(1 / self.score_step, 6), f"steps of {self.score_step:g}")
        return f"{self.score_min:g} to {self.score_max:g} in {step}"

    def __contains__(self, score: float) -> bool:
        steps = (score - self.score_min) / self.score_step
        inside = self.score_min - TOLERANCE <= score <= self.score_max + TOLERANCE
        return inside and abs(steps - round(steps)) < TOLERANCE

    @property
    def scores(self) -> list[float]:
        count = round((self.score_max - self.score_min) / self.score_step) + 1
        return [round(self.score_min + i * self.score_step, 9) for i in range(count)]

    def to_unit(self, scores: Iterable[float]) -> list[float]:
        return [(score - self.score_min) / (self.score_max - self.score_min) for score in scores]

    def with_calibration(self, slope: float = 1.0, intercept: float = 0.0) -> "ScoreScale":
        return ScoreScale(self.score_min, self.score_max, self.score_step, slope, intercept)

    def continuous_score(self, output: float, calibrated: bool = True) -> float:
        """Turn the head's output, where 0 and 1 are the ends of the scale, into an unrounded score."""
        if not math.isfinite(output):
            raise FloatingPointError(f"The model's output is {output}: its weights are damaged or training diverged.")
        if calibrated:
            output = self.calibration_slope * output + self.calibration_intercept
        return self.score_min + min(max(output, 0.0), 1.0) * (self.score_max - self.score_min)

    def nearest_score(self, continuous: float) -> float:
        """The nearest score of the scale. A tie goes up, and a scale of whole numbers gives an int."""
        steps = math.floor((continuous - self.score_min) / self.score_step + 0.5)
        score = round(self.score_min + steps * self.score_step, 9)
        return int(score) if self.score_min % 1 == self.score_step % 1 == 0 else float(score)

    def interval(self, continuous: float, radius: float | None) -> tuple[float, float]:
        """The lowest and highest scores within the radius. The nearest score is always inside."""
        radius = math.inf if radius is None else radius
        # Moved in by half a step, each end rounds to the last score that the radius reaches.
        reach = max(radius - self.score_step / 2 + 1e-9, 0)
        low, high = max(continuous - reach, self.score_min), min(continuous + reach, self.score_max)
        return self.nearest_score(low), self.nearest_score(high)


@dataclass(frozen=True)
class Part:
    """One criterion of a rubric, as far as the sum goes."""

    marks: Sequence[float]  # from the lowest
    weight: float = 1  # what each mark is multiplied by


def parts_of(rubric: dict[str, Any]) -> list[Part]:
    return [Part([level[0] for level in x["levels"]], x.get("multiplier", 1)) for x in rubric["criteria"]]


def adding_up(total: float, estimates: Sequence[float], parts: Sequence[Part]) -> tuple[float, list[float]]:
    """Return the nearest total that the parts can make, and the marks nearest to these estimates that make it.

    Of two totals that are as near, the higher is taken. Of two sets of marks, the one that favours the earlier part is.
    """
    best: dict[float, tuple[float, list[float], float]] = {0: (0.0, [], 0.0)}  # the cost, the marks negated, their sum
    for estimate, part in zip(estimates, parts, strict=True):
        longer: dict[float, tuple[float, list[float], float]] = {}
        for mark in part.marks:
            cost = part.weight * (mark - estimate) ** 2 / (part.marks[-1] - part.marks[0])
            for earlier_cost, marks, so_far in best.values():
                way = round(earlier_cost + cost, 9), [*marks, -mark], so_far + part.weight * mark
                longer[round(way[2], 6)] = min(longer.get(round(way[2], 6), way), way)
        best = longer
    _, marks, made = min(best.values(), key=lambda way: (round(abs(way[2] - total), 9), -way[2]))
    are_whole = [all(mark % 1 == 0 for mark in part.marks) for part in parts]
    return made, [int(-mark) if is_whole else 0.0 - mark for mark, is_whole in zip(marks, are_whole, strict=True)]


def named_scores(
    outputs: list[float],
    scale: ScoreScale,
    radius: float | None,
    traits: dict[str, ScoreScale],
    grades: Grades = None,
    rubric: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """An essay's scores, from the head's output and then each trait's."""
    continuous = scale.continuous_score(outputs[0])
    scores: dict[str, Any] = {"predicted_score": scale.nearest_score(continuous), "continuous_score": continuous}
    scores["score_low"], scores["score_high"] = scale.interval(continuous, radius)
    scales = list(traits.values())
    estimates = [trait.continuous_score(output) for trait, output in zip(scales, outputs[1:], strict=True)]
    if rubric:  # with weights or uneven points, its criteria cannot make every mark of the scale
        total, marks = adding_up(continuous, estimates, parts_of(rubric))
        scores["predicted_score"] = total = scale.nearest_score(total)
        scores["score_low"], scores["score_high"] = min(scores["score_low"], total), max(scores["score_high"], total)
    else:
        marks = [trait.nearest_score(estimate) for trait, estimate in zip(scales, estimates, strict=True)]
    if grades:
        scores["predicted_grade"] = format_score(scores["predicted_score"], grades)
    return scores | {f"predicted_{name}": mark for name, mark in zip(traits, marks, strict=True)}
