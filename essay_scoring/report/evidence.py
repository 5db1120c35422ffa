"""What a report rests on: the held-out essays of finished runs, with each score that they were given."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset, concatenate_datasets

from essay_scoring.baseline import length_baseline
from essay_scoring.errors import InputError
from essay_scoring.evaluation import to_scores
from essay_scoring.run_folder import PART_PREDICTIONS
from essay_scoring.scale import Scale
from essay_scoring.splits import Split


@dataclass
class Evidence:
    part: str  # "test", or "validation" if no essays were tested
    essays: Dataset
    scale: Scale
    human: np.ndarray
    predicted: np.ndarray
    continuous: np.ndarray
    baseline: np.ndarray  # the scores that length alone gives
    words: np.ndarray


def gather_evidence(splits: Sequence[Split], folders: Sequence[Path], results: Sequence[dict[str, Any]]) -> Evidence:
    """Join folds of one prompt, and so of one rubric."""
    part = "test" if all("test_qwk" in run for run in results) else "validation"
    essays = concatenate_datasets([split.parts[part] for split in splits])
    pairs = zip(folders, splits, strict=True)
    scores = np.concatenate(
        [_saved_scores(folder / PART_PREDICTIONS[part], split.parts[part]) for folder, split in pairs]
    )
    return Evidence(
        part=part,
        essays=essays,
        scale=splits[0].marking_scale,
        human=np.array(essays["score"][:]),
        predicted=scores[:, 0],
        continuous=scores[:, 1],
        baseline=np.concatenate([to_scores(*length_baseline(split, part))[0] for split in splits]),
        words=np.array([len(text.split()) for text in essays["text"][:]]),
    )


def _saved_scores(path: Path, essays: Dataset) -> np.ndarray:
    """The predicted and the continuous score of each essay."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            names = ("human_score", "predicted_score", "continuous_score")
            scores = np.array([[float(row[name]) for name in names] for row in csv.DictReader(file)]).reshape(-1, 3)
        if scores[:, 0].tolist() != essays["score"][:]:
            raise ValueError("its rows are not the run's essays, in order")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is missing or has been changed ({error}), so no report can be made from it. "
            "Repeat the run with --overwrite_output_dir."
        ) from error
    return scores[:, 1:]
