"""Marking the essays that are picked, one after another, with the computer's guess hidden."""

import threading
import time

from fastapi import APIRouter, Request, Response

from essay_scoring.classroom.assignment import Assignment
from essay_scoring.classroom.checks import far_marks
from essay_scoring.classroom.choosing import next_to_mark
from essay_scoring.classroom.records import Submission
from essay_scoring.errors import EssayScoringError
from essay_scoring.web.pages.commenting import essay_notes
from essay_scoring.web.pages.screens import ItsScreens, Screens, submission_at

OPEN_SECONDS = 1800  # after this, an essay with no mark is taken to have been closed

router = APIRouter(prefix="/assignments/{key}", include_in_schema=False)


class OpenEssays:
    """This remembers the essays that were lately offered, so that two tabs get different ones."""

    def __init__(self) -> None:
        self._offered: dict[tuple[str, int], float] = {}  # when, by assignment and row
        self._turn = threading.Lock()

    def offer(self, key: str, assignment: Assignment, marker: str) -> Submission | None:
        with self._turn:
            now = time.monotonic()
            self._offered = {essay: when for essay, when in self._offered.items() if now - when < OPEN_SECONDS}
            rows = [row for its_key, row in self._offered if its_key == key]
            essay = next_to_mark(assignment.essays, rows, marker, assignment.moderation.for_all)
            if essay:
                self._offered[key, essay.row] = now
        return essay


@router.get("/mark")
def mark_next(request: Request, screens: ItsScreens, saved: int | None = None) -> Response:
    """Each essay has an address of its own, so that reloading and going back show the same pupil."""
    if not screens.stored.choices():
        return screens.go_to("/check")
    essay = request.app.state.open_essays.offer(screens.stored.key, screens.stored.load(), screens.marker)
    if not essay:
        return show_marking(screens, None, saved)
    return screens.go_to(f"/mark/{essay.row}" + ("" if saved is None else f"?saved={saved}"))


@router.get("/mark/{row}")
def mark_one(screens: ItsScreens, row: int, saved: int | None = None) -> Response:
    return show_marking(screens, row, saved)


def show_marking(
    screens: Screens, row: int | None, saved: int | None = None, error: EssayScoringError | None = None, **typed: object
) -> Response:
    assignment = screens.stored.load()
    essay = None if row is None else submission_at(assignment, row)
    unmarked = [other for other in assignment.essays if other.teacher_mark is None]
    return screens.show(
        "mark",
        "/mark" if row is None else f"/mark/{row}",
        assignment,
        error,
        essay=essay,
        noted=essay_notes(screens, assignment, essay) if essay else None,
        saved=next((other for other in assignment.submissions if other.row == saved), None),
        far=far_marks(assignment),
        skipped=[other for other in unmarked if other.is_skipped],
        without_text=[other for other in unmarked if not other.text.strip()],
        typed=typed,
    )
