"""The report's statistics, as pure functions of arrays. Essays lie along the last axis, so resamples can be stacked."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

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


def kappa(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Quadratic weighted kappa from moments, which equals the usual one over a whole, evenly spaced scale."""
    spread = first.var(-1) + second.var(-1) + (first.mean(-1) - second.mean(-1)) ** 2
    return _ratio(2 * _covariance(first, second), spread)


def correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return _ratio(_covariance(first, second), first.std(-1) * second.std(-1))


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


def bootstrap(statistic: Callable[..., np.ndarray], *columns: np.ndarray) -> Estimate:
    """A percentile interval from resampling the essays, with a fixed seed."""
    essays, rng = len(columns[0]), np.random.default_rng(0)
    if essays < 2:
        return Estimate(float("nan"), float("nan"), float("nan"), essays)
    draws = (rng.integers(essays, size=(RESAMPLES_AT_ONCE, essays)) for _ in range(RESAMPLES // RESAMPLES_AT_ONCE))
    values = np.concatenate([statistic(*(column[draw] for column in columns)) for draw in draws])
    low, high = np.quantile(values, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return Estimate(float(statistic(*columns)), float(low), float(high), essays)
