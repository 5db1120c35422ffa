"""Which essays to read, and how."""

import math
from dataclasses import dataclass, fields
from typing import Any, TypeAlias

from essay_scoring.errors import InputError
from essay_scoring.settings import check_range, setting

Source: TypeAlias = Any  # a path, a DataFrame, a Dataset or a list of dicts

FEWEST_FOLDS = 3
SAMPLE_LIMITS = {"train": "max_train_samples", "validation": "max_eval_samples", "test": "max_predict_samples"}
ADDED_LATER = ("num_folds", "rubric_file", "marker_column", "cache_dir", *SAMPLE_LIMITS.values())
NEEDS = {"validation_file": "train_file", "dataset_config_name": "dataset_name"}
EXCLUSIVE = [
    *(("train_file", other) for other in ("data_file", "dataset_name", "folds_dir")),
    ("data_file", "dataset_name"),
    ("prompt", "pool_prompts"),
    *(("num_folds", other) for other in ("folds_dir", "train_file", "unseen_prompt")),
    *(("rubric_file", other) for other in ("trait_columns", "trait_files", "score_column", "score_range", "grades")),
    *(("rubric_file", other) for other in ("score_step", "unseen_prompt")),
    ("marker_column", "rater_columns"),
    *(("test_file", other) for other in ("data_file", "dataset_name")),
    *(("unseen_prompt", other) for other in ("prompt", "pool_prompts", "train_file", "folds_dir")),
    *(("unseen_prompt", other) for other in SAMPLE_LIMITS.values()),
]


@dataclass
class DataSettings:
    data_file: Source | None = setting(
        None, "Scored essays: CSV, TSV, a workbook, JSONL or Parquet. Default: ASAP, or a sample."
    )
    dataset_name: str | None = setting(None, "Scored essays as a data set on the Hub, or a local folder of one.")
    dataset_config_name: str | None = setting(None, "The configuration of `dataset_name`.")
    train_file: Source | None = setting(None, "Training essays, for a split of your own.")
    validation_file: Source | None = setting(None, "Validation essays. Default: a fifth of `train_file`.")
    test_file: Source | None = setting(None, "Test essays. Alone, it measures a saved scorer on all of them.")
    prompt: list[str] | None = setting(None, "The prompts to train for, or 'all'. Each gets a model.")
    pool_prompts: bool = setting(False, "Train one model for many prompts on one rubric.")
    unseen_prompt: str | None = setting(None, "Train for this prompt on the other prompts' marks, and none of its own.")
    fold: str = setting("0", "The fold, or 'all'. Default: 0, or leave-one-out for under 500 marks of your own.")
    folds_dir: str | None = setting(None, "Id lists. Default: data/folds for ASAP if it exists, else seeded folds.")
    text_column: str | None = setting(None, "Default: detected from the header.")
    score_column: str | None = setting(None, "Default: detected from the header.")
    id_column: str | None = setting(None, "Default: detected from the header.")
    prompt_column: str | None = setting(None, "Default: detected from the header.")
    score_range: list[float] | None = setting(None, "The lowest and the highest score. Default: ASAP's, or inferred.")
    score_step: float | None = setting(None, "The gap between scores. Default: ASAP's, or inferred.")
    grades: list[str] | None = setting(None, "The marks from lowest to highest, where their order is not plain.")
    encoding: str | None = setting(None, "Of text files, such as cp1251. Default: detected.")
    rater_columns: list[str] | None = setting(None, "Two or more markers' own scores, for the report.")
    group_columns: list[str] | None = setting(None, "Columns such as gender, whose groups the report compares.")
    trait_columns: list[str] | None = setting(None, "Columns of trait scores, such as grammar, to predict as well.")
    trait_files: list[str] | None = setting(None, "Tables of trait scores by essay id, such as those of ASAP++.")
    trait_range: list[float] | None = setting(
        None, "Every trait's lowest and highest score. Default: inferred for each."
    )
    num_folds: int | None = setting(None, "How many seeded folds to divide the essays into. Default: 5.")
    rubric_file: Source | None = setting(
        None, "A sheet with a row for each criterion and a column for each level, or argument, explanation or story."
    )
    marker_column: str | None = setting(None, "Who gave each mark. Each marker's severity is measured and allowed for.")
    max_train_samples: int | None = setting(None, "For a quick trial, train on only the first so many essays.")
    max_eval_samples: int | None = setting(None, "The same for the validation essays.")
    max_predict_samples: int | None = setting(None, "The same for the test essays.")
    cache_dir: str | None = None  # for `dataset_name`

    @classmethod
    def of(cls, essays: Source, **settings: Any) -> "DataSettings":
        """Make the settings from the keywords of a function of the API."""
        if unknown := sorted(settings.keys() - {field.name for field in fields(cls)}):
            raise InputError(
                f"`{unknown[0]}` is no setting of the essays.", hint="A setting of the training goes in the Recipe."
            )
        return cls(**{"data_file": essays, **settings})

    def __post_init__(self) -> None:
        self._tidy()
        given = {name for name, value in vars(self).items() if value is not None and value is not False}
        for name, needed in NEEDS.items():
            if name in given and needed not in given:
                raise InputError(f"`{name}` needs `{needed}`.")
        for first, second in EXCLUSIVE:
            if first in given and second in given:
                raise InputError(f"`{first}` and `{second}` exclude each other.")
        if "trait_range" in given and not given & {"trait_columns", "trait_files"}:
            raise InputError("`trait_range` needs `trait_columns` or `trait_files`.")
        if self.fold != "all" and not self.fold.isdecimal():
            raise InputError(f"`fold` must be a number from 0, or 'all', not {self.fold!r}.")
        if self.num_folds is not None and not (isinstance(self.num_folds, int) and self.num_folds >= FEWEST_FOLDS):
            raise InputError(f"`num_folds` must be {FEWEST_FOLDS} or more: one each to train, validate and test on.")
        check_range(vars(self), " ".join(["score_step", *SAMPLE_LIMITS.values()]), zero=False)
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError as error:
            raise InputError(f"`encoding={self.encoding}` is unknown. Give one such as utf-8 or cp1251.") from error
        for name in given & {"score_range", "trait_range"}:
            bounds = getattr(self, name)
            if len(bounds) != 2 or not -math.inf < bounds[0] < bounds[1] < math.inf:
                raise InputError(f"`{name}` takes the lowest score and then the highest, as in `{name}=1 6`.")

    def _tidy(self) -> None:
        """Take values as Python's callers write them: a fold as a number, or one name with no list."""
        self.fold = str(self.fold)
        for field in fields(self):
            value = getattr(self, field.name)
            if value is None:
                continue
            if field.type == list[str] | None:
                names = value if isinstance(value, list | tuple) else [value]
                setattr(self, field.name, [str(name) for name in names])
            elif field.type == list[float] | None:
                setattr(self, field.name, [float(bound) for bound in value])
        for fraction in (1 / 3, 1 / 6):
            if self.score_step and abs(self.score_step - fraction) < 0.005:
                self.score_step = fraction

    @property
    def for_scoring(self) -> dict[str, Any]:
        """What identifies a job of scoring. A stored job holds its digest, so no later setting may join it."""
        return {name: value for name, value in vars(self).items() if name not in ADDED_LATER}

    @property
    def sample_limits(self) -> dict[str, int]:
        """The most essays to use, for each part that has a limit."""
        return {part: getattr(self, name) for part, name in SAMPLE_LIMITS.items() if getattr(self, name)}

    @property
    def named_prompts(self) -> list[str]:
        return [] if self.prompt == ["all"] else self.prompt or []

    @property
    def several_prompts(self) -> bool:
        return bool(self.prompt) and len(self.named_prompts) != 1
