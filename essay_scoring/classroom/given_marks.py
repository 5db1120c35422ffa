"""From the marks that teachers gave an essay to the one that it gets."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from essay_scoring.classroom.records import Mark, Submission
from essay_scoring.classroom.scheme import MarkScheme
from essay_scoring.data.rows import Row
from essay_scoring.reading.scale import adding_up


def settled_mark(marks: Sequence[Mark], scheme: MarkScheme, adjustments: Mapping[str, float]) -> Mark | None:
    """An agreed mark, or else the markers' mean as a mark of the scale. A half goes up."""
    counting = [mark for mark in marks if not mark.marker] or list(marks)
    if not counting:
        return None
    if len(counting) == 1 and not adjustments.get(counting[0].marker):
        return counting[0]
    scale, mean = scheme.scale, fmean(mark.value + adjustments.get(mark.marker, 0) for mark in counting)
    value, criteria = scale.nearest_score(min(max(mean, scale.score_min), scale.score_max)), list[float]()
    if scheme.rubric:
        means = [fmean(given) for given in zip(*(mark.criteria for mark in counting), strict=True)]
        total, criteria = adding_up(mean, means, scheme.rubric.parts)
        value = scale.nearest_score(total)
    return Mark(value, criteria=tuple(criteria), marker=" and ".join(mark.marker for mark in counting))


def take_sheet_marks(submissions: Sequence[Submission], marks_by_essay: Sequence[list[Row]]) -> None:
    """Each list is of one essay, and each mark says `where` it is written. An essay's first row gets them all."""
    at = {submission.where: submission for submission in submissions}
    for given in filter(None, marks_by_essay):
        first, *others = (at[where] for where in dict.fromkeys(mark["where"] for mark in given))
        first.sheet_marks = [Mark(mark["score"], "teacher", tuple(mark["criteria"]), mark["marker"]) for mark in given]
        first.marks = list(first.sheet_marks)
        for other in others:
            other.decisions.removal = "merged"
