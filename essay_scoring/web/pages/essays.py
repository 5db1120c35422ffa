"""One essay at a time: marking the next, and looking at any."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from essay_scoring.errors import InputError
from essay_scoring.marking.assignment import Assignment
from essay_scoring.marking.choosing import next_to_mark
from essay_scoring.marking.feedback import shaded
from essay_scoring.marking.records import Submission
from essay_scoring.web.messages import for_teacher
from essay_scoring.web.pages.screens import ItsScreens, Screens, Text, shown_checks
from essay_scoring.web.store import Conflict, Gone

router = APIRouter(prefix="/assignments/{key}", include_in_schema=False)


def _submission_at(assignment: Assignment, row: int) -> Submission:
    if not 0 <= row < len(assignment.submissions):
        raise Gone("There is no such essay.")
    return assignment.submissions[row]


def _saved_notice(assignment: Assignment, row: int | None) -> str | None:
    if row is None or not 0 <= row < len(assignment.submissions):
        return None
    submission = assignment.submissions[row]
    mark = "no mark of yours" if submission.teacher_mark is None else assignment.written_mark(submission)
    return f"Saved: {submission.author.label} has {mark}."


@router.get("/mark")
def mark_next(screens: ItsScreens, saved: int | None = None) -> Response:
    return _marking(screens, saved=saved)


def _marking(screens: Screens, row: int | None = None, saved: int | None = None, error: str | None = None) -> Response:
    # The versions are read first, so that a mark which changes meanwhile makes the form stale, and never the reverse.
    versions, assignment = screens.stored.mark_versions(), screens.stored.load()
    if not versions:
        return screens.go_to("/check")
    submissions = assignment.submissions[: len(versions)]
    essay = next_to_mark(submissions) if row is None else submissions[row]
    return screens.show(
        "mark",
        422 if error else 200,
        essay=essay,
        version=versions[essay.row] if essay else None,
        pieces=shaded(essay.text) if essay else [],
        marked=sum(submission.teacher_mark is not None for submission in submissions),
        count=len(submissions),
        notice=_saved_notice(assignment, saved),
        error=error,
    )


@router.get("/essays/{row}")
def look(screens: ItsScreens, row: int, saved: int | None = None) -> Response:
    return _essay(screens, row, saved=saved)


def _essay(
    screens: Screens, row: int, status: int = 200, saved: int | None = None, error: str | None = None
) -> Response:
    versions, assignment = screens.stored.mark_versions(), screens.stored.load()
    essay = _submission_at(assignment, row)
    explanation = essay.score.explanation if essay.score else {}
    if screens.stored.state().is_behind or (essay.score and not explanation):
        screens.worker.explain_soon(screens.stored, row)
    similar_rows = [explanation.get(name) for name in ("same_mark", "next_mark")]
    similar = [assignment.submissions[other] for other in similar_rows if other is not None]
    return screens.show(
        "essay",
        status,
        essay=essay,
        version=versions[row] if row < len(versions) else 0,
        reasons=explanation.get("reasons"),
        pieces=shaded(essay.text, essay.score),
        checks=shown_checks(assignment).get(row, []),
        alike=[(other, shaded(other.text)) for other in similar if other.teacher_mark is not None],
        notice=_saved_notice(assignment, saved),
        error=error,
    )


@router.post("/essays/{row}")
def save_mark(
    screens: ItsScreens, row: int, version: Annotated[int, Form()], mark: Text = "", choice: Text = "", then: Text = ""
) -> Response:
    """`then` is skip, remove, next or stay."""
    assignment = screens.stored.load()
    _submission_at(assignment, row)
    if then == "skip":
        screens.stored.skip(row)
        return screens.go_to("/mark")
    try:
        screens.stored.set_mark(row, None if then == "remove" else assignment.scheme.parse(choice or mark), version)
    except Conflict as error:
        return _essay(screens, row, 409, error=for_teacher(error))
    except InputError as error:
        if then == "next":
            return _marking(screens, row, error=str(error))
        return _essay(screens, row, 422, error=str(error))
    screens.worker.wake()
    return screens.go_to(f"/mark?saved={row}" if then == "next" else f"/essays/{row}?saved={row}")
