"""Finding words that add nothing to an answer: those used before, the question's, lists, and scrambled ones.

Each test gives every word a suspicion, which is negative on average in honest writing. A passage is suspect where
suspicion adds up to more than honest essays reach.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .words import Words, covered, runs_of

MOST_PASSAGES = 40  # of one kind
FIXED_LIMITS = {"question": 7.0, "repeat": 5.0}
PAIR_FLOOR = 0.25  # of the mean weight of a pair of words in the training essays; one under it is suspect
# Housekeeping raises no flag.
FLAG_FOR = {"repeat": "repetitive", "word_list": "unusual", "scrambled": "incoherent", "off_topic": "off_topic"}


def worst_stretch(totals: np.ndarray) -> tuple[float, int, int]:
    """The greatest sum of neighbouring totals, with its start and its end."""
    sums = np.r_[0, totals.cumsum()]
    end = int((sums - np.minimum.accumulate(sums)).argmax())
    start = end - int(sums[: end + 1][::-1].argmin())
    return float(sums[end] - sums[start]), start, end


@dataclass
class PassageFinder:
    statistics: Any
    limits: dict[str, float]  # fitted on the training essays, with the mean weight `usual_pair`
    question: Sequence[int]  # its runs of words

    def suspicion(self, reason: str, words: Words) -> np.ndarray:
        count = len(words.hashes)
        if reason == "question":
            return np.where(covered(np.isin(runs_of(words.hashes), self.question), count), 1.0, -2.0)
        if reason == "repeat":
            runs = runs_of(words.hashes)
            again = np.ones(len(runs), bool)
            again[np.unique(runs, return_index=True)[1]] = False
            return np.where(covered(again, count), 1.0, -1.0)
        if reason == "word_list":  # sentences need short words
            lengths = np.array([len(word[0]) for word in words.matches])
            return np.select([lengths <= 3, lengths >= 6], [-3.0, 1.0], 0.0)
        classes = self.statistics.word_classes(words.hashes)  # scrambled
        return np.r_[
            0, PAIR_FLOOR * self.limits["usual_pair"] - self.statistics.pair_weights[classes[:-1], classes[1:]]
        ]

    def _totals(self, reason: str, words: Words) -> tuple[np.ndarray, np.ndarray]:
        """Return each word's sentence, and each sentence's suspicion."""
        _, pieces = np.unique(words.pieces, return_inverse=True)
        return pieces, np.bincount(pieces, self.suspicion(reason, words))

    def worst(self, reason: str, words: Words) -> float:
        return worst_stretch(self._totals(reason, words)[1])[0]

    def stretches(self, reason: str, words: Words, limit: float) -> Iterator[np.ndarray]:
        pieces, totals = self._totals(reason, words)
        if reason in FIXED_LIMITS:  # any number of passages, each wholly suspect
            edges = np.flatnonzero(np.diff(np.r_[0, totals > 0, 0]))
            stretches = [x for x in zip(edges[::2], edges[1::2], strict=True) if totals[x[0] : x[1]].sum() > limit]
            yield np.isin(pieces, [piece for start, end in stretches for piece in range(start, end)])
            return
        for _ in range(MOST_PASSAGES):
            total, start, end = worst_stretch(totals)
            if total <= limit:
                return
            yield (start <= pieces) & (pieces < end)
            totals[start:end] = -1e6
