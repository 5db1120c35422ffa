"""Bringing a stored assignment up to date. In format 1 an id had no kind, and nothing could be put right."""

import json
import sqlite3
from collections.abc import Callable
from dataclasses import replace

from essay_scoring.classroom.authors import authors_in
from essay_scoring.classroom.ids import PLAIN, id_columns
from essay_scoring.classroom.intake import Columns
from essay_scoring.classroom.records import Author, Mark, Submission
from essay_scoring.classroom.upload import Choices, Upload
from essay_scoring.data.cells import identifier
from essay_scoring.data.marks import grades_of, mark_value
from essay_scoring.data.tables import Table
from essay_scoring.reading import markup, older_scorers
from essay_scoring.web import records
from essay_scoring.web.database import read_facts, read_scheme, write_facts


def _with_new_keys(record: records.Record) -> records.Record:
    header_place = record["places"][0] - 1 if record["unit"] != "file" else None
    return record | {"left_out": [], "header_place": header_place}


def _chosen_columns(db: sqlite3.Connection, table: Table, essays: list[sqlite3.Row]) -> Columns:
    """Format 1 did not keep her choice, so each is the column that holds what was stored."""

    def holding(stored: dict[int, object], read: Callable[[str], object]) -> int | None:
        for column in range(len(table.columns)) if stored else []:
            if all(read(table.rows[row][column]) == value for row, value in stored.items()):
                return column
        return None

    authors = {essay["row"]: json.loads(essay["author"]) for essay in essays}
    names, keys = ({row: author[key] for row, author in authors.items() if author[key]} for key in ("name", "key"))
    marks = {essay["row"]: essay["mark"] for essay in essays if essay["mark"] is not None and not essay["version"]}
    grades = read_scheme(db).grades
    id_column = None if table.unit == "file" else holding(keys, identifier)
    if id_column is not None and id_columns(table).get(id_column) == PLAIN:  # it was picked for her
        id_column = None
    return Columns(
        holding({essay["row"]: essay["text"] for essay in essays}, str),
        holding(names, str.strip),
        id_column,
        holding(marks, lambda cell: mark_value(cell.strip(), grades or grades_of([cell]))),
    )


def migrate_from_format_1(db: sqlite3.Connection) -> None:
    """Each mark moves into `about`, and its column is no longer used."""
    old_table, roster = read_facts(db, "table", "roster")
    table = records.table_from(_with_new_keys(old_table))
    essays = db.execute("SELECT * FROM essays ORDER BY row").fetchall()
    columns = _chosen_columns(db, table, [essay for essay in essays if not essay["is_late"]])
    authors = authors_in(table, columns.name, columns.id)

    db.execute("ALTER TABLE essays ADD COLUMN about TEXT")
    for essay in essays:
        row, old = essay["row"], json.loads(essay["author"])
        submission = Submission(row, Author(old["label"], old["name"]), essay["text"])
        submission.marks = [] if essay["mark"] is None else [Mark(essay["mark"])]
        if not essay["is_late"]:
            submission.author, submission.where = replace(authors[row], label=old["label"]), table.where(row)
            submission.sheet_marks = [] if essay["version"] else submission.marks
        values = json.dumps(records.author_record(submission.author)), json.dumps(records.about_record(submission)), row
        db.execute("UPDATE essays SET author = ?, about = ? WHERE row = ?", values)

    upload = Upload(table.name, {"": table})
    facts = {"upload": records.upload_record(upload), "roster": roster and _with_new_keys(roster)}
    if essays:
        facts["choices"] = records.choices_record(Choices([""], [], columns))
    write_facts(db, facts)
    db.execute("DELETE FROM facts WHERE name IN ('table', 'confirmed')")
    db.execute("PRAGMA user_version = 2")


def _moved_spans(text: str, annotations: records.Record) -> records.Record:
    before, after = older_scorers.without_tags(text), markup.plain_text(text)
    if before.text == after.text:
        return annotations

    def moved(span: list[int] | None) -> tuple[int, int] | None:
        return after.plain_span(*before.original_span(*span)) if span else None

    notes = {key: [[comment, moved(span)] for comment, span in annotations[key]] for key in ("notes", "declined")}
    return annotations | notes | {"dismissed": list(map(moved, annotations["dismissed"]))}


def migrate_from_format_2(db: sqlite3.Connection) -> None:
    """Format 2 hid a tag that a pupil typed. It is now shown, so each note moves to stay on its words."""
    for essay in db.execute("SELECT row, text, about FROM essays").fetchall():
        about = json.loads(essay["about"])
        about["annotations"] = _moved_spans(essay["text"], about["annotations"])
        db.execute("UPDATE essays SET about = ? WHERE row = ?", (json.dumps(about), essay["row"]))
    db.execute("PRAGMA user_version = 3")


MIGRATIONS = {1: migrate_from_format_1, 2: migrate_from_format_2}  # each runs inside the caller's transaction
