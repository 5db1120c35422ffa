"""Reading the SQLite file in which an earlier release kept an assignment, in its formats 1 to 3.

Such a file may come from anywhere, so it is only read, and nothing that it defines is run.
"""

import json
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from essay_scoring.classroom.authors import authors_in
from essay_scoring.classroom.given_marks import with_agreed
from essay_scoring.classroom.ids import PLAIN, id_columns
from essay_scoring.classroom.intake import Columns
from essay_scoring.classroom.records import Mark, Submission
from essay_scoring.data.cells import identifier
from essay_scoring.data.content import parsing
from essay_scoring.data.marks import grades_of, mark_value, pass_score
from essay_scoring.data.rubric import Rubric
from essay_scoring.data.tables import Table
from essay_scoring.errors import InputError
from essay_scoring.reading import markup, older_scorers
from essay_scoring.web.store.values import Snapshot, as_json, checked

DATABASE, NEWEST_FORMAT = "assignment.sqlite", 3
EARLIER_RELEASE = "From an earlier release."
DECISIONS = ("removal", "name", "class_list_row", "same_pupil_as", "accepted_mark", "list_mark", "replaces_list_mark")

Record = dict[str, Any]


def _tables_of(db: sqlite3.Connection) -> tuple[int, Record, list[Record]]:
    db.row_factory = sqlite3.Row
    db.execute("PRAGMA trusted_schema = OFF")
    db.execute("PRAGMA query_only = ON")
    version = db.execute("PRAGMA user_version").fetchone()[0]
    if not 1 <= version <= NEWEST_FORMAT:
        raise InputError(f"It has format version {version}, which no release has written.")
    defined = {found["name"]: found["sql"] or "" for found in db.execute("SELECT name, sql FROM sqlite_master")}
    for name in ("facts", "essays"):  # a view or a computed column would be run by reading it
        if not defined[name].startswith("CREATE TABLE") or any(
            x["hidden"] for x in db.execute(f"PRAGMA table_xinfo({name})")
        ):
            raise ValueError(f"its {name} are no plain table")
    facts = {found["name"]: json.loads(found["value"]) for found in db.execute("SELECT name, value FROM facts")}
    essays = [dict(found) for found in db.execute("SELECT * FROM essays ORDER BY row")]
    for essay in essays:
        essay |= {name: json.loads(essay.get(name) or "null") for name in ("author", "fault", "score", "about")}
    return version, facts, essays


def _chosen_columns(facts: Record, table: Table, essays: list[Record]) -> Columns:
    """Format 1 did not keep her choice, so each is the column that holds what was stored."""

    def holding(stored: dict[int, object], read: Callable[[str], object]) -> int | None:
        for column in range(len(table.columns)) if stored else []:
            if all(read(table.rows[row][column]) == value for row, value in stored.items()):
                return column
        return None

    names, keys = ({x["row"]: x["author"][key] for x in essays if x["author"][key]} for key in ("name", "key"))
    marks = {essay["row"]: essay["mark"] for essay in essays if essay["mark"] is not None and not essay["version"]}
    id_column = None if table.unit == "file" else holding(keys, identifier)
    if id_column is not None and id_columns(table).get(id_column) == PLAIN:  # it was picked for her
        id_column = None
    return Columns(
        holding({essay["row"]: essay["text"] for essay in essays}, str),
        holding(names, str.strip),
        id_column,
        holding(marks, lambda cell: mark_value(cell.strip(), facts.get("grades") or grades_of([cell]))),
    )


def _from_format_1(facts: Record, essays: list[Record]) -> None:
    """In format 1 an id had no kind, and nothing could be put right."""
    for record in filter(None, (facts["table"], facts.get("roster"))):
        record["header_place"] = record["places"][0] - 1 if record["unit"] != "file" else None
    table = checked(Table, facts["table"])
    columns = _chosen_columns(facts, table, [essay for essay in essays if not essay["is_late"]])
    authors = authors_in(table, columns.name, columns.id)
    for essay in essays:
        row, old, is_late = essay["row"], essay["author"], essay["is_late"]
        marks = [] if essay["mark"] is None else [{"value": essay["mark"]}]
        essay["author"] = (
            {"label": old["label"], "name": old["name"]} if is_late else replace(authors[row], label=old["label"])
        )
        essay["about"] = {"where": "" if is_late else table.where(row), "marks": marks, "annotations": {}}
        essay["about"]["sheet_marks"] = [] if is_late or essay["version"] else marks
    facts["upload"] = {"name": table.name, "sheets": {"": table}}
    facts["choices"] = {"sheets": [""], "headerless": [], "columns": columns} if essays else None


def _move_notes_of_format_2(essay: Record) -> None:
    """Format 2 hid a tag that a pupil typed. It is now shown, so each note moves to stay on its words."""
    before, after = older_scorers.without_tags(essay["text"]), markup.plain_text(essay["text"])
    annotations = essay["about"]["annotations"]

    def moved(span: list[int] | None) -> tuple[int, int] | None:
        return after.plain_span(*before.original_span(*span)) if span else None

    if before.text != after.text:
        annotations |= {
            key: [[comment, moved(span)] for comment, span in annotations[key]] for key in ("notes", "declined")
        }
        annotations["dismissed"] = list(map(moved, annotations["dismissed"]))


def _marks(records: list[Record]) -> list[Mark]:
    """A mark with no name used to win over those with one, so beside them it is the agreed mark."""
    return with_agreed([replace(mark, how=EARLIER_RELEASE) for mark in checked(list[Mark], records)])


def _submission(essay: Record, is_unfit: bool) -> Record:
    about, annotations = essay["about"], essay["about"]["annotations"]
    notes = {key: [{"comment": x[0], "span": x[1]} for x in annotations.get(key, [])] for key in ("notes", "declined")}
    history = _marks(about["marks"])
    if essay["version"] and history and history[-1].time is None:  # she gave it on the page, which did not note when
        history[-1] = replace(history[-1], time=0)
    return {name: essay[name] for name in ("row", "author", "text", "fault", "is_late")} | {
        "where": about["where"],
        "history": history,
        "sheet_marks": _marks(about["sheet_marks"]),
        "score": essay["score"] and {"fields": essay["score"], "scorer_is_unfit": is_unfit},
        "is_skipped": essay["skipped"],
        "earlier_mark": about.get("earlier_mark"),
        "decisions": {name: about[name] for name in DECISIONS if name in about},
        "annotations": annotations | notes,
    }


def _name_each_pupil_outright(essays: list[Submission]) -> None:
    """An essay used to follow another wherever that went. It now has the pupil whom that chain led to."""
    chains = {essay.row: replace(essay.decisions) for essay in essays}
    for essay in essays:
        row, seen = essay.row, {essay.row}
        while (following := chains[row].same_pupil_as) is not None and following not in seen:
            seen.add(row := following)
        decisions, followed = essay.decisions, chains[essay.row].same_pupil_as
        if not essay.where and followed is not None and followed < essay.row:
            essay.made_from = followed
        decisions.name, decisions.class_list_row = chains[row].name, chains[row].class_list_row
        decisions.same_pupil_as = None if row == essay.row else row


def _snapshot(db: sqlite3.Connection) -> tuple[Snapshot, str | None]:
    version, facts, essays = _tables_of(db)
    if version == 1:
        _from_format_1(facts, essays)
    for essay in essays if version == 2 else ():
        _move_notes_of_format_2(essay)
    is_unfit, final = bool(facts.get("is_unfit")), facts.get("final_lesson")
    scheme = {"scale": facts["scale"], "grades": facts.get("grades"), "is_share": bool(facts.get("is_share"))}
    settings = {name: facts.get(name) for name in ("question", "grade_column", "conversion")} | {
        "scheme": scheme | {"rubric": Rubric.from_record(facts.get("rubric"))},
        "title": facts["title"],
        "pass_mark": pass_score(facts.get("pass_mark"), scheme["grades"]),
        "review_share": facts.get("review_share") or 0,
        "feedback": facts.get("feedback_settings") or {},
        "moderation": (facts.get("moderation") or {}) | {"time": time.time()},
    }
    learnt = {"advice": facts.get("advice"), "scorer_is_unfit": is_unfit, "markers": facts.get("markers") or []}
    whole = {
        name: facts.get(name)
        for name in ("upload", "started", "choices", "roster", "scorer", "reading", "stopped", "download")
    } | {
        "settings": settings,
        "submissions": [_submission(essay, is_unfit) for essay in essays],
        "final_marks": final and {"marks": {row: _marks(x) for row, x in final["marks"]}, "essays": final["essays"]},
        "learnt": None if facts.get("learnt_revision") is None else learnt,
        "is_behind": facts.get("learnt_revision") != facts["revision"],
    }
    snapshot = checked(Snapshot, json.loads(as_json(whole)))
    _name_each_pupil_outright(snapshot.submissions)
    for essay in snapshot.assignment.submissions:
        if essay.decisions.list_mark is not None and essay.mark:
            essay.decisions.kept_beside = essay.mark.value
    return snapshot, facts.get("earlier")


def read_file(path: Path) -> tuple[Snapshot, str | None]:
    """Return the assignment, and the key of any that it starts from."""
    with parsing(path, "an assignment"), closing(sqlite3.connect(path, timeout=30)) as db:
        return _snapshot(db)


def read_exported(content: bytes) -> Snapshot:
    with closing(sqlite3.connect(":memory:")) as db:
        db.deserialize(content)
        return _snapshot(db)[0]
