"""An assignment on the disk: a folder with one SQLite file, and the features of its essays."""

import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from essay_scoring.classroom import changes
from essay_scoring.classroom.assignment import Assignment
from essay_scoring.classroom.records import Score
from essay_scoring.classroom.scheme import MarkScheme
from essay_scoring.classroom.upload import Choices, Upload
from essay_scoring.errors import EssayScoringError, InputError, SaveError
from essay_scoring.evaluation.advice import Advice
from essay_scoring.evaluation.severity import Severity
from essay_scoring.training.run_result import RunResult
from essay_scoring.web import database, records
from essay_scoring.web.database import FORMAT_VERSION, SCHEMA, read_facts, write_facts
from essay_scoring.web.migration import MIGRATIONS

FOLDER, DATABASE = ".assignments", "assignment.sqlite"


class Gone(EssayScoringError):
    """There is no such assignment or essay."""


@dataclass(frozen=True)
class Details:
    started: float
    scorer: str | None = None  # the name of a saved one, which then gives the marks
    earlier: str | None = None  # the key of an assignment whose marks this one starts from


@dataclass(frozen=True)
class State:
    """How far the work on an assignment has got."""

    revision: int  # it rises with each change that could move a score
    learnt_revision: int | None  # the one that the scores are from
    is_confirmed: bool  # whether she has chosen the columns
    stopped: str | None  # why the work has stopped
    wants_reasons: bool  # for every essay
    advice: Advice | None
    scorer_is_unfit: bool
    markers: list[Severity]
    to_save_as: str | None  # the name that she wants its scorer saved under

    @property
    def is_behind(self) -> bool:
        return self.is_confirmed and self.learnt_revision != self.revision


@dataclass(frozen=True)
class Download:
    """The gradebook as she last took it away."""

    checksum: str
    marks: list[tuple[str, str]]  # each pupil's name and mark


def _work_of(assignment: Assignment) -> tuple:
    """All that the scores depend on."""
    rows = [essay.row for essay in assignment.essays]
    return assignment.training_marks, rows, assignment.scheme.shape, assignment.question


class StoredAssignment:
    """Each change is one transaction, which is on the disk when its method returns."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.key = folder, folder.name

    @property
    def cache(self) -> Path:
        """All that is worked out from the essays, and could be again."""
        return self.folder / "features"

    @property
    def earlier_scorer(self) -> Path:
        """The head that an earlier assignment's marks gave. It holds no essay."""
        return self.folder / "earlier"

    @contextmanager
    def _open(self, to_write: bool = False) -> Iterator[sqlite3.Connection]:
        path = self.folder / DATABASE
        try:
            # By its path: SQLite refuses the file:// address of a network share.
            with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as db:
                db.row_factory = sqlite3.Row
                db.execute("PRAGMA synchronous = EXTRA")
                self._bring_up_to_date(db)
                with db:
                    db.execute("BEGIN IMMEDIATE" if to_write else "BEGIN")
                    yield db
        except sqlite3.DatabaseError as error:
            if not path.exists():
                raise Gone("This assignment has been deleted.") from error
            raise SaveError(f"The assignment's file cannot be used ({error}). Check the disk's free space.") from error

    @staticmethod
    def _bring_up_to_date(db: sqlite3.Connection) -> None:
        def version() -> int:
            return db.execute("PRAGMA user_version").fetchone()[0]

        if version() > FORMAT_VERSION:
            raise InputError(f"This assignment has format version {version()}. Upgrade essay-scoring to open it.")
        if version() in MIGRATIONS:
            with db:
                db.execute("BEGIN IMMEDIATE")
                while version() in MIGRATIONS:  # another request may have got there first
                    MIGRATIONS[version()](db)

    def _read(self, *names: str) -> list[Any]:
        with self._open() as db:
            return read_facts(db, *names)

    def _write(self, facts: dict[str, Any]) -> None:
        with self._open(to_write=True) as db:
            write_facts(db, facts)

    def describe(self, details: Details, assignment: Assignment, upload: Upload) -> None:
        """The assignment has no submissions until its columns are chosen."""
        facts = {"started": details.started, "scorer": details.scorer, "earlier": details.earlier}
        self._write(facts | database.facts_of(assignment) | {"upload": records.upload_record(upload)})

    def details(self) -> Details:
        return Details(*self._read("started", "scorer", "earlier"))

    def reading(self) -> dict[str, Any] | None:
        """Return the class's `encoder`, `pooling` and `precision`, or None if no learning has recorded them."""
        return self._read("reading")[0]

    def set_reading(self, encoder: str, pooling: str, precision: str | None) -> None:
        self._write({"reading": {"encoder": encoder, "pooling": pooling, "precision": precision}})

    def upload(self) -> Upload:
        return records.upload_from(*self._read("upload"))

    def choices(self) -> Choices | None:
        (record,) = self._read("choices")
        return records.choices_from(record) if record else None

    def state(self) -> State:
        names = "revision", "learnt_revision", "choices", "stopped", "feedback", "advice", "is_unfit", "markers"
        revision, learnt, choices, stopped, feedback, advice, is_unfit, markers, name = self._read(*names, "save_as")
        return State(
            revision=revision,
            learnt_revision=learnt,
            is_confirmed=bool(choices),
            stopped=stopped,
            wants_reasons=bool(feedback),
            advice=records.advice_from(advice),
            scorer_is_unfit=bool(is_unfit),
            markers=list(map(records.severity_from, markers or [])),
            to_save_as=name,
        )

    def load(self) -> Assignment:
        with self._open() as db:
            return database.read_assignment(db)

    @contextmanager
    def editing(self, facts: Mapping[str, Any] | None = None) -> Iterator[Assignment]:
        """What is done to the assignment is saved, with these other facts, unless an error is raised."""
        with self._open(to_write=True) as db:
            assignment = database.read_assignment(db)
            rows, work = set(map(database.row_of, assignment.submissions)), _work_of(assignment)
            yield assignment
            database.write_rows(db, set(map(database.row_of, assignment.submissions)) - rows)
            write_facts(db, {**database.facts_of(assignment), **(facts or {})})
            if _work_of(replace(assignment)) != work:
                db.execute("UPDATE facts SET value = value + 1 WHERE name = 'revision'")

    def read_upload(self, choices: Choices) -> None:
        upload = self.upload()
        with self.editing({"choices": records.choices_record(choices)}) as assignment:
            fresh, assignment.scheme = upload.read(choices, assignment.scheme)
            changes.reread(assignment, fresh)

    def set_stopped(self, reason: str | None) -> None:
        self._write({"stopped": reason})

    def set_wants_reasons(self, wanted: bool) -> None:
        self._write({"feedback": wanted})

    def set_to_save_as(self, name: str | None) -> None:
        self._write({"save_as": name})

    def forget_earlier(self) -> None:
        self._write({"earlier": None})

    def set_scores(
        self, scores: Mapping[int, Score | None], scheme: MarkScheme, revision: int, result: RunResult | None
    ) -> None:
        """Store the scores, unless she has changed the scheme meanwhile. `result` is that of the training."""
        facts = {
            "learnt_revision": revision,
            "advice": records.advice_record(Advice(**result.details["advice"]) if result else None),
            "is_unfit": any(score.scorer_is_unfit for score in scores.values() if score),
            "markers": list(map(records.severity_record, result.markers if result else [])),
        }
        with self.editing(facts) as assignment:
            if assignment.scheme.shape == scheme.shape:
                changes.take_scores(assignment, scores)

    def copy_to(self, path: Path) -> None:
        """Write a copy with nothing in it that has been deleted or written over."""
        with self._open() as db, closing(sqlite3.connect(path, isolation_level=None)) as copy:
            db.backup(copy)
            copy.execute("VACUUM")

    def last_download(self) -> Download | None:
        (record,) = self._read("download")
        return Download(record["checksum"], [(name, mark) for name, mark in record["marks"]]) if record else None

    def set_last_download(self, download: Download) -> None:
        self._write({"download": {"checksum": download.checksum, "marks": download.marks}})


class Store:
    def __init__(self, folder: Path) -> None:
        self.root = folder / FOLDER
        for leftover in self.root.glob(".*"):  # of an upload or a deletion that was cut short
            shutil.rmtree(leftover, ignore_errors=True)

    def all(self) -> list[StoredAssignment]:
        return [StoredAssignment(path.parent) for path in self.root.glob(f"[!.]*/{DATABASE}")]

    def find(self, key: str) -> StoredAssignment | None:
        return next((stored for stored in self.all() if stored.key == key), None)

    @contextmanager
    def draft(self, key: str) -> Iterator[StoredAssignment]:
        """An assignment that is listed only once it is whole."""
        folder = self.root / f".{key}"
        folder.mkdir(0o700, parents=True)
        try:
            with closing(sqlite3.connect(folder / DATABASE)) as db:
                db.executescript(SCHEMA)
            stored = StoredAssignment(folder)
            yield stored
            stored.folder, stored.key = folder.rename(self.root / key), key
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def delete(self, stored: StoredAssignment) -> None:
        shutil.rmtree(stored.folder.rename(self.root / f".{stored.key}"))
