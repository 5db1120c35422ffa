"""Reading the files that a browser sends."""

import io
import shutil
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO

from essay_scoring.classroom.upload import Upload
from essay_scoring.data.columns import name_columns, with_matching_headings
from essay_scoring.data.content import check_size, parsing, read_bytes
from essay_scoring.data.formats import is_workbook, read_table
from essay_scoring.data.formats.submissions import File, members_of, read_files
from essay_scoring.data.formats.workbook import read_every_sheet
from essay_scoring.data.rubric import Rubric
from essay_scoring.data.rubric_files import read_rubric
from essay_scoring.data.tables import UNREAD, Fault, Table, stacked
from essay_scoring.errors import InputError
from essay_scoring.files import writing

Sent = tuple[str, IO[bytes]]  # a file's own name, which never becomes a path, and its content

SHEETS = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".jsonl", ".json", ".parquet", ".txt")
SEVERAL = "The upload"


def _suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


@contextmanager
def _on_disk(sent: Sent, folder: Path) -> Iterator[Path]:
    """The upload lies in `folder` only while it is read. An error has the file's own name."""
    name, content = sent
    path = folder / f"upload-{id(content)}{_suffix(name) if _suffix(name) in SHEETS else ''}"
    try:
        with writing(folder), path.open("wb") as file:
            shutil.copyfileobj(content, file)
        yield path
    except InputError as error:
        raise InputError(error.cause.replace(str(path), name), error.hint.replace(str(path), name)) from error
    finally:
        path.unlink(missing_ok=True)


def read_essays(sent: list[Sent], folder: Path) -> Upload:
    """Read one sheet, or any number of documents and zips."""
    if not sent:
        raise InputError("Choose a zip, some documents or a spreadsheet.")
    name = sent[0][0] if len(sent) == 1 else SEVERAL
    if _suffix(name) in SHEETS:
        with _on_disk(sent[0], folder) as path:
            content = read_bytes(path)
            sheets = read_every_sheet(content, path) if is_workbook(content, path) else {"": read_table(path)}
        if all(table.unit != "file" for table in sheets.values()):  # a text file may be one essay
            return Upload(name, {title: replace(table, name=name) for title, table in sheets.items()})
    with ExitStack() as archives:
        files = [file for one in sent for file in _files_in(one, archives)]
        check_size(sum(size for _, size, _ in files), name, "unpacks to")
        return Upload(name, {"": read_files(name, _named_apart(files), kind="set of files")})


def _files_in(sent: Sent, archives: ExitStack) -> list[File]:
    name, content = sent
    size = content.seek(0, io.SEEK_END)
    content.seek(0)
    if _suffix(name) != ".zip" or not zipfile.is_zipfile(content):
        content.seek(0)
        return [(name, size, content.read)]
    with parsing(Path(name), "a zip file"):
        return members_of(archives.enter_context(zipfile.ZipFile(content)), name)


def _named_apart(files: list[File]) -> Iterator[File]:
    """A second Ann.docx becomes Ann (2).docx."""
    seen: Counter[str] = Counter()
    for name, size, read in files:
        seen[name] += 1
        stem, suffix = name.removesuffix(PurePosixPath(name).suffix), PurePosixPath(name).suffix
        yield name if seen[name] == 1 else f"{stem} ({seen[name]}){suffix}", size, read


def read_class_list(sent: Sent, folder: Path) -> Table:
    """Read a class list or, of a workbook, the pupils on every sheet that has any."""
    with _on_disk(sent, folder) as path:
        content = read_bytes(path)
        if not is_workbook(content, path):
            return replace(read_table(path, verbatim=True), name=sent[0])
        sheets = read_every_sheet(content, path)
        named = {title: table for title, table in sheets.items() if name_columns(table)} or sheets
        return (
            stacked(sent[0], with_matching_headings(named))
            if len(named) > 1
            else replace(next(iter(named.values())), name=sent[0])
        )


def read_sent_rubric(sent: Sent, folder: Path) -> Rubric:
    with _on_disk(sent, folder) as path:
        return read_rubric(path)


def read_one_essay(sent: Sent) -> tuple[str, Fault | None]:
    """Return a file's text, and what of it was not read."""
    with ExitStack() as archives:
        table = read_files(sent[0], _files_in(sent, archives), kind="file")
    fault = table.faults.get(0)
    if len(table.rows) > 1 or (fault and fault.flag == UNREAD):
        raise InputError(fault.cause if fault else f"{sent[0]} holds several files. Choose one essay.")
    return table.rows[0][-1], fault
