"""What a teacher takes away: the scores, the essays to read herself, and the gradebook."""

from collections.abc import Sequence
from typing import Any

from essay_scoring.data.tables import Table
from essay_scoring.marking.assignment import Assignment
from essay_scoring.marking.checks import MISSING, checks_of
from essay_scoring.marking.class_list import ClassList
from essay_scoring.marking.records import Check, Submission
from essay_scoring.model.scale import format_score

Sheet = list[list[Any]]  # the header first


def _cell(value: Any) -> Any:
    """A list of flags, or of passages that were left out, becomes one cell."""
    if not isinstance(value, list):
        return value
    return ";".join(
        item if isinstance(item, str) else f"{item['reason']} {item['start']}-{item['end']}" for item in value
    )


def score_record(submission: Submission, fields: Sequence[str]) -> dict[str, Any]:
    """The pipeline's dict, with any fault in reading the file among its flags."""
    if not submission.score:
        return dict.fromkeys(fields) | {"flags": ["other_prompt"]}
    return submission.score.fields | {"flags": submission.flags}


def score_sheet(assignment: Assignment, table: Table, fields: Sequence[str]) -> Sheet:
    """The user's own rows and columns, and then the scorer's. Rows that have her mark are left out."""
    kept = [position for position, title in enumerate(table.columns) if title not in fields]
    sheet: Sheet = [[*(table.columns[position] for position in kept), *fields]]
    if table.faults:
        sheet[0].append("cause")
    for submission in assignment.submissions:
        if submission.teacher_mark is not None:
            continue
        record = score_record(submission, fields)
        cells = [table.rows[submission.row][position] for position in kept] + [_cell(record.get(x)) for x in fields]
        if table.faults:
            cells.append(submission.fault.cause if submission.fault else "")
        sheet.append(cells)
    return sheet


def _joined(checks: list[Check]) -> str:
    return " ".join(check.sentence for check in checks)


def to_check_sheet(assignment: Assignment) -> Sheet:
    sheet: Sheet = [["essay", "where", "mark", "reason"]]
    sheet += [[pupil.name, "", "", MISSING.sentence] for pupil in assignment.missing_pupils]
    for row, checks in checks_of(assignment).items():
        submission = assignment.submissions[row]
        sheet.append([submission.author.label, submission.where, assignment.written_mark(submission), _joined(checks)])
    return sheet


def gradebook_sheet(assignment: Assignment, with_checks: bool = False) -> Sheet:
    """The class list filled in or, with none, a row for each submission. Only the latter has room for checks."""
    if assignment.class_list:
        return _filled_in(assignment, assignment.class_list)
    sheet: Sheet = [["essay", "mark", "marked_by"]]
    for submission in assignment.submissions:
        given_by = submission.mark.given_by if submission.mark else ""
        sheet.append([submission.author.label, assignment.written_mark(submission), given_by])
    if with_checks:
        checks = checks_of(assignment)
        sheet[0].append("to_check")
        for row, cells in enumerate(sheet[1:]):
            cells.append(_joined(checks.get(row, [])))
    return sheet


def _filled_in(assignment: Assignment, class_list: ClassList) -> Sheet:
    """In the shape that it came in. A mark that is already there stays."""
    header, rows = list(class_list.table.columns), [list(cells) for cells in class_list.table.rows]
    column = class_list.column
    if column is None:
        column = len(header)
        header.append(class_list.title)
        rows = [[*cells, ""] for cells in rows]
    grades = assignment.scheme.grades
    if class_list.is_platforms and isinstance(grades, str):
        grades = None
    for pupil in assignment.pupils:
        if pupil.mark and pupil.class_list_row is not None and not rows[pupil.class_list_row][column].strip(" -"):
            rows[pupil.class_list_row][column] = format_score(pupil.mark.value, grades)
    return [header, *rows]
