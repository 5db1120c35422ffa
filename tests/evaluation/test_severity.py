import numpy as np
import pytest

from essay_scoring.evaluation.severity import severities

NAMES = np.repeat(["A", "B", "C"], 40)


def first_marker(seed, harshness, weakness=0.0, shared=0):
    """A scorer sees half of the variance in quality. A's essays are worse by `weakness`, in both halves."""
    chance = np.random.default_rng(seed)
    seen, unseen = chance.normal(-weakness / 2 * (NAMES == "A"), 0.7, (2, len(NAMES)))
    again = chance.choice(40, shared, replace=False)
    essays, names = np.r_[np.arange(len(NAMES)), again, again], [*NAMES, *"B" * shared, *"C" * shared]
    marks = (seen + unseen)[essays] - harshness * (np.array(names) == "A") + chance.normal(0, 0.3, len(essays))
    return severities(marks, essays, names, seen[:, None])[0]


@pytest.mark.parametrize(("harshness", "weakness", "shared"), [(1, 0, 0), (1, 0, 6), (0, 1.5, 0), (0, 1.5, 6)])
def test_the_interval_holds_the_planted_severity(harshness, weakness, shared):
    found = [first_marker(seed, harshness, weakness, shared) for seed in range(40)]
    assert sum(marker.low <= harshness <= marker.high for marker in found) >= 34
    assert sum(marker.verdict == "harsh" for marker in found) in (range(36, 41) if harshness else range(7))


def test_shared_essays_tell_a_weak_class_from_a_harsh_marker():
    alone, together = ([first_marker(seed, 0, 1.5, shared) for seed in range(20)] for shared in (0, 20))
    assert sum(marker.verdict == "cannot tell" and not marker.taken_out for marker in alone) >= 15
    assert sum(marker.verdict == "in line" for marker in together) >= 15


def test_one_marker_has_no_severity():
    assert severities(np.arange(9.0), np.arange(9), ["A"] * 9, np.arange(9.0)[:, None]) == []
