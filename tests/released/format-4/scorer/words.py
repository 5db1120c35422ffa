"""A text as words, sentences and runs of words, and passages as spans of it."""

import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from .housekeeping import Span

WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")
SENTENCE_END = re.compile(r"[.!?][\"')\]]*\s")
PIECE_WORDS = 20  # a sentence of over twice this many is taken in pieces
RUN = 4  # words


@lru_cache(2**16)
def word_hash(word: str) -> int:
    return zlib.crc32(word.casefold().replace("'", "").encode())


def runs_of(hashes: Sequence[int] | np.ndarray) -> np.ndarray:
    """A hash of each run of words, in order."""
    words, runs = np.array(hashes, np.int64), np.zeros(max(len(hashes) - RUN + 1, 0), np.int64)
    for offset in range(RUN):
        runs = (runs * 65599 + words[offset : offset + len(runs)]) % 2**46
    return runs


def covered(starts: np.ndarray, count: int) -> np.ndarray:
    return np.convolve(starts, np.ones(RUN)) > 0 if len(starts) else np.zeros(count, bool)


def pieces_of(text: str, words: Sequence[re.Match[str]]) -> np.ndarray:
    """Give each word the number of its sentence. Line ends play no part, since a text may be hard-wrapped."""
    ends = [found.start() for found in SENTENCE_END.finditer(text)]
    sentences = np.searchsorted(ends, [word.start() for word in words])
    _, firsts, own, sizes = np.unique(sentences, return_index=True, return_inverse=True, return_counts=True)
    parts = np.where(sizes > 2 * PIECE_WORDS, sizes // PIECE_WORDS, 1)
    return (parts.cumsum() - parts)[own] + (np.arange(len(words)) - firsts[own]) * parts[own] // sizes[own]


@dataclass
class Words:
    matches: list[re.Match[str]]
    hashes: np.ndarray
    pieces: np.ndarray

    def __getitem__(self, kept: np.ndarray) -> "Words":
        return Words([self.matches[i] for i in np.flatnonzero(kept)], self.hashes[kept], self.pieces[kept])


def words_of(text: str, left_out: Sequence[Span] = ()) -> Words:
    blanked = list(text) if left_out else []
    for start, end, _ in left_out:
        blanked[start:end] = " " * (end - start)
    text = "".join(blanked) or text
    matches = list(WORD.finditer(text))
    return Words(matches, np.array([word_hash(word[0]) for word in matches], np.int64), pieces_of(text, matches))


def spans_of(text: str, words: list[re.Match[str]], reasons: np.ndarray) -> Iterator[Span]:
    """Each takes in the punctuation that touches it."""
    edges = [0, *np.flatnonzero(reasons[1:] != reasons[:-1]) + 1, len(words)]
    for first, after in pairwise(edges):
        if reasons[first]:
            start, end = words[first].start(), words[after - 1].end()
            opening = re.search(r"(?<!\S)[^\w\s]{1,3}$", text[max(start - 4, 0) : start])
            closing = re.compile(r"(?: ?[.,;:!?])*[^\w\s]*").match(text, end)
            yield start - len(opening[0] if opening else ""), closing.end() if closing else end, reasons[first]


def joined_spans(text: str, spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end, reason in spans:
        if joined and (start < joined[-1][1] or (reason == joined[-1][2] and not text[joined[-1][1] : start].strip())):
            joined[-1] = joined[-1][0], max(end, joined[-1][1]), joined[-1][2]
        else:
            joined.append((start, end, reason))
    return joined


def without(text: str, spans: Sequence[tuple]) -> str:
    edges = [0, *(edge for span in spans for edge in span[:2]), len(text)]
    return " ".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
