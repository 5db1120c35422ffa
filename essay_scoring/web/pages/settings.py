"""Changing what she said of an assignment when she started it."""

from typing import Annotated

from fastapi import APIRouter, Form, Response, UploadFile

from essay_scoring.classroom import changes, marking
from essay_scoring.classroom.scheme import MarkScheme
from essay_scoring.data.rubric import Rubric
from essay_scoring.data.rubric_files import built_in_rubrics
from essay_scoring.data.rubric_sheet import as_text
from essay_scoring.errors import InputError
from essay_scoring.web.pages.screens import ForTeachers, ForTheHead, Screens, Text
from essay_scoring.web.pages.starting import LONGEST_TITLE, checked_pass_mark, checked_question, chosen_rubric

router = APIRouter(prefix="/assignments/{key}", include_in_schema=False)


def _show(screens: Screens, typed: dict[str, str], error: InputError | None = None, is_saved: bool = False) -> Response:
    return screens.show(
        "settings",
        "/settings",
        screens.stored.excerpt(),
        error,
        typed=typed,
        is_saved=is_saved,
        rubrics=built_in_rubrics(),
        ways=error.examples if isinstance(error, marking.MarksNeedConverting) else {},
        headed=[one for one in screens.worker.store.classes.of(screens.me) if one.role == "head"],
    )


@router.post("/move")
def move(screens: ForTheHead, to: Annotated[int, Form(ge=0, lt=2**31)]) -> Response:
    screens.worker.store.move(screens.stored, screens.me, to)
    return screens.go_to("/settings?saved=yes")


@router.get("/settings")
def settings(screens: ForTeachers, saved: bool = False) -> Response:
    assignment = screens.stored.excerpt()
    rubric = assignment.scheme.rubric
    typed = {
        "title": assignment.title,
        "rubric_text": as_text(rubric) if rubric else "",
        "marks": "" if rubric else assignment.scheme.description,
        "pass_mark": "" if assignment.pass_mark is None else assignment.scheme.format(assignment.pass_mark),
        "question": assignment.question or "",
    }
    return _show(screens, typed, is_saved=saved)


@router.post("/settings")
def save_settings(
    screens: ForTeachers,
    title: Text = "",
    marks: Text = "",
    pass_mark: Text = "",
    question: Text = "",
    rubric: Text = "",
    rubric_text: Text = "",
    rubric_file: UploadFile | None = None,
    convert: Annotated[marking.Rescaling | None, Form()] = None,
) -> Response:
    sent = (rubric_file.filename, rubric_file.file) if rubric_file and rubric_file.filename else None
    try:
        # The form shows the rubric that it has as text, and another that she chooses takes its place.
        new_rubric: Rubric | None
        held = screens.stored.excerpt().scheme.rubric
        if held and not (rubric or sent) and rubric_text.split() == as_text(held).split():
            new_rubric = held  # she has changed something else
        else:
            with screens.worker.store.scratch() as folder:
                new_rubric = chosen_rubric(rubric, "" if rubric or sent else rubric_text, sent, folder)
        has_saved_scorer = bool(screens.stored.details().scorer)
        with screens.editing("Changed the settings") as assignment:
            shown_pass_mark = (
                convert and assignment.pass_mark is not None and assignment.scheme.format(assignment.pass_mark)
            )
            assignment.title = title.strip()[:LONGEST_TITLE] or assignment.title
            if new_rubric and not has_saved_scorer:
                marking.set_scheme(assignment, MarkScheme.of_rubric(new_rubric))
            elif not has_saved_scorer and (assignment.scheme.rubric or marks != assignment.scheme.description):
                marking.set_scheme(assignment, MarkScheme.from_description(marks), convert)
            changes.set_question(assignment, checked_question(question))
            if pass_mark != shown_pass_mark:  # or it has been converted with her marks
                assignment.pass_mark = checked_pass_mark(pass_mark, assignment.scheme)
    except InputError as error:
        typed = {"title": title, "marks": marks, "pass_mark": pass_mark, "question": question}
        typed |= {"rubric": rubric, "rubric_text": rubric_text}
        return _show(screens, typed, error)
    return screens.go_to("/settings?saved=yes" if screens.stored.choices() else "/check")
