"""Formats whose cells have types: JSON Lines, Parquet and Arrow."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from datasets import ClassLabel, Dataset, Features

from essay_scoring.data.content import LINE_END, check_size, parsing
from essay_scoring.data.tables import Record, Table, cell_text
from essay_scoring.errors import InputError
from essay_scoring.files import digest

ROWS_PER_BATCH = 256


def _is_array(text: str) -> bool:
    return text.lstrip().startswith("[")


def json_objects(text: str, path: Path, first_line: int = 1) -> list[tuple[int, dict[str, Any]]]:
    """Read one object on each line, or one array of objects, each with its line or its place in the array."""
    if _is_array(text):
        unit, values = "row", list(enumerate(_parse(text, path, first_line), 1))
    else:
        lines = enumerate(re.split(LINE_END, text), first_line)
        unit, values = "line", [(number, _parse(line, path, number)) for number, line in lines if line.strip()]
    for place, value in values:
        if not isinstance(value, dict):
            raise InputError(f'{path}, {unit} {place}: expected an object, such as {{"essay": "...", "score": 3}}.')
    return values


def read_json_records(text: str, path: Path) -> Table:
    unit, values = "row" if _is_array(text) else "line", json_objects(text, path)
    header = list(dict.fromkeys(key for _, value in values for key in value))
    check_size(8 * len(header) * len(values), path, "unpacks to")
    body = [(place, [cell_text(value.get(key)) for key in header]) for place, value in values]
    for place, cells in [(1, header), *body]:
        if re.search("[\ud800-\udfff]", "".join(cells)):
            raise InputError(f"{path}, {unit} {place}: a \\u escape is half of a character. The text may be cut off.")
    return _table(str(path), unit, header, body)


def _parse(text: str, path: Path, first_line: int) -> Any:
    try:
        return json.loads(text, strict=False, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        raise InputError(
            f"{path}, line {line}: invalid JSON ({getattr(error, 'msg', error)}). "
            "The file needs one whole object on each line, or one array of objects."
        ) from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a key occurs twice")
    return record


def read_parquet(content: bytes, path: Path) -> Table:
    with parsing(path, "a Parquet file"):
        file = pq.ParquetFile(pa.BufferReader(content))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_size(
            sum(group.total_byte_size + 8 * group.num_rows * group.num_columns for group in groups), path, "unpacks to"
        )
        return read_arrow(str(path), Features.from_arrow_schema(file.schema_arrow), file.iter_batches(ROWS_PER_BATCH))


def read_in_memory(source: Any, name: str | None = None) -> Table:
    if isinstance(source, Dataset):
        table = read_arrow(name or "the Dataset", source.features, source.with_format("arrow").iter(ROWS_PER_BATCH))
    elif isinstance(source, pd.DataFrame) or (isinstance(source, list) and all(isinstance(x, dict) for x in source)):
        frame = pd.DataFrame(source)
        frame = frame.reset_index() if frame.index.name not in (None, *frame.columns) else frame
        rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False)
        body = [(place, list(map(cell_text, row))) for place, row in enumerate(rows, 1)]
        table = _table("the DataFrame", "row", list(map(str, frame.columns)), body)
    else:
        raise InputError(f"Give the essays as a path, a DataFrame or a Dataset, not as {type(source).__name__}.")
    table.sha256 = digest([table.columns, table.rows])
    return table


def read_arrow(name: str, features: Features, batches: Iterable[Any]) -> Table:
    rows: list[list[str]] = []
    size = 0
    for batch in batches:
        size += batch.nbytes
        check_size(size, name, "unpacks to at least")
        columns = [_cells(batch.column(title), feature) for title, feature in features.items()]
        rows += map(list, zip(*columns, strict=True))
    return _table(name, "row", list(features), list(enumerate(rows, 1)))


def _cells(column: Any, feature: Any) -> list[str]:
    if isinstance(feature, ClassLabel):  # the column holds positions in a list, and the names are the scores
        return ["" if index is None or index < 0 else feature.names[index] for index in column.to_pylist()]
    if pa.types.is_float32(column.type):
        column = column.cast(pa.string()).cast(pa.float64())  # else 3.1 would be 3.0999999
    return list(map(cell_text, column.to_pylist()))


def _table(name: str, unit: str, header: list[str], body: list[Record]) -> Table:
    body = [(place, cells) for place, cells in body if any(map(str.strip, cells))]
    if not body:
        raise InputError(f"{name} holds no essays.")
    return Table.from_records(name, unit, header, body)
