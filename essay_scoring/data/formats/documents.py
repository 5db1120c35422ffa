"""A folder with one essay in each text or Word file."""

import hashlib
import io
import json
import logging
import os
import re
from pathlib import Path

import docx

from essay_scoring.data.formats.content import LINE_END, check_size, check_unpacked_size, decode, parsing, read_bytes
from essay_scoring.data.tables import Table
from essay_scoring.errors import InputError, some

logger = logging.getLogger(__name__)

SUFFIXES = (".txt", ".docx")
CLUTTER = re.compile(r"\..*|~\$.*|__MACOSX|Thumbs\.db|desktop\.ini")  # left by systems, and by Word while it is open
# What a reader sees once tracked changes are accepted. Word stores a text box twice, so boxes are left out.
VISIBLE_RUNS = (
    ".//w:r[not(ancestor::w:del or ancestor::w:moveFrom or ancestor::w:txbxContent"
    " or w:rPr/w:vanish[not(@w:val='0' or @w:val='false')])]"
)


def read_documents(path: Path) -> Table:
    """The columns are `file` and `essay`, and `folder` if there are subfolders."""
    root = path if path.is_dir() else path.parent
    found = (
        [file.relative_to(root) for file in path.rglob("*") if not file.is_dir()]
        if path.is_dir()
        else [Path(path.name)]
    )
    found = sorted((file for file in found if not any(map(CLUTTER.fullmatch, file.parts))), key=_natural_order)
    files = [file for file in found if file.suffix.lower() in SUFFIXES]
    if not files:
        raise InputError(f"{path} is a folder with no .txt or .docx file.")
    if others := [file for file in found if file.suffix.lower() not in SUFFIXES]:
        logger.warning(f"{path}: leaving out {len(others)} files that are not .txt or .docx: {some(others)}.")
    nested = any(len(file.parts) > 1 for file in files)
    rows, size = [], 0
    for file in files:
        text = _text(root / file)
        size += len(text)
        check_size(size, path, "holds at least")
        name = os.fsencode(file.as_posix()).decode("utf-8", "replace")
        rows.append([name, *[name.rpartition("/")[0]] * nested, text])
    sha256 = hashlib.sha256(json.dumps(rows).encode()).hexdigest()
    return Table(str(path), "file", ["file", *["folder"] * nested, "essay"], rows, [row[0] for row in rows], sha256)


def _natural_order(file: Path) -> tuple[list[object], str]:
    """essay2 comes before essay10."""
    pieces = re.split(r"([0-9]+)", file.as_posix().casefold())
    return [int(piece) if position % 2 else piece for position, piece in enumerate(pieces)], str(file)


def _text(path: Path) -> str:
    content = read_bytes(path)
    if path.suffix.lower() == ".txt":
        return re.sub(LINE_END, "\n", decode(content, path))
    with parsing(path, "a Word document"):
        check_unpacked_size(content, path)
        body = docx.Document(io.BytesIO(content)).element.body
        if body.xpath(".//w:txbxContent//w:t"):
            logger.warning(f"{path}: the text in its text boxes is not read.")
        # Document.paragraphs would miss tables, tracked insertions and content controls.
        paragraphs = body.xpath(".//w:p[not(ancestor::w:txbxContent)]")
        return "\n".join("".join(run.text for run in paragraph.xpath(VISIBLE_RUNS)) for paragraph in paragraphs)
