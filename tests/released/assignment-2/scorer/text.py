"""From text to token windows and surface measures. The ONNX scorer shares this file, so it needs no torch."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .format2_housekeeping import Span
from .format2_measures import clean, equal_windows, hashed_words, normalize, style_measures, surface_counts
from .format2_passages import PassageFinder, without
from .format2_typography import PlainText, flowing, plain_text

MAX_ESSAY_CHARACTERS = 250_000  # about 45,000 words
MOST_KNOWN_WORDS = 50_000


@dataclass
class EncodedEssay:
    windows: list[list[int]]  # token ids, special tokens included; no window if the essay is empty
    counts: list[float]
    truncated: bool
    words: list[int]  # a hash of each word
    style: dict[str, float]
    left_out: list[dict[str, Any]] = field(default_factory=list)  # each with its place in the text as it was given
    padding_flags: list[str] = field(default_factory=list)

    @property
    def tokens(self) -> int:
        return sum(map(len, self.windows))


def checked_texts(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str):
        raise TypeError("Give a list of essays, not one string.")
    if isinstance(texts, Mapping) or hasattr(texts, "columns"):
        raise TypeError("Give the essays' texts, not a table: its column names would be scored.")
    texts = list(texts)
    for position, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"Essay {position} is {text!r}, not a string.")
        if len(text) > MAX_ESSAY_CHARACTERS:
            raise ValueError(f"Essay {position} has {len(text):,} characters. The limit is {MAX_ESSAY_CHARACTERS:,}.")
    return texts


@dataclass
class Reader:
    """Reads texts as `config` says. `tokenize` gives each text's ids, with no special tokens."""

    config: Any
    tokenize: Callable[[list[str]], list[list[int]]]
    opening: list[int]  # the special tokens before each window
    closing: list[int]
    special_tokens: dict[str, int]
    statistics: Any = None
    known_words: dict[str, int] = field(default_factory=dict)

    def word_tokens(self, words: list[str]) -> np.ndarray:
        """Each word's token, or -1 if it takes several."""
        known = self.known_words
        if len(known) > MOST_KNOWN_WORDS:
            known.clear()
        if new := [word for word in set(words) if word not in known]:
            tokens = self.tokenize([f" {word.lower()}" for word in new])
            known |= {word: ids[0] if len(ids) == 1 else -1 for word, ids in zip(new, tokens, strict=True)}
        return np.array([known[word] for word in words], int)

    @property
    def finder(self) -> PassageFinder:
        return PassageFinder(
            self.statistics, self.config.passage_limits or {}, self.config.question_runs or [], self.word_tokens
        )

    def _tokens(self, texts: list[str]) -> list[list[int]]:
        """XLM-R's vocabulary gives its own </s> for those four characters, so there they are typed apart."""
        tokens, special = self.tokenize(texts) if texts else [], set(self.special_tokens.values())
        for position, ids in enumerate(tokens):
            if special.isdisjoint(ids):
                continue
            typed = "|".join(map(re.escape, self.special_tokens))
            (tokens[position],) = self.tokenize([re.sub(typed, lambda found: " ".join(found[0]), texts[position])])
        return tokens

    def answer(self, text: str) -> tuple[PlainText, list[Span], list[str]]:
        """The plain text, the passages of it that are left out, and the flags that they raise."""
        if not self.config.answer_only:
            return PlainText(text), [], []
        plain = plain_text(text)
        left_out, flags = self.finder.find(plain.text)
        return plain, left_out, flags

    def written(self, text: str, left_out: list[Span]) -> str:
        return (flowing if self.config.answer_only else normalize)(without(text, left_out))

    def encode(self, texts: Sequence[str]) -> list[EncodedEssay]:
        answers = [self.answer(text) for text in checked_texts(texts)]
        essays = self.encode_as_they_are([self.written(plain.text, spans) for plain, spans, _ in answers])
        for essay, (text, spans, flags) in zip(essays, answers, strict=True):
            essay.padding_flags = flags
            places = ((*text.original_span(start, end), reason) for start, end, reason in spans)
            essay.left_out = [dict(zip(("start", "end", "reason"), place, strict=True)) for place in places]
        return essays

    def encode_as_they_are(self, written: list[str]) -> list[EncodedEssay]:
        config = self.config
        tokens = self._tokens(list(map(clean, written)) if config.clean_text else written)
        essays = []
        for text, ids in zip(written, tokens, strict=True):
            kept = ids if config.whole_essay else ids[: config.window_size]
            windows = [[*self.opening, *window, *self.closing] for window in equal_windows(kept, config.window_size)]
            words = hashed_words(text)
            style = style_measures(text, len(words), len(ids))
            essays.append(EncodedEssay(windows, surface_counts(text), len(kept) < len(ids), words, style))
        return essays
