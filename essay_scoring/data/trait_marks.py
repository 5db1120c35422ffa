"""People's scores for traits: from columns beside the essays, and from other files by essay id."""

import logging
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from essay_scoring.data import asap
from essay_scoring.data.cells import folded, identifier, is_missing, parse_number, repeats
from essay_scoring.data.columns import named_columns, require_column
from essay_scoring.data.formats import read_table
from essay_scoring.data.settings import DataSettings
from essay_scoring.data.tables import Table
from essay_scoring.errors import InputError, some

logger = logging.getLogger(__name__)

MAX_TRAITS = 50

Row = dict[str, Any]
Found = tuple[str, int, float, str]  # the trait, the essay's position, its score, and where that is written


def trait_name(title: str) -> str:
    """Return a trait's name as it is spelt in `predicted_<trait>`."""
    return "_".join(re.findall(r"[^\W_]+", folded(title)))


def add_traits(rows: list[Row], tables: list[Table], settings: DataSettings, is_asap: bool) -> list[str]:
    """Give each row its `traits`, with NaN for a gap, and return their names."""
    files = [read_table(path, settings.encoding).of_pupils() for path in settings.trait_files or []]
    wanted = _wanted(settings.trait_columns or [], [*tables, *files])
    sources = [_beside_essays(rows, tables, wanted), *(_by_id(rows, table, wanted, settings) for table in files)]
    if is_asap and (wanted or files):
        sources.append(found for found in _asap_traits(rows, tables) if not wanted or found[0] in wanted)

    scores: dict[str, dict[int, set[float]]] = {name: defaultdict(set) for name in wanted}
    low, high = settings.trait_range or (-math.inf, math.inf)
    for name, position, score, where in (found for source in sources for found in source):
        if not low <= score <= high:
            raise InputError(f"{where}: the {name} score {score:g} is outside `trait_range` {low:g} {high:g}.")
        scores.setdefault(name, defaultdict(set))[position].add(score)
    if absent := [name for name, by_essay in scores.items() if not by_essay]:
        columns = some(dict.fromkeys(title[:40] for table in (*tables, *files) for title in table.columns), 30)
        raise InputError(f"No essay has a score for the trait {some(absent)}. The columns are {columns}.")
    if len(scores) > MAX_TRAITS:
        raise InputError(
            f"There are {len(scores)} traits, and the limit is {MAX_TRAITS}.", hint="Choose with `trait_columns`."
        )

    unsure = {position for by_essay in scores.values() for position, given in by_essay.items() if len(given) > 1}
    if unsure:
        listing = some(rows[position]["id"] for position in sorted(unsure))
        logger.warning(f"{len(unsure)} essays have two different scores for a trait, so neither is used: {listing}.")
    for position, row in enumerate(rows):
        given = (by_essay.get(position, ()) for by_essay in scores.values())
        row["traits"] = [min(values) if len(values) == 1 else math.nan for values in given]
    if scores:
        logger.info(f"The traits are {some(scores, MAX_TRAITS)}.")
    return list(scores)


def _wanted(words: list[str], tables: list[Table]) -> list[str]:
    titles = {trait_name(title) for table in tables for title in table.columns}
    parts = (part for word in words for part in ([word] if trait_name(word) in titles else word.split(",")))
    return list(dict.fromkeys(map(trait_name, parts)))


def _columns(table: Table, names: list[str]) -> dict[str, int]:
    present = [(trait_name(title), i) for i, title in enumerate(table.columns) if trait_name(title) in names]
    if twice := repeats(name for name, _ in present):
        raise InputError(f"{table.name} has several columns for the trait {twice[0]}. Rename or remove one.")
    for name, column in present:
        if name in ("", "score"):
            title = table.columns[column]
            raise InputError(
                f"{table.name}: a trait cannot be named {title!r}.", hint="Rename it, or give `trait_columns`."
            )
    return dict(present)


def _in_row(table: Table, row: int, columns: dict[str, int], position: int) -> Iterator[Found]:
    for name, column in columns.items():
        if not is_missing(table.rows[row][column]):
            yield name, position, table.score(row, column), table.where(row)


def _beside_essays(rows: list[Row], tables: list[Table], wanted: list[str]) -> Iterator[Found]:
    columns = [_columns(table, wanted) for table in tables]
    for position, row in enumerate(rows):
        yield from _in_row(tables[row["table"]], row["row"], columns[row["table"]], position)


def _traits_in(table: Table, key: int) -> list[str]:
    """Every column with a number in it, apart from the ids. The rest are remarks, names or blanks."""
    others = {i: title for i, title in enumerate(table.columns) if i != key}
    scored = [i for i in others if any(parse_number(cell) is not None for cell in table.column(i))]
    if not scored:
        raise InputError(f"{table.name} has ids, and no column of trait scores.")
    if unscored := [title for i, title in others.items() if i not in scored]:
        logger.warning(f"{table.name}: leaving out the columns that hold no number: {some(unscored)}.")
    return [trait_name(others[i]) for i in scored]


def _by_id(rows: list[Row], table: Table, wanted: list[str], settings: DataSettings) -> Iterator[Found]:
    ids = [row["id"] if row["has_id"] else "" for row in rows]
    if repeated := repeats(ids):
        raise InputError(f"{table.name} cannot be joined by id, since these repeat in the data: {some(repeated)}.")
    positions = {key: position for position, key in enumerate(ids) if key}
    key = require_column(table, "id", settings.id_column if named_columns(table, settings.id_column or "\0") else None)
    columns = _columns(table, wanted or _traits_in(table, key))
    matches = [positions.get(identifier(cell)) for cell in table.column(key)]
    if unknown := [row for row, position in enumerate(matches) if position is None]:
        if len(unknown) == len(matches):
            raise InputError(f"{table.name}: none of its ids is that of a scored essay.")
        logger.warning(f"{table.name}: leaving out {len(unknown)} ids of no scored essay, on {table.listing(unknown)}.")
    for row, position in enumerate(matches):
        if position is not None:
            yield from _in_row(table, row, columns, position)


def _asap_traits(rows: list[Row], tables: list[Table]) -> Iterator[Found]:
    titles = [{title.lower(): i for i, title in enumerate(table.columns)} for table in tables]
    for position, row in enumerate(rows):
        table = tables[row["table"]]
        for number, name in enumerate(asap.TRAITS.get(row["prompt"], ()), 1):
            columns = [titles[row["table"]].get(f"rater{rater}_trait{number}") for rater in (1, 2)]
            known = [i for i in columns if i is not None and not is_missing(table.rows[row["row"]][i])]
            if len(known) == 2:
                yield name, position, sum(table.score(row["row"], i) for i in known), row["where"]
