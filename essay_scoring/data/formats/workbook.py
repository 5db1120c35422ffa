"""Excel workbooks."""

import io
import logging
import re
import warnings
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell import WriteOnlyCell

from essay_scoring.data.formats.content import check_size, check_unpacked_size, parsing
from essay_scoring.data.headers import has_usual_name
from essay_scoring.data.tables import MAX_TITLE_ROWS, Record, Table, cell_text, split_header
from essay_scoring.errors import InputError, some

logger = logging.getLogger(__name__)

# Excel's own limits.
MAX_CELL_CHARACTERS = 32_767
MAX_ROWS = 1_048_576
# A workbook spells a character that XML cannot hold as _x000B_, and openpyxl leaves that to its caller.
ESCAPED = re.compile(r"_x(00[01][0-9A-Fa-f]|FFF[EF])_")
NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")


def read_workbook(content: bytes, path: Path, sheet: str | None) -> Table:
    """Read the values that were last calculated, not the formulas."""
    with parsing(path, "an xlsx workbook"), warnings.catch_warnings(action="ignore"):
        check_unpacked_size(content, path)
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        chosen = _choose_sheet(book.worksheets, path, sheet)
        name = f"{path}#{chosen.title}" if len(book.worksheets) > 1 else str(path)
        header, body = split_header(list(_records(chosen, path)), name, "row")
    width = max(len(header), *(len(cells) for _, cells in body))
    check_size(8 * width * len(body), path, "unpacks to")
    for cells in (header, *(cells for _, cells in body)):
        cells += [""] * (width - len(cells))
    return Table.from_records(name, "row", header, body)


def _records(sheet: Any, path: Path) -> Iterable[Record]:
    sheet.reset_dimensions()  # some programs record too small a size, which would cut the sheet short
    size = 0
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        if number > MAX_ROWS:
            raise InputError(f"{path} has more than {MAX_ROWS:,} rows.")
        # One shared string can fill many cells, so the archive's size does not bound the table's.
        size += sum(8 + (len(value) if isinstance(value, str) else 0) for value in values)
        check_size(size, path, "unpacks to at least")
        cells = [ESCAPED.sub(lambda match: chr(int(match[1], 16)), cell_text(value)) for value in values]
        if any(map(str.strip, cells)):
            yield number, cells


def _choose_sheet(sheets: list[Any], path: Path, wanted: str | None) -> Any:
    if wanted:
        candidates = [sheet for sheet in sheets if sheet.title.casefold() == wanted.casefold()]
        if not candidates:
            raise InputError(f"{path} has no sheet {wanted!r}. It has {some(sheet.title for sheet in sheets)}.")
        return candidates[0]
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    tops = {sheet: top for sheet in visible if (top := list(islice(_records(sheet, path), MAX_TITLE_ROWS + 1)))}
    headed = [sheet for sheet, top in tops.items() if any(has_usual_name(cells) for _, cells in top)]
    candidates = headed or list(tops) or sheets[:1]
    if len(candidates) > 1:
        raise InputError(
            f"{path}: the essays could be on any of the sheets {some(repr(sheet.title) for sheet in candidates)}. "
            f"Name one after the file, as in '{path}#{candidates[0].title}'."
        )
    if others := [repr(sheet.title) for sheet in sheets if sheet is not candidates[0]]:
        logger.info(f"{path}: reading the sheet {candidates[0].title!r}, and not {some(others)}.")
    return candidates[0]


def _escape(text: str) -> str:
    return NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def check_fits_workbook(table: Table) -> None:
    """openpyxl would cut a long cell without a word."""
    if len(table.rows) >= MAX_ROWS:
        raise InputError(f"{table.name} has more rows than a workbook holds. Write the scores to a .csv file.")
    for row, cells in enumerate(table.rows):
        if (longest := max(len(_escape(cell)) for cell in cells)) > MAX_CELL_CHARACTERS:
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
