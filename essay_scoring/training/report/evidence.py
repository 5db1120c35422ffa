"""What a report rests on: the held-out essays of finished runs, with each score that they were given."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from datasets import Dataset, concatenate_datasets

from essay_scoring.data.splits import Split
from essay_scoring.evaluation.figures import to_scores
from essay_scoring.reading.confidence import Confidence
from essay_scoring.reading.scale import ScoreScale
from essay_scoring.training.baseline import length_baseline
from essay_scoring.training.predictions import Predictions, changed
from essay_scoring.training.run_result import HELD_OUT, RunResult


@dataclass
class Evidence:
    part: str  # "test", or "validation" if no essays were tested
    essays: Dataset
    scale: ScoreScale
    human: np.ndarray
    predicted: np.ndarray
    continuous: np.ndarray
    baseline: np.ndarray  # the scores that length alone gives
    words: np.ndarray
    traits: dict[str, np.ndarray] = field(default_factory=dict)  # people's scores, the model's, and its total
    confidence: np.ndarray | None = None


def gather_evidence(splits: Sequence[Split], results: Sequence[RunResult]) -> Evidence:
    """Join folds of one prompt, and so of one rubric."""
    part = "test" if all("test" in run.figures for run in results) else "validation"
    essays = concatenate_datasets([split.parts[part] for split in splits])
    saved = [result.predictions_for(part) for result in results]
    for result, split, scores in zip(results, splits, saved, strict=True):
        if scores.human.tolist() != split.parts[part]["score"][:]:
            raise changed(Path(result.folder or "", HELD_OUT[part]), "its rows are not the run's essays, in order")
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
        confidence=_confidences(results, saved),
    )


def _joined_traits(folds: Sequence[Predictions]) -> dict[str, np.ndarray]:
    names = dict.fromkeys(name for fold in folds for name in fold.traits)
    joined = {
        name: np.concatenate(
            [np.vstack([fold.traits[name], fold.continuous]) for fold in folds if name in fold.traits], 1
        )
        for name in names
    }
    return {name: rows[:, ~np.isnan(rows[0])] for name, rows in joined.items()}


def _confidences(results: Sequence[RunResult], folds: Sequence[Predictions]) -> np.ndarray | None:
    """Return each essay's confidence, or None for a scorer of an earlier format."""
    confidences = []
    for result, fold in zip(results, folds, strict=True):
        if not result.details.get("confidence"):
            return None
        model, bounds = Confidence(**result.details["confidence"]), result.details["scale"]
        scale = ScoreScale(bounds["low"], bounds["high"], bounds["step"])
        confidences += [model.of(scale, score) for score in fold.continuous]
    return np.array(confidences)
