"""Which essays to mark next."""

import re
from collections.abc import Collection, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from essay_scoring.marking.records import Submission
from essay_scoring.model.format2_measures import surface_counts
from essay_scoring.model.format2_passages import PassageFinder, without
from essay_scoring.model.format2_typography import plain_text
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
    finder = PassageFinder(None, {}, [], lambda words: np.array([]))
    rows, counts = [], []
    for row, text in enumerate(texts):
        plain = plain_text(text).text
        left_out, _ = finder.find(plain)
        answer = without(plain, left_out)
        if re.search(r"\w", answer):
            rows.append(row)
            counts.append(surface_counts(answer))
    if not rows:
        return []
    return [rows[place] for place in np.argsort(-length_ranks(np.array(counts)), kind="stable")]


def ranked_submissions(submissions: Sequence[Submission]) -> list[Submission]:
    """Those that have any words, best first: by their scores once all have one, and until then by length."""
    ranked = [submissions[row] for row in ranked_by_length([submission.text for submission in submissions])]
    scores = {x.row: x.score.continuous for x in ranked if x.score and x.score.continuous is not None}
    if len(scores) == len(ranked):
        ranked.sort(key=lambda submission: -scores[submission.row])
    return ranked


def next_to_mark(submissions: Sequence[Submission]) -> Submission | None:
    offered = [submission.row for submission in ranked_submissions(submissions) if not submission.is_skipped]
    marked = {submission.row for submission in submissions if submission.teacher_mark is not None}
    chosen = spanning(offered, marked, 1)
    return submissions[chosen[0]] if chosen else None
