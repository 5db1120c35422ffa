"""An essay's length, as the best guess at its mark before any is given. This needs no torch."""

import numpy as np
from scipy.stats import norm, rankdata

LOG_DIFFERENT_WORDS, LOG_LONG_WORDS = 2, 5  # their places in `surface_counts`


def log_lengths(counts: np.ndarray) -> np.ndarray:
    return 2 * counts[:, LOG_DIFFERENT_WORDS] + counts[:, LOG_LONG_WORDS]


def length_ranks(counts: np.ndarray) -> np.ndarray:
    """Normal scores of length, from a row of `surface_counts` for each essay."""
    return norm.ppf((rankdata(log_lengths(counts)) - 0.5) / len(counts))
