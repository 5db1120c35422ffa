"""Measures of spelling, capitals, full stops and order, of which an encoder sees little or nothing."""

from collections.abc import Mapping

import numpy as np

from .sentences import Sentences, unit
from .words import SENTENCE_END, Words

DICTIONARY_BITS = 2**20  # so that about one misspelling in eight is missed, and no listed word is taken for one
SHORTEST_CHECKED = 4  # letters
LONG_SENTENCE = 30  # words
OPENING_WORDS = 3  # of a sentence
FEWEST_TO_ORDER, MOST_TO_ORDER = 4, 400  # sentences
# Each measure's usual value and spread in PERSUADE, so that all are of one size whatever the class.
USUAL = {
    "misspelt": (0.17, 0.06),
    "capitals": (0.9, 0.25),
    "run_on": (0.1, 0.15),
    "neighbours": (0.35, 0.25),
    "signposts": (0.3, 0.25),
}


def _misspelt(words: Words, sentences: Sentences, dictionary: np.ndarray) -> float:
    """A word that begins with a capital may be a name. The root spreads out the essays with few mistakes."""
    spelt = [word[0] for word in words.matches]
    is_checked = np.array([len(word) >= SHORTEST_CHECKED and word.isalpha() and not word.istitle() for word in spelt])
    bits = words.hashes % DICTIONARY_BITS
    is_known = (dictionary[bits // 8] >> (7 - bits % 8) & 1).astype(bool) | (sentences.tokens >= 0)
    return float(np.sqrt((is_checked & ~is_known).sum() / max(is_checked.sum(), 1) + 0.01))


def _capitals_and_run_on(text: str, words: Words) -> tuple[float, float]:
    """The share of sentences that do not start with a small letter, and of words that lie far into a sentence."""
    ends = [end.start() for end in SENTENCE_END.finditer(text)]
    sentence = np.searchsorted(ends, [word.start() for word in words.matches])
    _, firsts, lengths = np.unique(sentence, return_index=True, return_counts=True)
    capitals = np.mean([not words.matches[first][0][0].islower() for first in firsts])
    return float(capitals), float((lengths - LONG_SENTENCE).clip(min=0).sum() / lengths.sum())


def _neighbours(sentences: Sentences) -> float:
    """How much more alike neighbouring sentences are than any two."""
    vectors = unit(sentences.vectors[:MOST_TO_ORDER])
    likeness = vectors @ vectors.T
    pairs = likeness[np.triu_indices(len(vectors), 1)]
    return float((likeness.diagonal(1).mean() - pairs.mean()) / max(pairs.std(), 1e-3))


def opening_words(words: Words, sentences: Sentences) -> list[tuple[int, str]]:
    """List the words that open sentences, each with the number of its sentence."""
    places = np.arange(len(words.matches)) - np.searchsorted(sentences.sentence, sentences.sentence)
    return [(sentences.sentence[i], words.matches[i][0].lower()) for i in np.flatnonzero(places < OPENING_WORDS)]


def _signposts(words: Words, sentences: Sentences, usual_places: Mapping[str, float]) -> float:
    """How well the sentences' places agree with those that their openings, such as "In conclusion", suggest."""
    expected = np.zeros(len(sentences))
    for sentence, word in opening_words(words, sentences):
        expected[sentence] += usual_places.get(word, 0)
    places = np.arange(len(sentences), dtype=float)
    return float(unit(expected - expected.mean()) @ unit(places - places.mean()))


def writing_measures(
    text: str, words: Words, sentences: Sentences, dictionary: np.ndarray, usual_places: Mapping[str, float]
) -> list[float]:
    """Return a measure for each of `USUAL`. Too few sentences show no order, good or bad."""
    measures = [_misspelt(words, sentences, dictionary), *_capitals_and_run_on(text, words), 0, 0]
    if len(sentences) >= FEWEST_TO_ORDER:
        measures[-2:] = _neighbours(sentences), _signposts(words, sentences, usual_places)
    return [(measure - usual) / spread for measure, (usual, spread) in zip(measures, USUAL.values(), strict=True)]
