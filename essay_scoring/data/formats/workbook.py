"""Workbooks: xlsx, xls and ods are read, and xlsx is written."""

import io
import logging
import re
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell import WriteOnlyCell

from essay_scoring.data.columns import with_matching_headings
from essay_scoring.data.content import check_unpacked_size, parsing
from essay_scoring.data.documents.capped import Cap, read_capped
from essay_scoring.data.documents.worksheets import Worksheet, read_worksheets
from essay_scoring.data.headers import has_usual_name
from essay_scoring.data.tables import MAX_TITLE_ROWS, LeftOut, Record, Table, header_position, stacked
from essay_scoring.errors import InputError, some

logger = logging.getLogger(__name__)

# Excel's own limits.
MAX_CELL_CHARACTERS = 32_767
MAX_ROWS = 1_048_576
# A workbook spells a character that XML cannot hold as _x000B_, and openpyxl leaves that to its caller.
NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
MEMORY_PER_BYTE, BYTES_PER_SECOND = 30, 2**19  # of a workbook unpacked, beyond the cap on any file


def _worksheets(content: bytes, path: Path, named: list[str]) -> list[Worksheet]:
    with parsing(path, "a workbook"):
        size = check_unpacked_size(content, path) if zipfile.is_zipfile(io.BytesIO(content)) else len(content)
    cap = Cap(Cap.memory + MEMORY_PER_BYTE * size, Cap.seconds + size / BYTES_PER_SECOND)
    return read_capped(read_worksheets, (content, path, named), path, cap)


def _table_of(sheet: Worksheet, name: str) -> Table:
    # Under the header, a merged cell stands for each of the rows that it covers.
    rows = dict(sheet.records[header_position(sheet.records) + 1 :])
    last = max(rows, default=0)
    for (top, left), (bottom, _) in sheet.merges:
        if top + 1 in rows and left < len(rows[top + 1]):
            for number in rows.keys() & range(top + 2, min(bottom + 1, last) + 1):
                rows[number][left] = rows[top + 1][left]
    return Table.under_header(name, "row", sheet.records)


def first_sheet_records(content: bytes, path: Path) -> list[Record]:
    return next((sheet.records for sheet in _worksheets(content, path, []) if sheet.records), [])


def read_every_sheet(content: bytes, path: Path) -> dict[str, Table]:
    """Return, by title, each visible sheet that has more than a header."""
    sheets = [sheet for sheet in _worksheets(content, path, []) if len(sheet.records) > 1]
    if not sheets:
        raise InputError(f"{path} holds no essays: it needs a header, then one row for each essay.")
    filled = [sheet for sheet in sheets if sheet.records[header_position(sheet.records) + 1 :]] or sheets
    return {sheet.title: _table_of(sheet, f"{path}#{sheet.title}") for sheet in filled}


def read_workbook(content: bytes, path: Path, wanted: str | None) -> Table:
    """`wanted` is a sheet's title, or several with # between them."""
    named = [wanted.casefold(), *wanted.casefold().split("#")] if wanted else []
    sheets = _worksheets(content, path, named)
    chosen = _named_sheets(sheets, path, wanted) if wanted else [_likely_sheet(sheets, path)]
    tables = {sheet.title: _table_of(sheet, f"{path}#{sheet.title}" if sheets[1:] else str(path)) for sheet in chosen}
    table = stacked(str(path), with_matching_headings(tables)) if len(tables) > 1 else tables[chosen[0].title]
    others = [sheet.title for sheet in sheets if sheet.records and sheet.title not in tables]
    if others and not wanted:
        logger.warning(
            f"{path}: reading the sheet {chosen[0].title!r}, and not {some(map(repr, others))}. "
            f"To read several, name them after the file, as in '{path}#{chosen[0].title}#{others[0]}'."
        )
    table.left_out += [LeftOut(title, "This worksheet was not read.") for title in others]
    return table


def _named_sheets(sheets: list[Worksheet], path: Path, wanted: str) -> list[Worksheet]:
    by_title = {sheet.title.casefold(): sheet for sheet in sheets}
    titles = [wanted] if wanted.casefold() in by_title else wanted.split("#")
    for title in titles:
        if title.casefold() not in by_title:
            raise InputError(f"{path} has no sheet {title!r}. It has {some(sheet.title for sheet in sheets)}.")
    return [by_title[title.casefold()] for title in titles]


def _likely_sheet(sheets: list[Worksheet], path: Path) -> Worksheet:
    filled = [sheet for sheet in sheets if sheet.records]
    if not filled:
        raise InputError(f"{path} holds no essays: it needs a header, then one row for each essay.")
    headed = [
        sheet for sheet in filled if any(has_usual_name(cells) for _, cells in sheet.records[: MAX_TITLE_ROWS + 1])
    ]
    titles = [sheet.title for sheet in headed or filled]
    if len(titles) > 1:
        raise InputError(
            f"{path}: the essays could be on any of the sheets {some(map(repr, titles))}. "
            f"Name one or more after the file, as in '{path}#{titles[0]}' or '{path}#{titles[0]}#{titles[1]}'."
        )
    return (headed or filled)[0]


def _escape(text: str) -> str:
    return NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def check_fits_workbook(table: Table) -> None:
    """openpyxl would cut a long cell without a word."""
    if len(table.rows) >= MAX_ROWS:
        raise InputError(f"{table.name} has more rows than a workbook holds. Write the scores to a .csv file.")
    for row, cells in enumerate(table.rows):
        longest = max(len(_escape(cell)) for cell in cells)
        if longest > MAX_CELL_CHARACTERS:
            raise InputError(
                f"{table.where(row)}: a cell has {longest:,} characters, and a workbook's holds "
                f"{MAX_CELL_CHARACTERS:,}. Write the scores to a .csv file."
            )


def workbook_bytes(rows: Iterable[Sequence[object]]) -> bytes:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Scores")
    sheet.freeze_panes = "A2"
    for row in rows:
        sheet.append([_cell(sheet, value) for value in row])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def _cell(sheet: Any, value: object) -> object:
    if not isinstance(value, str) or not value:
        return None if value == "" else value
    # A number, if Excel will show it as it was spelt. So 007 and 1.50 stay text.
    if re.fullmatch(r"0|-?([1-9][0-9]{0,8}|(0|[1-9][0-9]{0,8})\.[0-9]{0,3}[1-9])", value):
        return float(value) if "." in value else int(value)
    cell = WriteOnlyCell(sheet, _escape(value))
    cell.data_type = "s"  # never a formula or an error code
    return cell
