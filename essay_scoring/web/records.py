"""Assignment format 2: the JSON in which the store keeps each value.

Every key is spelt out here, so renaming a field of a class changes nothing on a teacher's disk.
"""

from typing import Any

from essay_scoring.data.tables import Fault, LeftOut, Table
from essay_scoring.evaluation.advice import Advice
from essay_scoring.marking.assignment import Lesson
from essay_scoring.marking.intake import Columns
from essay_scoring.marking.records import Author, Decisions, Submission
from essay_scoring.marking.upload import Choices, Upload
from essay_scoring.model.scale import ScoreScale

Record = dict[str, Any]


def table_record(table: Table) -> Record:
    return {
        "name": table.name,
        "unit": table.unit,
        "columns": table.columns,
        "rows": table.rows,
        "places": list(table.places),
        "sha256": table.sha256,
        "faults": {row: fault_record(fault) for row, fault in table.faults.items()},
        "left_out": [[item.what, item.why] for item in table.left_out],
        "header_place": table.header_place,
    }


def table_from(record: Record) -> Table:
    faults = {int(row): Fault(flag, cause) for row, (flag, cause) in record["faults"].items()}
    table = Table(record["name"], record["unit"], record["columns"], record["rows"], record["places"], record["sha256"])
    table.faults, table.left_out = faults, [LeftOut(what, why) for what, why in record["left_out"]]
    table.header_place = record["header_place"]
    return table


def upload_record(upload: Upload) -> Record:
    return {"name": upload.name, "sheets": {title: table_record(table) for title, table in upload.sheets.items()}}


def upload_from(record: Record) -> Upload:
    return Upload(record["name"], {title: table_from(table) for title, table in record["sheets"].items()})


def choices_record(choices: Choices) -> Record:
    columns = choices.columns
    positions = {"text": columns.text, "name": columns.name, "id": columns.id, "score": columns.score}
    return {"sheets": choices.sheets, "headerless": choices.headerless, "columns": positions}


def choices_from(record: Record) -> Choices:
    columns = Columns(*(record["columns"][role] for role in ("text", "name", "id", "score")))
    return Choices(record["sheets"], record["headerless"], columns)


def lesson_record(lesson: Lesson | None) -> Record | None:
    return {"marks": list(lesson.marks.items()), "essays": lesson.essays} if lesson else None


def lesson_from(record: Record | None) -> Lesson | None:
    return Lesson(dict(record["marks"]), record["essays"]) if record else None


def fault_record(fault: Fault | None) -> list[str] | None:
    return [fault.flag, fault.cause] if fault else None


def fault_from(record: list[str] | None) -> Fault | None:
    return Fault(record[0], record[1]) if record else None


def author_record(author: Author) -> Record:
    return {
        "label": author.label,
        "name": author.name,
        "ids": sorted(author.ids),
        "hints": list(author.hints),
        "file": author.file,
        "task": author.task,
    }


def author_from(record: Record) -> Author:
    ids = frozenset((kind, value) for kind, value in record["ids"])
    return Author(record["label"], record["name"], ids, tuple(record["hints"]), record["file"], record["task"])


def about_record(submission: Submission) -> Record:
    """All that has no column of its own."""
    decisions = submission.decisions
    return {
        "where": submission.where,
        "sheet_mark": submission.sheet_mark,
        "earlier_mark": submission.earlier_mark,
        "removal": decisions.removal,
        "name": decisions.name,
        "class_list_row": decisions.class_list_row,
        "same_pupil_as": decisions.same_pupil_as,
        "accepted_mark": decisions.accepted_mark,
        "list_mark": decisions.list_mark,
        "replaces_list_mark": decisions.replaces_list_mark,
    }


def decisions_from(about: Record) -> Decisions:
    return Decisions(
        removal=about["removal"],
        name=about["name"],
        class_list_row=about["class_list_row"],
        same_pupil_as=about["same_pupil_as"],
        accepted_mark=about["accepted_mark"],
        list_mark=about["list_mark"],
        replaces_list_mark=about["replaces_list_mark"],
    )


def scale_record(scale: ScoreScale) -> Record:
    bounds = {"score_min": scale.score_min, "score_max": scale.score_max, "score_step": scale.score_step}
    return bounds | {"calibration_slope": 1.0, "calibration_intercept": 0.0}


def scale_from(record: Record) -> ScoreScale:
    return ScoreScale(record["score_min"], record["score_max"], record["score_step"])


def advice_record(advice: Advice | None) -> Record | None:
    if not advice:
        return None
    return {
        "use": advice.use,
        "distance": advice.distance,
        "next_step": advice.next_step,
        "notes": advice.notes,
        "is_unfit": advice.is_unfit,
    }


def advice_from(record: Record | None) -> Advice | None:
    if not record:
        return None
    return Advice(record["use"], record["distance"], record["next_step"], record["notes"], record["is_unfit"])
