"""Changing what she said of an assignment when she started it."""

from fastapi import APIRouter, Response, UploadFile

from essay_scoring.classroom import changes
from essay_scoring.classroom.scheme import MarkScheme
from essay_scoring.data.rubric import Rubric
from essay_scoring.data.rubric_files import built_in_rubrics
from essay_scoring.data.rubric_sheet import as_text
from essay_scoring.errors import InputError
from essay_scoring.web.pages.screens import ItsScreens, Text
from essay_scoring.web.pages.starting import LONGEST_TITLE, checked_pass_mark, checked_question, chosen_rubric

router = APIRouter(prefix="/assignments/{key}", include_in_schema=False)


@router.get("/settings")
def settings(screens: ItsScreens, saved: bool = False) -> Response:
    assignment = screens.stored.load()
    rubric = assignment.scheme.rubric
    typed = {
        "title": assignment.title,
        "rubric_text": as_text(rubric) if rubric else "",
        "marks": "" if rubric else assignment.scheme.description,
        "pass_mark": "" if assignment.pass_mark is None else assignment.scheme.format(assignment.pass_mark),
        "question": assignment.question or "",
    }
    return screens.show("settings", "/settings", assignment, typed=typed, is_saved=saved, rubrics=built_in_rubrics())


@router.post("/settings")
def save_settings(
    screens: ItsScreens,
    title: Text = "",
    marks: Text = "",
    pass_mark: Text = "",
    question: Text = "",
    rubric: Text = "",
    rubric_text: Text = "",
    rubric_file: UploadFile | None = None,
) -> Response:
    sent = (rubric_file.filename, rubric_file.file) if rubric_file and rubric_file.filename else None
    try:
        # The form shows the rubric that it has as text, and another that she chooses takes its place.
        new_rubric: Rubric | None
        held = screens.stored.load().scheme.rubric
        if held and not (rubric or sent) and rubric_text.split() == as_text(held).split():
            new_rubric = held  # she has changed something else
        else:
            new_rubric = chosen_rubric(rubric, "" if rubric or sent else rubric_text, sent, screens.stored.folder)
        has_saved_scorer = bool(screens.stored.details().scorer)
        with screens.stored.editing() as assignment:
            assignment.title = title.strip()[:LONGEST_TITLE] or assignment.title
            if new_rubric and not has_saved_scorer:
                changes.set_scheme(assignment, MarkScheme.of_rubric(new_rubric))
            elif not has_saved_scorer and (assignment.scheme.rubric or marks != assignment.scheme.description):
                changes.set_scheme(assignment, MarkScheme.from_description(marks))
            changes.set_question(assignment, checked_question(question))
            assignment.pass_mark = checked_pass_mark(pass_mark, assignment.scheme)
    except InputError as error:
        typed = {"title": title, "marks": marks, "pass_mark": pass_mark, "question": question}
        typed |= {"rubric": rubric, "rubric_text": rubric_text}
        assignment, rubrics = screens.stored.load(), built_in_rubrics()
        return screens.show("settings", "/settings", assignment, error, typed=typed, is_saved=False, rubrics=rubrics)
    return screens.go_to("/settings?saved=yes" if screens.stored.choices() else "/check")
