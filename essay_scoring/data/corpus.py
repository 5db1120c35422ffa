"""Scored essays, from the user's files to `datasets.Dataset`."""

import json
import logging
import math
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from datasets import Dataset

from essay_scoring.data import asap
from essay_scoring.data.cells import folded, is_missing, natural_order, repeats, spelt_as_in
from essay_scoring.data.columns import require_column
from essay_scoring.data.formats import read_table
from essay_scoring.data.formats.hub_dataset import read_dataset
from essay_scoring.data.marks import grades_of
from essay_scoring.data.rows import Layout, mean_criteria, one_row_for_each_essay, without_strays
from essay_scoring.data.rubric import Rubric
from essay_scoring.data.rubric_files import read_rubric
from essay_scoring.data.scales import exact_thirds, infer_scale, scale_mismatch
from essay_scoring.data.settings import DataSettings, Source
from essay_scoring.data.tables import Table
from essay_scoring.data.trait_marks import add_traits
from essay_scoring.errors import InputError, some
from essay_scoring.files import digest
from essay_scoring.reading.scale import Grades, ScoreScale

logger = logging.getLogger(__name__)

COLUMNS = {"id", "name", "prompt", "text", "score", "raters", "groups", "traits", "where", "part"}


@dataclass
class Corpus:
    """`essays` has the columns id, name, prompt, text, score, raters, groups, traits, where (file and line) and part.

    `part` is "data" if the essays are to be divided into folds, and otherwise train, validation or test. With a
    rubric or several markers there is also `marks`, with what each marker gave.
    """

    essays: Dataset
    name: str
    kind: str  # "asap" (Kaggle's file), "asap-modified" (its layout, other bytes), "sample" or "other"
    checksums: dict[str, str]
    group_names: list[str]
    trait_names: list[str]
    unscored_rows: int
    repeated_ids: int
    columns: dict[str, str] = field(default_factory=dict)  # the user's name for each role
    grades: Grades = None
    strays: list[str] = field(default_factory=list)  # a notice for each mark that was left out
    unmarked: list[dict[str, str]] = field(default_factory=list)  # the prompt and text of each essay with no mark
    is_whole: bool = True  # unless it came back as a Dataset, from which rows may have been dropped
    rubric: dict[str, Any] | None = None  # as a record; its criteria are the traits
    given_marks: list[float] = field(default_factory=list)  # those in use, if some scores are markers' means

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
    def sha256(self) -> str:
        return digest(self.checksums)

    @property
    def has_markers(self) -> bool:
        return "marker" in self.columns

    @property
    def is_divided(self) -> bool:
        return "data" not in self.checksums

    def official_scale(self, prompt: str) -> ScoreScale | None:
        return asap.SCALES.get(prompt) if self.kind != "other" else None


def load_corpus(settings: DataSettings) -> Corpus:
    if loaded := Corpus.from_dataset(settings.data_file):
        given = [name for name, value in vars(settings).items() if value is not None]
        reading = [name for name in given if "_column" in name or name == "rubric_file"]
        if reading:
            raise InputError("These essays are already read.", hint=f"Give `{reading[0]}` to load_essays.")
        return loaded
    parts = _read_parts(settings)
    rubric = None if settings.rubric_file is None else read_rubric(settings.rubric_file)
    for criterion in rubric.criteria if rubric and not isinstance(settings.rubric_file, Rubric) else ():
        ends = f"from {criterion.levels[0].name!r} up to {criterion.levels[-1].name!r}"
        logger.info(f"{criterion.title} takes {criterion.marks_in_words}, {ends}, and is worth {criterion.worth:g}.")
    layouts = [
        (part, Layout.of(table.of_pupils(), settings, rubric)) for part, listed in parts.items() for table in listed
    ]
    first, tables = layouts[0][1], [layout.table for _, layout in layouts]
    cells = (cell for _, layout in layouts for column in layout.scores for cell in layout.table.column(column))
    grades = None if rubric else grades_of(cells, settings.grades)
    rows = [
        {**row, "part": part, "table": number}
        for number, (part, layout) in enumerate(layouts)
        for row in layout.rows(grades, settings.pool_prompts)
    ]
    spellings: dict[str, str] = {}
    for row in rows:
        row["prompt"] = spellings.setdefault(folded(row["prompt"]), row["prompt"])
    if settings.marker_column:
        rows = one_row_for_each_essay(rows)
    unmarked = [
        {"prompt": row["prompt"], "text": row["text"]}
        for row in rows
        if math.isnan(row["score"]) and row["text"].strip()
    ]
    rows = [row for row in rows if not math.isnan(row["score"])]
    kind, are_means = _kind(first.table, settings), any(len(row["marks"]) > 1 for row in rows)
    strays: list[str] = []
    if kind == "sample":
        logger.warning(asap.SAMPLE_NOTICE)
    elif kind == "asap-modified":
        _check_modified_asap(first.table, rows)
    elif isinstance(grades, list):
        logger.info(f"From lowest to highest, the marks are {' '.join(grades)}. To change that, give `grades`.")
    elif kind == "other" and not rubric:
        rows, strays = without_strays(rows, settings, are_means)
    for notice in strays:
        logger.warning(notice)
    if rubric:
        trait_names = [criterion.name for criterion in rubric.criteria]
        rows = [row | {"traits": mean_criteria(row["marks"], rubric)} for row in rows]
    else:
        trait_names = add_traits(rows, tables, settings, is_asap=kind.startswith("asap"))
    if grades and "grade" in trait_names:
        raise InputError("Beside marks that are grades, a trait cannot be named 'grade'. Rename it.")
    if repeated := repeats(row["id"] for row in rows if row["has_id"]):
        logger.warning(f"{len(repeated)} ids occur more than once: {some(repeated)}. Every row is kept.")
    logger.info(f"Read {len(rows):,} scored essays.")
    unneeded = ["has_id", "table", "row", *([] if rubric or are_means or settings.marker_column else ["marks"])]
    given_marks = exact_thirds([mark["score"] for row in rows for mark in row["marks"]]) if are_means else []
    return Corpus(
        essays=Dataset.from_list(rows).remove_columns(unneeded),
        name=Path(settings.dataset_name or first.table.name).stem if kind == "other" else kind,
        kind=kind,
        checksums={part: "+".join(table.sha256 for table in listed) for part, listed in parts.items()},
        group_names=[first.table.columns[i] for i in first.groups],
        trait_names=trait_names,
        unscored_rows=sum(len(table.rows) for table in tables) - len(rows),
        repeated_ids=len(repeated),
        columns=first.titles,
        grades=grades,
        strays=strays,
        unmarked=unmarked,
        rubric=rubric.record() if rubric else None,
        given_marks=sorted(set(given_marks)),
    )


def _read_parts(settings: DataSettings) -> dict[str, list[Table]]:
    if not settings.dataset_name:
        named = {"train": settings.train_file, "validation": settings.validation_file, "test": settings.test_file}
        return {part: [read_table(path, settings.encoding)] for part, path in named.items() if path is not None} or {
            "data": [read_table(_data_file(settings), settings.encoding)]
        }
    parts = read_dataset(settings.dataset_name, settings.dataset_config_name, settings.encoding, settings.cache_dir)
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
    if settings.rubric_file is not None or settings.marker_column:
        return "other"
    other_score = settings.score_column and settings.score_column.lower() != asap.COLUMNS["score"]
    if other_score or not set(asap.COLUMNS.values()) <= set(columns):
        return "other"
    if table.sha256 == asap.SHA256:
        return "asap"
    ids = columns.index(asap.COLUMNS["id"])
    return "sample" if all(row[ids].startswith("sample-") for row in table.rows) else "asap-modified"


def choose_prompts(corpus: Corpus, settings: DataSettings) -> list[str | None]:
    """The prompts that get a model each. None stands for one model that covers them all."""
    prompts = sorted(set(corpus.essays["prompt"][:]), key=natural_order)  # `unique` may draw a progress bar
    wanted = [spelt_as_in(prompts, name) for name in settings.named_prompts]
    if settings.pool_prompts:
        if len({str(corpus.official_scale(prompt)) for prompt in prompts}) > 1:
            raise InputError(
                "`pool_prompts` needs one rubric, and ASAP's prompts have several.", hint="Use `prompt=all`."
            )
        by_prompt = defaultdict(list)
        for prompt, score in zip(corpus.essays["prompt"][:], corpus.essays["score"][:], strict=True):
            by_prompt[prompt].append(score)
        if mismatch := scale_mismatch(by_prompt):
            if not (settings.score_range or settings.grades):
                raise InputError(
                    f"{mismatch} Pooled, different scales would flatter every figure.",
                    hint="Use `prompt=all` for a model each or, if they do share one scale, give it as `score_range`.",
                )
            logger.warning(f"{mismatch} If their scales differ, the pooled figures flatter the scorer.")
        return [None]
    unknown = [name for name in wanted if name not in prompts]
    if corpus.kind == "sample" and unknown:
        raise InputError(f"The sample stands in for prompt 1 alone, not for `prompt={unknown[0]}`. {asap.HOW_TO_GET}")
    if "" in prompts:
        if len(prompts) > 1 or wanted:
            raise InputError(
                "A file has no prompt column.", hint="Name it with `prompt_column`, or use `pool_prompts`."
            )
        return [None]
    if not settings.prompt and len(prompts) > 1:
        raise InputError(
            f"The data has {len(prompts)} prompts ({some(prompts)}).",
            hint="Use `prompt=ID` or `prompt=all` for one model each, or `pool_prompts` for one model if "
            "they share a rubric.",
        )
    if unknown:
        raise InputError(f"The data has no prompt {unknown[0]!r}. Its prompts are {some(prompts, 30)}.")
    return list(dict.fromkeys(wanted or prompts))


def choose_scale(corpus: Corpus, essays: Dataset, settings: DataSettings) -> ScoreScale:
    """The scale of these essays: as the settings give it, else ASAP's official one, else inferred from their scores."""
    official, rubric = corpus.official_scale(essays[0]["prompt"]), Rubric.from_record(corpus.rubric)
    if rubric:
        return infer_scale([*essays["score"][:], *rubric.scale.scores])
    if isinstance(corpus.grades, list):
        if settings.score_range:
            raise InputError("`score_range` is for numbers.", hint="Give the scale of these marks as `grades`.")
        return infer_scale([*essays["score"][:], 2], [1, len(corpus.grades)]) if corpus.grades[1:] else ScoreScale(1, 1)
    if official and not settings.score_range:
        return infer_scale([], [official.score_min, official.score_max], settings.score_step or official.score_step)
    return infer_scale(essays["score"][:], settings.score_range, settings.score_step)


def scale_to_give(scale: ScoreScale, corpus: Corpus, settings: DataSettings) -> ScoreScale:
    """Whole marks stay whole, although two markers' mean may lie between them."""
    rubric = Rubric.from_record(corpus.rubric)
    if rubric:
        return rubric.scale
    if not corpus.given_marks or settings.score_step:  # which may be that of the means
        return scale
    marks = infer_scale(corpus.given_marks)
    step = min(marks.score_step, 1) if settings.score_range or corpus.grades else marks.score_step
    steps_down = math.floor(round((scale.score_min - marks.score_min) / step, 6))
    steps_up = math.ceil(round((scale.score_max - marks.score_min) / step, 6))
    return ScoreScale(marks.score_min + steps_down * step, marks.score_min + steps_up * step, step)


def scale_to_measure(scale: ScoreScale, corpus: Corpus, essays: Dataset) -> ScoreScale:
    """Return the scale for measuring a scorer that marks on `scale`. It also holds any means between those marks."""
    means = [score for score in essays["score"][:] if scale.score_min <= score <= scale.score_max]
    are_between = corpus.given_marks and all(mark in scale for mark in corpus.given_marks if mark in means)
    finer = infer_scale([*means, *scale.scores]) if are_between else scale
    check_scores(essays, finer)
    return finer


def check_scores(essays: Dataset, scale: ScoreScale) -> None:
    for score, where in zip(essays["score"][:], essays["where"][:], strict=True):
        if score not in scale:
            raise InputError(f"{where}: the score {score:g} is outside the scale, {scale}.")


def check_grades(corpus: Corpus, grades: Grades) -> None:
    """A grade's number is its place in an order, so a scorer can be measured only on marks in its own."""
    if corpus.grades and corpus.grades != grades:
        known = (
            f"the grades {some(grades, 20)}" if isinstance(grades, list) else (grades or "numbers").replace("{}", "N")
        )
        raise InputError(f"The marks of {corpus.name} are not written as the scorer's are, which gives {known}.")


def for_prompts(essays: Dataset, prompts: list[str | None]) -> Dataset:
    """Select these prompts' essays. None stands for every prompt."""
    if None in prompts:
        return essays
    return essays.select([row for row, prompt in enumerate(essays["prompt"][:]) if prompt in prompts])


def essays_of(corpus: Corpus, settings: DataSettings, one_model: bool = False) -> Dataset:
    """The essays of the prompts asked for."""
    prompts = choose_prompts(corpus, settings)
    if one_model and len(prompts) > 1:
        raise InputError("A scorer is for one `prompt`, or with `pool_prompts` for several that share a rubric.")
    return for_prompts(corpus.essays, prompts)


def load_essays(source: Source, **settings: Any) -> Dataset:
    """Marked essays, with the columns id, prompt, text and score. `settings` are fields of DataSettings."""
    data = DataSettings.of(source, **settings)
    corpus = load_corpus(data)
    if data.named_prompts:
        corpus.essays = essays_of(corpus, data)
    return corpus.to_dataset()
