"""A head from a few marks and the unmarked essays beside them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from essay_scoring.reading.encoded import EncodedEssay
from essay_scoring.training.damage_fit import DamageFit
from essay_scoring.training.frozen import SPREAD_FLOOR
from essay_scoring.training.length_prior import length_ranks
from essay_scoring.training.mark_distribution import MarkDistribution
from essay_scoring.training.ridge.few_marks import error_ratios, fit_few
from essay_scoring.training.ridge.fit import fit_ridge
from modeling_aes import BertForEssayScoring

# These were chosen on PERSUADE and ELLIPSE.
COUNTS_WEIGHT = 0.2  # beside the encoder's features, since the prior already speaks for length
WIDENING = 1.08  # QWK is best when the error in the mean is added to the spread
STEEPEST_LINE = 3.0
MOST_FOR_LENGTH = 300  # essays
EARLIER_SHARE = 0.15  # of the prior order; with more, it does worse than length alone on another question
DOUBT = 4  # with n marks, an earlier scorer is dropped if it raises the held-out error by a share of over DOUBT / n


@dataclass(frozen=True)
class Prior:
    """A guess at the essays' order before any is marked, as weights on the head's inputs. Its spread is about 1."""

    weights: Tensor
    offset: float

    def of(self, features: Tensor) -> np.ndarray:
        return (features @ self.weights).double().numpy() + self.offset


def _by_counts(model: BertForEssayScoring, features: Tensor, wanted: np.ndarray) -> Prior:
    """The head has no input for length itself. The counts' features stand in, and they level off beyond the class's."""
    weights, mapping = torch.zeros(features.shape[1]), model.count_features
    if not mapping:
        return Prior(weights, 0.0)
    sample = np.linspace(0, len(features) - 1, min(len(features), MOST_FOR_LENGTH)).astype(int)
    stand_in = fit_ridge(features[sample, -mapping.width :], wanted[sample].tolist())
    weights[-mapping.width :] = torch.tensor(stand_in.weights)
    return Prior(weights, stand_in.intercept)


def _with_earlier(length: Prior, model: BertForEssayScoring, features: Tensor, earlier: BertForEssayScoring) -> Prior:
    """A part of it is what an earlier scorer makes of the encoder's features, in this model's own scaling."""
    width, weights = len(model.standardizer.scale), torch.zeros(features.shape[1])
    rescaling = model.standardizer.scale / earlier.standardizer.scale
    weights[:width] = (earlier.head.state_dict()["weight"][0, :width] * rescaling).cpu()
    weights = EARLIER_SHARE * weights / max(float((features @ weights).std()), 1e-9)
    weights += (1 - EARLIER_SHARE) * length.weights
    guesses = features @ weights
    spread = max(float(guesses.std()), 1e-9)
    return Prior(weights / spread, -float(guesses.mean()) / spread)


def fit_with_no_marks(model: BertForEssayScoring, essays: Sequence[EncodedEssay], pooled: Tensor) -> None:
    """Turn an earlier scorer into the prior for this class: its order, at the level and spread of its distribution."""
    distribution, counts = MarkDistribution.of_config(model.config), model.counts(essays)
    if not (distribution and model.count_features) or len(essays) < 2:
        return
    model.count_features.fit(counts)
    features = model.head_inputs(pooled, counts).cpu()
    prior = _with_earlier(_by_counts(model, features, length_ranks(counts.cpu().numpy())), model, features, model)
    model.head.load_state_dict({"weight": prior.weights[None], "bias": torch.tensor([prior.offset])})
    model.config.calibration_slope, model.config.confidence = distribution.spread, None
    model.config.calibration_intercept = distribution.level_for(counts.cpu().numpy())


def fit_on_few_marks(
    model: BertForEssayScoring,
    essays: Sequence[EncodedEssay],
    pooled: Tensor,
    labels: Sequence[float],
    calibrate: bool,
    earlier: BertForEssayScoring | None = None,
    damage: DamageFit | None = None,
) -> tuple[list[float], dict]:
    """Fit the head and its line, and give the held-out outputs of the marked essays, which come first.

    An `earlier` scorer with the same encoder and pooling joins the prior, unless these marks are against it.
    """
    count, counts, marks = len(labels), model.counts(essays), np.array(labels)
    model.standardizer.fit(pooled, SPREAD_FLOOR)
    if model.count_features:
        model.count_features.fit(counts)
    features = model.head_inputs(pooled, counts).cpu()
    weighted = features[:count].clone()
    if model.count_features:
        weighted[:, -model.count_features.width :] *= COUNTS_WEIGHT
    gram = (features[:count] @ weighted.T).double().numpy()

    prior = _by_counts(model, features, length_ranks(counts.cpu().numpy()))
    fit, notes = fit_few(gram, prior.of(features[:count]), marks), {}
    if earlier:
        informed = _with_earlier(prior, model, features, earlier)
        other = fit_few(gram, informed.of(features[:count]), marks)
        errors = [np.mean((candidate.leave_one_out - marks) ** 2) for candidate in (fit, other)]
        notes["earlier_scorer_kept"] = bool(errors[1] <= errors[0] * (1 + DOUBT / count))
        if notes["earlier_scorer_kept"]:
            prior, fit = informed, other
    length = prior.of(features[:count])
    weights = torch.tensor(fit.dual).float() @ weighted + fit.slope * prior.weights
    bias = fit.intercept + fit.slope * prior.offset
    model.head.load_state_dict({"weight": weights[None], "bias": torch.tensor([bias])})
    if damage:
        fit.leave_one_out = np.array(damage.teach_head(labels, fit.leave_one_out.tolist()))

    # Over the class, the scores get the spread that its marks would have, around the head's own mean.
    outputs = np.r_[fit.leave_one_out, [row[0] for row in model.outputs_for(essays[count:], pooled[count:])]]
    if calibrate:
        errors = fit.leave_one_out - marks
        level, spread = float(outputs.mean()), WIDENING * float(np.sqrt(outputs.var() + np.mean(errors**2)))
        has_same_scale = earlier and earlier.config.scale.with_calibration() == model.config.scale.with_calibration()
        distribution = MarkDistribution.of_config(earlier.config) if earlier and has_same_scale else None
        if distribution:
            level, spread = distribution.joined_with(level, spread, counts.cpu().numpy(), errors)
        slope = float(min(spread / max(outputs.std(), 1e-9), STEEPEST_LINE))
        model.config.calibration_slope, model.config.calibration_intercept = (
            slope,
            level - slope * float(outputs.mean()),
        )
    history = {"ridge_penalty": fit.penalty, "length_slope": fit.slope, "unmarked_essays": len(essays) - count}
    ratios = {str(more): ratio for more, ratio in error_ratios(gram, length, fit.penalty).items()}
    return fit.leave_one_out.tolist(), history | notes | {"error_after_more_marks": ratios}
