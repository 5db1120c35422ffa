"""Marking together: each marker's severity, whose standard holds, and the essays to share or discuss."""

from fastapi import APIRouter, Response

from essay_scoring.classroom import moderation
from essay_scoring.errors import EssayScoringError, InputError
from essay_scoring.web.pages.screens import ForTeachers, ForTheHead, ItsScreens, Screens, Text

router = APIRouter(prefix="/assignments/{key}", include_in_schema=False)


def _show(screens: Screens, error: EssayScoringError | None = None) -> Response:
    assignment, found = screens.stored.load(), screens.stored.state().learnt.markers
    scheme = assignment.scheme
    markers = [(x, moderation.about_marker(x, scheme), moderation.adjustments_to(x, found, scheme)) for x in found]
    discussed = moderation.to_discuss(assignment)
    return screens.show("markers", "/markers", assignment, error, markers=markers, to_discuss=discussed)


@router.get("/markers")
def markers(screens: ItsScreens) -> Response:
    return _show(screens)


@router.post("/markers/for_all")
def pick_for_all(screens: ForTeachers) -> Response:
    try:
        with screens.editing("Picked essays for everyone to mark") as assignment:
            picked = assignment.moderation.for_all or [essay.row for essay in moderation.essays_for_all(assignment)]
            if not picked:
                raise InputError("Every essay is empty or is listed to check, so none would be fair to pick.")
            assignment.moderation.for_all = picked
    except InputError as error:
        return _show(screens, error)
    return screens.go_to("/markers")


@router.post("/markers/standard")
def choose_standard(screens: ForTheHead, marker: Text = "") -> Response:
    """With no marker, every mark goes back to what was given."""
    found = screens.stored.state().learnt.markers
    standard = next((one for one in found if one.marker == marker), None)
    try:
        if marker and not standard:
            raise InputError("That marker's standard is not known yet.")
        with screens.editing(
            f"Adjusted marks to the standard of {marker}" if marker else "Ended the adjustment"
        ) as assignment:
            moderation.hold_to_standard(assignment, standard, found, screens.me.name)
    except InputError as error:
        return _show(screens, error)
    return screens.go_to("/markers")
