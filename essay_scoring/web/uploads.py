"""Reading the files that a browser sends."""

import shutil
import zipfile
from pathlib import Path
from typing import IO

from essay_scoring.data.formats import read_table
from essay_scoring.data.tables import Table
from essay_scoring.errors import InputError

Upload = tuple[str, IO[bytes]]  # a file's own name, which never becomes a path, and its content

SHEETS = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".zip", ".jsonl", ".json", ".parquet", ".txt")


def read_uploads(uploads: list[Upload], folder: Path) -> Table:
    """One sheet or zip, or any number of documents. They lie in `folder` only while they are read."""
    if not uploads:
        raise InputError("Choose a zip, some documents or a spreadsheet.")
    name, content = uploads[0]
    suffix = Path(name).suffix.lower()
    is_one_sheet = len(uploads) == 1 and suffix in SHEETS
    if not is_one_sheet:
        name, suffix = "The upload", ".zip"
    path = folder / f"upload{suffix}"
    try:
        with path.open("wb") as file:
            if is_one_sheet:
                shutil.copyfileobj(content, file)
            else:
                _write_zip(uploads, file)
        table = read_table(path)
    except InputError as error:
        raise InputError(error.cause.replace(str(path), name), error.hint.replace(str(path), name)) from error
    finally:
        path.unlink(missing_ok=True)
    table.name = name
    return table


def _write_zip(uploads: list[Upload], file: IO[bytes]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in uploads:
            with archive.open(name, "w") as member:
                shutil.copyfileobj(content, member)
