"""The cells of a workbook's sheets, as they were last calculated."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from essay_scoring.data.content import check_size, parsing
from essay_scoring.data.documents.cell_formats import Merge, merges_in_ods, shown, telling_formats
from essay_scoring.data.tables import Record, cell_text
from essay_scoring.errors import InputError


@dataclass
class Worksheet:
    title: str
    is_visible: bool
    records: list[Record]  # its rows that are not blank
    merges: list[Merge]


def read_worksheets(content: bytes, path: Path, named: list[str]) -> list[Worksheet]:
    """A hidden sheet has its cells only if it is `named`, in lower case, or is the only one."""
    with parsing(path, "an xlsx workbook" if path.suffix.lower() not in (".xls", ".ods") else "a workbook"):
        try:
            book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        except PasswordError as error:
            raise InputError(f"{path} has a password. Save it with none.") from error
        listed = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        worksheets, ods_merges = [], merges_in_ods(content)
        for about in listed:
            worksheet = Worksheet(about.name, about.visible == SheetVisibleEnum.Visible or len(listed) == 1, [], [])
            if worksheet.is_visible or about.name.casefold() in named:
                sheet = book.get_sheet_by_name(about.name)
                worksheet.records = list(_records(sheet, path, telling_formats(content, about.name)))
                worksheet.merges = sheet.merged_cell_ranges or ods_merges.get(about.name, [])
            worksheets.append(worksheet)
    return worksheets


def _records(sheet: Any, path: Path, formats: dict[tuple[int, int], str]) -> Iterator[Record]:
    size, left = 0, sheet.start[1] if sheet.start else 0
    for row, values in enumerate(sheet.iter_rows() if sheet.start else []):
        # One shared string can fill many cells, so the archive's size does not bound the table's.
        size += sum(8 + (len(value) if isinstance(value, str) else 0) for value in values)
        check_size(size, path, "unpacks to at least")
        cells = [cell_text(shown(value, formats.get((row, column)))) for column, value in enumerate(values, left)]
        if any(map(str.strip, cells)):
            yield row + 1, [""] * left + cells
