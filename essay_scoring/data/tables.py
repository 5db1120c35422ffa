"""A user's table as text cells, whatever file it came from."""

import datetime
import json
import logging
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from essay_scoring.data.cells import parse_number
from essay_scoring.data.headers import bare, could_be_header, has_usual_name
from essay_scoring.errors import InputError, some

logger = logging.getLogger(__name__)

MAX_TITLE_ROWS = 5
SUMMARY = re.compile(
    r"(class |overall |grand )?(average|avg|mean|median|mode|total|sum|count|m(in|ax)(imum)?|sd|st ?dev"
    r"|standard deviation)s?( (score|mark|grade)s?)?:?|points possible|open-ended response|\{\"importid\":.*",
    re.IGNORECASE,
)

Record = tuple[int, list[str]]  # the line or row on which it starts, and its cells


class Fault(NamedTuple):
    flag: str  # "unread" or "partly_read"
    cause: str


@dataclass
class Table:
    name: str
    unit: str  # what `places` count: "line", "row" or "file"
    columns: list[str]
    rows: list[list[str]]
    places: Sequence[int | str]
    sha256: str = ""
    faults: dict[int, Fault] = field(default_factory=dict)  # by row

    @classmethod
    def from_records(cls, name: str, unit: str, header: list[str], body: list[Record]) -> "Table":
        """Leave out the columns that have neither a name nor a value."""
        kept = [i for i, title in enumerate(header) if title.strip() or any(cells[i].strip() for _, cells in body)]
        rows = [[cells[i] for i in kept] for _, cells in body]
        return cls(name, unit, [header[i].strip() for i in kept], rows, [place for place, _ in body])

    def where(self, row: int) -> str:
        return f"{self.name}, {self.unit} {self.places[row]}"

    def listing(self, rows: Iterable[int]) -> str:
        places = [self.places[row] for row in sorted(rows)]
        return f"{self.unit}{'s' if len(places) > 1 else ''} {some(places)}"

    def column(self, position: int) -> list[str]:
        return [cells[position] for cells in self.rows]

    def is_pupils(self, row: int) -> bool:
        """Whether the row is neither a further header nor a summary of the other rows."""
        cells = self.rows[row]
        repeated = sum(len(x) < 99 and bare(x) == bare(y) != "" for x, y in zip(cells, self.columns, strict=True))
        if repeated > 1 or (repeated and len(cells) > 1 and row == 0 and could_be_header(cells)):
            return False
        words = [cell.strip() for cell in cells if re.search(r"[^\W\d_]{2}", cell) and cell.strip() != "Response"]
        at_an_end = not MAX_TITLE_ROWS <= row < len(self.rows) - MAX_TITLE_ROWS
        return not (words and at_an_end and all(map(SUMMARY.fullmatch, words)))

    def of_pupils(self) -> "Table":
        if self.unit == "file":
            return self
        others = {row for row in range(len(self.rows)) if not self.is_pupils(row)}
        if not others:
            return self
        logger.warning(f"{self.name}: leaving out {self.listing(others)}, as further headers or summaries.")
        kept = [row for row in range(len(self.rows)) if row not in others]
        if not kept:
            raise InputError(f"{self.name} holds no essays.")
        return replace(self, rows=[self.rows[row] for row in kept], places=[self.places[row] for row in kept])

    def score(self, row: int, column: int) -> float:
        cell = self.rows[row][column]
        value = parse_number(cell)
        if value is None:
            raise InputError(
                f"{self.where(row)}: the score {cell[:40]!r} is not a number, in {self.columns[column]!r}."
            )
        return value


def split_header(records: list[Record], name: str, unit: str) -> tuple[list[str], list[Record]]:
    """The header and the rows under it, without a title or blank rows."""
    records = [(place, cells) for place, cells in records if any(map(str.strip, cells))]
    start = header_position(records)
    if len(records) <= start + 1:
        raise InputError(f"{name} holds no essays: it needs a header, then one row for each essay.")
    if start:
        logger.warning(f"{name}: taking {unit} {records[start][0]} as the header, and what is above it as a title.")
    return records[start][1], records[start + 1 :]


def header_position(records: list[Record]) -> int:
    """Skip a title: narrower rows above one with a usual column name, or rows of one cell above a row of names."""
    top = [[cell for cell in cells if cell.strip()] for _, cells in records[: MAX_TITLE_ROWS + 1]]
    for position, cells in enumerate(top):
        if has_usual_name(cells) and all(len(above) < max(len(cells), 2) for above in top[:position]):
            return position
    first_wide = next((position for position, cells in enumerate(top) if len(cells) > 1), 0)
    return first_wide if top and could_be_header(top[first_wide]) else 0


def cell_text(value: object) -> str:
    """A typed value, as a CSV file would spell it."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else f"{value:.15g}"
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value.decode("utf-8") if isinstance(value, bytes) else str(value)
