"""Statistics of scores. Essays lie along the last axis, so resamples can be stacked."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

RESAMPLES = 2000
RESAMPLES_AT_ONCE = 100
CONFIDENCE = 0.95


@dataclass
class Estimate:
    value: float
    low: float
    high: float
    essays: int


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Constant scores show no agreement, so 0 / 0 is 0."""
    return np.where(bottom > 1e-12, top, 0) / np.maximum(bottom, 1e-12)


def _covariance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return ((first - first.mean(-1, keepdims=True)) * second).mean(-1)


def kappa(human: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Quadratic weighted kappa over a whole, evenly spaced scale. An essay whose human score is NaN is left out."""
    known = ~np.isnan(human)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.where(known, values, 0).sum(-1, keepdims=True) / np.maximum(known.sum(-1, keepdims=True), 1)

    ours, theirs = human - mean(human), other - mean(other)
    spread = mean(ours**2) + mean(theirs**2) + (mean(human) - mean(other)) ** 2
    return _ratio(2 * mean(ours * theirs), spread)[..., 0]


def correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return _ratio(_covariance(first, second), first.std(-1) * second.std(-1))


def partial_correlation(first: np.ndarray, second: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Correlate what `given` does not explain in each."""
    first, second = (x - _ratio(_covariance(given, x), given.var(-1))[..., None] * given for x in (first, second))
    return correlation(first, second)


def pooled_deviation(human: np.ndarray, machine: np.ndarray) -> np.ndarray:
    return np.sqrt((human.var(-1, ddof=1) + machine.var(-1, ddof=1)) / 2)


def mean_difference(human: np.ndarray, machine: np.ndarray, deviation: np.ndarray | None = None) -> np.ndarray:
    """The standardised mean difference, machine minus human. A subgroup takes the whole sample's `deviation`."""
    deviation = pooled_deviation(human, machine) if deviation is None else deviation
    return (machine - human).mean(-1) / np.maximum(deviation, 1e-6)


def prmse(ratings: np.ndarray, machine: np.ndarray) -> float | None:
    """The share of the variance of true scores that the machine explains (Loukina et al., 2020).

    `ratings` is (essays, raters), with NaN for a gap. None if the ratings cannot show that variance.
    """
    rated = ~np.isnan(ratings).all(1)
    ratings, machine = ratings[rated], machine[rated]
    counts, essays = (~np.isnan(ratings)).sum(1), len(ratings)
    if essays < 2 or counts.max() < 2:
        return None
    means, total = np.nanmean(ratings, 1), counts.sum()
    rater_error = np.nansum((ratings - means[:, None]) ** 2) / (total - essays)
    between = counts @ (means - np.nanmean(ratings)) ** 2
    true_variance = (between - (essays - 1) * rater_error) / (total - counts @ counts / total)
    machine_error = (counts @ (means - machine) ** 2 - essays * rater_error) / total
    return float(1 - machine_error / true_variance) if true_variance > 0 else None


def resampled(statistic: Callable[..., np.ndarray], *columns: np.ndarray, seed: int = 0) -> np.ndarray:
    """The statistic as measured, and then for each resample of the essays. One seed draws the same resamples."""
    measured = statistic(*columns)
    if len(columns[0]) < 2:
        return np.full(RESAMPLES + 1, measured)
    options = {"paired": True, "vectorized": True, "method": "percentile", "batch": RESAMPLES_AT_ONCE, "rng": seed}
    with warnings.catch_warnings(action="ignore"):  # scipy warns of the NaN that stands for a missing mark
        drawn = stats.bootstrap(columns, lambda *x, axis: statistic(*x), n_resamples=RESAMPLES, **options)
    return np.r_[measured, drawn.bootstrap_distribution]


def interval(values: np.ndarray) -> tuple[float, float]:
    """The percentile interval of what `resampled` gives."""
    low, high = np.quantile(values[1:], [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)


def bootstrap(statistic: Callable[..., np.ndarray], *columns: np.ndarray) -> Estimate:
    essays = len(columns[0])
    if essays < 2:
        return Estimate(float("nan"), float("nan"), float("nan"), essays)
    values = resampled(statistic, *columns)
    return Estimate(float(values[0]), *interval(values), essays)


def p_value(differences: np.ndarray) -> float:
    """Two-sided, from resampled differences: twice the share on the rarer side of zero."""
    rarer = min(np.sum(differences[1:] <= 0), np.sum(differences[1:] >= 0))
    return min(1.0, 2 * (int(rarer) + 1) / len(differences))


def holm(p_values: list[float]) -> list[float]:
    """Holm's correction for the number of comparisons."""
    order = np.argsort(p_values)
    corrected = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return corrected.clip(max=1)[np.argsort(order)].tolist()
