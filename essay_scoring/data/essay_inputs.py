"""The shapes in which a caller of the API may give essays: texts, or a table in any of its usual forms."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd
from datasets import Dataset, DatasetDict

from essay_scoring.data.columns import require_column
from essay_scoring.data.formats import read_table
from essay_scoring.data.rows import essay_texts
from essay_scoring.data.settings import DataSettings, Source
from essay_scoring.errors import InputError, some
from essay_scoring.reading.text import checked_texts


def _is_column(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def is_one_essay(essays: object) -> bool:
    """A text, or one row of a table, such as `dataset[0]`."""
    if isinstance(essays, Mapping):
        return any(isinstance(value, str) for value in essays.values()) or not any(map(_is_column, essays.values()))
    return isinstance(essays, str)


def as_source(essays: Source) -> Source:
    """A dict of columns, such as `dataset[:3]`, becomes a table. An iterator becomes a list, to be looked at."""
    if isinstance(essays, DatasetDict):
        raise InputError(f"Give one of the data set's splits: {some(essays)}.")
    if isinstance(essays, Mapping):
        try:
            return pd.DataFrame(dict(essays))
        except ValueError as error:
            raise InputError(f"A dict of essays must hold columns of one length. {error}") from error
    return list(essays) if isinstance(essays, Iterator) else essays


def is_table(essays: Source) -> bool:
    if isinstance(essays, list | tuple):
        return bool(essays) and isinstance(essays[0], Mapping)
    return isinstance(essays, os.PathLike | pd.DataFrame | Dataset)


def texts_in(essays: Source, settings: Mapping[str, Any]) -> list[str]:
    essays = as_source(essays)
    if is_table(essays):
        data = DataSettings.of(None, **settings)
        table = read_table(essays, data.encoding).of_pupils()
        return essay_texts(table, require_column(table, "text", data.text_column))
    try:
        return checked_texts(essays)
    except (TypeError, ValueError) as error:
        raise InputError(str(error)) from error
