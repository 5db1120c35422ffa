"""Workbooks: xlsx, xls and ods are read, and xlsx is written."""

import io
import logging
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell import WriteOnlyCell
from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from essay_scoring.data.formats.content import check_size, check_unpacked_size, parsing
from essay_scoring.data.formats.number_formats import check_extents, shown, telling_formats
from essay_scoring.data.headers import has_usual_name
from essay_scoring.data.tables import MAX_TITLE_ROWS, Record, Table, cell_text, header_position, split_header
from essay_scoring.errors import InputError, some

logger = logging.getLogger(__name__)

# Excel's own limits.
MAX_CELL_CHARACTERS = 32_767
MAX_ROWS = 1_048_576
# A workbook spells a character that XML cannot hold as _x000B_, and openpyxl leaves that to its caller.
NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")


def read_workbook(content: bytes, path: Path, sheet: str | None) -> Table:
    """Read the values that were last calculated, not the formulas."""
    with parsing(path, "an xlsx workbook" if path.suffix.lower() not in (".xls", ".ods") else "a workbook"):
        if zipfile.is_zipfile(io.BytesIO(content)):
            check_unpacked_size(content, path)
            check_extents(content, path)
        try:
            book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        except PasswordError as error:
            raise InputError(f"{path} has a password. Save it with none.") from error
        title = _choose_sheet(book, path, sheet)
        name = f"{path}#{title}" if len(book.sheet_names) > 1 else str(path)
        chosen = book.get_sheet_by_name(title)
        records = list(_records(chosen, path, telling_formats(content, title)))
    header, body = split_header(records, name, "row")
    # Under the header, a merged cell stands for each of the rows that it covers.
    rows, first = dict(body), records[header_position(records)][0]
    for (top, left), (bottom, _) in chosen.merged_cell_ranges or []:
        if top + 1 > first and top + 1 in rows and left < len(header):
            for number in rows.keys() & range(top + 2, min(bottom + 1, body[-1][0]) + 1):
                rows[number][left] = rows[top + 1][left]
    return Table.from_records(name, "row", header, body)


def _records(sheet: Any, path: Path, formats: dict[tuple[int, int], str]) -> Iterator[Record]:
    size, left = 0, sheet.start[1] if sheet.start else 0
    for row, values in enumerate(sheet.iter_rows() if sheet.start else []):
        # One shared string can fill many cells, so the archive's size does not bound the table's.
        size += sum(8 + (len(value) if isinstance(value, str) else 0) for value in values)
        check_size(size, path, "unpacks to at least")
        cells = [cell_text(shown(x, formats.get((row, column)))) for column, x in enumerate(values, left)]
        if any(map(str.strip, cells)):
            yield row + 1, [""] * left + cells


def _choose_sheet(book: CalamineWorkbook, path: Path, wanted: str | None) -> str:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    titles = [sheet.name for sheet in sheets]
    if wanted:
        candidates = [title for title in titles if title.casefold() == wanted.casefold()]
        if not candidates:
            raise InputError(f"{path} has no sheet {wanted!r}. It has {some(titles)}.")
        return candidates[0]
    if len(titles) == 1:
        return titles[0]
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    tops = {x: list(islice(_records(book.get_sheet_by_name(x), path, {}), MAX_TITLE_ROWS + 1)) for x in visible}
    headed = [title for title, top in tops.items() if any(has_usual_name(cells) for _, cells in top)]
    candidates = headed or [title for title, top in tops.items() if top] or titles[:1]
    if len(candidates) > 1:
        raise InputError(
            f"{path}: the essays could be on any of the sheets {some(map(repr, candidates))}. "
            f"Name one after the file, as in '{path}#{candidates[0]}'."
        )
    logger.info(f"{path}: reading the sheet {candidates[0]!r}, of {some(map(repr, titles))}.")
    return candidates[0]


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
