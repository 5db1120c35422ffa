"""Reading and writing tables in each file format."""

import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from essay_scoring.data.asap import FILE_NAME as ASAP_FILE_NAME
from essay_scoring.data.content import decode, read_bytes
from essay_scoring.data.documents import READERS
from essay_scoring.data.formats.delimited import delimited_bytes, is_table, read_delimited
from essay_scoring.data.formats.records import read_in_memory, read_json_records, read_parquet
from essay_scoring.data.formats.submissions import read_submissions, unzip
from essay_scoring.data.formats.workbook import read_workbook, workbook_bytes
from essay_scoring.data.settings import Source
from essay_scoring.data.tables import Table
from essay_scoring.errors import InputError
from essay_scoring.files import write_atomically

WRITABLE = (".csv", ".tsv", ".xlsx")
WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def split_sheet(name: str | os.PathLike) -> tuple[Path, str | None]:
    """`marks.xlsx#Year 8` names one sheet of a workbook, and `marks.xlsx#8A#8B` two."""
    match = None if Path(name).exists() else re.fullmatch(r"(.*?\.(?:xls[xm]?|ods))#(.+)", str(name), re.IGNORECASE)
    return (Path(match[1]), match[2]) if match else (Path(name), None)


def is_workbook(content: bytes, path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm", ".ods") or content.startswith(WORKBOOK_STARTS)


def read_table(name: Source, encoding: str | None = None, verbatim: bool = False) -> Table:
    """`verbatim` is for a table that will be written back."""
    if not isinstance(name, str | os.PathLike):
        return read_in_memory(name)
    path, sheet = split_sheet(name)
    suffix = path.suffix.lower()
    if path.is_dir() or (suffix in READERS and suffix != ".txt"):
        return read_submissions(path, encoding)
    content = unzip(path, ASAP_FILE_NAME) if suffix == ".zip" else read_bytes(path)
    if content is None:
        return read_submissions(path, encoding)
    if suffix in (".numbers", ".pages", ".doc"):
        raise InputError(f"{path} has a format that is not read. Export it as .xlsx or .docx.")
    if is_workbook(content, path):
        table = read_workbook(content, path, sheet)
    elif suffix == ".parquet":
        table = read_parquet(content, path)
    elif suffix in (".jsonl", ".ndjson", ".json"):
        table = read_json_records(decode(content, path, encoding), path)
    else:
        text = decode(content, path, encoding)
        if suffix == ".txt" and not is_table(text, path):
            return read_submissions(path, encoding)
        table = read_delimited(text, path, verbatim)
    table.sha256 = hashlib.sha256(content + (sheet or "").encode()).hexdigest()
    return table


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write xlsx or TSV if the name says so, and otherwise CSV."""
    suffix, table = path.suffix.lower(), [columns, *rows]
    separator = "\t" if suffix == ".tsv" else ","
    write_atomically(path, workbook_bytes(table) if suffix == ".xlsx" else delimited_bytes(table, separator))
