"""Scored essays, from the user's files to `datasets.Dataset`."""

import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from datasets import Dataset

from essay_scoring import asap
from essay_scoring.arguments import DataArguments
from essay_scoring.columns import find_column, identifier, require_column
from essay_scoring.errors import InputError, some
from essay_scoring.scale import Scale, infer_scale
from essay_scoring.tables import ASAP_FILE_NAME, Table, parse_number, read_table

logger = logging.getLogger(__name__)

POOLED = "pooled"  # stands for the prompt of a model that covers every prompt in its data


@dataclass
class Corpus:
    """`essays` has the columns id, prompt, text, score, where (file and line) and part (the flag that named it)."""

    essays: Dataset
    name: str
    kind: str  # "asap" (Kaggle's file), "asap-modified" (its layout, other bytes), "sample" or "other"
    checksums: dict[str, str]

    def official_scale(self, prompt: str) -> Scale | None:
        return asap.SCALES.get(prompt) if self.kind != "other" else None


def load_corpus(args: DataArguments) -> Corpus:
    named = {"train": args.train_file, "validation": args.validation_file, "test": args.test_file}
    paths = {part: Path(path) for part, path in named.items() if path} or {"data": _data_file(args)}
    tables = {part: read_table(path) for part, path in paths.items()}
    rows = [{**row, "part": part} for part, table in tables.items() for row in _scored_rows(table, args)]
    first = next(iter(tables.values()))
    kind = _kind(first, args)
    if kind == "sample":
        logger.warning(asap.SAMPLE_NOTICE)
    elif kind == "asap-modified":
        if first.path.name == ASAP_FILE_NAME and asap.is_cut_off(rows[0]["text"], [row["prompt"] for row in rows]):
            raise InputError(
                f"{first.path} is cut off: it ends at line {first.lines[-1]}, with {len(first.rows):,} of ASAP's "
                f"{asap.ESSAYS:,} essays. Download it again or, if you meant to use a part of it, rename it."
            )
        logger.warning(
            f"{first.path} differs from Kaggle's ASAP file: it has {len(first.rows):,} essays and SHA-256 "
            f"{first.sha256}, not {asap.ESSAYS:,} and {asap.SHA256}. Its figures may not compare with published ones."
        )
    if repeated := [key for (_, key), count in Counter((row["part"], row["id"]) for row in rows).items() if count > 1]:
        logger.warning(f"{len(repeated)} ids occur more than once: {some(repeated)}.")
    logger.info(f"Read {len(rows):,} scored essays.")
    name = first.path.stem if kind == "other" else kind
    return Corpus(Dataset.from_list(rows), name, kind, {part: table.sha256 for part, table in tables.items()})


def _data_file(args: DataArguments) -> Path:
    if args.data_file:
        return Path(args.data_file)
    return next((path for path in asap.DEFAULT_FILES if path.exists()), asap.sample_file())


def _kind(table: Table, args: DataArguments) -> str:
    columns = [name.lower() for name in table.columns]
    other_score = args.score_column and args.score_column.lower() != asap.COLUMNS["score"]
    if other_score or not set(asap.COLUMNS.values()) <= set(columns):
        return "other"
    if table.sha256 == asap.SHA256:
        return "asap"
    ids = columns.index(asap.COLUMNS["id"])
    return "sample" if all(row[ids].startswith("sample-") for row in table.rows) else "asap-modified"


def _scored_rows(table: Table, args: DataArguments) -> list[dict[str, Any]]:
    text, score = require_column(table, "text", args.text_column), require_column(table, "score", args.score_column)
    key, prompt = find_column(table, "id", args.id_column), find_column(table, "prompt", args.prompt_column)
    rows, unscored = [], []
    for position, cells in enumerate(table.rows):
        where = table.where(position)
        if not cells[score].strip():
            unscored.append(table.lines[position])
            continue
        if (value := parse_number(cells[score])) is None:
            raise InputError(f"{where}: the score {cells[score][:40]!r} is not a number.")
        if prompt is not None and not cells[prompt].strip() and not args.pool_prompts:
            raise InputError(f"{where}: the prompt is empty. Fill it in, or use --pool_prompts.")
        rows.append(
            {
                "id": f"line-{table.lines[position]}" if key is None else identifier(cells[key]),
                "prompt": "" if prompt is None else identifier(cells[prompt]),
                "text": cells[text],
                "score": value,
                "where": where,
            }
        )
    if not rows:
        raise InputError(f"{table.path}: the column {table.columns[score]!r} holds no scores.")
    if unscored:
        logger.warning(f"{table.path}: leaving out {len(unscored)} rows with no score, on lines {some(unscored)}.")
    return rows


def choose_prompts(corpus: Corpus, args: DataArguments) -> list[str]:
    """The prompts that get a model each."""
    prompts = sorted(corpus.essays.unique("prompt"), key=lambda name: (parse_number(name) or 0, name))
    if args.pool_prompts:
        if len({corpus.official_scale(prompt) for prompt in prompts}) > 1:
            raise InputError("--pool_prompts needs one rubric, and ASAP's prompts have several. Use --prompt all.")
        return [POOLED]
    if corpus.kind == "sample" and args.prompt not in (None, *prompts):
        raise InputError(f"The sample stands in for prompt 1 alone, not for --prompt {args.prompt}. {asap.HOW_TO_GET}")
    if "" in prompts:
        if len(prompts) > 1 or args.prompt not in (None, "all"):
            raise InputError("A file has no prompt column. Name it with --prompt_column, or use --pool_prompts.")
        return [POOLED]
    if args.prompt is None and len(prompts) > 1:
        raise InputError(
            f"The data has {len(prompts)} prompts ({some(prompts)}). Use --prompt ID or --prompt all for one model "
            "each, or --pool_prompts for one model if they share a rubric."
        )
    if args.prompt in (None, "all"):
        return prompts
    if args.prompt not in prompts:
        raise InputError(f"The data has no prompt {args.prompt!r}. Its prompts are {some(prompts, 30)}.")
    return [args.prompt]


def choose_scale(corpus: Corpus, essays: Dataset, args: DataArguments) -> Scale:
    """The scale of these essays: as the flags give it, else ASAP's official one, else inferred from their scores."""
    official = corpus.official_scale(essays[0]["prompt"])
    if official and not args.score_range:
        return infer_scale([], [official.low, official.high], args.score_step or official.step)
    return infer_scale(essays["score"][:], args.score_range, args.score_step)


def check_scores(essays: Dataset, scale: Scale) -> None:
    for score, where in zip(essays["score"][:], essays["where"][:], strict=True):
        if score not in scale:
            raise InputError(f"{where}: the score {score:g} is outside the scale, {scale}.")
