"""Assignment format 1: the JSON in which the store keeps each value.

Every key is spelt out here, so renaming a field of a class changes nothing on a teacher's disk.
"""

from typing import Any

from essay_scoring.data.tables import Fault, Table
from essay_scoring.evaluation.advice import Advice
from essay_scoring.marking.records import Author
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
    }


def table_from(record: Record) -> Table:
    faults = {int(row): Fault(flag, cause) for row, (flag, cause) in record["faults"].items()}
    return Table(
        record["name"], record["unit"], record["columns"], record["rows"], record["places"], record["sha256"], faults
    )


def fault_record(fault: Fault | None) -> list[str] | None:
    return [fault.flag, fault.cause] if fault else None


def fault_from(record: list[str] | None) -> Fault | None:
    return Fault(record[0], record[1]) if record else None


def author_record(author: Author) -> Record:
    return {"label": author.label, "key": author.key, "name": author.name, "hints": list(author.hints)}


def author_from(record: Record) -> Author:
    return Author(record["label"], record["key"], record["name"], tuple(record["hints"]))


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
