"""The fit for a few marks.

It is Bayesian ridge regression with a prior that longer essays are better. The marks weigh each penalty and each
strength of that prior, zero among them, so the prior yields to them. Leave-one-out has a closed form, and it covers
that weighing too: an essay's own mark never reaches its held-out output.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

# These were chosen on PERSUADE and ELLIPSE.
PENALTIES = np.logspace(-2, 1.5, 15)
LOG_PRIOR_OF_PENALTIES = -0.5 * (np.log(PENALTIES / 0.5) / 1.0) ** 2
LENGTH_SLOPES = np.array([0.0, 0.4, 0.8])  # in standard deviations of the marks, for one of length
LOG_PRIOR_OF_SLOPES = np.log([0.15, 0.25, 0.6])
SLOPE_VARIANCE = 0.05
INTERCEPT_VARIANCE = 100  # so wide that the intercept has, in effect, no penalty
FURTHER_MARKS = (10, 25, 50)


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
    kernel, count = gram + SLOPE_VARIANCE * np.outer(length, length) + INTERCEPT_VARIANCE, len(gram)

    def reducible(rows: np.ndarray) -> float:
        inverse = np.linalg.inv(kernel[np.ix_(rows, rows)] + penalty * np.eye(len(rows)))
        return max(float(np.mean(1 / inverse.diagonal())) - penalty, 1e-9)

    now, before = reducible(np.arange(count)), np.mean([reducible(np.arange(start, count, 2)) for start in (0, 1)])
    power = np.clip(np.log2(before / now), 0, 1)
    return {x: float(((penalty + now * (1 + x / count) ** -power) / (penalty + now)) ** 0.5) for x in FURTHER_MARKS}
