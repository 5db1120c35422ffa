"""The routes for a teacher. Each change is a form, is saved before it is answered, and leads to a page."""

import time
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response, UploadFile
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.concurrency import run_in_threadpool

from essay_scoring.data import asap
from essay_scoring.data.formats import read_table
from essay_scoring.data.formats.delimited import delimited_bytes
from essay_scoring.data.roster import Author, Roster
from essay_scoring.data.splitting import FEWEST_MARKS
from essay_scoring.data.tables import Table
from essay_scoring.errors import InputError
from essay_scoring.model.configuration_aes import EssayScoringConfig
from essay_scoring.model.scale import ScoreScale, format_score
from essay_scoring.model.text import MAX_ESSAY_CHARACTERS
from essay_scoring.runs.feedback import feedback_page, shaded
from essay_scoring.runs.gradebook import REASONS
from essay_scoring.web import classroom
from essay_scoring.web.store import Assignment, Conflict, Essay, Gone
from essay_scoring.web.worker import Worker, is_behind

Text = Annotated[str, Form()]

MAX_UPLOADS = 5000
MOST_BUTTONS = 13
SAMPLE_ESSAYS, SAMPLE_MARKS = 48, 24
ROLES = {
    "text": "The essays",
    "name": "Pupils' names",
    "id": "Pupils' ids",
    "score": "Marks that you have already given",
}

_TEMPLATES = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)


def html(name: str, status: int = 200, **values: Any) -> HTMLResponse:
    page = _TEMPLATES.get_template(f"{name}.html").render({"error": None, "notice": None, "key": None} | values)
    return HTMLResponse(page, status)


def _to(address: str) -> Response:
    return RedirectResponse(address, 303)


class Page:
    def __init__(self, worker: Worker) -> None:
        self.worker, self.store, self.shelf = worker, worker.store, worker.shelf

    def routes(self) -> APIRouter:
        router, own = APIRouter(include_in_schema=False), "/assignments/{key}"
        for address, view in {
            "/": self.home,
            own: self.whole_class,
            f"{own}/check": self.check,
            f"{own}/mark": self.marking,
            f"{own}/essays/{{row}}": self.essay,
            f"{own}/finish": self.finish,
            f"{own}/status": self.status,
            f"{own}/gradebook.csv": self.gradebook,
            f"{own}/feedback": self.feedback,
        }.items():
            router.get(address)(view)  # type: ignore[type-var]
        for address, change in {
            "/assignments": self.start,
            "/sample": self.start_sample,
            f"{own}/check": self.confirm,
            f"{own}/essays": self.add_late,
            f"{own}/essays/{{row}}": self.save_mark,
            f"{own}/roster": self.add_roster,
            f"{own}/work": self.steer,
            f"{own}/delete": self.delete,
        }.items():
            router.post(address)(change)  # type: ignore[type-var]
        return router

    def _progress(self, assignment: Assignment) -> dict[str, Any]:
        facts, job = assignment.facts(), self.worker.job
        busy = not facts.get("stopped") and (
            is_behind(facts) or facts.get("feedback") or assignment.key in self.worker.wanted
        )
        return {
            "key": assignment.key,
            "facts": facts,
            "busy": busy,
            "job": job if job and job.key == assignment.key else None,
        }

    def _show(self, name: str, assignment: Assignment, status: int = 200, **values: Any) -> Response:
        progress = self._progress(assignment)
        facts, scores = progress["facts"], ScoreScale(**progress["facts"]["scale"]).scores
        choices = [format_score(score, facts["grades"]) for score in scores] * (len(scores) <= MOST_BUTTONS)
        marks = {
            "choices": choices,
            "described": classroom.described(facts),
            "format_score": lambda x: format_score(x, facts["grades"]),
        }
        return html(name, status, **progress, **marks, fewest=FEWEST_MARKS, here=name, **values)

    def status(self, key: str) -> Response:
        return self._show("status", self.store.get(key))

    def home(self) -> Response:
        return self._home()

    def _home(self, status: int = 200, error: str | None = None, typed: dict[str, str] | None = None) -> Response:
        listed: list[dict[str, Any]] = []
        for assignment in self.store.all():
            with suppress(Gone):
                try:
                    listed.append(assignment.facts() | {"key": assignment.key})
                except (InputError, OSError) as fault:
                    error = error or str(fault)
        listed.sort(key=lambda facts: -facts["started"])
        return html(
            "home", status, assignments=listed, scorers=list(self.shelf.settings()), error=error, typed=typed or {}
        )

    async def start(self, request: Request) -> Response:
        async with request.form(max_files=MAX_UPLOADS) as form:
            uploads: list[classroom.Upload] = [
                (x.filename, x.file) for x in form.getlist("files") if not isinstance(x, str) and x.filename
            ]
            typed = {
                name: str(form.get(name, "")).strip() for name in ("title", "marks", "question", "scorer", "pass_mark")
            }
            return await run_in_threadpool(self._start, uploads, typed)

    def _start(self, uploads: list[classroom.Upload], typed: dict[str, str]) -> Response:
        try:
            if typed["scorer"]:
                if not (settings := self.shelf.settings().get(typed["scorer"])):
                    raise InputError("That saved scorer is no longer there.")
                config = EssayScoringConfig.from_dict(settings)
                marks = {"scale": asdict(config.scale.with_calibration()), "grades": config.grades}
            else:
                marks = classroom.marks_from(typed["marks"])
            if typed["pass_mark"]:
                classroom.typed_mark(typed["pass_mark"], marks)
            if typed["question"] and len(typed["question"].split()) < 4:
                raise InputError("Paste the whole question, or leave it blank.")
            with self.store.draft() as assignment:
                table = classroom.read_uploads(uploads, assignment.folder).of_pupils()
                self._describe(assignment, table, marks, **typed)
        except InputError as error:
            return self._home(422, f"{classroom.in_her_words(error)} Then choose your files again.", typed)
        return _to(f"/assignments/{assignment.key}/check")

    def _describe(self, assignment: Assignment, table: Table, scale: dict[str, Any], **typed: str) -> None:
        own = {name: typed.get(name) or None for name in ("question", "scorer", "pass_mark")}
        assignment.note(
            None, title=typed["title"][:200] or table.name, started=time.time(), table=asdict(table), **scale, **own
        )

    def start_sample(self) -> Response:
        essays = read_table(asap.sample_file())
        text, score = (essays.columns.index(asap.COLUMNS[role]) for role in ("text", "score"))
        rows = [
            [f"Sample {i + 1}", x[text], x[score] * (i < SAMPLE_MARKS)]
            for i, x in enumerate(essays.rows[:SAMPLE_ESSAYS])
        ]
        table = Table("The sample", "row", ["name", "essay", "mark"], rows, list(range(len(rows))))
        with self.store.draft() as assignment:
            self._describe(
                assignment, table, marks := classroom.marks_from("2 to 12"), title="Sample class (model-written essays)"
            )
            assignment.add(classroom.essays_from(table, classroom.guessed_columns(table), marks), first=True)
        self.worker.wake()
        return _to(f"/assignments/{assignment.key}")

    def check(self, key: str) -> Response:
        return self._check(self.store.get(key))

    def _check(
        self, assignment: Assignment, chosen: dict[str, int | None] | None = None, error: str | None = None
    ) -> Response:
        if assignment.facts().get("confirmed"):
            return _to(f"/assignments/{assignment.key}")
        table = classroom.stored_table(assignment.table())
        chosen = chosen or classroom.guessed_columns(table)
        return self._show(
            "check", assignment, 422 if error else 200, table=table, chosen=chosen, roles=ROLES, error=error
        )

    def confirm(self, key: str, text: Text = "", name: Text = "", id: Text = "", score: Text = "") -> Response:
        table = classroom.stored_table((assignment := self.store.get(key)).table())
        known = {str(position): position for position in range(len(table.columns))}
        chosen = {role: known.get(x) for role, x in zip(ROLES, (text, name, id, score), strict=True)}
        try:
            assignment.add(classroom.essays_from(table, chosen, facts := assignment.facts()), first=True)
        except InputError as error:
            return self._check(assignment, chosen, classroom.in_her_words(error))
        self.worker.wake()
        return _to(f"/assignments/{key}" + "/mark" * (not facts["scorer"]))

    def _saved(self, essays: list[Essay], row: int | None, assignment: Assignment) -> str | None:
        if row is None or not 0 <= row < len(essays):
            return None
        mark = (
            "no mark of yours" if (own := essays[row].mark) is None else format_score(own, assignment.facts()["grades"])
        )
        return f"Saved: {essays[row].author['label']} has {mark}."

    def marking(self, key: str, saved: int | None = None) -> Response:
        essays = (assignment := self.store.get(key)).essays()
        return self._marking(assignment, classroom.next_to_mark(essays), notice=self._saved(essays, saved, assignment))

    def _marking(self, assignment: Assignment, essay: Essay | None, status: int = 200, **said: str | None) -> Response:
        if not (essays := assignment.essays()):
            return _to(f"/assignments/{assignment.key}/check")
        counts = {"marked": sum(x.mark is not None for x in essays), "count": len(essays)}
        return self._show(
            "mark", assignment, status, essay=essay, pieces=shaded(essay.text, {}) if essay else [], **counts, **said
        )

    def save_mark(
        self, key: str, row: int, version: Annotated[int, Form()], mark: Text = "", choice: Text = "", then: Text = ""
    ) -> Response:
        essay, address = self._essay_in(assignment := self.store.get(key), row), f"/assignments/{key}"
        if then == "skip":
            assignment.skip(row)
            return _to(f"{address}/mark")
        try:
            assignment.mark(
                row, None if then == "remove" else classroom.typed_mark(choice or mark, assignment.facts()), version
            )
        except (InputError, Conflict) as error:
            if then == "next" and isinstance(error, InputError):
                return self._marking(assignment, essay, 422, error=str(error))
            return self._essay(assignment, row, 409 if isinstance(error, Conflict) else 422, error=str(error))
        self.worker.wake()
        return _to(f"{address}/mark?saved={row}" if then == "next" else f"{address}/essays/{row}?saved={row}")

    def _essay_in(self, assignment: Assignment, row: int) -> Essay:
        if not 0 <= row < len(essays := assignment.essays()):
            raise Gone("There is no such essay.")
        return essays[row]

    def essay(self, key: str, row: int, saved: int | None = None) -> Response:
        assignment = self.store.get(key)
        return self._essay(assignment, row, notice=self._saved(assignment.essays(), saved, assignment))

    def _essay(self, assignment: Assignment, row: int, status: int = 200, **said: str | None) -> Response:
        essay, essays, facts = self._essay_in(assignment, row), assignment.essays(), assignment.facts()
        score = essay.score or {}
        if is_behind(facts) or (score and "explanation" not in score):
            self.worker.wanted[assignment.key] = row
            self.worker.wake()
        found = score.get("explanation", {})
        alike = [essays[found[name]] for name in ("same_mark", "next_mark") if found.get(name) is not None]
        values = {"essay": essay, "score": score, "reasons": found.get("reasons"), "pieces": shaded(essay.text, score)}
        checks = classroom.gradebook_of(essays, facts).reasons().get(row, [])
        others = [(x, shaded(x.text, {})) for x in alike if x.mark is not None]
        return self._show("essay", assignment, status, **values, checks=checks, alike=others, **said)

    def whole_class(self, key: str) -> Response:
        if not (essays := (assignment := self.store.get(key)).essays()):
            return _to(f"/assignments/{key}/check")
        book = classroom.gradebook_of(essays, facts := assignment.facts())
        checks, scale = book.reasons(), ScoreScale(**facts["scale"])
        size = -(-len(scale.scores) // MOST_BUTTONS)
        counts = Counter(
            (round((score - scale.score_min) / scale.score_step) // size, row in book.own_marks)
            for row in range(len(essays))
            if (score := book.score_of(row)) is not None
        )
        bands = [scale.scores[start : start + size] for start in range(0, len(scale.scores), size)]
        bars = [(sorted({band[0], band[-1]}), counts[i, True], counts[i, False]) for i, band in enumerate(bands)]
        ordered = [essays[row] for row in dict.fromkeys([*checks, *range(len(essays))])]
        tallest = max(own + given for _, own, given in bars)
        return self._show("class", assignment, essays=ordered, book=book, checks=checks, bars=bars, tallest=tallest)

    def finish(self, key: str) -> Response:
        return self._finish(self.store.get(key))

    def _finish(self, assignment: Assignment, error: str | None = None) -> Response:
        essays = assignment.essays()
        book, scored = classroom.gradebook_of(essays, assignment.facts()), [x.score for x in essays if x.score]
        problems = [
            row for row in book.to_check()[1:] if any(x in row[-1] for x in ("Missing.", "Doubled.", "Unmatched."))
        ]
        state = {"has_scores": bool(scored), "is_explained": all("explanation" in score for score in scored)}
        return self._show("finish", assignment, 422 if error else 200, error=error, problems=problems, **state)

    def gradebook(self, key: str) -> Response:
        book = classroom.gradebook_of((assignment := self.store.get(key)).essays(), facts := assignment.facts())
        sheet = book.class_list()
        if not book.roster:
            checks, unfit = book.reasons(), [REASONS["unfit_scorer"]] * bool(facts.get("is_unfit"))
            notes = (
                " ".join(checks.get(row, []) + unfit * (row not in book.own_marks)) for row in range(len(sheet) - 1)
            )
            sheet = [[*cells, note] for cells, note in zip(sheet, ["to_check", *notes], strict=True)]
        headers = {"Content-Disposition": 'attachment; filename="gradebook.csv"'}
        return Response(delimited_bytes(sheet, ","), media_type="text/csv", headers=headers)

    def feedback(self, key: str) -> Response:
        book = classroom.gradebook_of(
            essays := (assignment := self.store.get(key)).essays(), facts := assignment.facts()
        )
        book.unfit_rows = set(book.scores) if facts.get("is_unfit") else set()
        return HTMLResponse(feedback_page(book, [x.row for x in essays if book.mark_of(x.row)]))

    def add_late(self, key: str, name: Text = "", text: Text = "") -> Response:
        assignment = self.store.get(key)
        if not (
            name.strip() and text.strip() and len(text) <= MAX_ESSAY_CHARACTERS and assignment.facts().get("confirmed")
        ):
            return self._finish(
                assignment, f"Give the pupil's name, and an essay of at most {MAX_ESSAY_CHARACTERS:,} characters."
            )
        row = assignment.add([Essay(0, asdict(Author(name.strip(), name=name.strip())), text, None, is_late=True)])
        self.worker.wake()
        return _to(f"/assignments/{key}/essays/{row}")

    def add_roster(self, key: str, roster: UploadFile) -> Response:
        assignment = self.store.get(key)
        try:
            table = Roster(classroom.read_uploads([(roster.filename or "", roster.file)], assignment.folder)).table
        except InputError as error:
            return self._finish(assignment, classroom.in_her_words(error))
        assignment.note(roster=asdict(table))
        return _to(f"/assignments/{key}/finish")

    def steer(self, key: str, action: Text, back: Text = "") -> Response:
        if action == "stop":
            self.worker.stop(self.store.get(key))
        else:
            self.store.get(key).note(None, stopped=None, **{"feedback": True} if action == "feedback" else {})
            self.worker.wake()
        return _to(f"/assignments/{key}" + {"mark": "/mark", "finish": "/finish"}.get(back, ""))

    def delete(self, key: str) -> Response:
        self.worker.delete(self.store.get(key))
        return _to("/")
