"""Changing what she said of an assignment when she started it."""

from fastapi import APIRouter, Response

from essay_scoring.errors import InputError
from essay_scoring.marking import changes
from essay_scoring.marking.scheme import MarkScheme
from essay_scoring.web.pages.screens import ItsScreens, Text
from essay_scoring.web.pages.starting import LONGEST_TITLE, checked_pass_mark, checked_question

router = APIRouter(prefix="/assignments/{key}", include_in_schema=False)


@router.get("/settings")
def settings(screens: ItsScreens, saved: bool = False) -> Response:
    assignment = screens.stored.load()
    typed = {
        "title": screens.stored.details().title,
        "marks": assignment.scheme.description,
        "pass_mark": "" if assignment.pass_mark is None else assignment.scheme.format(assignment.pass_mark),
        "question": assignment.question or "",
    }
    return screens.show("settings", "/settings", assignment, typed=typed, is_saved=saved)


@router.post("/settings")
def save_settings(
    screens: ItsScreens, title: Text = "", marks: Text = "", pass_mark: Text = "", question: Text = ""
) -> Response:
    details = screens.stored.details()
    try:
        with screens.stored.editing({"title": title.strip()[:LONGEST_TITLE] or details.title}) as assignment:
            if not details.scorer and marks != assignment.scheme.description:
                changes.set_scheme(assignment, MarkScheme.from_description(marks))
            changes.set_question(assignment, checked_question(question))
            assignment.pass_mark = checked_pass_mark(pass_mark, assignment.scheme)
    except InputError as error:
        typed = {"title": title, "marks": marks, "pass_mark": pass_mark, "question": question}
        return screens.show("settings", "/settings", screens.stored.load(), error, typed=typed, is_saved=False)
    return screens.go_to("/settings?saved=yes" if screens.stored.choices() else "/check")
