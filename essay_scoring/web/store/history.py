"""What has been done to an assignment, and undoing it. An undo is one more change, so nothing is lost by it."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection, exists, func, select

from essay_scoring.classroom.assignment import Assignment
from essay_scoring.classroom.changes import Conflict
from essay_scoring.classroom.records import Submission
from essay_scoring.web.store.rows import UNTOUCHED, decided
from essay_scoring.web.store.staff import Gone
from essay_scoring.web.store.tables import changes, decisions, marks, people, standings, submissions

MOST_LISTED = 200
CHANGED_SINCE = "That essay has been changed since. Undo the later change first."


@dataclass(frozen=True)
class Listed:
    id: int
    person_id: int | None
    by: str | None
    time: float
    what: str
    row: int | None
    pupil: str | None
    can_be_undone: bool


def listed_changes(db: Connection, assignment_id: int, only: int | None = None) -> list[Listed]:
    """List the latest changes, the newest first, or `only` the one with this id."""
    own = changes.c.assignment_id == assignment_id
    last_lasting = db.scalar(select(func.max(changes.c.id)).where(own, changes.c.is_lasting)) or 0
    has_entries = exists().where(marks.c.change_id == changes.c.id) | exists().where(
        decisions.c.change_id == changes.c.id
    )
    can_be_undone = (changes.c.id > last_lasting) & has_entries
    columns = changes.c.id, changes.c.person_id, people.c.name, changes.c.time, changes.c.what, changes.c.row
    its_essay = (standings.c.assignment_id == assignment_id) & (standings.c.row == changes.c.row)
    found = select(*columns, standings.c.pupil_name, can_be_undone).select_from(
        changes.outerjoin(people).outerjoin(standings, its_essay)
    )
    found = found.where(own if only is None else own & (changes.c.id == only))
    return [Listed(*values) for values in db.execute(found.order_by(changes.c.id.desc()).limit(MOST_LISTED))]


def change_at(db: Connection, assignment_id: int, change_id: int) -> Listed:
    found = listed_changes(db, assignment_id, change_id)
    if not found:
        raise Gone("There is no such change.")
    if not found[0].can_be_undone:
        raise Conflict("That cannot be undone here, since the scale, the columns or the class list has changed since.")
    return found[0]


def _undo_marks(essay: Submission, first: int, last: int, by: str) -> None:
    """The change added the entries of the essay's history from `first` up to `last`."""
    before, after, now = ({mark.place: mark for mark in essay.history[:end]} for end in (first, last, None))
    how = f"{by} undid a change." if by else "A change was undone."
    for place in {mark.place for mark in essay.history[first:last]}:
        if replace(now[place], how="", time=None) != replace(after[place], how="", time=None):
            raise Conflict(CHANGED_SINCE)
        essay.history.append(replace(before.get(place) or replace(now[place], is_removed=True), how=how))


def undo(db: Connection, assignment: Assignment, change_id: int, by: str) -> None:
    """Put back what one change altered, unless a later one has altered it again."""
    given = select(submissions.c.row, submissions.c.id, func.count()).join(marks).where(marks.c.change_id == change_id)
    for row, submission_id, count in db.execute(given.group_by(submissions.c.row, submissions.c.id)).all():
        earlier = select(func.count()).where(marks.c.submission_id == submission_id, marks.c.change_id < change_id)
        first = db.execute(earlier).scalar_one()
        _undo_marks(assignment.submissions[row], first, first + count, by)
    for entry in db.execute(
        select(decisions, submissions.c.row).join_from(decisions, submissions).where(decisions.c.change_id == change_id)
    ).all():
        essay = assignment.submissions[entry.row]
        if getattr(essay, entry.subject) != decided(entry.subject, entry.value):
            raise Conflict(CHANGED_SINCE)
        if entry.adds_the_essay:
            essay.decisions.removal = "removed"
            continue
        same = (decisions.c.submission_id == entry.submission_id) & (decisions.c.subject == entry.subject)
        value = db.scalar(
            select(decisions.c.value).where(same, decisions.c.id < entry.id).order_by(decisions.c.id.desc())
        )
        setattr(essay, entry.subject, decided(entry.subject, value or UNTOUCHED[entry.subject]))
