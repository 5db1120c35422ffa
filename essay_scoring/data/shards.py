"""A folder of Parquet or JSON Lines files, read a part at a time."""

import re
from collections.abc import Iterator
from glob import escape
from itertools import islice
from pathlib import Path
from typing import Any

from essay_scoring.data.content import decode, parsing, read_bytes
from essay_scoring.data.documents import READERS
from essay_scoring.data.formats.records import json_objects
from essay_scoring.data.tables import Table, cell_text

SUFFIXES = (".parquet", ".jsonl", ".ndjson")
ABOUT_THE_DATA = re.compile(r"read.?me|licen[cs]e|copying|notice|citation|changelog", re.IGNORECASE)
PART_ROWS = 1000


def shards_in(folder: Path) -> list[Path]:
    """List a data set's files. A folder that holds any essay as a document is a class's submissions, and has none."""
    files = [path for path in folder.rglob("[!._]*") if path.is_file()] if folder.is_dir() else []
    if any(path.suffix.lower() in READERS and not ABOUT_THE_DATA.search(path.stem) for path in files):
        return []
    return sorted(path for path in files if path.suffix.lower() in SUFFIXES)


def _parquet_rows(shard: Path) -> Iterator[dict[str, Any]]:
    from datasets import load_dataset

    files = escape(str(shard.absolute()))
    yield from load_dataset("parquet", data_files=files, split="train", streaming=True, batch_size=PART_ROWS)


def _json_rows(shard: Path) -> Iterator[dict[str, Any]]:
    """Read JSON without Arrow, which gives a column one type, and so would turn the id "007" into 7."""
    with shard.open(encoding="utf-8-sig") as lines:
        if lines.read(100).lstrip().startswith("["):
            yield from (row for _, row in json_objects(decode(read_bytes(shard), shard), shard))
            return
        lines.seek(0)
        for number, line in enumerate(lines, 1):
            yield from (row for _, row in json_objects(line, shard, number))


def parts_of(shard: Path) -> Iterator[Table]:
    """A column keeps its place from part to part."""
    rows = _parquet_rows(shard) if shard.suffix.lower() == ".parquet" else _json_rows(shard)
    columns: list[str] = []
    first = 1
    with parsing(shard, "Parquet or JSON Lines"):
        while part := list(islice(rows, PART_ROWS)):
            columns = list(dict.fromkeys([*columns, *(name for row in part for name in row)]))
            cells = [[cell_text(row.get(name)) for name in columns] for row in part]
            yield Table(str(shard), "row", columns, cells, range(first, first + len(cells)))
            first += len(cells)
