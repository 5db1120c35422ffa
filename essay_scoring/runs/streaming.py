"""Scoring more essays than memory holds. Each part is written whole, so repeating the command finishes the rest."""

import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from accelerate import PartialState

from essay_scoring.data.columns import find_column, require_column
from essay_scoring.data.routing import route
from essay_scoring.data.settings import DataSettings
from essay_scoring.data.shards import parts_of, shards_in
from essay_scoring.data.splits import prompt_of
from essay_scoring.data.tables import Table
from essay_scoring.data.unscored import check_no_clash
from essay_scoring.errors import InputError
from essay_scoring.features.runtime import on_main_process
from essay_scoring.features.saved import model_identity
from essay_scoring.files import digest, read_json, write_atomically, write_json
from essay_scoring.progress import progress_of, watching
from essay_scoring.reading.text import MAX_ESSAY_CHARACTERS
from essay_scoring.scorer import EssayScorer, score_texts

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


def _scored_records(scorer: EssayScorer, part: Table, text_column: int, rows: list[int]) -> Iterator[dict[str, Any]]:
    """Each row of the part without its text, and with its score. `rows` are those for this scorer's prompt."""
    texts = part.column(text_column)
    rows = [row for row in rows if len(texts[row]) <= MAX_ESSAY_CHARACTERS]
    scores = dict(zip(rows, score_texts(scorer, [texts[row] for row in rows], shared=False), strict=True))
    for row, cells in enumerate(part.rows):
        record: dict[str, Any] = dict(zip(part.columns, cells, strict=True))
        del record[part.columns[text_column]]
        flag = "unread" if len(texts[row]) > MAX_ESSAY_CHARACTERS else "other_prompt"
        unscored = dict.fromkeys(scorer.model.config.score_fields) | {"flags": [flag]}
        yield record | {"source_row": part.places[row]} | scores.get(row, unscored)


def _job(scorer: EssayScorer, source: Path, data: DataSettings) -> dict[str, Any]:
    files = [[x.relative_to(source).as_posix(), x.stat().st_size, x.stat().st_mtime_ns] for x in shards_in(source)]
    model = scorer.model
    scoring = [model_identity(str(model.name_or_path)), scorer.precision, model.config.question_runs, data.for_scoring]
    return {"format_version": FORMAT_VERSION, "scorer": digest(scoring), "files": files}


def score_shards(scorer: EssayScorer, source: Path, data: DataSettings, folder: Path) -> None:
    """The processes take the parts in turn, and need only share `folder`."""
    on_main_process(lambda: _claim(folder, _job(scorer, source, data)))
    state, shards, config = PartialState(), shards_in(source), scorer.model.config
    prompt, progress, turn = prompt_of(config.trained_on or {}), progress_of("Scoring files", len(shards)), 0
    for shard in shards:
        for number, part in enumerate(parts_of(shard)):
            if number == 0:
                check_no_clash(part, [*config.score_fields, "source_row"])
                text_title = part.columns[require_column(part, "text", data.text_column)]
                prompt_column = find_column(part, "prompt", data.prompt_column) if prompt else None
            turn += 1
            path = folder / f"{shard.relative_to(source)}-{number:05}.jsonl"
            if turn % state.num_processes != state.process_index or path.exists():
                continue
            rows = route(part, prompt_column, [prompt], bool(data.named_prompts), part=True)[prompt]
            with watching(None):  # a part is too small for a progress report of its own
                records = list(_scored_records(scorer, part, part.columns.index(text_title), rows))
            write_atomically(path, "".join(json.dumps(record) + "\n" for record in records).encode())
        progress(1)
    logger.info(f"This process has written its share of {turn:,} parts to {folder}")
