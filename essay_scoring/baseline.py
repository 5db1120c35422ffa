"""A scorer that knows only each essay's length. A model has to beat it to show that it reads anything."""

import torch

from essay_scoring.calibration import calibrated
from essay_scoring.ridge import fit_ridge
from essay_scoring.splits import Split
from modeling_aes import ScoreScale, Standardizer


def length_baseline(split: Split, part: str) -> tuple[ScoreScale, list[float]]:
    """Fit and calibrate on the training essays. Return the outputs for `part`, and the scale that scores them."""
    seen, unseen = (_features(split.parts[name]["text"][:]) for name in ("train", part))
    standardizer = Standardizer(seen.shape[1])
    standardizer.fit(seen)
    labels = split.scale.to_unit(split.parts["train"]["score"][:])
    fit = fit_ridge(standardizer(seen), labels)
    return calibrated(split.scale, fit.leave_one_out, labels), fit.predict(standardizer(unseen))


def _features(texts: list[str]) -> torch.Tensor:
    words = torch.tensor([len(text.split()) for text in texts])
    return torch.stack([words.log1p(), words.sqrt()], 1)
