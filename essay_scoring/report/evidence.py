"""What a report rests on: the held-out essays of finished runs, with each score that they were given."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset, concatenate_datasets

from essay_scoring.baseline import length_baseline
from essay_scoring.evaluation import to_scores
from essay_scoring.part_predictions import Predictions, changed, read_predictions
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
    traits: dict[str, np.ndarray] = field(default_factory=dict)  # people's scores and the model's, where both exist


def gather_evidence(splits: Sequence[Split], folders: Sequence[Path], results: Sequence[dict[str, Any]]) -> Evidence:
    """Join folds of one prompt, and so of one rubric."""
    part = "test" if all("test_qwk" in run for run in results) else "validation"
    essays = concatenate_datasets([split.parts[part] for split in splits])
    pairs = zip(folders, splits, strict=True)
    saved = [_saved_scores(folder / PART_PREDICTIONS[part], split.parts[part]) for folder, split in pairs]
    return Evidence(
        part=part,
        essays=essays,
        scale=splits[0].marking_scale,
        human=np.array(essays["score"][:]),
        predicted=np.concatenate([fold.predicted for fold in saved]),
        continuous=np.concatenate([fold.continuous for fold in saved]),
        baseline=np.concatenate([to_scores(*length_baseline(split, part))[0] for split in splits]),
        words=np.array([len(text.split()) for text in essays["text"][:]]),
        traits=_joined_traits(saved),
    )


def _saved_scores(path: Path, essays: Dataset) -> Predictions:
    saved = read_predictions(path)
    if saved.human.tolist() != essays["score"][:]:
        raise changed(path, "its rows are not the run's essays, in order")
    return saved


def _joined_traits(folds: Sequence[Predictions]) -> dict[str, np.ndarray]:
    names = dict.fromkeys(name for fold in folds for name in fold.traits)
    joined = {name: np.concatenate([fold.traits[name] for fold in folds if name in fold.traits], 1) for name in names}
    return {name: pair[:, ~np.isnan(pair[0])] for name, pair in joined.items()}
