"""The home screen, and starting an assignment."""

import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from essay_scoring.classroom.assignment import Assignment
from essay_scoring.classroom.feedback.comments import kept_for_next_time
from essay_scoring.classroom.scheme import MarkScheme
from essay_scoring.data.question import FEWEST_WORDS
from essay_scoring.data.rubric import Rubric
from essay_scoring.data.rubric_files import BUILT_IN, built_in_rubrics, read_rubric
from essay_scoring.data.rubric_sheet import typed_rubric
from essay_scoring.errors import EssayScoringError, InputError
from essay_scoring.files import digest
from essay_scoring.progress import Progress, watching
from essay_scoring.web.messages import for_teacher
from essay_scoring.web.pages.screens import Text, TheWorker, html, redirect
from essay_scoring.web.sample import fill_with_sample
from essay_scoring.web.store import Details, Gone, StoredAssignment
from essay_scoring.web.uploads import Sent, read_essays, read_sent_rubric
from essay_scoring.web.worker import Worker

MAX_UPLOADS = 5000
LONGEST_TITLE, KEY_LENGTH = 200, 16
TYPED = ("title", "marks", "question", "scorer", "pass_mark", "once", "rubric", "rubric_text", "earlier")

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
    title: str
    details: Details
    size: int | None  # in pupils, once the columns are chosen
    state: str


def _listed(stored: StoredAssignment) -> Listed:
    state, assignment = stored.state(), stored.load()
    marks = [pupil.mark for pupil in assignment.pupils if pupil.mark]
    yours = sum(mark.given_by == "teacher" for mark in marks)
    words = f"{yours} marked by you and {len(marks) - yours} by the computer"
    if not state.is_confirmed:
        return Listed(stored.key, assignment.title, stored.details(), None, "Waiting for you to check what was read")
    if assignment.final_training_marks:
        words = f"Final, with {words}"
    elif state.is_behind:
        words = f"{'Stopped' if state.stopped else 'Working'}, with {words}"
    size = sum(bool(pupil.candidates) or pupil.class_list_row is not None for pupil in assignment.pupils)
    return Listed(stored.key, assignment.title, stored.details(), size, words)


@router.get("/")
def home(worker: TheWorker) -> Response:
    return show_home(worker)


def show_home(worker: Worker, error: str | None = None, typed: dict[str, str] | None = None) -> Response:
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
    values["rubrics"] = built_in_rubrics()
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

        rubric_file = form.get("rubric_file")
        sent_rubric = None if isinstance(rubric_file, str | None) else (rubric_file.filename or "", rubric_file.file)

        def fill(stored: StoredAssignment) -> None:
            earlier = _earlier(worker, typed["earlier"])
            rubric = chosen_rubric(typed["rubric"], typed["rubric_text"], sent_rubric, stored.folder)
            scheme = _scheme_of(worker, typed, rubric, earlier)
            pass_mark, question = checked_pass_mark(typed["pass_mark"], scheme), checked_question(typed["question"])
            upload = read_essays(sent, stored.folder)
            upload.guessed_choices()  # a sheet of nothing but summaries is refused now
            title = typed["title"][:LONGEST_TITLE] or upload.name
            assignment = Assignment([], scheme, None, pass_mark, question, title=title)
            if earlier:
                assignment.feedback = kept_for_next_time(earlier)
            stored.describe(Details(time.time(), typed["scorer"] or None, typed["earlier"] or None), assignment, upload)

        try:
            address = await run_in_threadpool(request.app.state.starts.start, worker, typed["once"], content, fill)
        except InputError as error:
            return await run_in_threadpool(show_home, worker, for_teacher(error), typed)
    return redirect(f"{address}/check")


def chosen_rubric(built_in: str, typed: str, sent: Sent | None, folder: Path) -> Rubric | None:
    has_file = bool(sent and sent[0])
    if sum([bool(built_in), bool(typed.strip()), has_file]) > 1:
        raise InputError("Give the rubric in only one way: choose one, type it, or give its file.")
    if sent and has_file:
        return read_sent_rubric(sent, folder)
    if built_in in built_in_rubrics():
        return read_rubric(str(BUILT_IN / f"{built_in}.csv"))
    return typed_rubric(typed) if typed.strip() else None


def _earlier(worker: Worker, key: str) -> Assignment | None:
    stored = worker.store.find(key)
    if key and not stored:
        raise InputError("That earlier assignment is no longer there.")
    return stored.load() if stored else None


def _scheme_of(worker: Worker, typed: dict[str, str], rubric: Rubric | None, earlier: Assignment | None) -> MarkScheme:
    if rubric and (typed["marks"] or typed["scorer"]):
        raise InputError("With a rubric, the mark is the sum of its criteria. Leave your marks and the scorer blank.")
    if rubric:
        return MarkScheme.of_rubric(rubric)
    if not typed["scorer"]:
        return earlier.scheme if earlier and not typed["marks"] else MarkScheme.from_description(typed["marks"])
    settings = worker.registry.settings().get(typed["scorer"])
    if not settings:
        raise InputError("That saved scorer is no longer there.")
    return MarkScheme.of_settings(settings)


@router.post("/sample")
def start_sample(request: Request, worker: TheWorker, once: Text = "") -> Response:
    address = request.app.state.starts.start(worker, once, "sample", fill_with_sample)
    worker.wake()
    return redirect(address)
