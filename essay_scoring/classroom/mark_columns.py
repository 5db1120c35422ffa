"""Whose class list it is, which of its columns take marks, and which marks each takes."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from essay_scoring.data.cells import folded, is_missing, parse_number
from essay_scoring.data.headers import bare
from essay_scoring.data.platforms import PARTICIPANT
from essay_scoring.data.tables import Table
from essay_scoring.reading.measures import in_normal_form

Platform = Literal["Moodle", "Canvas", "Blackboard", "Google Classroom"]

GRADE_NAMES = ("grade", "mark", "score")
MAXIMUM_NAMES = ("maximumgrade", "maximummark", "maxgrade", "maxmark", "maximum", "outof", "pointspossible")
MOODLE_SCALE = re.compile(r"\n|^\d+[.,]\d\d$")  # as Moodle writes it, before any spreadsheet has saved it
CANVAS_TITLE = re.compile(r"(.*) \(\d+\)", re.DOTALL)
BLACKBOARD_TITLE = re.compile(
    r"(.*?) ?\[[^\[\]:]+: ?(?P<calculated>\D+ )?([\d.,]+)(?P<shown>[^\[\]]*)\] ?\|\d+", re.DOTALL
)
# How Blackboard says that a column shows its points, in the languages that are known here.
SHOWN_AS_POINTS = ("", "score", "puntuación", "punktzahl", "ergebnis", "note", "pontuação", "punteggio")
CANVAS_IDENTITY = (
    "student",
    "lastname",
    "firstname",
    "id",
    "sisuserid",
    "sisloginid",
    "integrationid",
    "rootaccount",
    "section",
)
NO = {"no", "non", "nein", "nee", "não", "nej", "nei", "nie", "ne"}
OWN_TITLE = re.compile(r"(.*?)[ (]*(?:(?:/|out of|max) ?(\d+)|(%))\)?", re.IGNORECASE)  # such as Mark /20


@dataclass(frozen=True)
class MarkColumn:
    title: str
    name: str  # the title, without what a platform adds to it
    position: int | None = None  # None if it is to be added
    maximum: float | None = None  # if it takes points
    options: tuple[str, ...] = ()  # if it takes only these, from the lowest
    decimal_mark: str = "."
    shown_as: str | None = None  # such as "Percentage", if Blackboard does not show its points

    @property
    def scale(self) -> str:
        return ", ".join(self.options) if self.options else f"0 to {self.maximum:g}"


def platform_of(table: Table) -> Platform | None:
    names = set(map(bare, table.columns))
    if _is_moodle(table):
        return "Moodle"
    if classroom_headings(table):
        return "Google Classroom"
    if names & {"sisuserid", "sisloginid"} or _points_possible(table):
        return "Canvas"
    if any(map(BLACKBOARD_TITLE.fullmatch, table.columns)):
        return "Blackboard"
    return None


def _commonest(cells: list[str]) -> tuple[str, bool]:
    """The commonest cell that is not blank, and whether most are that. She may have added a row, or spoilt a cell."""
    counts = Counter(in_normal_form("NFKC", cell).strip() for cell in cells if not is_missing(cell))
    cell, count = counts.most_common(1)[0] if counts else ("", 0)
    return cell, 2 * count > len(cells)


def _is_moodle(table: Table) -> bool:
    """In any language, Moodle's first column has a word and a number, and a later one the maximum or the scale."""
    numbered = (re.fullmatch(r"(\D+)\d+", cell.strip()) for cell in table.column(0))
    word, is_usual = _commonest([found[1] if found else "" for found in numbered])
    if bare(table.columns[0]) == "identifier" and PARTICIPANT.fullmatch(word):
        return True
    scale = _moodle_scale(table) if is_usual else None
    if scale is None:
        return False
    return bool(PARTICIPANT.fullmatch(word) or MOODLE_SCALE.search(_commonest(table.column(scale))[0]))


def _moodle_scale(table: Table) -> int | None:
    """mod/assign/gradingtable.php puts it straight after the grade, and repeats it in each row."""
    named = [column for column, title in enumerate(table.columns) if bare(title) in ("maximumgrade", "scale")]
    repeated = {}
    for column in range(3, len(table.columns)):
        cell, is_usual = _commonest(table.column(column))
        if is_usual and ("\n" in cell or parse_number(cell)):
            repeated[column] = cell
    shaped = [column for column, cell in repeated.items() if MOODLE_SCALE.search(cell)] or list(repeated)
    # Of two numbers side by side, the first is a grade that most pupils have.
    return next(iter(named or [column for column in shaped if column + 1 not in shaped]), None)


def _points_possible(table: Table) -> list[str] | None:
    """Return the row in which Canvas or Google Classroom gives each assignment's maximum."""
    title = "Points" if classroom_headings(table) else "Points Possible"
    return next((cells for cells in table.rows[:3] if title in map(str.strip, cells)), None)


def classroom_headings(table: Table) -> list[int]:
    """List the rows above its pupils in which Google Classroom gives each assignment's date and points."""
    names = [i for i, title in enumerate(table.columns) if "name" in bare(title)]
    labels = [[cells[i].strip() for i in names if cells[i].strip()] for cells in table.rows[:3]] if names[1:] else []
    return [row for row, label in enumerate(labels) if label in (["Date"], ["Points"])] if ["Points"] in labels else []


def locked_rows(table: Table) -> set[int]:
    """List the rows whose grade Moodle will not change. It says so just after the scale, or after the workflow."""
    scale = _moodle_scale(table) if _is_moodle(table) else None
    named = [column for column, title in enumerate(table.columns) if bare(title) == "gradecanbechanged"]
    columns = named or ([] if scale is None else range(len(table.columns))[scale + 1 : scale + 3])
    return {row for row, cells in enumerate(table.rows) if any(folded(cells[i]) in NO for i in columns)}


def _with_scale(table: Table, position: int, name: str, scale: str) -> MarkColumn:
    """A scale that is no number is taken for a list, so that one which cannot be read is asked about."""
    title, maximum = table.columns[position], parse_number(scale)
    if maximum is None:
        options = tuple(filter(None, map(str.strip, re.split("[\n,]", scale))))
        return MarkColumn(title, name, position, options=options)
    return MarkColumn(title, name, position, maximum or None, decimal_mark="," if "," in scale else ".")


def column_at(table: Table, position: int) -> MarkColumn:
    """Return a column with its scale, wherever the list gives one."""
    title, points = table.columns[position], _points_possible(table)
    if points:
        canvas = CANVAS_TITLE.fullmatch(title)
        return _with_scale(table, position, canvas[1] if canvas else title, points[position])
    blackboard, own = BLACKBOARD_TITLE.fullmatch(title), OWN_TITLE.fullmatch(title)
    if blackboard:
        shown = blackboard["shown"].strip()
        if folded(shown) in SHOWN_AS_POINTS:
            return _with_scale(table, position, blackboard[1], blackboard[3])
        return MarkColumn(
            title, blackboard[1], position, 100 if folded(shown) == "percentage" else None, shown_as=shown
        )
    if own:
        return _with_scale(table, position, own[1], own[2] or "100")
    maxima = [column for column, other in enumerate(table.columns) if bare(other) in MAXIMUM_NAMES]
    if position + 1 in maxima or (_is_moodle(table) and _moodle_scale(table) == position + 1):
        maxima = [position + 1]
    if maxima:
        return _with_scale(table, position, title, _commonest(table.column(maxima[0]))[0])
    canvas = CANVAS_TITLE.fullmatch(title)
    return MarkColumn(title, canvas[1] if canvas else title, position)


def assignment_columns(table: Table) -> list[int]:
    """List a platform's column for each piece of work. A total is calculated, and takes no mark."""
    points, positions = _points_possible(table), []
    if points and classroom_headings(table):
        return [position for position, cell in enumerate(points) if parse_number(cell) is not None]
    for position, title in enumerate(table.columns):
        blackboard = BLACKBOARD_TITLE.fullmatch(title)
        is_read_only = bool(points and "read only" in points[position])
        if (CANVAS_TITLE.fullmatch(title) and not is_read_only) or (blackboard and not blackboard["calculated"]):
            positions.append(position)
    return positions


def usual_columns(table: Table, platform: Platform | None, pupils: list[int]) -> list[int]:
    """Where marks go unasked. In a teacher's own list, a full column is of other work, or is the school year."""
    scale = _moodle_scale(table) if platform == "Moodle" else None
    if scale is not None:
        return [scale - 1]
    columns = [column_at(table, position) for position in range(len(table.columns))]
    named = [position for position, column in enumerate(columns) if bare(column.name) in GRADE_NAMES]
    if platform == "Moodle":
        return named

    def has_room(position: int) -> bool:
        blanks = sum(is_missing(table.rows[row][position]) for row in pupils)
        return 2 * blanks >= len(pupils) if bare(columns[position].name) == "grade" else blanks > 0

    empty = [position for position in named if all(is_missing(table.rows[row][position]) for row in pupils)]
    return empty or list(filter(has_room, named))
