"""An assignment's SQLite file: a table of named facts, and a row for each submission."""

import json
import sqlite3
from collections.abc import Iterable, Mapping
from typing import Any

from essay_scoring.classroom.assignment import Assignment
from essay_scoring.classroom.class_list import ClassList
from essay_scoring.classroom.records import Score, Submission
from essay_scoring.classroom.scheme import MarkScheme
from essay_scoring.data.marks import pass_score
from essay_scoring.data.rubric import Rubric
from essay_scoring.web import records

FORMAT_VERSION = 3
SCHEMA = f"""
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE essays (
    row INTEGER PRIMARY KEY, author TEXT NOT NULL, text TEXT NOT NULL, fault TEXT, is_late INTEGER NOT NULL,
    version INTEGER NOT NULL DEFAULT 0, skipped INTEGER NOT NULL DEFAULT 0, score TEXT, about TEXT
);
INSERT INTO facts VALUES ('revision', '0');
PRAGMA user_version = {FORMAT_VERSION};
"""
COLUMNS = "row, author, text, fault, is_late, version, skipped, score, about"

Connection = sqlite3.Connection


def read_facts(db: Connection, *names: str) -> list[Any]:
    """Read the named facts, with None for one that is not there."""
    query = f"SELECT name, value FROM facts WHERE name IN ({', '.join('?' for _ in names)})"
    values = {name: value for name, value in db.execute(query, names)}
    return [json.loads(values.get(name, "null")) for name in names]


def write_facts(db: Connection, facts: Mapping[str, Any]) -> None:
    db.executemany("REPLACE INTO facts VALUES (?, ?)", [(name, json.dumps(value)) for name, value in facts.items()])


def read_scheme(db: Connection) -> MarkScheme:
    scale, grades, is_share, rubric = read_facts(db, "scale", "grades", "is_share", "rubric")
    return MarkScheme(records.scale_from(scale), grades, bool(is_share), Rubric.from_record(rubric))


def facts_of(assignment: Assignment) -> dict[str, Any]:
    scheme, class_list = assignment.scheme, assignment.class_list
    return {
        "scale": records.scale_record(scheme.scale),
        "grades": scheme.grades,
        "is_share": scheme.is_share,
        "rubric": scheme.rubric.record() if scheme.rubric else None,
        "title": assignment.title,
        "feedback_settings": records.feedback_record(assignment.feedback),
        "moderation": records.moderation_record(assignment.moderation),
        "question": assignment.question,
        "pass_mark": None if assignment.pass_mark is None else scheme.format(assignment.pass_mark),
        "roster": records.table_record(class_list.table) if class_list else None,
        "grade_column": assignment.grade_column,
        "conversion": assignment.conversion,
        "review_share": assignment.review_share,
        "final_lesson": records.training_marks_record(assignment.final_training_marks),
    }


def row_of(submission: Submission) -> tuple:
    return (
        submission.row,
        json.dumps(records.author_record(submission.author)),
        submission.text,
        json.dumps(records.fault_record(submission.fault)),
        submission.is_late,
        submission.version,
        submission.is_skipped,
        json.dumps(submission.score.fields if submission.score else None),
        json.dumps(records.about_record(submission)),
    )


def write_rows(db: Connection, rows: Iterable[tuple]) -> None:
    db.executemany(f"REPLACE INTO essays ({COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)


def _submission(row: sqlite3.Row, is_unfit: bool) -> Submission:
    fields, about = json.loads(row["score"] or "null"), json.loads(row["about"])
    return Submission(
        row["row"],
        records.author_from(json.loads(row["author"])),
        row["text"],
        where=about["where"],
        fault=records.fault_from(json.loads(row["fault"])),
        marks=records.marks_from(about["marks"]),
        score=Score(fields, is_unfit) if fields else None,
        is_late=bool(row["is_late"]),
        is_skipped=bool(row["skipped"]),
        sheet_marks=records.marks_from(about["sheet_marks"]),
        earlier_mark=about["earlier_mark"],
        version=row["version"],
        decisions=records.decisions_from(about),
        annotations=records.annotations_from(about["annotations"]),
    )


def read_assignment(db: Connection) -> Assignment:
    scheme = read_scheme(db)
    names = "roster", "is_unfit", "pass_mark", "question", "grade_column", "conversion", "final_lesson"
    roster, is_unfit, pass_mark, question, grade_column, conversion, final_marks = read_facts(db, *names)
    title, feedback, moderation, review_share = read_facts(
        db, "title", "feedback_settings", "moderation", "review_share"
    )
    return Assignment(
        [_submission(row, bool(is_unfit)) for row in db.execute("SELECT * FROM essays ORDER BY row")],
        scheme,
        ClassList(records.table_from(roster)) if roster else None,
        pass_score(pass_mark, scheme.grades),
        question,
        grade_column,
        conversion,
        records.training_marks_from(final_marks),
        title,
        records.feedback_from(feedback),
        records.moderation_from(moderation),
        review_share or 0,
    )
