"""The class as a whole: its marks, who handed in what, and steering the work on it."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Form, Response

from essay_scoring.classroom.assignment import Assignment
from essay_scoring.classroom.checks import holding_back, is_accepted, namesakes, what_to_expect
from essay_scoring.classroom.review import is_on_another_subject
from essay_scoring.classroom.tally import tally_of
from essay_scoring.evaluation.review import SHARES
from essay_scoring.web.pages.screens import ForTeachers, ItsScreens, Text, own_screen, shown_checks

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
    for mark in (pupil.mark for pupil in assignment.pupils):
        if mark:
            bar = bars[round((mark.value - scale.score_min) / scale.score_step) // size]
            if mark.given_by == "teacher":
                bar.teacher += 1
            else:
                bar.scorer += 1
    return bars


@router.get("")
def whole_class(screens: ItsScreens) -> Response:
    if not screens.stored.choices():
        return screens.go_to("/check")
    assignment = screens.stored.load()
    checks, bars = shown_checks(assignment), _bars(assignment)
    place_of = {row: place for place, row in enumerate(checks)}
    pupils = [pupil for pupil in assignment.pupils if pupil.candidates]
    pupils.sort(key=lambda pupil: min(place_of.get(essay.row, len(checks)) for essay in pupil.candidates))
    tallest = max(bar.total for bar in bars)
    values: dict[str, Any] = {"pupils": pupils, "checks": checks, "bars": bars, "tallest": tallest, "shares": SHARES}
    values["on_another_subject"] = is_on_another_subject(assignment)
    return screens.show("class", "", assignment, expected=what_to_expect(assignment, checks), **values)


@router.post("/review")
def set_review_share(screens: ForTeachers, share: Annotated[float, Form(ge=0, le=1)]) -> Response:
    with screens.editing("Chose how many of the least sure to check") as assignment:
        assignment.review_share = share
    return screens.go_to()


@router.get("/pupils")
def pupils(screens: ItsScreens) -> Response:
    choices = screens.stored.choices()
    if not choices:
        return screens.go_to("/check")
    assignment = screens.stored.load()
    tally = tally_of(assignment, screens.stored.upload().table(choices).left_out)
    held_back: dict[int, list] = {}
    of_one_name = ((row, x) for row, x in namesakes(assignment) if not is_accepted(assignment.submissions[row]))
    for row, check in (*holding_back(assignment), *of_one_name):
        held_back.setdefault(row, []).append(check)
    return screens.show("pupils", "/pupils", assignment, tally=tally, held_back=held_back)


@router.get("/status")
def status(screens: ItsScreens) -> Response:
    return screens.show("status", "", None)


@router.post("/work")
def steer(screens: ForTeachers, action: Text, back: Text = "") -> Response:
    if action == "stop":
        screens.worker.stop(screens.stored)
    else:
        screens.stored.set_progress(stopped=None, **{"wants_reasons": True} if action == "feedback" else {})
    return screens.go_to(own_screen(back))
