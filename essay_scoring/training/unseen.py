"""A head for a prompt that has no marks, from other prompts' marks and its own unmarked essays."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from essay_scoring.features.extractor import Extractor
from essay_scoring.model.scale import ScoreScale
from essay_scoring.model.text import EncodedEssay
from essay_scoring.training.calibration import COVERAGE
from essay_scoring.training.frozen import SPREAD_FLOOR

PENALTIES = (1.0, 3.0, 10.0, 30.0, 100.0, 300.0)
MOST_ESSAYS = 3500  # over all the other prompts


@dataclass
class Source:
    essays: list[EncodedEssay]
    labels: np.ndarray  # on [0, 1]
    scale: ScoreScale


def expected_moments(sources: list[Source], scale: ScoreScale) -> tuple[float, float]:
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
        model.count_features.standardizer.fit(counts)
    return model.head_inputs(pooled, counts).cpu()


def fit_unseen(extractor: Extractor, sources: list[Source], pile: list[EncodedEssay]) -> dict[str, float]:
    """Each source in turn stands in for the unseen prompt, to choose the penalty and to set the interval."""
    features = torch.cat([(x := _standardised(extractor, source.essays)) - x.mean(0) for source in sources])
    labels = torch.tensor(np.concatenate([(x.labels - x.labels.mean()) / x.labels.std() for x in sources])).float()
    owners = np.repeat(np.arange(len(sources)), [len(source.essays) for source in sources])
    gram, trials = features @ features.T, {}
    for penalty in PENALTIES:
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram + penalty * torch.eye(len(gram))))
        dual, blocks = inverse @ labels, [np.flatnonzero(owners == i) for i in range(len(sources))]
        held_out = [(labels[x] - torch.linalg.solve(inverse[x][:, x], dual[x])).numpy() for x in blocks]
        agreement = np.mean([np.corrcoef(x, source.labels)[0, 1] for x, source in zip(held_out, sources, strict=True)])
        trials[penalty] = float(agreement), dual, held_out
    agreement, dual, held_out = trials[penalty := max(trials, key=lambda penalty: trials[penalty][0])]

    errors = []
    for outputs, source in zip(held_out, sources, strict=True):
        mean, spread = expected_moments([other for other in sources if other is not source], source.scale)
        errors += list(np.abs(mean + spread * (outputs - outputs.mean()) / outputs.std() - source.labels) / spread)
    model, weights = extractor.model, dual @ features
    outputs, scale = _standardised(extractor, pile) @ weights, model.config.scale
    mean, spread = expected_moments(sources, scale)
    slope = spread / max(float(outputs.std()), 1e-9)
    model.head.load_state_dict({"weight": slope * weights[None], "bias": mean - slope * outputs.mean()[None]})
    model.config.interval_radius = float(np.quantile(errors, COVERAGE) * spread * (scale.score_max - scale.score_min))
    return {"ridge_penalty": penalty, "correlation_on_other_prompts": agreement}
