"""A run's file of predictions for its test or validation essays."""

import csv
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path

import numpy as np
from datasets import Dataset

from essay_scoring.data.formats import write_table
from essay_scoring.errors import InputError

SCORES = ("human_score", "predicted_score", "continuous_score")


@dataclass
class Predictions:
    ids: list[str]
    prompts: list[str]
    human: np.ndarray
    predicted: np.ndarray
    continuous: np.ndarray
    traits: dict[str, np.ndarray] = field(default_factory=dict)  # two rows: people's scores or NaN, and the model's

    @classmethod
    def of(cls, essays: Dataset, predicted: Sequence[float], continuous: Sequence[float]) -> "Predictions":
        human = np.array(essays["score"][:])
        return cls(essays["id"][:], essays["prompt"][:], human, np.array(predicted), np.array(continuous))

    def only(self, kept: list[bool]) -> "Predictions":
        ids, prompts = (list(compress(column, kept)) for column in (self.ids, self.prompts))
        traits = {name: pair[:, kept] for name, pair in self.traits.items()}
        return Predictions(ids, prompts, self.human[kept], self.predicted[kept], self.continuous[kept], traits)

    @property
    def columns(self) -> dict[str, list]:
        columns: dict[str, list] = {"id": self.ids, "prompt": self.prompts}
        columns |= zip(SCORES, (_plain(self.human), self.predicted.tolist(), self.continuous.tolist()), strict=True)
        for name, (human, machine) in self.traits.items():
            columns |= {f"human_{name}": _plain(human), f"predicted_{name}": _plain(machine)}
        return columns

    def write(self, path: Path) -> None:
        write_table(path, list(columns := self.columns), zip(*columns.values(), strict=True))


def _plain(scores: np.ndarray) -> list[float | None]:
    return [None if math.isnan(score) else int(score) if score % 1 == 0 else score for score in scores.tolist()]


def changed(path: Path, cause: object) -> InputError:
    return InputError(
        f"{path} is missing or has been changed ({cause}).", hint="Repeat the run with `overwrite_output_dir`."
    )


def read_predictions(path: Path) -> Predictions:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        human, predicted, continuous = (np.array([float(row[name]) for row in rows]) for name in SCORES)
        names = [name.removeprefix("human_") for name in rows[0] if name.startswith("human_") and name != SCORES[0]]
        traits = {
            name: np.array([(float(row[f"human_{name}"] or "nan"), float(row[f"predicted_{name}"])) for row in rows]).T
            for name in names
        }
        return Predictions(
            [row["id"] for row in rows], [row["prompt"] for row in rows], human, predicted, continuous, traits
        )
    except (OSError, ValueError, LookupError, TypeError, AttributeError, csv.Error) as error:
        raise changed(path, error) from error
