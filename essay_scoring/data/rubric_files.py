"""Finding a rubric's grid in a file: a sheet, a table in Word, or an export from Canvas or Google Classroom."""

import math
import os
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from essay_scoring.data.cells import parse_number
from essay_scoring.data.content import decode, parsing, read_bytes
from essay_scoring.data.documents import READERS, read_word_tables
from essay_scoring.data.formats import is_workbook, read_table, split_sheet
from essay_scoring.data.formats.delimited import ragged_records
from essay_scoring.data.formats.workbook import first_sheet_records
from essay_scoring.data.headers import bare
from essay_scoring.data.rubric import Rubric
from essay_scoring.data.rubric_sheet import rubric_in
from essay_scoring.data.settings import Source
from essay_scoring.data.tables import MAX_TITLE_ROWS, Record, Table
from essay_scoring.errors import InputError, some

BUILT_IN = Path(__file__).with_name("rubrics")
CLASSROOM_VERSION = "v1.0-s"  # in the second row of its export
FEWEST_COLUMNS = 3

Rated = tuple[int, str, str, dict[str, str]]  # a criterion's row, title and notes, and its descriptors by level


def built_in_rubrics() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.csv"))


def read_rubric(source: Source) -> Rubric:
    """Read a rubric from a file or a table, or by the name of a built-in one."""
    if isinstance(source, Rubric):
        return source
    if isinstance(source, str) and not Path(source).suffix and not Path(source).is_file():
        if source not in built_in_rubrics():
            raise InputError(f"There is no rubric {source}. The built-in ones are {some(built_in_rubrics())}.")
        source = BUILT_IN / f"{source}.csv"
    special = _grid_of_another_layout(source) if isinstance(source, str | os.PathLike) else None
    return rubric_in(special or read_table(source))


def _grid_of_another_layout(source: str | os.PathLike) -> Table | None:
    path, sheet = split_sheet(source)
    suffix = path.suffix.lower()
    if suffix == ".docx":
        return _word_table(path)
    if suffix in READERS and suffix != ".txt":
        raise InputError(f"{path}: put the rubric in a spreadsheet or in a table in Word, or paste it as text.")
    if sheet or suffix not in (".csv", ".tsv", ".xlsx", ".xls", ".ods"):
        return None
    content = read_bytes(path)
    if is_workbook(content, path):
        records = first_sheet_records(content, path)
    else:
        with parsing(path, "a CSV file"):
            records = ragged_records(decode(content, path, None), path)
    if sum(any(map(str.strip, cells)) for _, cells in records) < 2:
        raise InputError(f"{path} holds no rubric: it needs a row of levels, and then a row for each criterion.")
    for place, (_, cells) in enumerate(records[: MAX_TITLE_ROWS + 1]):
        if {"criterianame", "ratingpoints"} <= set(map(bare, cells)):
            return _grid(path, _of_canvas(path, records[place:]))
    if any(cells[:1] == [CLASSROOM_VERSION] for _, cells in records[:3]):
        return _grid(path, _of_classroom(path, dict(records)))
    return None


def _grid(path: Path, criteria: list[Rated]) -> Table:
    titles = list(dict.fromkeys(title for *_, levels in criteria for title in levels))
    rows = [[title, notes, *(levels.get(x, "") for x in titles)] for _, title, notes, levels in criteria]
    return Table(str(path), "row", ["Criterion", "Notes", *titles], rows, [row for row, *_ in criteria])


def _levels(where: str, ratings: Sequence[tuple[str, ...]], are_ranges: bool = False) -> dict[str, str]:
    """Each rating has a name, a description and points. A range reaches down to just above the next rating's."""
    ratings = [rating for rating in ratings if any(map(str.strip, rating))]
    points = [number for *_, cell in ratings if (number := parse_number(cell)) is not None and number >= 0]
    if len(set(points)) < len(ratings):
        raise InputError(f"{where}: each rating needs a number of points of its own.")
    levels = {}
    for (name, description, _), top in zip(ratings, points, strict=True):
        bottom = math.floor(max((other for other in points if other < top), default=top - 1)) + 1
        marks = f"{bottom}-{top:g}" if are_ranges and bottom < top and top % 1 == 0 else f"{top:g}"
        unbracketed = name.strip().replace("(", "").replace(")", "")
        levels[f"{unbracketed} ({marks})".strip()] = description.strip() or name.strip() or f"{top:g} points"
    return levels


def _of_canvas(path: Path, records: list[Record]) -> list[Rated]:
    """Canvas gives a criterion a row, in which each rating has three cells."""
    names, criteria, rubrics = list(map(bare, records[0][1])), [], set()
    for row, cells in (record for record in records[1:] if any(map(str.strip, record[1]))):
        titled = list(zip_longest(names, cells[: len(names)], fillvalue=""))
        named, parts = dict(titled), ("ratingname", "ratingdescription", "ratingpoints")
        ratings = list(zip_longest(*([cell for name, cell in titled if name == part] for part in parts), fillvalue=""))
        beyond = [*cells[len(names) :], "", ""]  # the header may name only the first few ratings
        ratings += zip(beyond[::3], beyond[1::3], beyond[2::3], strict=False)
        levels = _levels(f"{path}, row {row}", ratings, named.get("criteriaenablerange", "").lower() == "true")
        criteria.append((row, named.get("criterianame", ""), named.get("criteriadescription", ""), levels))
        rubrics.add(named.get("rubricname", ""))
    if len(rubrics - {""}) > 1:
        raise InputError(f"{path} has several of Canvas's rubrics: {some(sorted(rubrics))}. Keep the rows of one.")
    return criteria


def _of_classroom(path: Path, rows: dict[int, list[str]]) -> list[Rated]:
    """Classroom gives a criterion five rows: its title, its description, and its levels' points, names and texts."""
    first, width = (
        1 + next(row for row, x in rows.items() if x[:1] == [CLASSROOM_VERSION]),
        max(map(len, rows.values())),
    )
    criteria, starts = (
        [],
        sorted({row - (row - first) % 5 for row, cells in rows.items() if row >= first and any(cells)}),
    )
    for row in starts:
        title, notes, points, names, texts = ((rows.get(row + down, []) + [""] * width)[:width] for down in range(5))
        ratings = list(zip(names, texts, points, strict=True))[1:]
        criteria.append((row, title[0], notes[0], _levels(f"{path}, row {row + 2}", ratings)))
    return criteria


def _word_table(path: Path) -> Table:
    """A table that was split in two repeats its header."""
    tables = [x for x in read_word_tables(read_bytes(path), path) if x[1:] and max(map(len, x)) >= FEWEST_COLUMNS]
    if len({tuple(table[0]) for table in tables}) != 1:
        raise InputError(
            f"{path} has {len(tables)} tables that could be a rubric. It needs one, with a row for each criterion and "
            "a column for each level. Or put the rubric in a spreadsheet, or paste it as text."
        )
    rows = [tables[0][0], *(cells for table in tables for cells in table[1:])]
    width = max(map(len, rows))
    return Table.under_header(str(path), "row", [(row, x + [""] * (width - len(x))) for row, x in enumerate(rows, 1)])
