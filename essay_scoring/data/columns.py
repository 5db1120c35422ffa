"""Deciding which column of a table holds the text, the score, the id and the prompt."""

import logging
from collections.abc import Iterable

from essay_scoring.data.cells import is_missing, parse_number
from essay_scoring.data.headers import USUAL_NAMES, bare, could_be_header, has_usual_name, words_in
from essay_scoring.data.tables import Table
from essay_scoring.errors import InputError, some

logger = logging.getLogger(__name__)

OTHER_PROMPT_NAMES = ("topic", "question", "questionid", "task", "taskid", "assignment")
OVERALL_WORDS = {"overall", "holistic", "total", "final"}
SCORE_WORDS = {"score", "scores", "mark", "marks", "grade", "band", "rating", "points", "result"}
PROSE_WORDS = 15  # the mean number of words in a column of essays is at least this


def named_columns(table: Table, name: str) -> list[int]:
    exact = [i for i, title in enumerate(table.columns) if title == name]
    return exact or [i for i, title in enumerate(table.columns) if bare(title) == bare(name)]


def find_column(table: Table, role: str, given: str | None) -> int | None:
    """The position of the column that the user named, or else of the only one that plainly has this role."""
    matches = named_columns(table, given) if given else _candidates(table, role)
    if len(matches) > 1:
        names = some(repr(table.columns[i]) for i in matches)
        raise InputError(f"{table.name}: the {role} column could be any of {names}. Choose with `{role}_column`.")
    if given and not matches:
        raise InputError(f"{table.name} has no column {given!r} (`{role}_column`). It has {some(table.columns, 30)}.")
    if matches:
        logger.info(f"{table.name}: the {role} column is {table.columns[matches[0]]!r}.")
    return matches[0] if matches else None


def require_column(table: Table, role: str, given: str | None) -> int:
    position = find_column(table, role, given)
    if position is None:
        raise InputError(
            f"{table.name}: cannot tell which column holds the {role}. "
            f"Choose one with `{role}_column` from {some((name[:40] for name in table.columns), 30)}."
        )
    return position


def listed_columns(table: Table, setting: str, names: Iterable[str]) -> list[int]:
    """The columns of a setting that takes several, separated by spaces or commas."""
    positions = []
    for name in (part for word in names for part in ([word] if named_columns(table, word) else word.split(","))):
        if len(matches := named_columns(table, name)) != 1:
            problem = "several columns" if matches else "no column"
            raise InputError(f"{table.name} has {problem} {name!r} (`{setting}`). It has {some(table.columns, 30)}.")
        positions += matches
    return list(dict.fromkeys(positions))


def _candidates(table: Table, role: str) -> list[int]:
    usual = _named_any(table, USUAL_NAMES[role])
    if role == "text":
        # A column named Essay may hold only each essay's number or title.
        prompts = _named_any(table, (*USUAL_NAMES["prompt"], *OTHER_PROMPT_NAMES))
        prose = [i for i in range(len(table.columns)) if i not in prompts and _is_prose(table.column(i))]
        if named_prose := [i for i in usual if i in prose]:
            return named_prose
        if not has_usual_name(table.columns) and not could_be_header(table.columns):
            return []  # the file may have no header, and its first essay must not be lost as one
        return [i for i in usual if not _is_numeric(table.column(i))] + prose or usual
    if usual:
        return usual
    if role == "prompt":
        return _named_any(table, OTHER_PROMPT_NAMES)
    if role == "id":
        ids = [i for i, name in enumerate(table.columns) if "id" in words_in(name)]
        return [i for i in ids if len(set(table.column(i))) > len(table.rows) / 2]
    return _score_candidates(table)


def _score_candidates(table: Table) -> list[int]:
    others = _named_any(table, (*USUAL_NAMES["prompt"], *USUAL_NAMES["id"], *OTHER_PROMPT_NAMES))
    names = {i: words for i, words in enumerate(map(words_in, table.columns)) if i not in others and "id" not in words}
    numeric = [i for i in names if _is_numeric(table.column(i))]
    if overall := [i for i in numeric if names[i] & OVERALL_WORDS and names[i] <= OVERALL_WORDS | SCORE_WORDS]:
        return overall
    # Beside other numbers, Grade may be the school year and "Grammar score" a trait.
    return numeric if len(numeric) > 1 or any(names[i] & SCORE_WORDS for i in numeric) else []


def _named_any(table: Table, names: tuple[str, ...]) -> list[int]:
    return [i for i, name in enumerate(table.columns) if bare(name) in names]


def _is_prose(cells: list[str]) -> bool:
    lengths = [len(cell.split()) for cell in cells[:1000] if cell.strip()]
    return bool(lengths) and sum(lengths) >= PROSE_WORDS * len(lengths)


def _is_numeric(cells: list[str]) -> bool:
    numbers = [parse_number(cell) is not None for cell in cells if not is_missing(cell)]
    return sum(numbers) > len(numbers) / 2
