"""Where each essay stands, in a table of its own, so that marking never reads the whole class."""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select, update

from essay_scoring.classroom.assignment import Assignment
from essay_scoring.classroom.choosing import next_to_mark, ranked_submissions
from essay_scoring.classroom.feedback.offers import MOST_FOR_CENTRE
from essay_scoring.classroom.records import Submission
from essay_scoring.web.store.staff import Gone
from essay_scoring.web.store.tables import standings

OPEN_SECONDS = 1800  # after this, an essay with no mark is taken to have been closed


class Excerpt(Sequence[Submission]):
    """Some of an assignment's submissions, each still found by its row."""

    def __init__(self, by_row: dict[int, Submission], size: int) -> None:
        self.by_row, self.size = by_row, size

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[Submission]:
        return iter(self.by_row.values())

    def __getitem__(self, row: Any) -> Any:
        if row not in self.by_row:
            raise Gone("There is no such essay.")
        return self.by_row[row]


def own_standing(essay: Submission) -> dict[str, Any]:
    """Return what depends on no other essay."""
    has_notes = bool(essay.annotations.notes or essay.annotations.declined)
    return {
        "has_text": bool(essay.text.strip()),
        "has_notes": has_notes,
        "is_skipped": essay.is_skipped,
        "mark": essay.teacher_mark,
    }


def counts_of(essays: Iterable[Submission]) -> dict[str, int]:
    marks = [essay.mark for essay in essays if essay.text.strip()]
    given = [mark.given_by for mark in marks if mark]
    return {"markable": len(marks), "marked": given.count("teacher"), "guessed": given.count("scorer")}


def write_all(db: Connection, assignment_id: int, assignment: Assignment, ranks_again: bool) -> None:
    own = standings.c.assignment_id == assignment_id
    before = {found["row"]: dict(found) for found in db.execute(select(standings).where(own)).mappings()}
    places = {row: found["place"] for row, found in before.items()}
    if ranks_again:
        places = {essay.row: place for place, essay in enumerate(ranked_submissions(assignment.essays))}
    rows = [
        {"assignment_id": assignment_id, "row": essay.row, "pupil_name": pupil.name, **own_standing(essay)}
        | {"counts": essay.row not in pupil.set_aside, "place": places.get(essay.row)}
        | {"offered": before.get(essay.row, {}).get("offered")}
        for pupil in assignment.pupils
        for essay in pupil.submissions
    ]
    if {row["row"]: row for row in rows} != before:
        db.execute(delete(standings).where(own))
        if rows:
            db.execute(insert(standings), rows)


def write_some(db: Connection, assignment_id: int, essays: Collection[Submission]) -> None:
    its = (standings.c.assignment_id == assignment_id) & (standings.c.row == bindparam("its_row"))
    if essays:
        db.execute(update(standings).where(its), [own_standing(essay) | {"its_row": essay.row} for essay in essays])


def rows_around_marking(db: Connection, assignment_id: int, has_examples: bool) -> set[int]:
    """List the other essays that the marking screen speaks of, or that its offers of comments learn from."""

    def rows(wanted: ColumnElement[bool], order: Any = standings.c.row, most: int | None = None) -> list[int]:
        own = select(standings.c.row).where(standings.c.assignment_id == assignment_id, wanted)
        return list(db.scalars(own.order_by(order).limit(most)))

    counts, mark = standings.c.counts, standings.c.mark
    noted, unmarked = (
        rows(standings.c.has_notes),
        rows(counts & mark.is_(None) & (standings.c.is_skipped | ~standings.c.has_text)),
    )
    extremes = [row for order in (mark, mark.desc()) for row in rows(counts & mark.is_not(None), order, 2)]
    return {*noted, *unmarked, *extremes, *(rows(counts, most=MOST_FOR_CENTRE) if noted or has_examples else ())}


def pick(db: Connection, assignment_id: int) -> int | None:
    """Pick the next essay to mark. Two tabs get different ones."""
    columns = standings.c.row, standings.c.mark, standings.c.is_skipped, standings.c.offered
    own = (standings.c.assignment_id == assignment_id) & standings.c.place.is_not(None) & standings.c.counts
    ranked, lately = (
        db.execute(select(*columns).where(own).order_by(standings.c.place)).all(),
        time.time() - OPEN_SECONDS,
    )
    marked = {row for row, mark, _, _ in ranked if mark is not None}
    skipped = {row for row, _, is_skipped, _ in ranked if is_skipped}
    open_elsewhere = {row for row, _, _, offered in ranked if offered and offered > lately}
    return next_to_mark([found[0] for found in ranked], marked, skipped, open_elsewhere)


def note_offer(db: Connection, assignment_id: int, row: int) -> None:
    its = (standings.c.assignment_id == assignment_id) & (standings.c.row == row)
    db.execute(update(standings).where(its).values(offered=time.time()))
