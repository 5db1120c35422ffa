"""Reading a CSV or TSV file as text cells, with no row lost and no value guessed."""

import codecs
import csv
import hashlib
import io
import logging
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from essay_scoring.columns import has_usual_name
from essay_scoring.errors import InputError

logger = logging.getLogger(__name__)

ASAP_FILE_NAME = "training_set_rel3.tsv"
MAX_FILE_BYTES = 2**30
MAX_TITLE_ROWS = 5
DELIMITERS = "\t,;|"
LINE_END = r"\r+\n|\r|\n"  # str.splitlines would also break on characters found inside essays
# Windows-1252, with its five undefined bytes kept as control characters. ASAP holds one of them.
WINDOWS_1252 = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))

Record = tuple[int, list[str]]  # the line on which a row starts, and its cells


@dataclass
class Table:
    path: Path
    sha256: str
    columns: list[str]
    rows: list[list[str]]
    lines: list[int]

    def where(self, row: int) -> str:
        return f"{self.path}, line {self.lines[row]}"


def read_table(path: Path) -> Table:
    content = _read_bytes(path)
    text = _decode(content, path)
    delimiter, width = _detect_layout(text, path)
    try:
        records = list(_quoted_records(text, delimiter, path))
    except InputError:
        if delimiter != "\t" or not (records := _one_line_records(text, width)):
            raise
    records = [(line, cells) for line, cells in records if any(map(str.strip, cells))]
    start = _header_position(records)
    if len(records) <= start + 1:
        raise InputError(f"{path} holds no essays: it needs a header, then one row for each essay.")
    if start:
        logger.warning(f"{path}: taking line {records[start][0]} as the header, and what is above it as a title.")
    (_, header), *body = records[start:]
    for line, cells in body:
        if len(cells) < len(header) or any(map(str.strip, cells[len(header) :])):
            cause = "The file may be cut off" if line == body[-1][0] else "A quote or separator may be out of place"
            raise InputError(f"{path}, line {line}: {len(cells)} fields, where the header has {len(header)}. {cause}.")
    kept = [i for i, name in enumerate(header) if name.strip() or any(cells[i].strip() for _, cells in body)]
    return Table(
        path=path,
        sha256=hashlib.sha256(content).hexdigest(),
        columns=[header[i].strip() for i in kept],
        rows=[[cells[i] for i in kept] for _, cells in body],
        lines=[line for line, _ in body],
    )


def parse_number(cell: str) -> float | None:
    """Read 3, -3, 3.5 or 3,5. The comma in 1,000 is ambiguous, so that is no number."""
    cell = cell.strip().replace("\u2212", "-")
    if re.fullmatch(r"[+-]?(\d+(\.\d*|,\d{1,2})?|\.\d+)([eE][+-]?\d{1,2})?", cell):
        return float(cell.replace(",", "."))
    return None


def _read_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"{path} is a folder, not a file." if path.is_dir() else f"{path} does not exist.")
    _check_size(path.stat().st_size, path)
    if path.suffix.lower() != ".zip":
        return path.read_bytes()
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                if Path(member.filename).name == ASAP_FILE_NAME:
                    _check_size(member.file_size, path)
                    return archive.read(member)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path} is cut off, damaged or locked ({error}). Download it again.") from error
    raise InputError(f"{path} holds no {ASAP_FILE_NAME}. Kaggle's ASAP download is the only zip that can be read.")


def _check_size(size: int, path: Path) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{path} holds {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}. Split the file.")


def _decode(content: bytes, path: Path) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        try:
            text = content.decode("utf-16")
        except UnicodeDecodeError as error:
            raise InputError(f"{path} is cut off or damaged at byte {error.start}.") from error
    else:
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            # Windows-1252 decodes anything, and would garble a UTF-8 file that has a few bad bytes.
            lenient = content.decode("utf-8", "replace")
            bad = lenient.count("\ufffd")
            if content.startswith(codecs.BOM_UTF8) or len(re.findall(r"[^\x00-\x7f\ufffd]", lenient)) > bad:
                line = content.count(b"\n", 0, error.start) + 1
                raise InputError(f"{path}, line {line}: invalid UTF-8. It is cut off or mixes encodings.") from error
            logger.info(f"{path} is not UTF-8: reading it as Windows-1252.")
            text = content.decode("latin-1").translate(WINDOWS_1252)
    if "\0" in text:
        raise InputError(f"{path} is not a CSV or TSV file. Save it as CSV (UTF-8).")
    return text


def _detect_layout(text: str, path: Path) -> tuple[str, int]:
    """Find the separator that makes a usual header and the most rows of its width, and that width."""
    csv.field_size_limit(MAX_FILE_BYTES)
    layouts = []
    for delimiter in DELIMITERS:
        rows = islice(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True), 200)
        records = [(0, cells) for cells in rows if any(map(str.strip, cells))]
        if records and len(header := records[_header_position(records)][1]) > 1:
            whole_rows = sum(len(cells) == len(header) for _, cells in records)
            layouts.append((has_usual_name(header), whole_rows, len(header), delimiter))
    if not layouts:
        return "\t" if path.suffix.lower() == ".tsv" else ",", 1
    *_, width, delimiter = max(layouts)
    return delimiter, width


def _header_position(records: list[Record]) -> int:
    """Skip a title: rows of one cell, above a row that holds a usual column name."""
    for position, (_, cells) in enumerate(records[: MAX_TITLE_ROWS + 1]):
        if has_usual_name(cells):
            return position
        if sum(bool(cell.strip()) for cell in cells) > 1:
            break
    return 0


def _one_line_records(text: str, width: int) -> list[Record]:
    """Read a TSV file whose quotes do not balance, as ASAP's do not. Empty unless every line is a whole row."""
    records = [(i, line.split("\t")) for i, line in enumerate(re.split(LINE_END, text), 1) if line.strip()]
    last_cell = records[-1][1][-1]
    ends_inside_quotes = last_cell.startswith('"') and not last_cell.endswith('"')
    # A short last line is let through, for the caller to report as cut off.
    if width == 1 or ends_inside_quotes or any(len(cells) != width for _, cells in records[:-1]):
        return []

    def unquote(cell: str) -> str:
        return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell

    return [(line, list(map(unquote, cells))) for line, cells in records]


def _quoted_records(text: str, delimiter: str, path: Path) -> Iterator[Record]:
    lines = [line + "\n" for line in re.split(LINE_END, text)]
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            if _swallows_rows(lines[start : reader.line_num], delimiter, len(cells)):
                raise csv.Error(f"it joins the rows down to line {reader.line_num}")
            yield start + 1, cells
            start = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{path}, line {start + 1}: a quote is not closed where it should be ({error}). "
            "The file may be cut off; otherwise double each quote inside a quoted essay."
        ) from error


def _swallows_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Whether the lines of one record each look like a row: as wide as it, with digits in the same short cell."""
    rows = [line.split(delimiter) for line in lines if line.strip()]
    if len(rows) < 2 or any(len(cells) != width for cells in rows):
        return False
    columns = zip(*rows, strict=True)
    return any(all(re.fullmatch(r"[\w.-]{0,40}\d\w{0,40}", cell.strip()) for cell in column) for column in columns)
