"""Writing files whole or not at all."""

import csv
import io
import json
import re
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_atomically(path, (json.dumps(content, indent=2, allow_nan=False) + "\n").encode())


def _as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(cell, str) and re.match(r"\s*[=+\-@]", cell) and not re.fullmatch(r"\s*[+-]?[\d.,]+\s*", cell):
        return "'" + cell
    return cell


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write UTF-8 CSV, or TSV if the name says so."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
    writer.writerows(map(_as_text, row) for row in (columns, *rows))
    content = text.getvalue()
    # Excel garbles UTF-8 that has no byte-order mark.
    write_atomically(path, content.encode("utf-8" if content.isascii() else "utf-8-sig"))
