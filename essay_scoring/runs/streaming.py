"""Scoring more essays than memory holds. Each part is written whole, so repeating the command finishes the rest."""

import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from accelerate import PartialState

from essay_scoring.data.columns import find_column, require_column
from essay_scoring.data.settings import DataSettings
from essay_scoring.data.shards import parts_of, shards_in
from essay_scoring.data.splits import prompt_of
from essay_scoring.data.tables import Table
from essay_scoring.errors import InputError
from essay_scoring.features.runtime import on_main_process
from essay_scoring.features.saved import model_identity
from essay_scoring.files import digest, write_atomically, write_json
from essay_scoring.model.modeling_aes import BertForEssayScoring
from essay_scoring.model.text import MAX_ESSAY_CHARACTERS
from essay_scoring.progress import progress_of
from essay_scoring.runs.pile import check_no_clash
from essay_scoring.runs.results import read_json
from essay_scoring.runs.routing import route

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
MANIFEST = ".job.json"  # hidden, so that `load_dataset` reads the parts alone


def _claim(folder: Path, job: dict[str, Any]) -> None:
    if (folder / MANIFEST).exists():
        if read_json(folder / MANIFEST) != job:
            raise InputError(
                f"{folder} holds the scores of other files, or of another scorer.", hint="Choose another `output_dir`."
            )
    elif any(folder.glob("[!.]*")):
        raise InputError(f"{folder} is not empty.", hint="Choose another `output_dir`.")
    write_json(folder / MANIFEST, job)


def _records(part: Table, column: int, rows: list[int], scores: list[dict[str, Any]], blank: dict) -> Iterator[dict]:
    by_row = dict(zip(rows, scores, strict=True))
    for row, cells in enumerate(part.rows):
        flag = "unread" if len(cells[column]) > MAX_ESSAY_CHARACTERS else "other_prompt"
        own = {name: cell for i, (name, cell) in enumerate(zip(part.columns, cells, strict=True)) if i != column}
        yield own | {"source_row": part.places[row]} | by_row.get(row, blank | {"flags": [flag]})


def score_shards(
    model: BertForEssayScoring, tokenizer: Any, precision: str, source: Path, data: DataSettings, folder: Path
) -> None:
    """The processes take the parts in turn, and need only share `folder`."""
    state, shards, config = PartialState(), shards_in(source), model.config
    files = [[shard.relative_to(source).as_posix(), shard.stat().st_size, shard.stat().st_mtime_ns] for shard in shards]
    scorer = digest([model_identity(str(model.name_or_path)), precision, config.question_runs, data.for_scoring])
    on_main_process(lambda: _claim(folder, {"format_version": FORMAT_VERSION, "scorer": scorer, "files": files}))
    prompt, progress, turn = prompt_of(config.trained_on or {}), progress_of("Scoring files", len(shards)), 0
    for shard in shards:
        for number, part in enumerate(parts_of(shard)):
            if not number:
                check_no_clash(part, [*config.score_fields, "source_row"])
                title = part.columns[require_column(part, "text", data.text_column)]
                prompts = prompt and find_column(part, "prompt", data.prompt_column)
            path, turn = folder / f"{shard.relative_to(source)}-{number:05}.jsonl", turn + 1
            if turn % state.num_processes != state.process_index or path.exists():
                continue
            texts = part.column(column := part.columns.index(title))
            (routed,) = route(
                part, prompts if isinstance(prompts, int) else None, [prompt], bool(data.named_prompts), part=True
            ).values()
            rows = [row for row in routed if len(texts[row]) <= MAX_ESSAY_CHARACTERS]
            scores = model.score([texts[row] for row in rows], tokenizer, precision)
            records = _records(part, column, rows, scores, dict.fromkeys(config.score_fields))
            write_atomically(path, "".join(json.dumps(record) + "\n" for record in records).encode())
        progress(1)
    logger.info(f"This process has written its share of {turn:,} parts to {folder}")
