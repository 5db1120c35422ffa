"""Deciding which column of a table holds the text, the score, the id and the prompt."""

import logging
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from essay_scoring.data.cells import folded, is_missing, parse_number
from essay_scoring.data.headers import USUAL_NAMES, bare, is_header, words_in
from essay_scoring.data.marks import grades_of
from essay_scoring.data.tables import Table
from essay_scoring.errors import InputError, some

logger = logging.getLogger(__name__)

OTHER_PROMPT_NAMES = ("topic", "question", "questionid", "task", "taskid", "assignment")
OVERALL_WORDS = {"overall", "holistic", "total", "final"}
SCORE_WORDS = {"score", "scores", "mark", "marks", "grade", "band", "rating", "points", "result"}
# With one of these in its name, a column holds no mark for this essay.
NOT_GIVEN_WORDS = {"target", "predicted", "expected", "estimated", "aspirational", "baseline", "previous", "prior"}
NOT_GIVEN_WORDS |= {"last", "max", "maximum", "minimum", "possible", "pass"}
GRADE_WORDS = {"level", "cefr", "letter"}
ANSWER_WORDS = {"essay", "answer", "response", "writing", "submission"}
ABOUT_WORDS = {"id", "title", "name", "number", "type", "date", "time", "length", "words", "count", "status", "model"}
MARKER_NAMES = ("marker", "markedby", "markername", "teacher")  # of a column that says who gave each mark
MARKER_WORDS = {"marker", "rater", "examiner", "assessor", "grader", "reader", "teacher"}
PUPIL_WORDS = {"student", "pupil", "candidate", "learner", "full", "first", "last", "given", "family", "name"}
PUPIL_WORDS |= {"surname", "forename", "firstname", "lastname", "fullname"}
FEWEST_TO_BE_CONSTANT = 5  # fewer rows, with no other text beside them, may be one essay tried a few times
PROSE_WORDS = 15  # the mean number of words in a column of essays is at least this


def named_columns(table: Table, name: str) -> list[int]:
    exact = [i for i, title in enumerate(table.columns) if title == name]
    return exact or [i for i, title in enumerate(table.columns) if bare(title) == bare(name)]


def find_column(table: Table, role: str, given: str | None) -> int | None:
    """The position of the column that the user named, or else of the only one that plainly has this role."""
    matches = named_columns(table, given) if given else _candidates(table, role)
    if len(matches) > 1:
        names = some(repr(table.columns[i]) for i in matches)
        raise InputError(
            f"{table.name}: the {role} column could be any of {names}.", hint=f"Choose with `{role}_column`."
        )
    if given and not matches:
        raise InputError(f"{table.name} has no column {given!r} (`{role}_column`). It has {some(table.columns, 30)}.")
    if matches and role == "score" and not given:
        _refuse_constant_total(table, matches[0])
    if matches:
        logger.info(f"{table.name}: the {role} column is {table.columns[matches[0]]!r}.")
    return matches[0] if matches else None


def require_column(table: Table, role: str, given: str | None) -> int:
    position = find_column(table, role, given)
    if position is None:
        if table.unit == "file":
            raise InputError(f"{table.name} holds essays and no {role}s. Train on a sheet with both, and score this.")
        for i in _named_any(table, USUAL_NAMES[role]):
            if _is_constant(table.column(i)):
                cause = f"{table.name}: {table.columns[i]!r} is the same in every row."
                raise InputError(cause, hint="Choose with `text_column`.")
        if not is_header(table.columns):
            raise InputError(f"{table.name} has no header row. Add a first row that names the columns: essay, score.")
        raise InputError(
            f"{table.name}: cannot tell which column holds the {role}.",
            hint=f"Choose one with `{role}_column` from {some((name[:40] for name in table.columns), 30)}.",
        )
    return position


def listed_columns(table: Table, setting: str, names: Iterable[str]) -> list[int]:
    """The columns of a setting that takes several, separated by spaces or commas."""
    positions = []
    for name in (part for word in names for part in ([word] if named_columns(table, word) else word.split(","))):
        matches = named_columns(table, name)
        if len(matches) != 1:
            problem = "several columns" if matches else "no column"
            raise InputError(f"{table.name} has {problem} {name!r} (`{setting}`). It has {some(table.columns, 30)}.")
        positions += matches
    return list(dict.fromkeys(positions))


def name_columns(table: Table) -> list[int]:
    """The columns that together give a pupil's name."""
    named = [i for i, words in enumerate(map(words_in, table.columns)) if words and words <= PUPIL_WORDS]
    return [i for i in named if not _is_numeric(table.column(i))]


def prompt_columns(table: Table) -> list[int]:
    return _named_any(table, (*USUAL_NAMES["prompt"], *OTHER_PROMPT_NAMES))


def prose_columns(table: Table) -> list[int]:
    return [column for column in range(len(table.columns)) if _is_prose(table.column(column))]


def _is_marker_column(table: Table, position: int) -> bool:
    """Tell whether a column is named like "Marker 1" or "Second rater's score", with cells short enough for marks."""
    words = words_in(re.sub(r"\d", " ", table.columns[position]))
    allowed = MARKER_WORDS | SCORE_WORDS | {"first", "second", "third", "a", "b", "c", "st", "nd"}
    return bool(words & MARKER_WORDS) and words <= allowed and all(len(cell) < 15 for cell in table.column(position))


def columns_of_markers_names(table: Table) -> list[int]:
    """Under "Teacher" there may be marks instead."""
    named = (i for i, title in enumerate(table.columns) if bare(title) in MARKER_NAMES)
    return [
        i for i in named if any(sum(map(str.isalpha, cell)) > 1 and not is_missing(cell) for cell in table.column(i))
    ]


def marker_columns(table: Table, listed: list[int]) -> list[int]:
    """The markers' own columns, if there is no final mark beside them."""
    markers = listed or [i for i in range(len(table.columns)) if _is_marker_column(table, i)]
    others = (i for i in _candidates(table, "score") if i not in markers and not all(map(is_missing, table.column(i))))
    final = [
        i
        for i in others
        if words_in(table.columns[i]) & (OVERALL_WORDS | SCORE_WORDS) or bare(table.columns[i]) in USUAL_NAMES["score"]
    ]
    return markers if len(markers) > 1 and not final else []


def _candidates(table: Table, role: str) -> list[int]:
    usual = _named_any(table, USUAL_NAMES[role])
    usual = [i for i in usual if any(table.column(i))] or usual
    if role == "text":
        return usual if table.unit == "file" else _text_candidates(table, usual)
    if role == "score" and (of_questions := _points_of_questions(table)):
        return of_questions
    if usual:
        return usual
    if role == "prompt":
        return _named_any(table, OTHER_PROMPT_NAMES)
    if role == "id":
        ids = [i for i, name in enumerate(table.columns) if "id" in words_in(name)]
        return [i for i in ids if len(set(table.column(i))) > len(table.rows) / 2]
    return _score_candidates(table)


def _points_of_questions(table: Table) -> list[int]:
    """In a quiz, the essay has a column of points of its own. The total holds other questions' too, marked or not."""
    points = {
        table.columns.index(question): position
        for position, title in enumerate(table.columns)
        for question in (title.removeprefix("Points - "), title.removesuffix(" [Score]"))
        if question != title and question in table.columns
    }
    return [points[column] for column in points if _is_prose(table.column(column))] or list(points.values())


def _refuse_constant_total(table: Table, position: int) -> None:
    """A total that is the same for everyone is what the marks are out of."""
    if "total" not in words_in(table.columns[position]) or not _is_constant(table.column(position)):
        return
    others = [i for i in range(len(table.columns)) if not _is_constant(table.column(i))]
    titled = [i for i in others if words_in(table.columns[i]) & (SCORE_WORDS | GRADE_WORDS)]
    marks = [
        i
        for i in others
        if _is_short(table.column(i)) and (i in titled or isinstance(grades_of(table.column(i)), list))
    ]
    if marks:
        raise InputError(
            f"{table.name}: {table.columns[position]!r} is the same in every row. The marks may be in "
            f"{some(repr(table.columns[i]) for i in marks)}.",
            hint="Choose with `score_column`.",
        )


def _text_candidates(table: Table, usual: list[int]) -> list[int]:
    if not is_header(table.columns):
        return []  # the file may have no header, and its first essay must not be lost as one
    prompts, names = prompt_columns(table), list(map(words_in, table.columns))
    varying = [i for i in range(len(names)) if i not in prompts and not _is_constant(table.column(i))]
    prose = [i for i in varying if _is_prose(table.column(i))]
    if named_prose := [i for i in usual if i in prose]:
        return named_prose
    # A column named Essay may hold only each essay's number or title.
    named = [
        i for i in varying if i in usual or (names[i] & ANSWER_WORDS and not names[i] & (ABOUT_WORDS | SCORE_WORDS))
    ]
    worded = [i for i in named if not _is_numeric(table.column(i)) and (any(table.column(i)) or not prose)]
    return sorted({*worded, *(i for i in prose if not _is_shared(table.column(i)))}) or [
        i for i in usual if i in varying or len(table.rows) < FEWEST_TO_BE_CONSTANT
    ]


def _score_candidates(table: Table) -> list[int]:
    others = _named_any(table, (*USUAL_NAMES["prompt"], *USUAL_NAMES["id"], *OTHER_PROMPT_NAMES))
    names = {i: words for i, words in enumerate(map(words_in, table.columns)) if i not in others}
    names = {i: words for i, words in names.items() if not words & {"id", *NOT_GIVEN_WORDS}}
    graded = [
        i for i, x in names.items() if x & (OVERALL_WORDS | SCORE_WORDS | GRADE_WORDS) and _is_short(table.column(i))
    ]
    marks = [i for i in names if i in graded or _is_numeric(table.column(i))]
    if overall := [
        i for i in marks if names[i] & OVERALL_WORDS and names[i] <= OVERALL_WORDS | SCORE_WORDS | GRADE_WORDS
    ]:
        return overall
    # Beside other marks, Grade may be the school year and "Grammar score" a trait.
    return marks if len(marks) > 1 else graded


def _named_any(table: Table, names: tuple[str, ...]) -> list[int]:
    return [i for i, name in enumerate(table.columns) if bare(name) in names]


def _is_prose(cells: list[str]) -> bool:
    lengths = [len(cell.split()) for cell in cells[:1000] if cell.strip()]
    return bool(lengths) and sum(lengths) >= PROSE_WORDS * len(lengths)


def _is_numeric(cells: list[str]) -> bool:
    numbers = [parse_number(cell) is not None for cell in cells if not is_missing(cell)]
    return sum(numbers) > len(numbers) / 2


def _is_short(cells: list[str]) -> bool:
    lengths = [len(cell.split()) for cell in cells if not is_missing(cell)]
    return bool(lengths) and sum(lengths) <= 3 * len(lengths)


def _is_constant(cells: list[str]) -> bool:
    return len(cells) > 1 and len(set(map(folded, cells[:1000]))) == 1 and bool(cells[0].strip())


def _is_shared(cells: list[str]) -> bool:
    """Tell whether many rows share each value, as many answers share a few questions."""
    filled = [cell for cell in cells if cell.strip()]
    return 3 * len(set(filled)) <= len(filled)


def with_matching_headings(tables: Mapping[str, Table]) -> dict[str, Table]:
    """Where a worksheet has its essays, names or marks under another heading, move them under the first sheet's."""

    def roles_in(table: Table) -> dict[str, int]:
        found = {"text": _candidates(table, "text"), "name": name_columns(table), "score": _candidates(table, "score")}
        return {role: columns[0] for role, columns in found.items() if len(columns) == 1}

    headings: dict[str, str] = {}
    matching = {}
    for title, table in tables.items():
        for role, column in roles_in(table).items():
            heading = headings.setdefault(role, table.columns[column])
            if not named_columns(table, heading):  # the emptied column stays, so that no other changes its place
                rows = [[*cells[:column], "", *cells[column + 1 :], cells[column]] for cells in table.rows]
                table = replace(table, columns=[*table.columns, heading], rows=rows)
        matching[title] = table
    return matching
