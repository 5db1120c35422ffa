"""The marks that an assignment may be given, as a teacher describes and types them."""

import re
from dataclasses import dataclass
from typing import Any

from essay_scoring.data.cells import folded, parse_number
from essay_scoring.data.marks import Marks
from essay_scoring.data.scales import infer_scale
from essay_scoring.data.settings import DataSettings
from essay_scoring.errors import InputError
from essay_scoring.model.scale import Grades, ScoreScale, format_score

RANGE = re.compile(r"(-?[\d.]+) ?(?:to|-|\u2013) ?([\d.]+)(?:,? in (halves|thirds|steps of ([\d.]+)))?", re.IGNORECASE)
NAMED_STEPS = {"halves": 0.5, "thirds": 1 / 3}
TYPING_TOLERANCE = 0.006  # so that 1.33 is a third


@dataclass(frozen=True)
class MarkScheme:
    scale: ScoreScale
    grades: Grades = None

    @classmethod
    def of_config(cls, config: Any) -> "MarkScheme":
        """That of a scorer's config."""
        return cls(config.scale.with_calibration(), config.grades)

    @classmethod
    def from_description(cls, description: str) -> "MarkScheme":
        """Such as "1 to 6", "0-20 in halves" or "E D C B A"."""
        if found := RANGE.fullmatch(description.strip()):
            low, high = parse_number(found[1]), parse_number(found[2])
            if low is not None and high is not None:
                step = NAMED_STEPS.get((found[3] or "").lower()) or parse_number(found[4] or "1")
                if low >= high or not step:
                    raise InputError('Give the lowest mark and then the highest, as in "1 to 6".')
                checked = DataSettings(score_range=[low, high], score_step=step)
                return cls(infer_scale([], checked.score_range, checked.score_step))

        grades = [grade.strip() for grade in description.split("," if "," in description else None) if grade.strip()]
        if len(grades) < 2 or "to" in grades:
            raise InputError(
                'Say what your marks are, as in "1 to 6", or list them from the lowest, as in "E D C B A".'
            )
        if len({folded(grade) for grade in grades}) < len(grades):
            raise InputError("List each of your marks once.")
        usual_order = Marks.of(grades).grades or []
        if [grade for grade in usual_order if grade in grades] == grades[::-1]:
            grades.reverse()
        return cls(ScoreScale(1, len(grades)), Marks.of([], grades).grades)

    def __str__(self) -> str:
        return (
            ", ".join(self.grades) if isinstance(self.grades, list) else str(self.scale).removesuffix(" in steps of 1")
        )

    def format(self, score: float) -> str:
        return format_score(score, self.grades)

    def parse(self, typed: str) -> float:
        value = Marks(self.grades).value(typed.strip())
        for score in self.scale.scores:
            if value is not None and abs(score - value) < TYPING_TOLERANCE:
                return score
        raise InputError(f"\u201c{typed[:40]}\u201d is not one of your marks: {self}. Nothing was saved.")
