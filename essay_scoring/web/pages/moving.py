"""Taking things elsewhere: a rubric, a class's scorer, or a whole assignment."""

import re

from fastapi import APIRouter, Request, Response, UploadFile

from essay_scoring.data.formats.delimited import delimited_bytes
from essay_scoring.data.rubric_sheet import rubric_sheet
from essay_scoring.errors import InputError
from essay_scoring.web import archive
from essay_scoring.web.messages import for_teacher
from essay_scoring.web.pages.finishing import show_finish
from essay_scoring.web.pages.screens import ItsScreens, Text, TheWorker, download, redirect
from essay_scoring.web.pages.starting import show_home
from essay_scoring.web.store import Gone, StoredAssignment

SCORER_NAME = re.compile(r"[A-Za-z0-9][\w-]{0,59}", re.ASCII)

router = APIRouter(prefix="/assignments", include_in_schema=False)


@router.post("/import")
def open_exported(request: Request, worker: TheWorker, file: UploadFile, once: Text = "") -> Response:
    def fill(stored: StoredAssignment) -> None:
        archive.unpack(file.filename or "The file", file.file, stored)

    try:
        address = request.app.state.starts.start(worker, once, [file.filename, file.size], fill)
    except InputError as error:
        return show_home(worker, for_teacher(error))
    worker.wake()
    return redirect(address)


@router.get("/{key}/export.zip")
def export(screens: ItsScreens) -> Response:
    return download(archive.exported(screens.stored), "assignment.zip", "application/zip")


@router.get("/{key}/rubric.csv")
def rubric(screens: ItsScreens) -> Response:
    its_rubric = screens.stored.load().scheme.rubric
    if not its_rubric:
        raise Gone("This assignment has no rubric.")
    return download(delimited_bytes(rubric_sheet(its_rubric), ","), "rubric.csv", "text/csv")


@router.post("/{key}/scorer")
def save_scorer(screens: ItsScreens, name: Text = "") -> Response:
    name, folder = name.strip(), screens.worker.registry.folder
    if not SCORER_NAME.fullmatch(name):
        return show_finish(screens, InputError("Name it with letters, digits and hyphens alone."), scorer=name)
    if (folder / name).exists() and name != screens.stored.state().to_save_as:
        return show_finish(screens, InputError(f"There is already something named {name}."), scorer=name)
    screens.stored.set_to_save_as(name)
    screens.stored.set_stopped(None)
    return screens.go_to("/finish")
