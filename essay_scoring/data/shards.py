"""A folder of Parquet or JSON Lines files, read a part at a time."""

from collections.abc import Iterator
from glob import escape
from pathlib import Path

from essay_scoring.data.formats.content import parsing
from essay_scoring.data.formats.documents import READERS
from essay_scoring.data.tables import Table, cell_text

BUILDERS = {".parquet": "parquet", ".jsonl": "json", ".ndjson": "json"}
PART_ROWS = 1000


def shards_in(folder: Path) -> list[Path]:
    """None unless the folder is a data set. One that holds any document is a class's submissions."""
    files = [path for path in folder.rglob("[!._]*") if path.is_file()] if folder.is_dir() else []
    if any(path.suffix.lower() in READERS for path in files):
        return []
    return sorted(path for path in files if path.suffix.lower() in BUILDERS)


def parts_of(shard: Path) -> Iterator[Table]:
    from datasets import load_dataset

    with parsing(shard, "Parquet or JSON Lines"):
        builder = BUILDERS[shard.suffix.lower()]
        options = {"batch_size": PART_ROWS} if builder == "parquet" else {}
        rows = load_dataset(builder, data_files=escape(str(shard.absolute())), split="train", streaming=True, **options)
        for number, columns in enumerate(rows.iter(PART_ROWS)):
            cells = [list(map(cell_text, row)) for row in zip(*columns.values(), strict=True)]
            first = number * PART_ROWS + 1
            yield Table(str(shard), "row", list(columns), cells, range(first, first + len(cells)))
