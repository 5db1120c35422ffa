"""A table of essays that are to be scored: where its texts are, and which prompt each row is for."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from essay_scoring.data.cells import identifier, repeats
from essay_scoring.data.columns import find_column, named_columns, require_column
from essay_scoring.data.formats import read_table
from essay_scoring.data.routing import route
from essay_scoring.data.settings import DataSettings, Source
from essay_scoring.data.tables import Table
from essay_scoring.errors import InputError, some

logger = logging.getLogger(__name__)


@dataclass
class UnscoredTable:
    table: Table
    text_column: int
    id_column: int | None  # if the user named one
    rows_by_prompt: dict[str | None, list[int]]  # None is the prompt of a scorer that covers them all


def read_unscored_table(
    source: Source, data: DataSettings, prompts: list[str | None], beside_marks: bool = False
) -> UnscoredTable:
    """Read essays for scorers of these prompts. `beside_marks`, a named column may be the marked essays' alone."""
    table = read_table(source, data.encoding).of_pupils()

    def named(name: str | None) -> str | None:
        return name if name and (not beside_marks or named_columns(table, name)) else None

    text_column = require_column(table, "text", named(data.text_column))
    id_column = find_column(table, "id", data.id_column) if named(data.id_column) else None
    if table.unit != "file" and not data.marker_column:  # each marker of an essay has a row
        with suppress(InputError):  # of several columns of ids, each is evidence of the pupil
            _warn_of_repeats(table, find_column(table, "id", None) if id_column is None else id_column)
    prompt_column = None if prompts == [None] else find_column(table, "prompt", named(data.prompt_column))
    routes = route(table, prompt_column, prompts, bool(data.named_prompts or data.unseen_prompt))
    return UnscoredTable(table, text_column, id_column, routes)


def _warn_of_repeats(table: Table, id_column: int | None) -> None:
    repeated = [] if id_column is None else repeats(map(identifier, table.column(id_column)))
    if repeated:
        logger.warning(f"{table.name}: {len(repeated)} ids occur more than once: {some(repeated)}.")


def check_no_clash(table: Table, fields: Sequence[str]) -> None:
    if clashes := [name for name in fields if name in table.columns]:
        raise InputError(f"{table.name} already has the column {clashes[0]}. Rename or remove it.")
