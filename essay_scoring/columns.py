"""Deciding which column of a table holds the text, the score, the id and the prompt."""

from __future__ import annotations

import logging
import re
from typing import TYPE_CHECKING

from essay_scoring.errors import InputError, some

if TYPE_CHECKING:
    from essay_scoring.tables import Table

logger = logging.getLogger(__name__)

USUAL_NAMES = {
    "text": ("essay", "text", "fulltext", "essaytext", "response", "answer"),
    "score": ("domain1score", "score", "overall", "overallscore", "holisticscore", "mark", "label"),
    "id": ("essayid", "id", "textid"),
    "prompt": ("essayset", "prompt", "promptid", "promptname"),
}


def _folded(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def has_usual_name(cells: list[str]) -> bool:
    return any(_folded(cell) in names for cell in cells if len(cell) < 40 for names in USUAL_NAMES.values())


def find_column(table: Table, role: str, given: str | None) -> int | None:
    """The position of the column that the user named, or of the only one with a usual name."""
    wanted = (_folded(given),) if given else USUAL_NAMES[role]
    matches = [i for i, name in enumerate(table.columns) if name == given]
    matches = matches or [i for i, name in enumerate(table.columns) if _folded(name) in wanted]
    if len(matches) > 1:
        names = some(repr(table.columns[i]) for i in matches)
        raise InputError(f"{table.path}: the {role} column could be any of {names}. Choose with --{role}_column.")
    if given and not matches:
        raise InputError(f"{table.path} has no column {given!r} (--{role}_column). It has {some(table.columns, 30)}.")
    if matches:
        logger.info(f"{table.path}: the {role} column is {table.columns[matches[0]]!r}.")
    return matches[0] if matches else None


def require_column(table: Table, role: str, given: str | None) -> int:
    position = find_column(table, role, given)
    if position is None:
        raise InputError(
            f"{table.path}: cannot tell which column holds the {role}. "
            f"Choose one with --{role}_column from {some((name[:40] for name in table.columns), 30)}."
        )
    return position


def identifier(cell: str) -> str:
    """An id or a prompt, without the ".0" that spreadsheets add to whole numbers."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", cell.strip())
