"""Which essays to mark next."""

import re
from collections.abc import Collection, Sequence, Set

import numpy as np
from scipy.optimize import linear_sum_assignment

from essay_scoring.classroom.records import Submission
from essay_scoring.reading.markup import plain_text
from essay_scoring.reading.measures import surface_counts
from essay_scoring.reading.passages import LIMITS, PassageReader
from essay_scoring.reading.suspicion import PassageFinder
from essay_scoring.reading.words import without
from essay_scoring.training.length_prior import length_ranks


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


def ranked_by_length(texts: Sequence[str]) -> list[int]:
    """The essays that have any words, best first, as the prior has them before any mark."""
    # With no class to compare with, only what is certain can be found.
    reader = PassageReader(PassageFinder(None, LIMITS, []))
    rows, counts = [], []
    for row, text in enumerate(texts):
        plain = plain_text(text).text
        answer = without(plain, reader.find(plain).left_out)
        if re.search(r"\w", answer):
            rows.append(row)
            counts.append(surface_counts(answer))
    if not rows:
        return []
    return [rows[place] for place in np.argsort(-length_ranks(np.array(counts)), kind="stable")]


def ranked_submissions(submissions: Sequence[Submission]) -> list[Submission]:
    """Rank the essays that have words, best first: by their scores once all have one, and until then by length."""
    if not all(essay.score for essay in submissions):
        return [submissions[row] for row in ranked_by_length([essay.text for essay in submissions])]
    scores = {essay.row: essay.score.continuous for essay in submissions if essay.score}
    scored = [essay for essay in submissions if scores[essay.row] is not None]
    return sorted(scored, key=lambda essay: -(scores[essay.row] or 0))


def next_to_mark(
    ranked: Sequence[int], marked: Set[int], skipped: Set[int], open_elsewhere: Set[int] = frozenset()
) -> int | None:
    """Pick the next row from a ranking. Any that is skipped, or is open in another tab, comes last."""
    fresh, busy = [row for row in ranked if row not in skipped], {*marked, *open_elsewhere}
    for rows, taken in ((fresh, busy), (fresh, marked), (ranked, busy), (ranked, marked)):
        if chosen := spanning(rows, taken, 1):
            return chosen[0]
    return None
