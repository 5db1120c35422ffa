"""From the marks that teachers gave an essay to the one that it gets."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from essay_scoring.classroom.records import Mark, Moderation, Submission
from essay_scoring.classroom.scheme import MarkScheme
from essay_scoring.data.rows import Row
from essay_scoring.reading.scale import adding_up

FROM_THE_SHEET, ADJUSTED, MEAN = "From the uploaded sheet.", "Adjusted.", "The markers' mean."
UNNAMED = "The teacher"  # beside a colleague who has a name


def settled_mark(marks: Sequence[Mark], scheme: MarkScheme, moderation: Moderation) -> Mark | None:
    """Return an agreed mark, or else the markers' mean as a mark of the scale. A half goes up."""
    counting = [mark for mark in marks if mark.is_agreed] or list(marks)
    adjustments = list(map(moderation.adjustment_of, counting))
    if len(counting) <= 1 and not any(adjustments):
        return next(iter(counting), None)
    scale, mean = scheme.scale, fmean(mark.value for mark in counting) + fmean(adjustments)
    value, criteria = scale.nearest_score(min(max(mean, scale.score_min), scale.score_max)), list[float]()
    if scheme.rubric:
        means = [fmean(given) for given in zip(*(mark.criteria for mark in counting), strict=True)]
        total, criteria = adding_up(mean, means, scheme.rubric.parts)
        value = scale.nearest_score(total)
    markers = " and ".join(mark.marker or UNNAMED for mark in counting)
    return Mark(value, criteria=tuple(criteria), marker=markers, how=ADJUSTED if any(adjustments) else MEAN)


def with_agreed(marks: Sequence[Mark]) -> list[Mark]:
    """In a sheet, a mark with no marker beside ones that have a marker is the agreed one."""
    has_markers = any(mark.marker for mark in marks)
    return [replace(mark, is_agreed=has_markers and not mark.marker) for mark in marks]


def signed_by(name: str, marks: Sequence[Mark]) -> list[Mark]:
    """Give this name to the marks of a teacher who had none."""
    return [mark if mark.marker or (mark.is_agreed and mark.how) else replace(mark, marker=name) for mark in marks]


def marks_of_sheet(given: Sequence[Mapping[str, Any]]) -> list[Mark]:
    """A marker who has two rows for one essay has given two marks, and both count."""
    marks, rows_so_far = [], Counter[str]()
    for one in given:
        rows_so_far[one["marker"]] += 1
        count = rows_so_far[one["marker"]]
        marker = f"{one['marker'] or UNNAMED} (mark {count})" if count > 1 else one["marker"]
        marks.append(Mark(one["score"], "teacher", tuple(one["criteria"]), marker, how=FROM_THE_SHEET))
    return with_agreed(marks) if rows_so_far.keys() - {""} else marks


def take_sheet_marks(submissions: Sequence[Submission], marks_by_essay: Sequence[list[Row]], sender: str = "") -> None:
    """Each list is of one essay, and each mark says `where` it is written. An essay's first row gets them all.

    A mark that has no marker, and is no agreed one, is that of the `sender` of the sheet.
    """
    at = {submission.where: submission for submission in submissions}
    for given in filter(None, marks_by_essay):
        first, *others = (at[where] for where in dict.fromkeys(mark["where"] for mark in given))
        first.sheet_marks = signed_by(sender, marks_of_sheet(given))
        first.history = list(first.sheet_marks)
        for other in others:
            other.decisions.removal = "merged"
