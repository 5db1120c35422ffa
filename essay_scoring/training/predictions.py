"""A run's file of predictions for its test or validation essays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import Dataset

from essay_scoring.data.cells import parse_number
from essay_scoring.data.formats import write_table
from essay_scoring.data.tables import cell_text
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

    @classmethod
    def from_table(cls, table: pd.DataFrame, name: str) -> "Predictions":
        """Anyone's table of `id`, `human_score` and `predicted_score`. It may have the other columns of our files."""
        if missing := [column for column in ("id", *SCORES[:2]) if column not in table.columns]:
            raise InputError(f"{name} has no column {missing[0]}. It needs id, human_score and predicted_score.")

        def numbers(column: str, may_be_blank: bool = False) -> np.ndarray:
            cells = [cell_text(cell) for cell in table[column]]
            values = [parse_number(cell) for cell in cells]
            for key, cell, value in zip(table["id"], cells, values, strict=True):
                if value is None and (cell or not may_be_blank):
                    raise InputError(f"{name}, id {key}: the {column} {cell[:40]!r} is not a number.")
            return np.array(values, float)

        traits = {}
        for column in table.columns:
            trait = str(column).removeprefix("human_")
            if column not in (trait, SCORES[0]) and f"predicted_{trait}" in table.columns:
                traits[trait] = np.array([numbers(column, may_be_blank=True), numbers(f"predicted_{trait}")])
        ids = [cell_text(key) for key in table["id"]]
        prompts = [cell_text(prompt) for prompt in table["prompt"]] if "prompt" in table.columns else [""] * len(ids)
        continuous = numbers(SCORES[2] if SCORES[2] in table.columns else SCORES[1])
        return cls(ids, prompts, numbers(SCORES[0]), numbers(SCORES[1]), continuous, traits)

    def select(self, rows: Sequence[int]) -> "Predictions":
        rows = list(rows)
        ids, prompts = [self.ids[row] for row in rows], [self.prompts[row] for row in rows]
        traits = {name: pair[:, rows] for name, pair in self.traits.items()}
        return Predictions(ids, prompts, self.human[rows], self.predicted[rows], self.continuous[rows], traits)

    @property
    def columns(self) -> dict[str, list]:
        columns: dict[str, list] = {"id": self.ids, "prompt": self.prompts}
        columns |= zip(SCORES, (_plain(self.human), self.predicted.tolist(), self.continuous.tolist()), strict=True)
        for name, (human, machine) in self.traits.items():
            columns |= {f"human_{name}": _plain(human), f"predicted_{name}": _plain(machine)}
        return columns

    def write(self, path: Path) -> None:
        columns = self.columns
        write_table(path, list(columns), zip(*columns.values(), strict=True))


def _plain(scores: np.ndarray) -> list[float | None]:
    return [None if math.isnan(score) else int(score) if score % 1 == 0 else score for score in scores.tolist()]


def changed(path: Path, cause: object) -> InputError:
    return InputError(
        f"{path} is missing or has been changed ({cause}).", hint="Repeat the run with `overwrite_output_dir`."
    )


def read_predictions(path: Path) -> Predictions:
    try:
        return Predictions.from_table(pd.read_csv(path, dtype=str, keep_default_na=False), path.name)
    except (OSError, ValueError, InputError) as error:
        raise changed(path, error) from error
