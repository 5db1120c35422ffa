"""How much harsher each marker is than the others.

A mark is an essay's quality, less its marker's severity, plus noise. Essays that several markers share show severity
directly. For the rest, a scorer's held-out view of each essay stands in for its quality. A scorer sees only a part of
quality, so a weak class seems less weak to it than it is, and its marker seems harsh. The interval allows for that.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Verdict = Literal["harsh", "generous", "in line", "cannot tell"]

DRAWS = 4000
PRIOR_PAIRS = 4  # until there are many shared essays, half of the scorer's error is taken to be the markers' own
UNSEEN_DIFFERENCE = 0.1  # between classes, that no scorer sees, in standard deviations of the marks
# A class that is weaker in what the scorer sees is likely to be so in the rest: from not at all, 0, to as much, 1.
EXPECTED_CLASS_EFFECT = 0.5
FEWEST_MARKS = 5  # of one marker


@dataclass(frozen=True)
class Severity:
    marker: str
    severity: float  # in marks, against the markers' common standard; harsh is positive
    low: float  # of its 95% interval
    high: float
    marks: int
    shared: int  # of its essays, those that another marker has marked too
    verdict: Verdict
    taken_out: float  # before learning; nearer to 0 the less sure it is


def _means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Give each row the mean of its group."""
    sums = np.zeros((groups.max() + 1, *values.shape[1:]))
    np.add.at(sums, groups, values)
    return (sums[groups].T / np.bincount(groups)[groups]).T


def _noise_variance(marks: np.ndarray, essays: np.ndarray, by_marker: np.ndarray, error_variance: float) -> float:
    """What differs between two markers of one essay, apart from their severities."""
    design, differences = by_marker - _means(by_marker, essays), marks - _means(marks, essays)
    severities, _, rank, _ = np.linalg.lstsq(design, differences)
    freedom = len(marks) - len(set(essays)) - rank
    squares = np.sum((differences - design @ severities) ** 2)
    return min((squares + PRIOR_PAIRS * error_variance / 2) / (freedom + PRIOR_PAIRS), 0.95 * error_variance)


def _class_effects(
    quality: np.ndarray, markers: np.ndarray, by_marker: np.ndarray, error_variance: float
) -> np.ndarray:
    """What might make one marker's essays better than the scorer thinks. Each column's weight has a spread of 1."""
    seen_variance = np.var(quality - _means(quality, markers))
    seen_share = np.clip(seen_variance / (seen_variance + error_variance), 0.2, 0.95)
    gaps = _means(quality, markers) - quality.mean()
    beyond_chance = np.sign(gaps) * np.sqrt((gaps**2 - seen_variance / np.bincount(markers)[markers]).clip(0))
    spread = np.sqrt(seen_variance + error_variance)
    return np.column_stack([beyond_chance * (1 / seen_share - 1), by_marker * UNSEEN_DIFFERENCE * spread])


def _standards(generosity: np.ndarray) -> np.ndarray:
    """What each marker is measured against: the middle markers, and any others who cannot be told from those."""
    count, order = generosity.shape[1], np.argsort(generosity.mean(0))
    is_middle = np.isin(np.arange(count), order[(count - 1) // 2 : count // 2 + 1])
    gaps = generosity - generosity[:, is_middle].mean(1, keepdims=True)
    is_in_line = np.abs(gaps.mean(0)) < 2 * gaps.std(0)
    counted = is_middle | (is_in_line & ~np.eye(count, dtype=bool))
    return generosity @ counted.T / counted.sum(1)


def _draws(marks: np.ndarray, essays: np.ndarray, markers: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """Draw each marker's severity, from the posterior of a linear model with a random effect for each essay."""
    by_marker = np.eye(markers.max() + 1)[markers]
    fixed = np.column_stack([by_marker, (evidence - evidence.mean(0))[essays]])
    weights, _, rank, _ = np.linalg.lstsq(fixed, marks)
    freedom = max(len(set(essays)) - rank, 3)
    error_variance = max(np.mean((marks - fixed @ weights) ** 2) * (freedom + rank) / freedom, 1e-4 * marks.var(), 1e-9)
    noise_variance = _noise_variance(marks, essays, by_marker, error_variance)

    quality = fixed[:, by_marker.shape[1] :] @ weights[by_marker.shape[1] :]
    # They belong to the essay, so they cancel between two markers of the same one.
    class_effects = _means(_class_effects(quality, markers, by_marker, error_variance), essays)
    design = np.column_stack([fixed, class_effects, marks - EXPECTED_CLASS_EFFECT * class_effects[:, 0]])
    of_the_mean = noise_variance + np.bincount(essays)[essays] * (error_variance - noise_variance)
    design -= (1 - np.sqrt(noise_variance / of_the_mean))[:, None] * _means(design, essays)
    design, outcomes = design[:, :-1], design[:, -1]

    prior = np.diag([0.0] * fixed.shape[1] + [1.0] * class_effects.shape[1])
    covariance = np.linalg.pinv(design.T @ design / noise_variance + prior, hermitian=True)
    mean, count = covariance @ design.T @ outcomes / noise_variance, by_marker.shape[1]
    chance = np.random.default_rng(0)
    deviations = chance.multivariate_normal(np.zeros(count), covariance[:count, :count], DRAWS)
    generosity = mean[:count] + deviations * np.sqrt(freedom / chance.chisquare(freedom, (DRAWS, 1)))
    return _standards(generosity) - generosity


def severities(marks: np.ndarray, essays: np.ndarray, names: list[str], evidence: np.ndarray) -> list[Severity]:
    """Each mark has its essay's row of `evidence` and its marker's name. Evidence owes nothing to an essay's marks."""
    known, markers = np.unique(names, return_inverse=True)
    if len(known) < 2:
        return []
    draws, is_shared = _draws(marks, essays, markers, evidence), np.bincount(essays)[essays] > 1
    mean_marks = np.bincount(markers, marks) / np.bincount(markers)
    results = []
    for marker, name in enumerate(known):
        severity, count = float(draws[:, marker].mean()), int(np.sum(markers == marker))
        low, high = np.quantile(draws[:, marker], [0.025, 0.975]).tolist()
        gap = np.median(mean_marks) - mean_marks[marker]
        verdict: Verdict = "harsh" if low > 0 else "generous" if high < 0 else "in line"
        # Their marks are far from the others', and the interval has room both for severity and for none.
        is_confounded = abs(gap) > marks.std() / 4 and (high if gap > 0 else -low) > marks.std() / 3
        if count < FEWEST_MARKS or (verdict == "in line" and is_confounded):
            verdict = "cannot tell"
        sureness = 0 if verdict == "cannot tell" else max(1 - draws[:, marker].var() / max(severity**2, 1e-12), 0)
        shared = int(np.sum(is_shared[markers == marker]))
        results.append(Severity(str(name), severity, low, high, count, shared, verdict, float(sureness * severity)))
    return results
