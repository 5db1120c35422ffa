"""What calamine does not tell of an xlsx file: the formats that change a number's meaning, and a sheet's extent."""

import io
import re
import zipfile
from pathlib import Path, PurePosixPath

from defusedxml import ElementTree
from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils import column_index_from_string, coordinate_to_tuple

from essay_scoring.data.formats.content import check_size

TELLING = re.compile(r"00+|0(\.0+)?%")  # ids with leading zeros, and percentages
STYLES = "xl/styles.xml"
BYTES_PER_CELL = 32


def shown(value: object, number_format: str | None) -> object:
    if not number_format or not isinstance(value, int | float):
        return value
    if number_format.endswith("%"):
        return f"{value * 100:.10g}%"
    return f"{int(value):0{len(number_format)}}" if value % 1 == 0 else value


def check_extents(content: bytes, path: Path) -> None:
    """calamine holds the whole rectangle around a sheet's values, so one far cell could take all the memory."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in archive.namelist():
            if not re.fullmatch(r"xl/worksheets/[^/]+", name):
                continue
            if cells := re.findall(rb'\br="([A-Z]{1,3})(\d+)"[^<>/]*>\s*<(?:\w+:)?(?:v|is|f)\b', archive.read(name)):
                width = max(column_index_from_string(letters.decode()) for letters in {x for x, _ in cells})
                check_size(BYTES_PER_CELL * width * max(int(row) for _, row in cells), path, "unpacks to")


def telling_formats(content: bytes, title: str) -> dict[tuple[int, int], str]:
    """By row and column, from 0."""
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
