"""Which marks have moved since the script last scored the same essays."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from essay_scoring.classroom.assignment import Assignment
from essay_scoring.data.cells import parse_number
from essay_scoring.data.formats import read_table
from essay_scoring.errors import InputError, some
from essay_scoring.files import digest

logger = logging.getLogger(__name__)

MOST_NAMED = 40


def _key(text: str) -> str:
    return digest(text.split())


def marks_in(scores_file: Path) -> dict[str, float]:
    """Read the marks by essay, which is the longest cell of its row. A missing or spoilt file has none."""
    with suppress(InputError, ValueError):
        table = read_table(scores_file)
        column = table.columns.index("predicted_score")
        marks = {_key(max(cells, key=len)): parse_number(cells[column]) for cells in table.rows}
        return {key: mark for key, mark in marks.items() if mark is not None}
    return {}


def warn_of_moves(assignment: Assignment, earlier: Mapping[str, float]) -> None:
    moves = []
    for essay in assignment.essays:
        before = earlier.get(_key(essay.text))
        if essay.mark and essay.mark.given_by == "scorer" and before not in (None, essay.mark.value):
            change = f"from {assignment.scheme.format(before or 0)} to {assignment.written_mark(essay)}"
            moves.append(f"{assignment.name_of(essay)} {change}")
    if moves:
        logger.warning(f"{len(moves)} marks have moved since the last run: {some(moves, MOST_NAMED)}.")
