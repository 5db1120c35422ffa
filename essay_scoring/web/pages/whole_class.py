"""The class as a whole: its marks, its downloads, and steering the work on it."""

import math
from dataclasses import dataclass

from fastapi import APIRouter, Response, UploadFile
from fastapi.responses import HTMLResponse

from essay_scoring.data.formats.delimited import delimited_bytes
from essay_scoring.errors import InputError
from essay_scoring.marking.assignment import Assignment
from essay_scoring.marking.checks import MISSING, match_checks
from essay_scoring.marking.class_list import ClassList
from essay_scoring.marking.feedback import feedback_page
from essay_scoring.marking.records import Author, Submission
from essay_scoring.marking.sheets import gradebook_sheet
from essay_scoring.model.text import MAX_ESSAY_CHARACTERS
from essay_scoring.web.messages import for_teacher
from essay_scoring.web.pages.screens import ItsScreens, Screens, Text, redirect, shown_checks
from essay_scoring.web.uploads import read_uploads

MOST_BARS = 13

router = APIRouter(prefix="/assignments/{key}", include_in_schema=False)


@dataclass
class Bar:
    """How many essays have a mark in one band of the scale."""

    ends: list[float]
    teacher: int = 0
    scorer: int = 0

    @property
    def total(self) -> int:
        return self.teacher + self.scorer


def _bars(assignment: Assignment) -> list[Bar]:
    scale = assignment.scheme.scale
    size = math.ceil(len(scale.scores) / MOST_BARS)
    bands = [scale.scores[start : start + size] for start in range(0, len(scale.scores), size)]
    bars = [Bar(sorted({band[0], band[-1]})) for band in bands]
    for submission in assignment.submissions:
        if mark := submission.mark:
            bar = bars[round((mark.value - scale.score_min) / scale.score_step) // size]
            if mark.given_by == "teacher":
                bar.teacher += 1
            else:
                bar.scorer += 1
    return bars


@router.get("")
def whole_class(screens: ItsScreens) -> Response:
    assignment = screens.stored.load()
    if not assignment.submissions:
        return screens.go_to("/check")
    checks, bars = shown_checks(assignment), _bars(assignment)
    to_check_first = dict.fromkeys([*checks, *range(len(assignment.submissions))])
    essays = [assignment.submissions[row] for row in to_check_first]
    return screens.show("class", essays=essays, checks=checks, bars=bars, tallest=max(bar.total for bar in bars))


@router.get("/status")
def status(screens: ItsScreens) -> Response:
    return screens.show("status")


@router.get("/finish")
def finish(screens: ItsScreens) -> Response:
    return _finish(screens)


def _finish(screens: Screens, error: str | None = None) -> Response:
    assignment = screens.stored.load()
    problems = [(pupil.name, MISSING) for pupil in assignment.missing_pupils]
    problems += [(assignment.submissions[row].author.label, check) for row, check in match_checks(assignment).items()]
    scores = [submission.score for submission in assignment.submissions if submission.score]
    return screens.show(
        "finish",
        422 if error else 200,
        error=error,
        problems=problems,
        class_list=assignment.class_list,
        has_scores=bool(scores),
        is_explained=all(score.explanation for score in scores),
    )


@router.get("/gradebook.csv")
def gradebook(screens: ItsScreens) -> Response:
    sheet = gradebook_sheet(screens.stored.load(), with_checks=True)
    headers = {"Content-Disposition": 'attachment; filename="gradebook.csv"'}
    return Response(delimited_bytes(sheet, ","), media_type="text/csv", headers=headers)


@router.get("/feedback")
def feedback(screens: ItsScreens) -> Response:
    assignment = screens.stored.load()
    return HTMLResponse(feedback_page(assignment, assignment.submissions))


@router.post("/essays")
def add_late_essay(screens: ItsScreens, name: Text = "", text: Text = "") -> Response:
    name = name.strip()
    if not (name and text.strip() and len(text) <= MAX_ESSAY_CHARACTERS and screens.stored.state().is_confirmed):
        return _finish(screens, f"Give the pupil's name, and an essay of at most {MAX_ESSAY_CHARACTERS:,} characters.")
    row = screens.stored.add([Submission(0, Author(name, name=name), text, is_late=True)])
    screens.worker.wake()
    return screens.go_to(f"/essays/{row}")


@router.post("/roster")
def add_class_list(screens: ItsScreens, roster: UploadFile) -> Response:
    try:
        class_list = ClassList(read_uploads([(roster.filename or "", roster.file)], screens.stored.folder))
    except InputError as error:
        return _finish(screens, for_teacher(error))
    screens.stored.set_class_list(class_list)
    return screens.go_to("/finish")


@router.post("/work")
def steer(screens: ItsScreens, action: Text, back: Text = "") -> Response:
    if action == "stop":
        screens.worker.stop(screens.stored)
    else:
        if action == "feedback":
            screens.stored.set_wants_feedback(True)
        screens.stored.set_stopped(None)
        screens.worker.wake()
    return screens.go_to(f"/{back}" if back in ("mark", "finish") else "")


@router.post("/delete")
def delete(screens: ItsScreens) -> Response:
    screens.worker.delete(screens.stored)
    return redirect("/")
