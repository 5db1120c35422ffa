"""An assignment on the disk: a folder with one SQLite file, and the features of its essays."""

import json
import secrets
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from essay_scoring.data.marks import pass_score
from essay_scoring.data.tables import Table
from essay_scoring.errors import EssayScoringError, InputError, SaveError
from essay_scoring.evaluation.advice import Advice
from essay_scoring.marking.assignment import Assignment
from essay_scoring.marking.class_list import ClassList
from essay_scoring.marking.records import Score, Submission
from essay_scoring.marking.scheme import MarkScheme
from essay_scoring.web import records

FORMAT_VERSION = 1
FOLDER, DATABASE = ".assignments", "assignment.sqlite"
SCHEMA = f"""
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE essays (
    row INTEGER PRIMARY KEY, author TEXT NOT NULL, text TEXT NOT NULL, fault TEXT, is_late INTEGER NOT NULL,
    mark REAL, version INTEGER NOT NULL DEFAULT 0, skipped INTEGER NOT NULL DEFAULT 0, score TEXT
);
INSERT INTO facts VALUES ('revision', '0');
PRAGMA user_version = {FORMAT_VERSION};
"""
NEXT_REVISION = "UPDATE facts SET value = value + 1 WHERE name = 'revision'"


class Gone(EssayScoringError):
    """There is no such assignment or essay."""


class Conflict(EssayScoringError):
    """The mark was changed since this page was opened."""


@dataclass(frozen=True)
class Details:
    """What the teacher said of an assignment when she started it."""

    title: str
    scheme: MarkScheme
    started: float
    question: str | None = None
    pass_mark: str | None = None  # as she typed it
    scorer: str | None = None  # the name of a saved one, which then gives the marks


@dataclass(frozen=True)
class State:
    """How far the work on an assignment has got."""

    revision: int  # it rises with each mark or essay
    learnt_revision: int | None  # the one that the scores are from
    is_confirmed: bool  # whether she has chosen the columns
    stopped: str | None  # why the work has stopped
    wants_feedback: bool
    advice: Advice | None
    scorer_is_unfit: bool

    @property
    def is_behind(self) -> bool:
        return self.is_confirmed and self.learnt_revision != self.revision


class StoredAssignment:
    """Each change is one transaction, which is on the disk when its method returns."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.key = folder, folder.name

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        address = f"{(self.folder / DATABASE).absolute().as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, timeout=30, uri=True)) as db:
                (version,) = db.execute("PRAGMA user_version").fetchone()
                if version > FORMAT_VERSION:
                    raise InputError(f"This assignment has format version {version}. Upgrade essay-scoring to open it.")
                db.execute("PRAGMA synchronous = EXTRA")
                with db:
                    yield db
        except sqlite3.DatabaseError as error:
            if not (self.folder / DATABASE).exists():
                raise Gone("This assignment has been deleted.") from error
            raise SaveError(f"The assignment's file cannot be used ({error}). Check the disk's free space.") from error

    def _read(self, *names: str) -> list[Any]:
        """The values of these rows of the table `facts`, with None for one that is not there."""
        query = f"SELECT name, value FROM facts WHERE name IN ({', '.join('?' for _ in names)})"
        with self._open() as db:
            values = dict(db.execute(query, names))
        return [json.loads(values.get(name, "null")) for name in names]

    def _write(self, facts: dict[str, Any], scores: Mapping[int, Score | None] | None = None) -> None:
        with self._open() as db:
            db.executemany("REPLACE INTO facts VALUES (?, ?)", [(name, json.dumps(x)) for name, x in facts.items()])
            for row, score in (scores or {}).items():
                db.execute("UPDATE essays SET score = ? WHERE row = ?", (json.dumps(score and score.fields), row))

    def describe(self, details: Details, upload: Table) -> None:
        self._write(
            {
                "title": details.title,
                "scale": records.scale_record(details.scheme.scale),
                "grades": details.scheme.grades,
                "started": details.started,
                "question": details.question,
                "pass_mark": details.pass_mark,
                "scorer": details.scorer,
                "table": records.table_record(upload),
            }
        )

    def details(self) -> Details:
        title, scale, grades, *rest = self._read(
            "title", "scale", "grades", "started", "question", "pass_mark", "scorer"
        )
        return Details(title, MarkScheme(records.scale_from(scale), grades), *rest)

    def upload(self) -> Table:
        return records.table_from(*self._read("table"))

    def state(self) -> State:
        names = "revision", "learnt_revision", "confirmed", "stopped", "feedback", "advice", "is_unfit"
        revision, learnt, confirmed, stopped, feedback, advice, is_unfit = self._read(*names)
        return State(
            revision, learnt, bool(confirmed), stopped, bool(feedback), records.advice_from(advice), bool(is_unfit)
        )

    def load(self) -> Assignment:
        details, (class_list, is_unfit) = self.details(), self._read("roster", "is_unfit")
        with self._open() as db:
            rows = db.execute("SELECT row, author, text, fault, mark, score, is_late, skipped FROM essays ORDER BY row")
            submissions = [_submission(bool(is_unfit), *values) for values in rows]
        return Assignment(
            submissions,
            details.scheme,
            ClassList(records.table_from(class_list)) if class_list else None,
            pass_score(details.pass_mark, details.scheme.grades),
            details.question,
        )

    def add(self, submissions: Iterable[Submission], first: bool = False) -> int:
        """Give the last row. The `first` submissions are added once, however often that is asked."""
        with self._open() as db:
            db.execute(NEXT_REVISION)
            (count,) = db.execute("SELECT count(*) FROM essays").fetchone()
            for submission in [] if first and count else submissions:
                author, fault = records.author_record(submission.author), records.fault_record(submission.fault)
                db.execute(
                    "INSERT INTO essays (row, author, text, fault, is_late, mark) VALUES (?, ?, ?, ?, ?, ?)",
                    (
                        count,
                        json.dumps(author),
                        submission.text,
                        json.dumps(fault),
                        submission.is_late,
                        submission.teacher_mark,
                    ),
                )
                count += 1
            db.execute("REPLACE INTO facts VALUES ('confirmed', 'true')")
        return count - 1

    def mark_versions(self) -> list[int]:
        """For each submission, how often its mark has changed. A form carries this, so a stale one is noticed."""
        with self._open() as db:
            return [version for (version,) in db.execute("SELECT version FROM essays ORDER BY row")]

    def set_mark(self, row: int, mark: float | None, version: int) -> None:
        with self._open() as db:
            change = "UPDATE essays SET mark = ?, version = version + 1 WHERE row = ? AND version = ?"
            if not db.execute(change, (mark, row, version)).rowcount:
                raise Conflict(
                    "This essay's mark was changed in another tab, so yours was not saved. Look, and save it again."
                )
            db.execute(NEXT_REVISION)

    def skip(self, row: int) -> None:
        with self._open() as db:
            db.execute("UPDATE essays SET skipped = 1 WHERE row = ?", (row,))

    def set_class_list(self, class_list: ClassList) -> None:
        self._write({"roster": records.table_record(class_list.table)})

    def set_stopped(self, reason: str | None) -> None:
        self._write({"stopped": reason})

    def set_wants_feedback(self, wanted: bool) -> None:
        self._write({"feedback": wanted})

    def set_scores(self, assignment: Assignment, revision: int, advice: Advice | None, is_unfit: bool) -> None:
        facts = {"learnt_revision": revision, "advice": records.advice_record(advice), "is_unfit": is_unfit}
        self._write(facts, {submission.row: submission.score for submission in assignment.submissions})

    def set_score(self, row: int, score: Score) -> None:
        self._write({}, {row: score})


def _submission(
    is_unfit: bool,
    row: int,
    author: str,
    text: str,
    fault: str,
    mark: float | None,
    score: str | None,
    late: int,
    skipped: int,
) -> Submission:
    fields = json.loads(score or "null")
    return Submission(
        row,
        records.author_from(json.loads(author)),
        text,
        fault=records.fault_from(json.loads(fault)),
        teacher_mark=mark,
        score=Score(fields, is_unfit) if fields else None,
        is_late=bool(late),
        is_skipped=bool(skipped),
    )


class Store:
    def __init__(self, folder: Path) -> None:
        self.root = folder / FOLDER
        for leftover in self.root.glob(".*"):  # of an upload or a deletion that was cut short
            shutil.rmtree(leftover, ignore_errors=True)

    def all(self) -> list[StoredAssignment]:
        return [StoredAssignment(path.parent) for path in self.root.glob(f"[!.]*/{DATABASE}")]

    def get(self, key: str) -> StoredAssignment:
        for stored in self.all():
            if stored.key == key:
                return stored
        raise Gone("There is no such assignment. It may have been deleted.")

    @contextmanager
    def draft(self) -> Iterator[StoredAssignment]:
        """An assignment that is listed only once it is whole."""
        key = secrets.token_hex(8)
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
