"""Several markers: what to say of each, which essays they should all mark or discuss, and adjusting their marks."""

from dataclasses import dataclass

from essay_scoring.classroom.assignment import Assignment
from essay_scoring.classroom.choosing import ranked_submissions, spanning
from essay_scoring.classroom.records import Submission
from essay_scoring.classroom.scheme import MarkScheme
from essay_scoring.errors import InputError
from essay_scoring.evaluation.severity import FEWEST_MARKS, Severity

FOR_ALL = 6  # essays
DISCUSSED_SHARE = 0.15  # of the scale; markers who are further apart than that, and than one step, should talk


@dataclass(frozen=True)
class Disagreement:
    essay: Submission
    marks: str
    gap: float


def about_marker(marker: Severity, scheme: MarkScheme) -> str:
    unit = "grades" if scheme.is_graded else "marks"
    low, high = sorted((abs(marker.low), abs(marker.high)))
    if marker.verdict in ("harsh", "generous"):
        way = "lower" if marker.verdict == "harsh" else "higher"
        size = f"{abs(marker.severity):.1f} {unit} {way} than the common standard"
        return f"{marker.marker} marks the same work about {size} (likely {low:.1f} to {high:.1f})."
    if marker.verdict == "in line":
        return f"{marker.marker} is in line with the others, to within {high:.1f} {unit}."
    if marker.marks < FEWEST_MARKS:
        return f"{marker.marker} has given too few marks to tell."
    return (
        f"{marker.marker}'s marks differ from the others', but that may be because the essays do. The two cannot be "
        "told apart until everyone has marked a few of the same essays."
    )


def adjustment_for(marker: Severity, scheme: MarkScheme) -> float:
    """Return a marker's adjustment in whole steps of the scale. It is 0 unless the severity is sure."""
    step = scheme.scale.score_step
    return round(marker.severity / step) * step if marker.verdict in ("harsh", "generous") else 0


def adjust(assignment: Assignment, marker: str, amount: float) -> None:
    """She has agreed that this is added to each of their marks. With 0 they go back to what was given."""
    scale = assignment.scheme.scale
    if marker not in assignment.markers or scale.score_min + abs(amount) not in scale:
        raise InputError(f"{marker}'s marks cannot be adjusted by {amount:g}.")
    assignment.moderation.adjustments[marker] = amount


def essays_for_all(assignment: Assignment) -> list[Submission]:
    """Pick essays for every marker, which span the class."""
    ranked = [essay.row for essay in ranked_submissions(assignment.essays) if not essay.flags]
    return [assignment.submissions[row] for row in spanning(ranked, (), FOR_ALL)]


def to_discuss(assignment: Assignment) -> list[Disagreement]:
    """List the essays with no agreed mark whose markers are far apart, the furthest first."""
    scale, found = assignment.scheme.scale, []
    for essay in assignment.essays:
        values = [mark.value for mark in essay.marks]
        gap = max(values, default=0) - min(values, default=0)
        if gap > max(scale.score_step, DISCUSSED_SHARE * (scale.score_max - scale.score_min)) and not essay.mark_by(""):
            marks = ", ".join(f"{mark.marker} gave {assignment.scheme.format(mark.value)}" for mark in essay.marks)
            found.append(Disagreement(essay, marks, gap))
    return sorted(found, key=lambda disagreement: -disagreement.gap)
