"""A run's file of predictions for its test or validation essays."""

import csv
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from datasets import Dataset

from essay_scoring.errors import InputError
from essay_scoring.formats import write_table

SCORES = ("human_score", "predicted_score", "continuous_score")


@dataclass
class Predictions:
    ids: list[str]
    human: np.ndarray
    predicted: np.ndarray
    continuous: np.ndarray
    traits: dict[str, np.ndarray]  # two rows: people's scores, with NaN for a gap, and the model's


def write_predictions(
    path: Path,
    essays: Dataset,
    predicted: Sequence[float],
    continuous: Sequence[float],
    traits: dict[str, tuple[Sequence[float], Sequence[float]]] | None = None,
) -> None:
    """`traits` has people's scores and the model's."""
    columns = {"id": essays["id"][:], "prompt": essays["prompt"][:]}
    columns |= zip(SCORES, (_plain(essays["score"][:]), predicted, continuous), strict=True)
    for name, (human, machine) in (traits or {}).items():
        columns |= {f"human_{name}": _plain(human), f"predicted_{name}": machine}
    write_table(path, list(columns), zip(*columns.values(), strict=True))


def _plain(scores: Sequence[float]) -> list[float | None]:
    return [None if math.isnan(score) else int(score) if score % 1 == 0 else score for score in scores]


def changed(path: Path, cause: object) -> InputError:
    return InputError(f"{path} is missing or has been changed ({cause}). Repeat the run with --overwrite_output_dir.")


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
        return Predictions([row["id"] for row in rows], human, predicted, continuous, traits)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, csv.Error) as error:
        raise changed(path, error) from error
