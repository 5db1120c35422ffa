"""A scorer that knows only each essay's length. A model has to beat it to show that it reads anything."""

import torch
from datasets import Dataset

from essay_scoring.data.splits import LeaveOneOutSplit, Split
from essay_scoring.reading.head_inputs import Standardizer
from essay_scoring.reading.scale import ScoreScale
from essay_scoring.training.calibration import calibrated
from essay_scoring.training.ridge.fit import fit_ridge


def length_baseline(split: Split, part: str) -> tuple[ScoreScale, list[float]]:
    """Fit and calibrate on the training essays. Return the outputs for `part`, and the scale that scores them."""
    if isinstance(split, LeaveOneOutSplit) or "train" not in split.parts:
        return _held_out_baseline(split.scale, split.parts[part])
    seen, unseen = (_features(split.parts[name]["text"][:]) for name in ("train", part))
    standardizer = Standardizer(seen.shape[1])
    standardizer.fit(seen)
    labels = split.scale.to_unit(split.parts["train"]["score"][:])
    fit = fit_ridge(standardizer(seen), labels)
    return calibrated(split.scale, fit.leave_one_out, labels), fit.predict(standardizer(unseen))


def _held_out_baseline(scale: ScoreScale, essays: Dataset) -> tuple[ScoreScale, list[float]]:
    features, labels = _features(essays["text"][:]), scale.to_unit(essays["score"][:])
    if len(labels) < 3:
        return scale, [0.5] * len(labels)
    standardizer = Standardizer(features.shape[1])
    standardizer.fit(features)
    outputs = fit_ridge(standardizer(features), labels).leave_one_out
    return calibrated(scale, outputs, labels), outputs


def _features(texts: list[str]) -> torch.Tensor:
    words = torch.tensor([len(text.split()) for text in texts])
    return torch.stack([words.log1p(), words.sqrt()], 1)
