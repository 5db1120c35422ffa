"""The home screen, starting an assignment, and checking what was read."""

import time

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from essay_scoring.data import asap
from essay_scoring.data.formats import read_table
from essay_scoring.data.tables import Table
from essay_scoring.errors import InputError
from essay_scoring.marking.intake import Columns, guessed_columns, marked_submissions_in
from essay_scoring.marking.scheme import MarkScheme
from essay_scoring.model.configuration_aes import EssayScoringConfig
from essay_scoring.web.messages import for_teacher
from essay_scoring.web.pages.screens import ItsScreens, Screens, Text, TheWorker, html, redirect
from essay_scoring.web.store import Details, Gone
from essay_scoring.web.uploads import Upload, read_uploads
from essay_scoring.web.worker import Worker

MAX_UPLOADS = 5000
LONGEST_TITLE, FEWEST_QUESTION_WORDS = 200, 4
SAMPLE_ESSAYS, SAMPLE_MARKS = 48, 24
TYPED = ("title", "marks", "question", "scorer", "pass_mark")
ROLES = {
    "text": "The essays",
    "name": "Pupils' names",
    "id": "Pupils' ids",
    "score": "Marks that you have already given",
}

router = APIRouter(include_in_schema=False)


@router.get("/")
def home(worker: TheWorker) -> Response:
    return _home(worker)


def _home(worker: Worker, status: int = 200, error: str | None = None, typed: dict[str, str] | None = None) -> Response:
    assignments = []
    for stored in worker.store.all():
        try:
            assignments.append((stored.key, stored.details()))
        except Gone:
            continue
        except (InputError, OSError) as fault:
            error = error or str(fault)
    assignments.sort(key=lambda listed: -listed[1].started)
    scorers = list(worker.registry.settings())
    return html("home", status, assignments=assignments, scorers=scorers, error=error, typed=typed or {})


@router.post("/assignments")
async def start(request: Request, worker: TheWorker) -> Response:
    async with request.form(max_files=MAX_UPLOADS) as form:
        files = [file for file in form.getlist("files") if not isinstance(file, str)]
        uploads: list[Upload] = [(file.filename, file.file) for file in files if file.filename]
        typed = {name: str(form.get(name, "")).strip() for name in TYPED}
        return await run_in_threadpool(_start, worker, uploads, typed)


def _start(worker: Worker, uploads: list[Upload], typed: dict[str, str]) -> Response:
    question, pass_mark, scorer = (typed[name] or None for name in ("question", "pass_mark", "scorer"))
    try:
        scheme = _scheme_of_scorer(worker, scorer) if scorer else MarkScheme.from_description(typed["marks"])
        if pass_mark:
            scheme.parse(pass_mark)
        if question and len(question.split()) < FEWEST_QUESTION_WORDS:
            raise InputError("Paste the whole question, or leave it blank.")
        with worker.store.draft() as stored:
            table = read_uploads(uploads, stored.folder).of_pupils()
            title = typed["title"][:LONGEST_TITLE] or table.name
            stored.describe(Details(title, scheme, time.time(), question, pass_mark, scorer), table)
    except InputError as error:
        return _home(worker, 422, f"{for_teacher(error)} Then choose your files again.", typed)
    return redirect(f"/assignments/{stored.key}/check")


def _scheme_of_scorer(worker: Worker, name: str) -> MarkScheme:
    settings = worker.registry.settings().get(name)
    if not settings:
        raise InputError("That saved scorer is no longer there.")
    return MarkScheme.of_config(EssayScoringConfig.from_dict(settings))


@router.post("/sample")
def start_sample(worker: TheWorker) -> Response:
    sample = read_table(asap.sample_file())
    text, score = (sample.columns.index(asap.COLUMNS[role]) for role in ("text", "score"))
    rows = [
        [f"Sample {row + 1}", cells[text], cells[score] if row < SAMPLE_MARKS else ""]
        for row, cells in enumerate(sample.rows[:SAMPLE_ESSAYS])
    ]
    table = Table("The sample", "row", ["name", "essay", "mark"], rows, list(range(len(rows))))
    scheme = MarkScheme.from_description("2 to 12")
    with worker.store.draft() as stored:
        stored.describe(Details("Sample class (model-written essays)", scheme, time.time()), table)
        stored.add(marked_submissions_in(table, guessed_columns(table), scheme), first=True)
    worker.wake()
    return redirect(f"/assignments/{stored.key}")


@router.get("/assignments/{key}/check")
def check(screens: ItsScreens) -> Response:
    return _check(screens)


def _check(screens: Screens, columns: Columns | None = None, error: str | None = None) -> Response:
    if screens.stored.state().is_confirmed:
        return screens.go_to()
    table = screens.stored.upload()
    chosen = columns or guessed_columns(table)
    return screens.show("check", 422 if error else 200, table=table, chosen=chosen, roles=ROLES, error=error)


@router.post("/assignments/{key}/check")
def confirm(screens: ItsScreens, text: Text = "", name: Text = "", id: Text = "", score: Text = "") -> Response:
    table, details = screens.stored.upload(), screens.stored.details()
    positions = {str(position): position for position in range(len(table.columns))}
    columns = Columns(positions.get(text), positions.get(name), positions.get(id), positions.get(score))
    try:
        screens.stored.add(marked_submissions_in(table, columns, details.scheme), first=True)
    except InputError as error:
        return _check(screens, columns, for_teacher(error))
    screens.worker.wake()
    return screens.go_to("" if details.scorer else "/mark")
