"""Which essays to mark next."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment


def spanning(ranked: Sequence[int], marked: Collection[int], count: int) -> list[int]:
    """Essays that, with those already marked, lie evenly along the ranking.

    They are a stratified sample. Picking the two ends instead would flatter any figure that is measured on them.
    """
    done = np.array([place for place, essay in enumerate(ranked) if essay in marked], int)
    free = [place for place, essay in enumerate(ranked) if essay not in marked]
    total = len(done) + min(count, len(free))
    targets = (np.arange(total) + 0.5) * len(ranked) / max(total, 1) - 0.5
    _, served = linear_sum_assignment((done[:, None] - targets) ** 2)
    return [ranked[free.pop(int(np.abs(np.subtract(free, target)).argmin()))] for target in np.delete(targets, served)]
