"""Scored essays, from the user's files to `datasets.Dataset`."""

import json
import logging
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from datasets import Dataset

from essay_scoring.data import asap
from essay_scoring.data.cells import folded, identifier, is_missing, natural_order, repeats, spelt_as_in
from essay_scoring.data.columns import find_column, listed_columns, require_column
from essay_scoring.data.formats import read_table
from essay_scoring.data.formats.hub_dataset import read_dataset
from essay_scoring.data.scales import infer_scale
from essay_scoring.data.settings import DataSettings, Source
from essay_scoring.data.tables import Table
from essay_scoring.data.trait_marks import add_traits
from essay_scoring.errors import InputError, some
from essay_scoring.files import digest
from essay_scoring.model.scale import ScoreScale
from essay_scoring.model.text import MAX_ESSAY_CHARACTERS

logger = logging.getLogger(__name__)

COLUMNS = {"id", "prompt", "text", "score", "raters", "groups", "traits", "where", "part"}
MAX_GROUPS = 100


@dataclass
class Corpus:
    """`essays` has the columns id, prompt, text, score, raters, groups, traits, where (file and line) and part.

    `part` is "data" if the essays are to be divided into folds, and otherwise train, validation or test.
    """

    essays: Dataset
    name: str
    kind: str  # "asap" (Kaggle's file), "asap-modified" (its layout, other bytes), "sample" or "other"
    checksums: dict[str, str]
    group_names: list[str]
    trait_names: list[str]
    unscored_rows: int
    repeated_ids: int
    is_whole: bool = True  # unless it came back as a Dataset, from which rows may have been dropped

    def to_dataset(self) -> Dataset:
        """The essays, with the other facts in their description, which `filter`, `map` and the like keep."""
        essays = self.essays.select(range(len(self.essays)))
        essays.info.description = json.dumps({name: value for name, value in vars(self).items() if name != "essays"})
        return essays

    @classmethod
    def from_dataset(cls, essays: object) -> "Corpus | None":
        if (
            not isinstance(essays, Dataset)
            or COLUMNS - set(essays.column_names)
            or essays.description[:8] != '{"name":'
        ):
            return None
        facts, content = json.loads(essays.description), digest(essays.with_format(None).to_dict())
        facts |= {"checksums": dict.fromkeys(facts["checksums"], content), "is_whole": False}
        return cls(essays.with_format(None), **facts)

    @property
    def is_divided(self) -> bool:
        return "data" not in self.checksums

    def official_scale(self, prompt: str) -> ScoreScale | None:
        return asap.SCALES.get(prompt) if self.kind != "other" else None


def load_corpus(settings: DataSettings) -> Corpus:
    if loaded := Corpus.from_dataset(settings.data_file):
        if reading := [name for name, value in vars(settings).items() if value and "_column" in name]:
            raise InputError(f"These essays are already read. Give `{reading[0]}` to load_essays.")
        return loaded
    parts = _read_parts(settings)
    tables = [(part, table) for part, listed in parts.items() for table in listed]
    first = tables[0][1]
    rows = [
        {**row, "part": part, "table": number}
        for number, (part, table) in enumerate(tables)
        for row in _scored_rows(table, settings)
    ]
    spellings: dict[str, str] = {}
    for row in rows:
        row["prompt"] = spellings.setdefault(folded(row["prompt"]), row["prompt"])
    kind = _kind(first, settings)
    if kind == "sample":
        logger.warning(asap.SAMPLE_NOTICE)
    elif kind == "asap-modified":
        _check_modified_asap(first, rows)
    trait_names = add_traits(rows, [table for _, table in tables], settings, is_asap=kind.startswith("asap"))
    if repeated := repeats(row["id"] for row in rows if row["has_id"]):
        logger.warning(f"{len(repeated)} ids occur more than once: {some(repeated)}. Every row is kept.")
    logger.info(f"Read {len(rows):,} scored essays.")
    return Corpus(
        essays=Dataset.from_list(rows).remove_columns(["has_id", "table", "row"]),
        name=Path(settings.dataset_name or first.name).stem if kind == "other" else kind,
        kind=kind,
        checksums={part: "+".join(table.sha256 for table in listed) for part, listed in parts.items()},
        group_names=[first.columns[i] for i in listed_columns(first, "group_columns", settings.group_columns or [])],
        trait_names=trait_names,
        unscored_rows=sum(len(table.rows) for _, table in tables) - len(rows),
        repeated_ids=len(repeated),
    )


def _read_parts(settings: DataSettings) -> dict[str, list[Table]]:
    if not settings.dataset_name:
        named = {"train": settings.train_file, "validation": settings.validation_file, "test": settings.test_file}
        return {part: [read_table(path)] for part, path in named.items() if path is not None} or {
            "data": [read_table(_data_file(settings))]
        }
    parts = read_dataset(settings.dataset_name, settings.dataset_config_name)
    if "test" in parts and not any(_has_scores(table, parts["train"][0], settings) for table in parts["test"]):
        logger.warning(f"{settings.dataset_name}: leaving out the test split, whose scores are withheld.")
        del parts["test"]
    return parts if len(parts) > 1 else {"data": parts["train"]}


def _has_scores(table: Table, train: Table, settings: DataSettings) -> bool:
    name = train.columns[require_column(train, "score", settings.score_column)]
    return name in table.columns and not all(map(is_missing, table.column(table.columns.index(name))))


def _check_modified_asap(table: Table, rows: list[dict[str, Any]]) -> None:
    if Path(table.name).name == asap.FILE_NAME and asap.is_cut_off(rows[0]["text"], [row["prompt"] for row in rows]):
        raise InputError(
            f"{table.name} is cut off: it ends at line {table.places[-1]}, with {len(table.rows):,} of ASAP's "
            f"{asap.ESSAYS:,} essays. Download it again or, if you meant to use a part of it, rename it."
        )
    logger.warning(
        f"{table.name} differs from Kaggle's ASAP file: it has {len(table.rows):,} essays and SHA-256 "
        f"{table.sha256}, not {asap.ESSAYS:,} and {asap.SHA256}. Its figures may not compare with published ones."
    )


def _data_file(settings: DataSettings) -> Source:
    if settings.data_file is not None:
        return settings.data_file
    return next((path for path in asap.DEFAULT_FILES if path.exists()), asap.sample_file())


def _kind(table: Table, settings: DataSettings) -> str:
    columns = [name.lower() for name in table.columns]
    other_score = settings.score_column and settings.score_column.lower() != asap.COLUMNS["score"]
    if other_score or not set(asap.COLUMNS.values()) <= set(columns):
        return "other"
    if table.sha256 == asap.SHA256:
        return "asap"
    ids = columns.index(asap.COLUMNS["id"])
    return "sample" if all(row[ids].startswith("sample-") for row in table.rows) else "asap-modified"


def essay_texts(table: Table, column: int) -> list[str]:
    texts = table.column(column)
    for row, text in enumerate(texts):
        if len(text) > MAX_ESSAY_CHARACTERS:
            raise InputError(
                f"{table.where(row)}: the essay has {len(text):,} characters, and the limit is "
                f"{MAX_ESSAY_CHARACTERS:,}. Shorten it or remove it."
            )
    return texts


def _scored_rows(table: Table, settings: DataSettings) -> list[dict[str, Any]]:
    texts = essay_texts(table, require_column(table, "text", settings.text_column))
    score = require_column(table, "score", settings.score_column)
    key, prompt = find_column(table, "id", settings.id_column), find_column(table, "prompt", settings.prompt_column)
    raters = listed_columns(table, "rater_columns", settings.rater_columns or [])
    groups = listed_columns(table, "group_columns", settings.group_columns or [])
    if len(raters) == 1:
        raise InputError("`rater_columns` needs two columns or more, each with one marker's scores.")
    for column in groups:
        if (count := len({folded(identifier(cell)) for cell in table.column(column)})) > MAX_GROUPS:
            name = table.columns[column]
            raise InputError(f"{table.name}: {name!r} has {count} values, and `group_columns` takes {MAX_GROUPS}.")
    rows, unscored = [], []
    for row, cells in enumerate(table.rows):
        if is_missing(cells[score]):
            unscored.append(row)
            continue
        if prompt is not None and not cells[prompt].strip() and not settings.pool_prompts:
            raise InputError(f"{table.where(row)}: the prompt is empty. Fill it in, or use `pool_prompts`.")
        has_id = key is not None and bool(cells[key].strip())
        rows.append(
            {
                "id": identifier(cells[key or 0]) if has_id else f"essay-{row + 1}",
                "has_id": has_id,
                "prompt": "" if prompt is None else identifier(cells[prompt]),
                "text": texts[row],
                "score": table.score(row, score),
                "raters": [math.nan if is_missing(cells[i]) else table.score(row, i) for i in raters],
                "groups": [identifier(cells[i]) for i in groups],
                "where": table.where(row),
                "row": row,
            }
        )
    if not rows:
        raise InputError(f"{table.name}: the column {table.columns[score]!r} holds no scores.")
    if unscored:
        logger.warning(f"{table.name}: leaving out {len(unscored)} rows with no score, on {table.listing(unscored)}.")
    return rows


def choose_prompts(corpus: Corpus, settings: DataSettings) -> list[str | None]:
    """The prompts that get a model each. None stands for one model that covers them all."""
    prompts = sorted(corpus.essays.unique("prompt"), key=natural_order)
    wanted = [spelt_as_in(prompts, name) for name in settings.named_prompts]
    if settings.pool_prompts:
        if len({str(corpus.official_scale(prompt)) for prompt in prompts}) > 1:
            raise InputError("`pool_prompts` needs one rubric, and ASAP's prompts have several. Use `prompt=all`.")
        return [None]
    if corpus.kind == "sample" and (others := [name for name in wanted if name not in prompts]):
        raise InputError(f"The sample stands in for prompt 1 alone, not for `prompt={others[0]}`. {asap.HOW_TO_GET}")
    if "" in prompts:
        if len(prompts) > 1 or wanted:
            raise InputError("A file has no prompt column. Name it with `prompt_column`, or use `pool_prompts`.")
        return [None]
    if not settings.prompt and len(prompts) > 1:
        raise InputError(
            f"The data has {len(prompts)} prompts ({some(prompts)}). Use `prompt=ID` or `prompt=all` for one model "
            "each, or `pool_prompts` for one model if they share a rubric."
        )
    for name in (name for name in wanted if name not in prompts):
        raise InputError(f"The data has no prompt {name!r}. Its prompts are {some(prompts, 30)}.")
    return list(dict.fromkeys(wanted or prompts))


def choose_scale(corpus: Corpus, essays: Dataset, settings: DataSettings) -> ScoreScale:
    """The scale of these essays: as the settings give it, else ASAP's official one, else inferred from their scores."""
    official = corpus.official_scale(essays[0]["prompt"])
    if official and not settings.score_range:
        return infer_scale([], [official.score_min, official.score_max], settings.score_step or official.score_step)
    return infer_scale(essays["score"][:], settings.score_range, settings.score_step)


def check_scores(essays: Dataset, scale: ScoreScale) -> None:
    for score, where in zip(essays["score"][:], essays["where"][:], strict=True):
        if score not in scale:
            raise InputError(f"{where}: the score {score:g} is outside the scale, {scale}.")
