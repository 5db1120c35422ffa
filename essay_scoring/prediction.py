"""Scoring a file of new essays with saved scorers."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from accelerate.utils import gather_object

from essay_scoring import asap
from essay_scoring.cells import identifier, repeats
from essay_scoring.columns import find_column, named_columns, require_column
from essay_scoring.command_line import Arguments
from essay_scoring.corpus import POOLED, essay_texts
from essay_scoring.errors import InputError, some
from essay_scoring.formats import WRITABLE, read_table, split_sheet, write_table
from essay_scoring.formats.workbook import check_fits_workbook
from essay_scoring.models import load_scorer, load_tokenizer, saved_scorer_config
from essay_scoring.progress import Progress
from essay_scoring.routing import route
from essay_scoring.run_folder import IDENTITY, PART_PREDICTIONS, PREDICTIONS, RUNS, model_identity, slug
from essay_scoring.runtime import on_main_process, resolve_precision
from essay_scoring.splits import digest
from essay_scoring.tables import Table
from modeling_aes import SCORE_FIELDS

logger = logging.getLogger(__name__)

ESSAYS_PER_CALL = 32  # few enough for an early estimate of the time left
UNROUTED = {"flags": ["other_prompt"]}


@dataclass
class NewEssays:
    table: Table
    texts: list[str]
    rows_by_prompt: dict[str, list[int]]


def read_new_essays(args: Arguments, prompts: list[str]) -> NewEssays:
    """Read `--predict_file` for scorers of these prompts, and check that the scores have somewhere to go."""
    table, data = read_table(str(args.run.predict_file)), args.data
    _check_no_clash(table, SCORE_FIELDS)
    if args.run.predictions_file:
        _check_destination(Path(args.run.predictions_file), args)
        if args.run.predictions_file.lower().endswith(".xlsx"):
            check_fits_workbook(table)

    def named(name: str | None) -> str | None:
        # In a run that trains, the column flags describe the training data, and this file may differ.
        return name if name and (args.only_uses_scorer or named_columns(table, name)) else None

    texts = essay_texts(table, require_column(table, "text", named(data.text_column)))
    key = find_column(table, "id", named(data.id_column))
    if key is not None and (repeated := repeats(map(identifier, table.column(key)))):
        logger.warning(f"{table.name}: {len(repeated)} ids occur more than once: {some(repeated)}.")
    column = None if prompts == [POOLED] else find_column(table, "prompt", named(data.prompt_column))
    return NewEssays(table, texts, route(table, column, prompts, data.prompt not in (None, "all")))


def _check_no_clash(table: Table, fields: Sequence[str]) -> None:
    if clashes := [name for name in fields if name in table.columns]:
        raise InputError(f"{table.name} already has the column {clashes[0]}. Rename or remove it.")


def _check_destination(path: Path, args: Arguments) -> None:
    if path.suffix.lower() not in WRITABLE or path.is_dir():
        raise InputError(f"{path} must be a file whose name ends in {' or '.join(WRITABLE)}.")
    data = args.data
    inputs = [args.run.predict_file, data.data_file, data.train_file, data.validation_file, data.test_file]
    for name, _ in (split_sheet(str(name)) for name in [*inputs, *asap.DEFAULT_FILES, asap.sample_file()] if name):
        if path.exists() and name.exists() and path.samefile(name):
            raise InputError(f"The scores would overwrite the input {name}. Choose another --predictions_file.")
    if data.dataset_name and path.resolve().is_relative_to(Path(data.dataset_name).resolve()):
        raise InputError(f"{path} is inside the data set {data.dataset_name}. Choose another --predictions_file.")
    if path.name in PART_PREDICTIONS.values():
        raise InputError(f"{path.name} is the name of a run's own file. Choose another --predictions_file.")
    in_saved_model = (path.parent / IDENTITY).exists() and (path.parent / "config.json").exists()
    in_source = path.resolve().is_relative_to(Path(args.model.model_name_or_path).resolve())
    if in_source or (args.only_uses_scorer and in_saved_model):
        raise InputError(f"{path} is in a model's folder, which may be shared or uploaded. Put the scores elsewhere.")


def score_new_essays(args: Arguments, essays: NewEssays, sources: dict[str, str], folder: Path | None = None) -> None:
    """Write the user's table with the scores added. `folder` is that of the run that trained the scorers, if any."""
    table = essays.table
    precision = resolve_precision(args.run.precision or "fp32", args.training.device)
    if folder is None:
        settings = digest([list(map(model_identity, sources.values())), table.sha256, precision, vars(args.data)])
        folder = Path(args.given.get("output_dir") or RUNS / f"scores-{slug(Path(table.name).stem)}-{settings[:8]}")
    destination = Path(args.run.predictions_file or folder / PREDICTIONS)
    _check_destination(destination, args)
    configs = filter(None, map(saved_scorer_config, sources.values()))
    fields = list(dict.fromkeys(name for config in configs for name in config.score_fields))
    _check_no_clash(table, fields)

    routed = [row for rows in essays.rows_by_prompt.values() for row in rows]
    progress = Progress("Scoring", sum(len(essays.texts[row]) for row in routed) / args.training.world_size)
    scores: dict[int, dict[str, Any]] = {}
    for prompt, rows in essays.rows_by_prompt.items():
        if rows:
            logger.info(f"Scoring {len(rows):,} essays with {sources[prompt]}.")
            scores |= _score_rows(args, essays, rows, sources[prompt], precision, progress)

    if empty := [row for row, score in scores.items() if score["predicted_score"] is None]:
        logger.warning(f"{table.name}: {len(empty)} essays are empty and get no score, on {table.listing(empty)}.")
    if flagged := [score["flags"] for score in scores.values() if score["flags"]]:
        counts = Counter(name for flags in flagged for name in flags).most_common()
        logger.warning(f"A person should read {len(flagged):,} flagged essays: {some(f'{n} {x}' for x, n in counts)}.")
    output = [[*cells, *_added_cells(scores.get(row, UNROUTED), fields)] for row, cells in enumerate(table.rows)]
    on_main_process(lambda: write_table(destination, [*table.columns, *fields], output))
    logger.info(f"Wrote {len(output):,} rows, with {len(scores) - len(empty):,} scores, to {destination}")


def _added_cells(score: dict[str, Any], fields: list[str]) -> list[object]:
    return [";".join(score[name]) if name == "flags" else score.get(name) for name in fields]


def _score_rows(
    args: Arguments, essays: NewEssays, rows: list[int], source: str, precision: str, progress: Progress
) -> dict[int, dict[str, Any]]:
    training = args.training
    model, tokenizer = load_scorer(source).to(training.device), load_tokenizer(source)  # type: ignore[arg-type]
    record = model.config.trained_on or {}
    if record.get("data_kind") == "sample":
        logger.warning("This model was trained on the model-written SAMPLE. Do not mark real essays with it.")
    if record.get("unfit"):
        logger.warning(record["unfit"])
    share = sorted(rows, key=lambda row: -len(essays.texts[row]))[training.process_index :: training.world_size]
    size = min(ESSAYS_PER_CALL, training.per_device_eval_batch_size)
    scored: list[tuple[int, dict[str, Any]]] = []
    cut: list[int] = []
    for start in range(0, len(share), size):
        batch = share[start : start + size]
        texts = [essays.texts[row] for row in batch]
        scored += zip(batch, model.score(texts, tokenizer, precision), strict=True)
        if not model.config.whole_essay:
            cut += [row for row, essay in zip(batch, model.encode(texts, tokenizer), strict=True) if essay.truncated]
        progress(sum(map(len, texts)))
    if cut := gather_object(cut):
        notice = f"{len(cut)} essays were cut to {model.config.window_size} tokens"
        logger.warning(f"{essays.table.name}: {notice}, on {essays.table.listing(cut)}.")
    return dict(gather_object(scored))
