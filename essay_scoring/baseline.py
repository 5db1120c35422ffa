"""A scorer that knows only each essay's length. A model has to beat it to show that it reads anything."""

import torch

from essay_scoring.calibration import fit_line
from essay_scoring.ridge import fit_ridge
from essay_scoring.splits import Split
from modeling_aes import EssayScoringConfig, Standardizer


def length_baseline(split: Split, part: str) -> tuple[EssayScoringConfig, list[float]]:
    """Fit and calibrate on the training essays. Return the outputs for `part`, and the config that scores them."""
    seen, unseen = (_features(split.parts[name]["text"][:]) for name in ("train", part))
    standardizer, scale = Standardizer(seen.shape[1]), split.scale
    standardizer.fit(seen)
    labels = scale.to_unit(split.parts["train"]["score"][:])
    fit = fit_ridge(standardizer(seen), labels)
    config = EssayScoringConfig(score_min=scale.low, score_max=scale.high, score_step=scale.step)
    config.calibration_slope, config.calibration_intercept = fit_line(fit.leave_one_out, labels) or (1.0, 0.0)
    return config, fit.predict(standardizer(unseen))


def _features(texts: list[str]) -> torch.Tensor:
    words = torch.tensor([len(text.split()) for text in texts])
    return torch.stack([words.log1p(), words.sqrt()], 1)
