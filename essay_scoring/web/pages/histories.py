"""What has been done to an assignment, undoing it, and why one essay has its mark."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from essay_scoring.classroom.changes import Conflict
from essay_scoring.errors import EssayScoringError
from essay_scoring.web.pages.screens import ItsScreens, Screens, submission_at

router = APIRouter(prefix="/assignments/{key}", include_in_schema=False)


def _show(screens: Screens, error: EssayScoringError | None = None) -> Response:
    return screens.show("history", "/history", screens.stored.excerpt(), error, changes=screens.stored.history())


@router.get("/history")
def history(screens: ItsScreens) -> Response:
    return _show(screens)


@router.post("/undo")
def undo(screens: ItsScreens, change: Annotated[int, Form(ge=0, lt=2**31)]) -> Response:
    try:
        screens.stored.undo(screens.me, change, may_undo_any=screens.may_manage)
    except Conflict as error:
        return _show(screens, error)
    return screens.go_to("/history")


@router.get("/essays/{row}/why")
def why_this_mark(screens: ItsScreens, row: int) -> Response:
    """This is for a parent, so it names no other pupil."""
    assignment = screens.stored.excerpt([row])
    sheet = screens.feedback(assignment).sheet_of(submission_at(assignment, row))
    return screens.show("why", f"/essays/{row}/why", assignment, sheet=sheet, essay=sheet.essay)
