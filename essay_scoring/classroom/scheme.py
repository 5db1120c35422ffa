"""The marks that an assignment may be given, as a teacher describes and types them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from essay_scoring.classroom.records import Mark
from essay_scoring.data.cells import folded, parse_number
from essay_scoring.data.marks import grades_between, grades_of, is_highest_first, mark_value, out_of
from essay_scoring.data.rubric import Rubric
from essay_scoring.data.scales import infer_scale
from essay_scoring.data.settings import DataSettings
from essay_scoring.errors import InputError
from essay_scoring.reading.scale import Grades, ScoreScale, format_score

NOUN = r"(?:levels?|bands?|grades?|scores?|scale|marks?|marked|points?|stars?)"
STEPS = rf"(?: {NOUN})?(?:,? in (?P<step>halves|thirds|steps of (?P<size>[\d.]+)))?\.?"
TO = r" ?(?:to|-|\u2013) ?"
RANGE = re.compile(
    rf"(?:{NOUN}:? )?(?:from |of )?(?P<low>-?[\d.]+){TO}(?:{NOUN} )?(?P<high>[\d.]+)(?P<share> ?%)?{STEPS}",
    re.IGNORECASE,
)
MOST = r"max(?:imum|\.)?"
OUT_OF = re.compile(
    rf"(?P<low>)(?:{NOUN} )?(?P<share>out of|/|{MOST}(?: of|:)?|up to|) ?(?P<high>\d+)"
    rf"(?P<most>(?: {NOUN})? {MOST})?{STEPS}",
    re.IGNORECASE,
)
LETTERS = re.compile(rf"(?:{NOUN}:? )?(?:from )?([a-u][12*]?){TO}([a-u][12*]?)", re.IGNORECASE)
PERCENT = re.compile(r"%|per ?cent(ages?)?", re.IGNORECASE)
NO_GRADES = {"to", "out", "of", "from", "between", "and", "in", "marks", "points", "-"}  # a sentence, not a list
NAMED_STEPS = {"halves": 0.5, "thirds": 1 / 3}
TYPING_TOLERANCE = 0.006  # so that 1.33 is a third


@dataclass(frozen=True)
class MarkScheme:
    scale: ScoreScale
    grades: Grades = None
    is_share: bool = field(default=False, compare=False)  # whether she said that they are out of the top mark
    rubric: Rubric | None = None

    @classmethod
    def of_rubric(cls, rubric: Rubric) -> "MarkScheme":
        return cls(rubric.scale, rubric=rubric)

    @classmethod
    def of_config(cls, config: Any) -> "MarkScheme":
        """Return the scheme of a scorer's config."""
        return cls(config.scale.with_calibration(), config.grades, rubric=Rubric.from_record(config.rubric))

    @classmethod
    def of_settings(cls, settings: dict[str, Any]) -> "MarkScheme":
        """Return the scheme in a saved scorer's config.json, with no need for torch."""
        scale = ScoreScale(settings["score_min"], settings["score_max"], settings.get("score_step", 1))
        return cls(scale, settings.get("grades"), rubric=Rubric.from_record(settings.get("rubric")))

    @property
    def shape(self) -> tuple:
        """All that a mark's meaning depends on, which a rubric's wording is not."""
        return self.scale, self.grades, self.rubric and self.rubric.shape

    @classmethod
    def from_description(cls, description: str) -> "MarkScheme":
        """Read a description such as "1 to 6", "0-20 in halves", "out of 20" or "E D C B A"."""
        description = " ".join(description.split())
        numbers = RANGE.fullmatch(description) or OUT_OF.fullmatch(PERCENT.sub("out of 100", description))
        if numbers:
            low, high = parse_number(numbers["low"] or "0"), parse_number(numbers["high"])
            step = NAMED_STEPS.get((numbers["step"] or "").lower()) or parse_number(numbers["size"] or "1")
            if low is None or high is None or low >= high or not step:
                raise InputError('Give the lowest mark and then the highest, as in "1 to 6".')
            checked = DataSettings(score_range=[low, high], score_step=step)
            share = numbers["share"] or numbers.groupdict().get("most") or ""
            is_share = bool(share) and ("%" not in share or high == 100)
            return cls(infer_scale([], checked.score_range, checked.score_step), is_share=is_share)

        if (letters := LETTERS.fullmatch(description)) and (between := grades_between(*letters.groups())):
            if between[0] == "F" and "D" in between:
                raise InputError('Some schools have an E, and some do not. List your grades, as in "F D C B A".')
            return cls(ScoreScale(1, len(between)), between)

        grades = [grade.strip() for grade in description.split("," if "," in description else None) if grade.strip()]
        # A word beside a number or a range describes a scale, in a way that is not known here.
        is_described = len(grades) <= 3 and "," not in description and len({x[0].isdigit() for x in grades}) > 1
        if len(grades) < 2 or is_described or NO_GRADES & set(map(folded, grades)):
            raise InputError(
                'Say what your marks are, as in "1 to 6" or "out of 20", or list them from the lowest, as in '
                '"E D C B A". Put commas between grades that have several words.'
            )
        if len({folded(grade) for grade in grades}) < len(grades):
            raise InputError("List each of your marks once. Put commas between grades that have several words.")
        if is_highest_first(grades):
            grades.reverse()
        return cls(ScoreScale(1, len(grades)), grades_of([], grades))

    @property
    def is_graded(self) -> bool:
        """Whether its marks are names, and not numbers."""
        return isinstance(self.grades, list)

    @property
    def out_of(self) -> float | None:
        """The whole that a mark is a share of, if she has said so."""
        return self.scale.score_max if self.is_share else out_of(self.grades)

    @property
    def description(self) -> str:
        """The scheme as she could type it."""
        if self.is_share and self.scale.score_min == 0:
            return str(self).replace("0 to", "out of", 1)
        return str(self)

    def __str__(self) -> str:
        return (
            ", ".join(self.grades) if isinstance(self.grades, list) else str(self.scale).removesuffix(" in steps of 1")
        )

    def format(self, score: float) -> str:
        return format_score(score, self.grades)

    def with_scale(self, score: float) -> str:
        """Write a mark with its scale, as a pupil reads it."""
        if out_of(self.grades):
            return self.format(score)
        if not self.grades and self.scale.score_min >= 0:
            return f"{self.format(score)} out of {self.format(self.scale.score_max)}"
        low, high = self.format(self.scale.score_min), self.format(self.scale.score_max)
        return f"{self.format(score)}, on a scale from {low} up to {high}"

    def mark_from(self, typed: str, criteria: Sequence[str] = ()) -> Mark:
        """Read a mark that she typed. With a rubric, only its criteria count."""
        if not self.rubric:
            return Mark(self.parse(typed))
        try:
            given = self.rubric.parse(criteria)
        except InputError as error:
            raise InputError(f"{error} Nothing was saved.") from error
        return Mark(self.scale.nearest_score(self.rubric.total(given)), criteria=given)

    def parse(self, typed: str) -> float:
        grades = self.grades
        if not self.grades and out_of(grades_of([typed])) == self.scale.score_max:
            grades = grades_of([typed])  # 14/20, or 70%
        value = mark_value(typed.strip(), grades)
        for score in self.scale.scores:
            if value is not None and abs(score - value) < TYPING_TOLERANCE:
                return score
        raise InputError(f"\u201c{typed[:40]}\u201d is not one of your marks: {self}. Nothing was saved.")
