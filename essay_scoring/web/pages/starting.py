"""The home screen, and starting an assignment."""

import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from essay_scoring.data import asap
from essay_scoring.data.formats import read_table
from essay_scoring.data.question import FEWEST_WORDS
from essay_scoring.data.tables import Table
from essay_scoring.errors import EssayScoringError, InputError
from essay_scoring.files import digest
from essay_scoring.marking.assignment import Assignment
from essay_scoring.marking.scheme import MarkScheme
from essay_scoring.marking.upload import Upload
from essay_scoring.progress import Progress, watching
from essay_scoring.web.messages import for_teacher
from essay_scoring.web.pages.screens import Text, TheWorker, html, redirect
from essay_scoring.web.store import Details, Gone, StoredAssignment
from essay_scoring.web.uploads import Sent, read_essays
from essay_scoring.web.worker import Worker

MAX_UPLOADS = 5000
LONGEST_TITLE, KEY_LENGTH = 200, 16
SAMPLE_ESSAYS, SAMPLE_MARKS = 48, 24
TYPED = ("title", "marks", "question", "scorer", "pass_mark", "once")

router = APIRouter(include_in_schema=False)


class Starts:
    """A form that is sent twice starts one assignment. Each home screen has a token of its own, `once`."""

    def __init__(self) -> None:
        self.shares: dict[str, float] = {}  # of the files that have been read, by token
        self._turn = threading.Lock()

    def start(self, worker: Worker, once: str, content: object, fill: Callable[[StoredAssignment], None]) -> str:
        """Give its address."""
        key = digest([once or secrets.token_hex(), content])[:KEY_LENGTH]

        def watch(task: str, total: float, done: float) -> Progress:
            def advance(amount: float) -> None:
                self.shares[once] = self.shares.get(once, 0) + amount / total

            return advance

        with self._turn, watching(watch):
            try:
                if not worker.store.find(key):
                    with worker.store.draft(key) as stored:
                        fill(stored)
            finally:
                self.shares.pop(once, None)
        return f"/assignments/{key}"


@dataclass(frozen=True)
class Listed:
    key: str
    details: Details
    size: int | None  # in pupils, once the columns are chosen
    state: str


def _listed(stored: StoredAssignment) -> Listed:
    state, assignment = stored.state(), stored.load()
    marks = [pupil.mark for pupil in assignment.pupils if pupil.mark]
    yours = sum(mark.given_by == "teacher" for mark in marks)
    words = f"{yours} marked by you and {len(marks) - yours} by the computer"
    if not state.is_confirmed:
        return Listed(stored.key, stored.details(), None, "Waiting for you to check what was read")
    if assignment.final_lesson:
        words = f"Final, with {words}"
    elif state.is_behind:
        words = f"{'Stopped' if state.stopped else 'Working'}, with {words}"
    size = sum(bool(pupil.candidates) or pupil.class_list_row is not None for pupil in assignment.pupils)
    return Listed(stored.key, stored.details(), size, words)


@router.get("/")
def home(worker: TheWorker) -> Response:
    return _home(worker)


def _home(worker: Worker, error: str | None = None, typed: dict[str, str] | None = None) -> Response:
    assignments, faults = [], []
    for stored in worker.store.all():
        try:
            assignments.append(_listed(stored))
        except Gone:
            continue
        except (EssayScoringError, OSError) as fault:
            faults.append(str(fault))
    assignments.sort(key=lambda listed: -listed.details.started)
    values = {"assignments": assignments, "faults": faults, "scorers": list(worker.registry.settings())}
    return html("home", 422 if error else 200, error=error, typed=typed or {}, once=secrets.token_hex(8), **values)


@router.get("/uploads/{once}")
def share_read(request: Request, once: str) -> float:
    return request.app.state.starts.shares.get(once, 0)


def checked_question(typed: str) -> str | None:
    if 0 < len(typed.split()) < FEWEST_WORDS:
        raise InputError("Paste the whole question, or leave it blank.")
    return typed.strip() or None


def checked_pass_mark(typed: str, scheme: MarkScheme) -> float | None:
    try:
        return scheme.parse(typed) if typed.strip() else None
    except InputError as error:
        raise InputError(f"The pass mark {error.cause}") from error


@router.post("/assignments")
async def start(request: Request, worker: TheWorker) -> Response:
    async with request.form(max_files=MAX_UPLOADS) as form:
        files = [file for file in form.getlist("files") if not isinstance(file, str)]
        sent: list[Sent] = [(file.filename, file.file) for file in files if file.filename]
        typed = {name: str(form.get(name, "")).strip() for name in TYPED}
        content = [typed, [(file.filename, file.size) for file in files]]

        def fill(stored: StoredAssignment) -> None:
            scheme = _scheme_of(worker, typed)
            pass_mark, question = checked_pass_mark(typed["pass_mark"], scheme), checked_question(typed["question"])
            upload = read_essays(sent, stored.folder)
            upload.guessed_choices()  # a sheet of nothing but summaries is refused now
            details = Details(typed["title"][:LONGEST_TITLE] or upload.name, time.time(), typed["scorer"] or None)
            stored.describe(details, Assignment([], scheme, None, pass_mark, question), upload)

        try:
            address = await run_in_threadpool(request.app.state.starts.start, worker, typed["once"], content, fill)
        except InputError as error:
            return await run_in_threadpool(_home, worker, for_teacher(error), typed)
    return redirect(f"{address}/check")


def _scheme_of(worker: Worker, typed: dict[str, str]) -> MarkScheme:
    if not typed["scorer"]:
        return MarkScheme.from_description(typed["marks"])
    settings = worker.registry.settings().get(typed["scorer"])
    if not settings:
        raise InputError("That saved scorer is no longer there.")
    return MarkScheme.of_settings(settings)


def _fill_with_sample(stored: StoredAssignment) -> None:
    sample = read_table(asap.sample_file())
    text, score = (sample.columns.index(asap.COLUMNS[role]) for role in ("text", "score"))
    rows = [
        [f"Sample {row + 1}", cells[text], cells[score] if row < SAMPLE_MARKS else ""]
        for row, cells in enumerate(sample.rows[:SAMPLE_ESSAYS])
    ]
    table = Table("The sample", "row", ["name", "essay", "mark"], rows, range(1, len(rows) + 1))
    upload, assignment = Upload(table.name, {"": table}), Assignment([], MarkScheme.from_description("2 to 12"))
    stored.describe(Details("Sample class (model-written essays)", time.time()), assignment, upload)
    stored.read_upload(upload.guessed_choices())


@router.post("/sample")
def start_sample(request: Request, worker: TheWorker, once: Text = "") -> Response:
    address = request.app.state.starts.start(worker, once, "sample", _fill_with_sample)
    worker.wake()
    return redirect(address)
