"""What a person gains by reading the marks that the scorer is least sure of. The report and the list both use this."""

import math

import numpy as np

SHARES = (0.0, 0.1, 0.2, 0.3, 0.5)  # that the report and the page offer


def least_sure(confidences: np.ndarray, share: float) -> np.ndarray:
    """Whether each essay is among that share."""
    chosen = np.zeros(len(confidences), bool)
    chosen[np.argsort(confidences, kind="stable")[: math.ceil(round(share * len(confidences), 6))]] = True
    return chosen


def agreement_after(agreements: np.ndarray, is_read: np.ndarray) -> float:
    """The share of marks that are hers once she has read these. An agreement is a chance, or else true or false."""
    return float(np.where(is_read, 1, agreements).mean())
