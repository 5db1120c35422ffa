"""A head for a prompt that has no marks, from other prompts' marks and its own unmarked essays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from essay_scoring.features.extractor import Extractor
from essay_scoring.reading.encoded import EncodedEssay
from essay_scoring.reading.scale import ScoreScale
from essay_scoring.training.calibration import COVERAGE
from essay_scoring.training.frozen import SPREAD_FLOOR
from essay_scoring.training.ridge.by_prompt import fit_across_prompts

MOST_ESSAYS = 3500  # over all the other prompts


@dataclass
class MarkedPrompt:
    essays: list[EncodedEssay]
    labels: np.ndarray  # on [0, 1]
    scale: ScoreScale


def expected_moments(sources: list[MarkedPrompt], scale: ScoreScale) -> tuple[float, float]:
    """The mean and spread, on [0, 1], to give scores on this scale. Markers use less of a scale that has more steps.

    QWK is best when the variance given is the markers' own plus the squared error in the mean.
    """
    steps = np.log([len(source.scale.scores) - 1 for source in sources])
    spreads, means = np.log([source.labels.std() for source in sources]), [source.labels.mean() for source in sources]
    slope = np.polyfit(steps, spreads, 1)[0] if np.ptp(steps) else 0
    spread = np.exp(spreads.mean() + slope * (np.log(len(scale.scores) - 1) - steps.mean()))
    return float(np.mean(means)), float(np.hypot(spread, np.std(means, ddof=1) if means[1:] else 0))


def _standardised(extractor: Extractor, essays: list[EncodedEssay]) -> Tensor:
    """Each prompt on its own essays, so that what is left says how an essay differs from its class."""
    model, pooled, counts = extractor.model, extractor.pooled(essays), extractor.model.counts(essays)
    model.standardizer.fit(pooled, SPREAD_FLOOR)
    if model.count_features:
        model.count_features.fit(counts)
    return model.head_inputs(pooled, counts).cpu()


def fit_unseen(extractor: Extractor, sources: list[MarkedPrompt], unmarked: list[EncodedEssay]) -> dict[str, Any]:
    """Each source in turn stands in for the unseen prompt, to choose the penalty and to set the interval."""
    features = [_standardised(extractor, source.essays) for source in sources]
    fit = fit_across_prompts(features, [source.labels for source in sources])
    errors = []
    for outputs, source in zip(fit.held_out, sources, strict=True):
        mean, spread = expected_moments([other for other in sources if other is not source], source.scale)
        errors += list(np.abs(mean + spread * (outputs - outputs.mean()) / outputs.std() - source.labels) / spread)

    model, scale = extractor.model, extractor.model.config.scale
    new_outputs = _standardised(extractor, unmarked) @ fit.weights
    mean, spread = expected_moments(sources, scale)
    slope = spread / max(float(new_outputs.std()), 1e-9)
    model.head.load_state_dict({"weight": slope * fit.weights[None], "bias": mean - slope * new_outputs.mean()[None]})
    model.config.interval_radius = float(np.quantile(errors, COVERAGE) * spread * (scale.score_max - scale.score_min))
    return {"ridge_penalty": fit.penalty, "correlation_on_other_prompts": fit.correlation}
