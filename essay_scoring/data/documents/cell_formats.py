"""What calamine does not tell: the xlsx formats that change a number's meaning, and the merged cells of an ods."""

import io
import re
import zipfile
from pathlib import PurePosixPath
from typing import Any

from defusedxml import ElementTree
from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils import coordinate_to_tuple

Merge = tuple[tuple[int, int], tuple[int, int]]  # the row and column of its first and last cells, from 0

TELLING = re.compile(r"00+|0(\.0+)?%")  # ids with leading zeros, and percentages
STYLES = "xl/styles.xml"
ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def shown(value: object, number_format: str | None) -> object:
    if not number_format or not isinstance(value, int | float):
        return value
    if number_format.endswith("%"):
        return f"{value * 100:.10g}%"
    return f"{int(value):0{len(number_format)}}" if value % 1 == 0 else value


def merges_in_ods(content: bytes) -> dict[str, list[Merge]]:
    """Return an ods file's merged cells by sheet. Any other workbook has none here."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return {}
    book = zipfile.ZipFile(io.BytesIO(content))
    if "content.xml" not in book.namelist():
        return {}

    def count(element: Any, what: str) -> int:
        return int(element.get(f"{ODS_TABLE}number-{what}", 1))

    merges: dict[str, list[Merge]] = {}
    for sheet in ElementTree.fromstring(book.read("content.xml")).iter(f"{ODS_TABLE}table"):
        top, in_sheet = 0, merges.setdefault(sheet.get(f"{ODS_TABLE}name"), [])
        for row in sheet.iter(f"{ODS_TABLE}table-row"):
            left = 0
            for cell in row:
                height, width = count(cell, "rows-spanned"), count(cell, "columns-spanned")
                if height > 1:
                    in_sheet.append(((top, left), (top + height - 1, left + width - 1)))
                left += count(cell, "columns-repeated")
            top += count(row, "rows-repeated")
    return merges


def telling_formats(content: bytes, title: str) -> dict[tuple[int, int], str]:
    """Return the formats that change a number's meaning, by row and column, from 0."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return {}
    book = zipfile.ZipFile(io.BytesIO(content))
    if STYLES not in book.namelist():
        return {}
    styles = ElementTree.fromstring(book.read(STYLES))
    codes = BUILTIN_FORMATS | {int(x.get("numFmtId")): x.get("formatCode") for x in styles.iterfind("{*}numFmts/*")}
    used = (codes.get(int(style.get("numFmtId", 0)), "") for style in styles.iterfind("{*}cellXfs/*"))
    telling = {str(style): code for style, code in enumerate(used) if TELLING.fullmatch(code)}
    if not telling:
        return {}
    sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind("{*}sheets/*")
    key = next(x for sheet in sheets if sheet.get("name") == title for name, x in sheet.items() if name[-3:] == "}id")
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    part = PurePosixPath("xl", next(link.get("Target") for link in links if link.get("Id") == key))
    formats = {}
    for _, element in ElementTree.iterparse(book.open(str(part).lstrip("/"))):
        if element.tag.endswith("}c") and element.get("s") in telling and element.get("r"):
            row, column = coordinate_to_tuple(element.get("r"))
            formats[row - 1, column - 1] = telling[element.get("s")]
        element.clear()
    return formats
