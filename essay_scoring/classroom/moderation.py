"""Several markers: what to say of each, which essays they should all mark or discuss, and adjusting their marks."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from essay_scoring.classroom.assignment import Assignment
from essay_scoring.classroom.changes import refuse_if_final
from essay_scoring.classroom.choosing import ranked_submissions, spanning
from essay_scoring.classroom.given_marks import UNNAMED
from essay_scoring.classroom.records import Moderation, Submission
from essay_scoring.classroom.scheme import MarkScheme
from essay_scoring.errors import InputError
from essay_scoring.evaluation.severity import FEWEST_MARKS, Severity

SCORER_S_FLAGS = {"unfit_scorer", "guessed_level"}  # which say nothing of one essay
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


def adjustments_to(standard: Severity, markers: Sequence[Severity], scheme: MarkScheme) -> dict[str, float]:
    """Return what would bring each other marker to this one's standard, in whole steps, where a difference is sure."""
    step, sure = scheme.scale.score_step, ("harsh", "generous")
    others = (x for x in markers if x.verdict in sure or (x.verdict == "in line" and standard.verdict in sure))
    amounts = {other.marker: round((other.severity - standard.severity) / step) * step for other in others}
    return {marker: amount for marker, amount in amounts.items() if amount}


def hold_to_standard(assignment: Assignment, standard: Severity | None, markers: Sequence[Severity], by: str) -> None:
    """Adjust the marks that have been given so far, in place of any earlier adjustment. None puts them back."""
    refuse_if_final(assignment)
    adjustments = adjustments_to(standard, markers, assignment.scheme) if standard else {}
    if standard and not adjustments:
        raise InputError(f"Nobody is sure to differ from {standard.marker} by a whole mark, so nothing was adjusted.")
    for_all = assignment.moderation.for_all
    assignment.moderation = Moderation(for_all, adjustments, standard.marker if standard else None, by, time.time())


def essays_for_all(assignment: Assignment) -> list[Submission]:
    """Pick essays for every marker, which span the class."""
    ranked = [essay.row for essay in ranked_submissions(assignment.essays) if not set(essay.flags) - SCORER_S_FLAGS]
    return [assignment.submissions[row] for row in spanning(ranked, (), FOR_ALL)]


def to_discuss(assignment: Assignment) -> list[Disagreement]:
    """List the essays with no agreed mark whose markers are far apart, the furthest first."""
    scale, found = assignment.scheme.scale, []
    for essay in assignment.essays:
        values = [mark.value for mark in essay.marks]
        gap = max(values, default=0) - min(values, default=0)
        if gap > max(scale.score_step, DISCUSSED_SHARE * (scale.score_max - scale.score_min)) and not essay.agreed_mark:
            marks = ", ".join(
                f"{mark.marker or UNNAMED} gave {assignment.scheme.format(mark.value)}" for mark in essay.marks
            )
            found.append(Disagreement(essay, marks, gap))
    return sorted(found, key=lambda disagreement: -disagreement.gap)
