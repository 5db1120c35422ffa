"""An essay's sentences as vectors, from the encoder's own word embeddings, which cost no pass through it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .flags import WordStatistics
from .words import Words, word_hash

STEM_LETTERS, STEMS = 6, 2**15  # words that begin alike count as one, under a hash of this size
HALF_WEIGHT_RANK = 100  # a word this far down the vocabulary says half as much of a subject as a rare one
UNLISTED_WEIGHT = 0.5  # a word that is no single token may be a rare one, or only misspelt

Embed = Callable[[np.ndarray], np.ndarray]  # from token ids to rows of the encoder's table


@dataclass
class ClassStatistics(WordStatistics):
    """The word statistics, and what the finder of padding and the writing measures need. They hold no text."""

    stem_shares: np.ndarray  # for each stem, the share of the training essays that use it
    general_vector: np.ndarray  # the mean embedding of a word in general text
    subject_vector: np.ndarray  # the direction of the training essays
    dictionary: np.ndarray  # bits, of which the hash of each English word sets one

    @cached_property
    def token_weights(self) -> np.ndarray:
        """How much each token says of a subject. A tokenizer lists its words roughly by frequency."""
        ranks = self.is_word.cumsum()
        return self.is_word * ranks / (ranks + HALF_WEIGHT_RANK)


@dataclass
class Sentences:
    # For each word:
    sentence: np.ndarray  # from 0
    tokens: np.ndarray  # -1 if it takes several
    stems: np.ndarray
    weights: np.ndarray
    # For each sentence:
    vectors: np.ndarray

    def __len__(self) -> int:
        return len(self.vectors)

    def sums(self, of_words: np.ndarray) -> np.ndarray:
        return np.bincount(self.sentence, of_words, len(self))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-6)


def sentences_of(words: Words, tokens: np.ndarray, statistics: ClassStatistics, embed: Embed) -> Sentences:
    """There must be a word."""
    _, firsts, sentence = np.unique(words.pieces, return_index=True, return_inverse=True)
    stems = np.array([word_hash(word[0][:STEM_LETTERS]) % STEMS for word in words.matches])
    weights = np.where(tokens < 0, 0, statistics.token_weights[tokens]).astype(np.float32)
    distinct, places = np.unique(tokens.clip(min=0), return_inverse=True)
    rows = embed(distinct)
    directions = unit(rows - statistics.general_vector[: rows.shape[1]])
    vectors = [
        weights[start:end] @ directions[places[start:end]]
        for start, end in zip(firsts, [*firsts[1:], len(tokens)], strict=True)
    ]
    return Sentences(sentence, tokens, stems, np.where(tokens < 0, UNLISTED_WEIGHT, weights), np.array(vectors))
