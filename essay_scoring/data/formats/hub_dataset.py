"""The splits of ``dataset_name``: a data set on the Hub, or a local folder of one."""

import logging
from pathlib import Path

import datasets

from essay_scoring.data.content import check_size
from essay_scoring.data.formats import read_table
from essay_scoring.data.formats.records import read_in_memory
from essay_scoring.data.tables import Table
from essay_scoring.errors import InputError, some

logger = logging.getLogger(__name__)

PARTS = {"train": "train", "validation": "validation", "valid": "validation", "dev": "validation", "test": "test"}
PLAIN_FILES = (".csv", ".tsv", ".jsonl", ".json")


def read_dataset(
    name: str, config: str | None, encoding: str | None = None, cache_dir: str | None = None
) -> dict[str, list[Table]]:
    """The tables of the train, validation and test splits that the data set has."""
    try:
        splits = _splits(name, config, encoding, cache_dir)
    except InputError:
        raise
    except Exception as error:  # datasets lets through the errors of its many back ends
        raise InputError(f"Cannot load the data set {name}: {error}") from error
    if len(splits) == 1:
        return {"train": next(iter(splits.values()))}
    if "train" not in splits:
        raise InputError(f"The data set {name} has the splits {some(splits)}, and needs one named train.")
    parts: dict[str, list[Table]] = {}
    for split, tables in splits.items():
        if split in PARTS:
            parts.setdefault(PARTS[split], []).extend(tables)
        else:
            logger.warning(f"{name}: leaving out the split {split!r}, of {sum(len(t.rows) for t in tables):,} rows.")
    return parts


def _splits(name: str, config: str | None, encoding: str | None, cache_dir: str | None) -> dict[str, list[Table]]:
    if any((Path(name) / marker).exists() for marker in ("dataset_dict.json", "state.json")):
        loaded = datasets.load_from_disk(name)
    else:
        builder = datasets.load_dataset_builder(name, config, cache_dir=cache_dir)
        check_size(builder.info.dataset_size or 0, name)
        files = {str(split): list(paths) for split, paths in builder.config.data_files.items()}
        if all(Path(path).suffix in PLAIN_FILES for paths in files.values() for path in paths):
            # The stock CSV reader turns the essay NA into a gap, and swallows rows after a stray quote.
            local = datasets.DownloadManager(download_config=datasets.DownloadConfig(cache_dir)).download(files)
            return {split: [read_table(path, encoding) for path in paths] for split, paths in local.items()}
        loaded = datasets.load_dataset(
            name, config, cache_dir=cache_dir, **({"na_filter": False} if builder.name == "csv" else {})
        )
    splits = loaded if isinstance(loaded, dict) else {"train": loaded}
    return {str(split): [read_in_memory(rows, f"{name} ({split})")] for split, rows in splits.items()}
