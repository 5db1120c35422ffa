"""A head from a few marks and a pile of unmarked essays.

It is Bayesian ridge regression with a prior that longer essays are better. The marks weigh each penalty and each
strength of that prior, zero among them, so the prior yields to them. Leave-one-out has a closed form, and it covers
that weighing too: an essay's own mark never reaches its held-out output.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import softmax
from scipy.stats import norm, rankdata
from torch import Tensor

from essay_scoring.model.modeling_aes import BertForEssayScoring
from essay_scoring.model.text import EncodedEssay
from essay_scoring.training.frozen import SPREAD_FLOOR
from essay_scoring.training.ridge import fit_ridge

# These were chosen on PERSUADE and ELLIPSE.
PENALTIES = np.logspace(-2, 1.5, 15)
LOG_PRIOR_OF_PENALTIES = -0.5 * (np.log(PENALTIES / 0.5) / 1.0) ** 2
LENGTH_SLOPES = np.array([0.0, 0.4, 0.8])  # in standard deviations of the marks, for one of length
LOG_PRIOR_OF_SLOPES = np.log([0.15, 0.25, 0.6])
SLOPE_VARIANCE = 0.05
COUNTS_WEIGHT = 0.2  # beside the encoder's features, since the prior already speaks for length
WIDENING = 1.08  # QWK is best when the error in the mean is added to the spread
STEEPEST_LINE = 3.0
MOST_FOR_LENGTH = 300  # essays
FURTHER_MARKS = (10, 25, 50)


def length_ranks(counts: np.ndarray) -> np.ndarray:
    """Normal scores of length, from the logs of the different words and the long words in `surface_counts`."""
    return norm.ppf((rankdata(2 * counts[:, 2] + counts[:, 5]) - 0.5) / len(counts))


@dataclass
class FewFit:
    dual: np.ndarray
    slope: float  # on length
    intercept: float
    leave_one_out: np.ndarray
    penalty: float


def fit_few(gram: np.ndarray, length: np.ndarray, labels: np.ndarray) -> FewFit:
    """An output is `gram @ dual + slope * length + intercept`."""
    count, kernel = len(labels), gram + SLOPE_VARIANCE * np.outer(length, length)
    squares, axes = np.linalg.eigh(kernel)
    inverse = 1 / (squares.clip(0)[:, None] + PENALTIES)  # (axes, penalties)
    ones, of_labels, of_length = (axes @ (inverse * (x @ axes)[:, None]) for x in (np.ones(count), labels, length))
    # The intercept has no penalty, so each solution loses its part along the constant.
    of_labels, of_length = (x - ones * x.sum(0) / ones.sum(0) for x in (of_labels, of_length))
    diagonal = axes**2 @ inverse - ones**2 / ones.sum(0)
    log_determinant = np.log(ones.sum(0)) - np.log(inverse).sum(0)
    log_prior = LOG_PRIOR_OF_PENALTIES + LOG_PRIOR_OF_SLOPES[:, None]

    def misfit(slopes: np.ndarray) -> np.ndarray:
        return labels @ of_labels - 2 * slopes * (length @ of_labels) + slopes**2 * (length @ of_length)

    def weights(misfits: np.ndarray, log_determinants: np.ndarray, essays: int) -> np.ndarray:
        evidence = -log_determinants / 2 - (essays - 1) / 2 * np.log(misfits.clip(1e-12))
        return softmax(log_prior + evidence, (-2, -1))

    slopes = labels.std() * LENGTH_SLOPES[:, None]  # (slopes, penalties)
    weight = weights(misfit(slopes), log_determinant, count)
    dual, slope = of_labels @ weight.sum(0) - of_length @ (weight * slopes).sum(0), float((weight * slopes).sum())
    penalty_times_dual = of_labels @ (weight.sum(0) * PENALTIES) - of_length @ ((weight * slopes).sum(0) * PENALTIES)
    intercept = float(np.mean(labels - slope * length - kernel @ dual - penalty_times_dual))

    spread_without = np.sqrt(
        (labels.var() * count / (count - 1) - (labels - labels.mean()) ** 2 * count / (count - 1) ** 2).clip(0)
    )
    slopes = spread_without[:, None, None] * LENGTH_SLOPES[:, None]  # (essays, slopes, penalties)
    duals, diagonals = of_labels[:, None] - slopes * of_length[:, None], diagonal[:, None]
    without = weights(misfit(slopes) - duals**2 / diagonals, log_determinant + np.log(diagonals), count - 1)
    held_out = labels - (without * duals / diagonals).sum((1, 2))
    penalty = float(np.exp(weight.sum(0) @ np.log(PENALTIES)))
    return FewFit(dual, slope + SLOPE_VARIANCE * float(length @ dual), intercept, held_out, penalty)


def error_ratios(gram: np.ndarray, length: np.ndarray, penalty: float) -> dict[int, float]:
    """The typical error after further marks, as a share of today's. It goes on falling as it did from half as many."""
    kernel, count = gram + SLOPE_VARIANCE * np.outer(length, length) + 100, len(gram)

    def reducible(rows: np.ndarray) -> float:
        inverse = np.linalg.inv(kernel[np.ix_(rows, rows)] + penalty * np.eye(len(rows)))
        return max(float(np.mean(1 / inverse.diagonal())) - penalty, 1e-9)

    now, before = reducible(np.arange(count)), np.mean([reducible(np.arange(start, count, 2)) for start in (0, 1)])
    power = np.clip(np.log2(before / now), 0, 1)
    return {x: float(((penalty + now * (1 + x / count) ** -power) / (penalty + now)) ** 0.5) for x in FURTHER_MARKS}


def fit_on_pile(
    model: BertForEssayScoring, pile: Sequence[EncodedEssay], pooled: Tensor, labels: Sequence[float], calibrate: bool
) -> tuple[list[float], dict]:
    """Fit the head and its line, and give the held-out outputs of the marked essays, which come first."""
    count, counts, marks = len(labels), model.counts(pile), np.array(labels)
    model.standardizer.fit(pooled, SPREAD_FLOOR)
    if model.count_features:
        model.count_features.standardizer.fit(counts)
    features = model.head_inputs(pooled, counts).cpu()

    # The head has no input for length itself. The counts' features stand in, and they level off beyond the pile's.
    of_length, offset = torch.zeros(features.shape[1]), 0.0
    if mapping := model.count_features:
        sample = np.linspace(0, len(pile) - 1, min(len(pile), MOST_FOR_LENGTH)).astype(int)
        stand_in = fit_ridge(features[sample, -mapping.width :], length_ranks(counts.cpu().numpy())[sample].tolist())
        of_length[-mapping.width :], offset = torch.tensor(stand_in.weights), stand_in.intercept
    weighted = features[:count].clone()
    if mapping:
        weighted[:, -mapping.width :] *= COUNTS_WEIGHT
    length, gram = ((features[:count] @ other).double().numpy() for other in (of_length, weighted.T))
    fit = fit_few(gram, length := length + offset, marks)
    weights = torch.tensor(fit.dual).float() @ weighted + fit.slope * of_length
    bias = fit.intercept + fit.slope * offset
    model.head.load_state_dict({"weight": weights[None], "bias": torch.tensor([bias])})

    # Over the pile, the scores get the spread that its marks would have, around the head's own mean.
    outputs = np.r_[fit.leave_one_out, (features[count:] @ weights).numpy() + bias]
    if calibrate:
        spread = WIDENING * np.sqrt(outputs.var() + np.mean((fit.leave_one_out - marks) ** 2))
        slope = float(min(spread / max(outputs.std(), 1e-9), STEEPEST_LINE))
        model.config.calibration_slope, model.config.calibration_intercept = slope, float(outputs.mean() * (1 - slope))
    history = {"ridge_penalty": fit.penalty, "length_slope": fit.slope, "unmarked_essays": len(pile) - count}
    ratios = {str(more): ratio for more, ratio in error_ratios(gram, length, fit.penalty).items()}
    return fit.leave_one_out.tolist(), history | {"error_after_more_marks": ratios}
