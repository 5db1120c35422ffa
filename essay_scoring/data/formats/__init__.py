"""Reading and writing tables in each file format."""

import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from essay_scoring.data.asap import FILE_NAME as ASAP_FILE_NAME
from essay_scoring.data.formats.content import read_bytes, unzip
from essay_scoring.data.formats.delimited import delimited_bytes, read_delimited
from essay_scoring.data.formats.documents import read_documents
from essay_scoring.data.formats.records import read_in_memory, read_json_records, read_parquet
from essay_scoring.data.formats.workbook import read_workbook, workbook_bytes
from essay_scoring.data.settings import Source
from essay_scoring.data.tables import Table
from essay_scoring.errors import InputError
from essay_scoring.files import write_atomically

WRITABLE = (".csv", ".tsv", ".xlsx")


def split_sheet(name: str | os.PathLike) -> tuple[Path, str | None]:
    """`marks.xlsx#Year 8` names one sheet of a workbook."""
    match = None if Path(name).exists() else re.fullmatch(r"(.*?\.xls[xm])#(.+)", str(name), re.IGNORECASE)
    return (Path(match[1]), match[2]) if match else (Path(name), None)


def read_table(name: Source) -> Table:
    if not isinstance(name, str | os.PathLike):
        return read_in_memory(name)
    path, sheet = split_sheet(name)
    suffix = path.suffix.lower()
    if path.is_dir() or suffix == ".docx":
        return read_documents(path)
    content = read_bytes(path)
    if content.startswith(b"\xd0\xcf\x11\xe0") or suffix in (".ods", ".numbers"):
        raise InputError(f"{path} has a password, or a format that is not read. Save it as .xlsx with no password.")
    if suffix == ".zip":
        content = unzip(content, path, ASAP_FILE_NAME)
    if suffix in (".xlsx", ".xlsm") or content.startswith(b"PK\x03\x04"):
        table = read_workbook(content, path, sheet)
    elif suffix == ".parquet":
        table = read_parquet(content, path)
    elif suffix in (".jsonl", ".ndjson", ".json"):
        table = read_json_records(content, path)
    else:
        table = read_delimited(content, path)
    table.sha256 = hashlib.sha256(content + (sheet or "").encode()).hexdigest()
    return table


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write xlsx or TSV if the name says so, and otherwise CSV."""
    suffix, table = path.suffix.lower(), [columns, *rows]
    separator = "\t" if suffix == ".tsv" else ","
    write_atomically(path, workbook_bytes(table) if suffix == ".xlsx" else delimited_bytes(table, separator))
