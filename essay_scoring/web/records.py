"""Assignment format 3: the JSON in which the store keeps each value.

Every key is spelt out here, so renaming a field of a class changes nothing on a teacher's disk.
"""

from collections.abc import Iterable
from typing import Any

from essay_scoring.classroom.assignment import TrainingMarks
from essay_scoring.classroom.intake import Columns
from essay_scoring.classroom.records import (
    Annotations,
    Author,
    Comment,
    Decisions,
    FeedbackSettings,
    Mark,
    Moderation,
    Note,
    Submission,
)
from essay_scoring.classroom.upload import Choices, Upload
from essay_scoring.data.tables import Fault, LeftOut, Table
from essay_scoring.evaluation.advice import Advice
from essay_scoring.evaluation.severity import Severity
from essay_scoring.reading.scale import ScoreScale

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
    positions["marker"] = columns.marker
    return {"sheets": choices.sheets, "headerless": choices.headerless, "columns": positions}


def choices_from(record: Record) -> Choices:
    columns = Columns(*(record["columns"][role] for role in ("text", "name", "id", "score", "marker")))
    return Choices(record["sheets"], record["headerless"], columns)


def marks_record(marks: Iterable[Mark]) -> list[Record]:
    return [{"value": x.value, "criteria": list(x.criteria), "marker": x.marker, "time": x.time} for x in marks]


def marks_from(record: list[Record]) -> list[Mark]:
    return [Mark(mark["value"], "teacher", tuple(mark["criteria"]), mark["marker"], mark["time"]) for mark in record]


def training_marks_record(marks: TrainingMarks | None) -> Record | None:
    if not marks:
        return None
    return {"marks": [[row, marks_record(given)] for row, given in marks.marks.items()], "essays": marks.essays}


def training_marks_from(record: Record | None) -> TrainingMarks | None:
    if not record:
        return None
    return TrainingMarks({row: tuple(marks_from(marks)) for row, marks in record["marks"]}, record["essays"])


def feedback_record(feedback: FeedbackSettings) -> Record:
    comments = [
        {"text": x.text, "is_praise": x.is_praise, "fits": x.fits, "does_not_fit": x.does_not_fit}
        for x in feedback.comments
    ]
    return {
        "comments": comments,
        "dialect": feedback.dialect,
        "known_words": feedback.known_words,
        "reading": feedback.reading,
        "column": feedback.column,
    }


def feedback_from(record: Record | None) -> FeedbackSettings:
    if not record:
        return FeedbackSettings()
    comments = [
        Comment(x["text"], x["is_praise"], tuple(x["fits"]), tuple(x["does_not_fit"])) for x in record["comments"]
    ]
    return FeedbackSettings(comments, record["dialect"], record["known_words"], record["reading"], record["column"])


def moderation_record(moderation: Moderation) -> Record:
    return {"for_all": moderation.for_all, "adjustments": moderation.adjustments}


def moderation_from(record: Record | None) -> Moderation:
    return Moderation(record["for_all"], record["adjustments"]) if record else Moderation()


SEVERITY_KEYS = ("marker", "severity", "low", "high", "marks", "shared", "verdict", "taken_out")


def severity_record(marker: Severity) -> Record:
    return {key: getattr(marker, key) for key in SEVERITY_KEYS}


def severity_from(record: Record) -> Severity:
    return Severity(*(record[key] for key in SEVERITY_KEYS))


def annotations_record(annotations: Annotations) -> Record:
    return {
        "notes": [[note.comment, note.span] for note in annotations.notes],
        "declined": [[note.comment, note.span] for note in annotations.declined],
        "dismissed": annotations.dismissed,
        "strength": annotations.strength,
        "next_steps": annotations.next_steps,
    }


def annotations_from(record: Record) -> Annotations:
    notes, declined = (
        [Note(comment, span and (span[0], span[1])) for comment, span in record[key]] for key in ("notes", "declined")
    )
    dismissed = [(start, end) for start, end in record["dismissed"]]
    return Annotations(notes, declined, dismissed, record["strength"], record["next_steps"])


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
        "marks": marks_record(submission.marks),
        "sheet_marks": marks_record(submission.sheet_marks),
        "annotations": annotations_record(submission.annotations),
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
