"""All that a teacher can do to an assignment. Doing a thing twice is the same as doing it once."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from essay_scoring.classroom.assignment import Assignment
from essay_scoring.classroom.class_list import ClassList
from essay_scoring.classroom.gradebook import entries_of
from essay_scoring.classroom.records import Author, Decisions, Mark, Score, Submission
from essay_scoring.classroom.scheme import MarkScheme
from essay_scoring.data.tables import Fault
from essay_scoring.errors import EssayScoringError, InputError, some
from essay_scoring.reading.text import MAX_ESSAY_CHARACTERS

LONGEST_NAME = 200


class Conflict(EssayScoringError):
    """What she was looking at has changed since."""


def give_mark(assignment: Assignment, essay: Submission, marker: str, mark: Mark | None, version: int) -> None:
    """`version` is the essay's when she was shown it. None takes her mark away."""
    hers = essay.mark_by(marker)
    is_first_of_hers = bool(marker) and not hers and all(other.marker for other in essay.marks)
    if version != essay.version and not is_first_of_hers:
        if (mark and (mark.value, mark.criteria)) == (hers and (hers.value, hers.criteria)):
            return
        raise Conflict("This essay's mark was changed in another tab, so yours was not saved. Look, and save it again.")
    # A mark that she gave before she gave her name would otherwise win over this one.
    replaced = {marker} if essay.row in assignment.moderation.for_all else {marker, ""}
    essay.marks = [other for other in essay.marks if other.marker not in replaced]
    if mark:
        essay.marks.append(replace(mark, marker=marker, time=time.time()))
    essay.version, essay.is_skipped = essay.version + 1, False


def marker_with_the_last_word(essay: Submission, marker: str) -> str:
    """A mark that is given in sight of a colleague's is no second opinion, but the agreed mark."""
    return marker if all(mark.marker == marker for mark in essay.marks) else ""


def accept_mark(essay: Submission, mark: float | None) -> None:
    """`mark` is the one that she was shown. None takes her acceptance back."""
    if mark is not None and not (essay.mark and essay.mark.value == mark):
        raise Conflict("This essay's mark has changed since you opened it. Look again.")
    essay.decisions.accepted_mark = mark


def _append(assignment: Assignment, submission: Submission) -> Submission:
    if not submission.text.strip() or len(submission.text) > MAX_ESSAY_CHARACTERS:
        raise InputError(f"Give an essay of at most {MAX_ESSAY_CHARACTERS:,} characters.")
    for other in assignment.submissions:
        is_same = (other.author, other.text, other.where) == (submission.author, submission.text, submission.where)
        if is_same and not other.decisions.removal:
            return other
    submission.row = len(assignment.submissions)
    assignment.submissions.append(submission)
    return submission


def _checked_name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= LONGEST_NAME:
        raise InputError(f"Give the pupil's name, in at most {LONGEST_NAME} characters.")
    return name


def add_late_essay(assignment: Assignment, name: str, text: str) -> Submission:
    name = _checked_name(name)
    return _append(assignment, Submission(0, Author(name, name), text, is_late=True))


def _in_place_of(assignment: Assignment, old: Submission, text: str) -> Submission:
    new = Submission(0, old.signed, text, is_late=old.is_late, decisions=Decisions(same_pupil_as=old.row))
    return _append(assignment, new)


def replace_text(assignment: Assignment, old: Submission, text: str, fault: Fault | None = None) -> Submission:
    """The old one is kept, with its mark. Text for a file that could not be read is the same work, and keeps it."""
    if text.split() == old.text.split() != []:
        return old
    new = _in_place_of(assignment, old, text)
    new.fault = fault
    if old.fault and not new.marks:
        new.marks = list(old.marks)
    old.decisions.removal = "replaced"
    return new


def add_redraft(assignment: Assignment, first: Submission, text: str, fault: Fault | None = None) -> Submission:
    if text.split() == first.text.split():
        raise InputError("That is word for word the same as the first draft.")
    redraft = _in_place_of(assignment, first, text)
    redraft.fault, redraft.is_late, first.decisions.removal = fault, True, "redrafted"
    return redraft


def call_redraft(assignment: Assignment, essay: Submission) -> None:
    """This one counts, and is shown beside the pupil's earlier one."""
    pupil = assignment.pupil_of.get(essay.row)
    for other in pupil.candidates if pupil else []:
        if other is not essay:
            other.decisions.removal = "redrafted"


def join(assignment: Assignment, parts: Sequence[Submission]) -> Submission:
    """Make one essay from these, in this order."""
    if len(parts) < 2 or len({id(assignment.pupil_of.get(part.row)) for part in parts}) > 1:
        raise InputError("Only two or more submissions of one pupil can be joined.")
    unread = [part.author.file or part.signed.label for part in parts if part.is_unread]
    if unread:
        raise InputError(f"{some(unread)} could not be read. Paste in its text before you join it.")
    joined = _in_place_of(assignment, parts[0], "\n\n".join(part.text.strip() for part in parts))
    joined.fault = next((part.fault for part in parts if part.fault), None)
    for part in parts:
        part.decisions.removal = "joined"
    return joined


def choose(assignment: Assignment, essay: Submission) -> None:
    """This one counts, and the pupil's others are left out."""
    pupil = assignment.pupil_of.get(essay.row)
    if not pupil:
        raise Conflict("That essay is from a column or a worksheet that you no longer use.")
    for other in pupil.submissions:
        other.decisions.removal = other.decisions.removal or "removed"
    essay.decisions.removal = None


def remove(assignment: Assignment, essay: Submission) -> None:
    """A note that was set aside beside it must not become the pupil's essay."""
    for submission in [essay, *_companions(assignment, essay)]:
        submission.decisions.removal = submission.decisions.removal or "removed"


def restore(essay: Submission) -> None:
    if essay.decisions.removal not in ("merged", "reread"):
        essay.decisions.removal = None


def _companions(assignment: Assignment, essay: Submission) -> list[Submission]:
    """What goes wherever a pupil's only essay goes: their notes, and what it replaced."""
    pupil = assignment.pupil_of.get(essay.row)
    return [other for other in pupil.submissions if other is not essay] if pupil and pupil.essay is essay else []


def _reassign(
    assignment: Assignment, essay: Submission, name: str | None, class_list_row: int | None, same_pupil_as: int | None
) -> None:
    companions = _companions(assignment, essay)
    for other in assignment.submissions:
        if other.decisions.same_pupil_as == essay.row:  # it stays with the pupil that it had
            other.decisions.class_list_row = essay.decisions.class_list_row
            other.decisions.same_pupil_as = essay.decisions.same_pupil_as
    for other in companions:
        other.decisions.same_pupil_as = essay.row
    essay.decisions = replace(
        essay.decisions, name=name, class_list_row=class_list_row, same_pupil_as=same_pupil_as, list_mark=None
    )


def assign(assignment: Assignment, essay: Submission, class_list_row: int) -> None:
    if not assignment.class_list or class_list_row not in assignment.class_list.people:
        raise Conflict("That pupil is not on the class list.")
    _reassign(assignment, essay, essay.decisions.name, class_list_row, None)


def assign_beside(assignment: Assignment, essay: Submission, other: Submission) -> None:
    """To the pupil who wrote the other."""
    if assignment.pupil_of.get(other.row) is not assignment.pupil_of.get(essay.row):
        _reassign(assignment, essay, essay.decisions.name, None, other.row)


def rename(assignment: Assignment, essay: Submission, name: str | None) -> None:
    """Give an essay another name. None goes back to whatever its own row or file says."""
    _reassign(assignment, essay, None if name is None else _checked_name(name), None, None)


def settle_list_mark(assignment: Assignment, essay: Submission, replaces: bool) -> None:
    """Whether this essay's mark takes the place of a different one that the class list has."""
    _, entries = entries_of(assignment, assignment.class_list) if assignment.class_list else (None, [])
    for entry in entries:
        if entry.essay is essay:
            essay.decisions.list_mark, essay.decisions.replaces_list_mark = entry.theirs, replaces


def set_class_list(assignment: Assignment, class_list: ClassList | None) -> None:
    """An essay that she assigned stays with its pupil, if the new list has them."""
    old = assignment.class_list
    if old and class_list and old.checksum == class_list.checksum:
        return
    for submission in assignment.submissions:
        decisions = submission.decisions
        if old and decisions.class_list_row is not None:
            person = old.people[decisions.class_list_row]
            decisions.class_list_row = class_list.matcher.sure_row(person) if class_list else None
            if not class_list:
                decisions.name = person.label
    assignment.class_list, assignment.grade_column, assignment.conversion = class_list, None, None
    assignment.feedback.column = None


def _refuse_if_final(assignment: Assignment) -> None:
    if assignment.final_training_marks:
        raise InputError("The marks are final, and this would move them. Reopen them first, under Download.")


def set_question(assignment: Assignment, question: str | None) -> None:
    if (question or "").split() != (assignment.question or "").split():
        _refuse_if_final(assignment)
        assignment.question = question


def set_scheme(assignment: Assignment, scheme: MarkScheme) -> None:
    """Each mark of hers keeps its spelling, so the new scheme must have them all."""
    old = assignment.scheme
    if scheme.shape == old.shape:
        assignment.scheme = scheme
        return
    _refuse_if_final(assignment)
    if scheme.rubric and any(essay.marks for essay in assignment.submissions):
        raise InputError(
            "The marks that you have given do not have these criteria and levels. Only a rubric's wording can change "
            "now. For any other change, remove those marks or start a new assignment."
        )

    def moved(mark: float | None) -> float | None:
        try:
            return None if mark is None else scheme.parse(old.format(mark) if old.is_graded else f"{mark:g}")
        except InputError:
            return None

    def all_moved(marks: list[Mark]) -> list[Mark]:
        values = [(mark, moved(mark.value)) for mark in marks]
        return [replace(mark, value=value, criteria=()) for mark, value in values if value is not None]

    lost = [(essay, mark) for essay in assignment.submissions for mark in essay.marks if moved(mark.value) is None]
    if lost:
        given = some(f"{assignment.name_of(essay)} has {old.format(mark.value)}" for essay, mark in lost)
        raise InputError(f"Some marks of yours are not among {scheme}: {given}. Change or remove those first.")
    for essay in assignment.submissions:
        essay.marks, essay.sheet_marks = all_moved(essay.marks), all_moved(essay.sheet_marks)
        essay.score = essay.earlier_mark = essay.decisions.accepted_mark = None
    assignment.scheme, assignment.conversion, assignment.pass_mark = scheme, None, moved(assignment.pass_mark)
    assignment.moderation.adjustments = {}


def reread(assignment: Assignment, fresh: Sequence[Submission]) -> None:
    """Take the upload as it reads with other columns or worksheets. A mark that she gave stays with its text."""
    known = {(essay.where, essay.text): essay for essay in assignment.submissions if essay.where}
    in_use = {key for key, essay in known.items() if essay.decisions.removal != "reread"}
    wanted = {(essay.where, essay.text) for essay in fresh}
    if in_use != wanted:
        _refuse_if_final(assignment)
    for key in in_use - wanted:
        known[key].decisions.removal = "reread"
    for new in fresh:
        old = known.get((new.where, new.text))
        if not old:
            assignment.submissions.append(replace(new, row=len(assignment.submissions)))
            continue
        if old.marks == old.sheet_marks != new.sheet_marks:  # she has not changed them since
            old.marks, old.version = list(new.sheet_marks), old.version + 1
        old.author, old.sheet_marks = new.author, new.sheet_marks
        if new.decisions.removal or old.decisions.removal in ("merged", "reread"):
            old.decisions.removal = new.decisions.removal


def finalise(assignment: Assignment) -> None:
    assignment.final_training_marks = assignment.training_marks
    for submission in assignment.submissions:
        submission.earlier_mark = None


def take_scores(assignment: Assignment, scores: Mapping[int, Score | None]) -> None:
    """Note which of the scorer's marks these move. Once the marks are final, only an essay with none gets one."""
    for row, score in scores.items():
        essay = assignment.submissions[row]
        before = essay.score.predicted if essay.score else None
        if assignment.final_training_marks and before is not None:
            continue
        has_moved = score and score.predicted not in (before, None) and not essay.marks
        essay.score, essay.earlier_mark = score, before if has_moved else None


def take_explanation(essay: Submission, explained: Score) -> None:
    """Reasons for another mark, as another machine's rounding could give, are none for this one."""
    if essay.score and essay.score.predicted == explained.predicted:
        essay.score = explained
    elif essay.score:
        essay.score = replace(essay.score, fields=essay.score.fields | {"explanation": {"reasons": []}})
