"""The values that a class is made of."""

from dataclasses import dataclass
from typing import Any, Literal

from essay_scoring.data.tables import Fault

UNREAD = "unread"


@dataclass
class Author:
    """What an essay's row or file name says of who wrote it."""

    label: str
    key: str = ""
    name: str = ""
    hints: tuple[str, ...] = ()  # parts of a file's name, any of which may be a name or an id


@dataclass(frozen=True)
class Score:
    """What a scorer said of an essay."""

    fields: dict[str, Any]  # as the pipeline gives them
    scorer_is_unfit: bool = False  # whether the scorer's own report says not to use it

    @property
    def predicted(self) -> float | None:
        return self.fields.get("predicted_score")

    @property
    def continuous(self) -> float | None:
        return self.fields.get("continuous_score")

    @property
    def likely_range(self) -> tuple[float, float] | None:
        return None if self.predicted is None else (self.fields["score_low"], self.fields["score_high"])

    @property
    def flags(self) -> list[str]:
        return self.fields.get("flags") or []

    @property
    def left_out(self) -> list[dict[str, Any]]:
        return self.fields.get("left_out") or []

    @property
    def explanation(self) -> dict[str, Any]:
        return self.fields.get("explanation") or {}


@dataclass(frozen=True)
class Mark:
    value: float
    given_by: Literal["teacher", "scorer"]


@dataclass
class Submission:
    """One file, or one cell of a sheet."""

    row: int  # its place among the class's submissions, from 0
    author: Author
    text: str
    where: str = ""  # its file, or its sheet and line
    fault: Fault | None = None  # why it could not be read, or read whole
    teacher_mark: float | None = None
    score: Score | None = None
    is_late: bool = False
    is_skipped: bool = False  # when it was offered for marking

    @property
    def mark(self) -> Mark | None:
        """The teacher's always wins."""
        if self.teacher_mark is not None:
            return Mark(self.teacher_mark, "teacher")
        if self.score and self.score.predicted is not None:
            return Mark(self.score.predicted, "scorer")
        return None

    @property
    def flags(self) -> list[str]:
        """Any fault in reading it, and then the scorer's flags. Of a file that was not read, they say nothing."""
        scorer_flags = self.score.flags if self.score else []
        if not self.fault:
            return scorer_flags
        return [UNREAD] if self.fault.flag == UNREAD else [self.fault.flag, *scorer_flags]


@dataclass
class Pupil:
    """One for each person, whether or not anything was handed in."""

    name: str
    submissions: list[Submission]
    class_list_row: int | None = None

    @property
    def mark(self) -> Mark | None:
        """With several submissions, it is not known which counts."""
        return self.submissions[0].mark if len(self.submissions) == 1 else None


@dataclass(frozen=True)
class Check:
    """Why a person must look. `checks.SENTENCES` has the kinds."""

    kind: str
    sentence: str
