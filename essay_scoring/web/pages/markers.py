"""Marking together: who is at this browser, each marker's severity, and the essays to share or discuss."""

from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Form, Response

from essay_scoring.classroom import moderation
from essay_scoring.data.cells import folded, spelt_as_in
from essay_scoring.data.rows import FINAL_NAMES
from essay_scoring.errors import EssayScoringError, InputError
from essay_scoring.web.pages.screens import MARKER_COOKIE, ItsScreens, Screens, Text, own_screen

LONGEST_NAME = 60
YEAR = 365 * 24 * 3600

router = APIRouter(prefix="/assignments/{key}", include_in_schema=False)


def _show(screens: Screens, error: EssayScoringError | None = None) -> Response:
    assignment = screens.stored.load()
    scheme = assignment.scheme
    markers = [
        (marker, moderation.about_marker(marker, scheme), moderation.adjustment_for(marker, scheme))
        for marker in screens.stored.state().markers
    ]
    discussed = moderation.to_discuss(assignment)
    return screens.show("markers", "/markers", assignment, error, markers=markers, to_discuss=discussed)


@router.get("/markers")
def markers(screens: ItsScreens) -> Response:
    return _show(screens)


@router.post("/marker")
def say_who(screens: ItsScreens, name: Text = "", back: Text = "") -> Response:
    name = spelt_as_in(screens.stored.load().markers, " ".join(name.split())[:LONGEST_NAME])
    answer = screens.go_to(own_screen(back, "/markers"))
    answer.set_cookie(MARKER_COOKIE, "" if folded(name) in FINAL_NAMES else quote(name), YEAR, httponly=True)
    return answer


@router.post("/markers/for_all")
def pick_for_all(screens: ItsScreens) -> Response:
    with screens.stored.editing() as assignment:
        if not assignment.moderation.for_all:
            assignment.moderation.for_all = [essay.row for essay in moderation.essays_for_all(assignment)]
    return screens.go_to("/markers")


@router.post("/markers/adjust")
def adjust(screens: ItsScreens, marker: Text, amount: Annotated[float, Form(allow_inf_nan=False)]) -> Response:
    try:
        with screens.stored.editing() as assignment:
            moderation.adjust(assignment, marker, amount)
    except InputError as error:
        return _show(screens, error)
    return screens.go_to("/markers")
