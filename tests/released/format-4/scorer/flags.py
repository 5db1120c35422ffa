"""Flags: the reasons why a person should read an essay."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from .encoded import EncodedEssay

# The flag for a measure that is under, or over, its limits. A style measure outside its limits is "unusual".
FLAGS = {
    "words": ("too_short", "too_long"),
    "repetition": ("", "repetitive"),
    "topic": ("off_topic", ""),
    "coherence": ("incoherent", ""),
}
REPEATED_RUN = 5  # words
COMMONEST_WORDS = 400  # of a tokenizer's; an essay on any subject uses them
STRETCH = 80  # pairs of words
EVIDENCE_POWER = 0.2  # low, so that only a very short essay's topic is discounted


def repeated_share(words: Sequence[int]) -> float:
    """The share of the words that lie in a run which the essay has already used."""
    runs = list(zip(*(words[offset:] for offset in range(REPEATED_RUN)), strict=False))
    if len(set(runs)) == len(runs):
        return 0.0
    seen: set[tuple[int, ...]] = set()
    repeated: set[int] = set()
    for start, run in enumerate(runs):
        if run in seen:
            repeated.update(range(start, start + REPEATED_RUN))
        seen.add(run)
    return len(repeated) / max(len(words), 1)


@dataclass
class WordStatistics:
    """Statistics of the training essays' words, and no text."""

    topic_weights: np.ndarray  # for each token, the log of how much likelier it is here than in general text
    is_word: np.ndarray  # 0 for the tokens that say nothing of a topic, such as punctuation
    usual_length: np.ndarray  # the median number of words
    common_words: np.ndarray  # hashes, in order; each is a class, and all other words are one more
    pair_weights: np.ndarray  # for two classes, the log of how much likelier they are side by side than by chance

    def token_uses(self, essay: EncodedEssay) -> tuple[np.ndarray, np.ndarray]:
        """The essay's distinct tokens, and a weight for each that grows slowly with its use."""
        ids, counts = np.unique(np.fromiter(chain(*essay.windows), int), return_counts=True)
        return ids, np.sqrt(counts) * self.is_word[ids]

    def tells_topic(self, tokens: np.ndarray) -> np.ndarray:
        """A word that is no single token, given as -1, may only be misspelt, and so says nothing."""
        common = np.flatnonzero(self.is_word[: 20 * COMMONEST_WORDS])[:COMMONEST_WORDS]
        return (tokens > common.max(initial=0)) & (self.is_word[tokens] > 0)

    def word_classes(self, words: Sequence[int]) -> np.ndarray:
        hashes, others = np.array(words, int), len(self.common_words)
        positions = np.searchsorted(self.common_words, hashes).clip(max=others - 1)
        return np.where(self.common_words[positions] == hashes, positions, others)

    def measures(self, essay: EncodedEssay) -> dict[str, float]:
        (ids, uses), classes = self.token_uses(essay), self.word_classes(essay.words)
        pairs = self.pair_weights[classes[:-1], classes[1:]]
        stretch = min(STRETCH, len(pairs))
        # A short essay is weaker evidence of being on the topic.
        share_of_usual_length = min(len(essay.words) / max(float(self.usual_length[0]), 1), 1)
        evidence = share_of_usual_length**EVIDENCE_POWER
        return {
            "words": len(essay.words),
            "repetition": repeated_share(essay.words),
            "topic": float(self.topic_weights[ids] @ uses / max(uses.sum(), 1)) * evidence,
            # The worst stretch, so that nonsense cannot hide behind a sound opening.
            "coherence": float(np.convolve(pairs, np.ones(stretch), "valid").min()) / stretch if stretch else 0.0,
            **essay.style,
        }

    def flags(self, essay: EncodedEssay, limits: dict[str, list[float | None]] | None) -> list[str]:
        if not essay.windows:
            return ["empty"]
        measures, raised = self.measures(essay), list(essay.padding_flags)
        for name, value in measures.items():
            low, high = (limits or {}).get(name, (None, None))
            under, over = FLAGS.get(name, ("unusual", "unusual"))
            if low is not None and value < low:
                raised.append(under)
            if high is not None and value > high:
                raised.append(over)
        return list(dict.fromkeys(raised))
