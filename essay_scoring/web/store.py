"""An assignment on the disk: a folder with one SQLite file, and the features of its essays."""

import json
import secrets
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from essay_scoring.errors import EssayScoringError, InputError, SaveError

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


@dataclass
class Essay:
    row: int
    author: dict[str, Any]
    text: str
    fault: list[str] | None
    is_late: bool = False
    mark: float | None = None  # the teacher's
    version: int = 0  # of that mark
    skipped: bool = False
    score: dict[str, Any] | None = None


def _essay(values: tuple) -> Essay:
    row, author, text, fault, *middle, score = values
    return Essay(row, json.loads(author), text, json.loads(fault), *middle, score=json.loads(score or "null"))  # type: ignore[misc]


class Assignment:
    def __init__(self, folder: Path) -> None:
        self.folder, self.key = folder, folder.name

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """One transaction, which is on the disk when this returns."""
        try:
            with closing(
                sqlite3.connect(f"{(self.folder / DATABASE).absolute().as_uri()}?mode=rw", 30, uri=True)
            ) as db:
                if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
                    raise InputError(f"This assignment has format version {version}. Upgrade essay-scoring to open it.")
                db.execute("PRAGMA synchronous = EXTRA")
                with db:
                    yield db
        except sqlite3.DatabaseError as error:
            if not (self.folder / DATABASE).exists():
                raise Gone("This assignment has been deleted.") from error
            raise SaveError(f"The assignment's file cannot be used ({error}). Check the disk's free space.") from error

    def facts(self) -> dict[str, Any]:
        with self._open() as db:
            return {name: json.loads(x) for name, x in db.execute("SELECT * FROM facts WHERE name != 'table'")}

    def table(self) -> dict[str, Any]:
        with self._open() as db:
            return json.loads(db.execute("SELECT value FROM facts WHERE name = 'table'").fetchone()[0])

    def note(self, scores: dict[int, dict[str, Any]] | None = None, **facts: Any) -> None:
        with self._open() as db:
            db.executemany("REPLACE INTO facts VALUES (?, ?)", [(name, json.dumps(x)) for name, x in facts.items()])
            db.executemany(
                "UPDATE essays SET score = ? WHERE row = ?", [(json.dumps(x), i) for i, x in (scores or {}).items()]
            )

    def essays(self) -> list[Essay]:
        with self._open() as db:
            return list(map(_essay, db.execute("SELECT * FROM essays ORDER BY row")))

    def add(self, essays: Iterable[Essay], first: bool = False) -> int:
        """Give the last row. The `first` essays are added once, however often that is asked."""
        with self._open() as db:
            db.execute(NEXT_REVISION)
            (count,) = db.execute("SELECT count(*) FROM essays").fetchone()
            rows = [
                (row, json.dumps(x.author), x.text, json.dumps(x.fault), x.is_late, x.mark)
                for row, x in enumerate([] if first and count else essays, count)
            ]
            db.executemany(
                "INSERT INTO essays (row, author, text, fault, is_late, mark) VALUES (?, ?, ?, ?, ?, ?)", rows
            )
            db.execute("REPLACE INTO facts VALUES ('confirmed', 'true')")
        return count + len(rows) - 1

    def mark(self, row: int, mark: float | None, version: int) -> None:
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


class Store:
    def __init__(self, folder: Path) -> None:
        self.root = folder / FOLDER
        for leftover in self.root.glob(".*"):  # of an upload or a deletion that was cut short
            shutil.rmtree(leftover, ignore_errors=True)

    def all(self) -> list[Assignment]:
        return [Assignment(path.parent) for path in self.root.glob(f"[!.]*/{DATABASE}")]

    def get(self, key: str) -> Assignment:
        for assignment in (assignment for assignment in self.all() if assignment.key == key):
            return assignment
        raise Gone("There is no such assignment. It may have been deleted.")

    @contextmanager
    def draft(self) -> Iterator[Assignment]:
        """An assignment that is listed only once it is whole."""
        (folder := self.root / f".{secrets.token_hex(8)}").mkdir(0o700, parents=True)
        try:
            with closing(sqlite3.connect(folder / DATABASE)) as db:
                db.executescript(SCHEMA)
            yield (assignment := Assignment(folder))
            assignment.folder = folder.rename(folder.with_name(folder.name[1:]))
            assignment.key = assignment.folder.name
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def delete(self, assignment: Assignment) -> None:
        shutil.rmtree(assignment.folder.rename(self.root / f".{assignment.key}"))
