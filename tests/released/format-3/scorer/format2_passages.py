"""Finding what is not the pupil's answer.

Padding adds words and no answer. Its words were used before, or are the question's, or do not make sentences, or are
not on the subject. Each of these gives every word a suspicion, which is negative on average in honest writing, and a
passage is left out where suspicion adds up to more than honest essays reach.

Saved scorers of formats 2 and 3 depend on every rule and constant here, so none may change: a new way of reading gets
a new format and files of its own. The ONNX scorer shares this file, so it needs no torch.
"""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from .format2_housekeeping import Span, housekeeping

WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")
SENTENCE_END = re.compile(r"[.!?][\"')\]]*\s")
PIECE_WORDS = 20  # a sentence of over twice this many is taken in pieces
RUN = 4  # words
MOST_PASSAGES = 40  # of one kind
FIXED_LIMITS = {"question": 7.0, "repeat": 5.0}
# A word is suspect where its weight is under this share of the mean in the training essays. Chosen on PERSUADE.
TOPIC_FLOOR, PAIR_FLOOR = 0.5, 0.25
REPEATED_SHARE = 0.25  # weak writers restate their points, so less than this stays
COPIED_SHARE = 0.8  # an essay with more of the question than this is flagged
# Housekeeping raises no flag.
FLAG_FOR = {"repeat": "repetitive", "word_list": "unusual", "scrambled": "incoherent", "off_topic": "off_topic"}
FLAG_FOR |= {"filler": "off_topic"}
UNCERTAIN = ("scrambled", "off_topic", "filler")
SMALL_SHARE, AN_ESSAY = 0.35, 0.6  # of this essay's words, and of a usual essay's
DOUBTFUL = 0.8  # of a limit; a flag costs a pupil less than a passage that is wrongly left out
FITTED = ("word_list", "scrambled", "off_topic", "filler")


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
    """For each word, the number of its sentence. Line ends play no part, since a text may be hard-wrapped."""
    ends = [found.start() for found in SENTENCE_END.finditer(text)]
    sentences = np.searchsorted(ends, [word.start() for word in words])
    _, firsts, own, sizes = np.unique(sentences, return_index=True, return_inverse=True, return_counts=True)
    parts = np.where(sizes > 2 * PIECE_WORDS, sizes // PIECE_WORDS, 1)
    return (parts.cumsum() - parts)[own] + (np.arange(len(words)) - firsts[own]) * parts[own] // sizes[own]


def worst_stretch(totals: np.ndarray) -> tuple[float, int, int]:
    """The greatest sum of neighbouring totals, with its start and its end."""
    sums = np.r_[0, totals.cumsum()]
    end = int((sums - np.minimum.accumulate(sums)).argmax())
    start = end - int(sums[: end + 1][::-1].argmin())
    return float(sums[end] - sums[start]), start, end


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


@dataclass
class PassageFinder:
    statistics: Any
    limits: dict[str, float]  # fitted on the training essays, with the mean weights `usual_topic` and `usual_pair`
    question: Sequence[int]  # its runs of words
    word_tokens: Callable[[list[str]], np.ndarray]  # each word's token, or -1 if it takes several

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
        if reason == "scrambled":
            classes = self.statistics.word_classes(words.hashes)
            return np.r_[
                0, PAIR_FLOOR * self.limits["usual_pair"] - self.statistics.pair_weights[classes[:-1], classes[1:]]
            ]
        tokens = self.word_tokens([word[0] for word in words.matches])
        suspicions = TOPIC_FLOOR * self.limits["usual_topic"] - self.statistics.topic_weights[tokens]
        return np.where(self.statistics.tells_topic(tokens), suspicions, 0)

    def _totals(self, reason: str, words: Words) -> tuple[np.ndarray, np.ndarray]:
        """Each word's sentence, and each sentence's suspicion. A long essay has more chances to seem suspect."""
        _, pieces = np.unique(words.pieces, return_inverse=True)
        totals = np.bincount(pieces, self.suspicion(reason, words))
        if reason == "filler":  # sentences that are each plainly off the subject, wherever they lie
            totals = np.maximum(totals - self.limits["usual_topic"], 0)
        return pieces, totals / (len(pieces) ** 0.5 if FLAG_FOR.get(reason) == "off_topic" else 1)

    def worst(self, reason: str, words: Words) -> float:
        return worst_stretch(self._totals(reason, words)[1])[0]

    def stretches(self, reason: str, words: Words, limit: float) -> Iterator[np.ndarray]:
        pieces, totals = self._totals(reason, words)
        if reason == "filler":
            yield (totals > 0)[pieces] & (totals.sum() > limit)
            return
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

    def _may_leave_out(self, reason: str, found: np.ndarray) -> bool:
        """An honest essay that is unlike the others is suspect from end to end. Padding leaves an essay behind."""
        if reason not in UNCERTAIN:
            return not found.all()
        return bool(found.mean() <= SMALL_SHARE or (~found).sum() >= AN_ESSAY * max(self.statistics.usual_length[0], 1))

    def find(self, text: str) -> tuple[list[Span], list[str]]:
        """The passages to leave out, in order, and the flags that they raise. Something is always left to score."""
        spans, flags, limits = housekeeping(text), [], FIXED_LIMITS | self.limits
        everything = words = words_of(text, spans)
        if not words.matches:
            return [], ["copied_question"] if spans else []
        reasons = np.full(len(words.matches), "", object)
        for reason in ("question", *FLAG_FOR):
            if reason not in limits or (reason == "question" and not len(self.question)):
                continue
            found = np.zeros(len(words.matches), bool)
            for stretch in self.stretches(reason, words, limits[reason]):
                found |= stretch
            if FLAG_FOR.get(reason) == "off_topic" and self.worst(reason, words) > DOUBTFUL * limits[reason]:
                flags.append(FLAG_FOR[reason])
            if not found.any() or (reason == "repeat" and found.mean() < REPEATED_SHARE):
                continue
            if reason in FLAG_FOR:
                flags.append(FLAG_FOR[reason])
            elif found.mean() > COPIED_SHARE:
                flags.append("copied_question")
            if self._may_leave_out(reason, found):
                reasons[np.flatnonzero(reasons == "")[found]] = reason
                words = words[~found]
        return joined_spans(text, sorted([*spans, *spans_of(text, everything.matches, reasons)])), list(
            dict.fromkeys(flags)
        )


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
