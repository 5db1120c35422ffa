"""Scoring a file of new essays with a saved scorer."""

import logging
from dataclasses import dataclass
from pathlib import Path

from accelerate.utils import gather_object

from essay_scoring import asap
from essay_scoring.columns import find_column, identifier, require_column
from essay_scoring.command_line import Arguments
from essay_scoring.corpus import POOLED
from essay_scoring.errors import InputError, some
from essay_scoring.files import write_table
from essay_scoring.models import load_scorer, load_tokenizer
from essay_scoring.progress import Progress
from essay_scoring.run_folder import IDENTITY, PREDICTIONS, RUNS, TEST_PREDICTIONS, model_identity, slug
from essay_scoring.runtime import on_main_process, resolve_precision
from essay_scoring.splits import digest
from essay_scoring.tables import Table, read_table

logger = logging.getLogger(__name__)

ADDED_COLUMNS = ("predicted_score", "continuous_score")
ESSAYS_PER_CALL = 32  # few enough for an early estimate of the time left


@dataclass
class NewEssays:
    table: Table
    texts: dict[int, str]  # by row; the rows of other prompts are left out


def read_new_essays(args: Arguments, prompt: str) -> NewEssays:
    """Read `--predict_file` for a model of this prompt, and check that the scores have somewhere to go."""
    table = read_table(Path(str(args.run.predict_file)))
    if clashes := [name for name in ADDED_COLUMNS if name in table.columns]:
        raise InputError(f"{table.path} already has the column {clashes[0]}. Rename or remove it.")
    if args.run.predictions_file:
        _check_destination(Path(args.run.predictions_file), args)
    text = require_column(table, "text", args.data.text_column)
    rows = list(range(len(table.rows)))
    if prompt != POOLED and args.data.prompt not in (None, prompt):
        raise InputError(f"This model scores prompt {prompt}, not --prompt {args.data.prompt}.")
    # In a run that trains, --prompt_column describes the training data, and this file need not have it.
    named = args.data.prompt_column if args.only_scores or args.data.prompt_column in table.columns else None
    if prompt != POOLED and (column := find_column(table, "prompt", named)) is not None:
        others = [row for row in rows if identifier(table.rows[row][column]) != prompt]
        if others and (args.data.prompt is None or len(others) == len(rows)):
            raise InputError(
                f"{table.where(others[0])}: the essay is for prompt {table.rows[others[0]][column][:40]!r}, and the "
                f"model for prompt {prompt!r}. With --prompt, that prompt's rows are scored and the rest left blank."
            )
        if others:
            logger.warning(f"{table.path}: {len(others)} essays are for other prompts, and get no score.")
        rows = sorted(set(rows) - set(others))
    return NewEssays(table, {row: table.rows[row][text] for row in rows})


def _check_destination(path: Path, args: Arguments) -> None:
    if path.suffix.lower() not in (".csv", ".tsv") or path.is_dir():
        raise InputError(f"{path} must be a file whose name ends in .csv or .tsv.")
    data = args.data
    inputs = [args.run.predict_file, data.data_file, data.train_file, data.validation_file, data.test_file]
    for name in map(str, [*filter(None, inputs), *asap.DEFAULT_FILES, asap.sample_file()]):
        if path.exists() and Path(name).exists() and path.samefile(name):
            raise InputError(f"The scores would overwrite the input {name}. Choose another --predictions_file.")
    if path.name == TEST_PREDICTIONS:
        raise InputError(f"{TEST_PREDICTIONS} is the name of a run's own file. Choose another --predictions_file.")
    in_saved_model = (path.parent / IDENTITY).exists() and (path.parent / "config.json").exists()
    in_source = path.resolve().is_relative_to(Path(args.model.model_name_or_path).resolve())
    if in_source or (args.only_scores and in_saved_model):
        raise InputError(f"{path} is in a model's folder, which may be shared or uploaded. Put the scores elsewhere.")


def score_new_essays(args: Arguments, essays: NewEssays, source: str, folder: Path | None = None) -> None:
    """Write the user's table with the scores added. `folder` is that of the run that trained the model, if any."""
    training, table = args.training, essays.table
    precision = resolve_precision(args.run.precision or "fp32", training.device)
    if folder is None:
        settings = digest([model_identity(source), table.sha256, precision, vars(args.data)])
        folder = Path(args.given.get("output_dir") or RUNS / f"scores-{slug(table.path.stem)}-{settings[:8]}")
    destination = Path(args.run.predictions_file or folder / PREDICTIONS)
    _check_destination(destination, args)

    model, tokenizer = load_scorer(source).to(training.device), load_tokenizer(source)  # type: ignore[arg-type]
    record = model.config.trained_on or {}
    if record.get("data_kind") == "sample":
        logger.warning("This model was trained on the model-written SAMPLE. Do not mark real essays with it.")
    if record.get("unfit"):
        logger.warning(record["unfit"])
    rows = sorted(essays.texts, key=lambda row: -len(essays.texts[row]))[training.process_index :: training.world_size]
    progress = Progress("Scoring", sum(len(essays.texts[row]) for row in rows))
    size = min(ESSAYS_PER_CALL, training.per_device_eval_batch_size)
    scored: list[tuple[int, dict]] = []
    cut: list[int] = []
    for start in range(0, len(rows), size):
        batch = rows[start : start + size]
        texts = [essays.texts[row] for row in batch]
        scored += zip(batch, model.score(texts, tokenizer, precision), strict=True)
        if not model.config.whole_essay:
            cut += [row for row, essay in zip(batch, model.encode(texts, tokenizer), strict=True) if essay.truncated]
        progress(sum(map(len, texts)))
    scores = dict(gather_object(scored))

    empty = [row for row, score in scores.items() if score["predicted_score"] is None]
    cut_notice = f"were cut to {model.config.window_size} tokens"
    for affected, notice in ((empty, "are empty and get no score"), (gather_object(cut), cut_notice)):
        if affected:
            lines = some(sorted(table.lines[row] for row in affected))
            logger.warning(f"{table.path}: {len(affected)} essays {notice}, on lines {lines}.")
    output = [[*cells, *map(scores.get(row, {}).get, ADDED_COLUMNS)] for row, cells in enumerate(table.rows)]
    on_main_process(lambda: write_table(destination, [*table.columns, *ADDED_COLUMNS], output))
    logger.info(f"Wrote {len(scores) - len(empty):,} scores to {destination}")
