"""From text to token windows and surface measures. The ONNX scorer shares this file, so it needs no torch."""

import math
import re
import unicodedata
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .housekeeping import Span
from .passages import PassageFinder, without
from .typography import PlainText, flowing, plain_text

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


def normalize(text: str) -> str:
    """Remove differences that come from how a file was saved: line ends, no-break spaces and Unicode form."""
    lines = re.split(r"\r\n?|\n", text.replace("\xa0", " "))
    return unicodedata.normalize("NFC", "\n".join(line.rstrip() for line in lines)).strip()


def clean(text: str) -> str:
    """The paper's cleaning: lower case, and only letters, digits, white space and sentence punctuation."""
    text = text.lower().translate(str.maketrans("\u2018\u2019\u201c\u201d", "''\"\""))
    return " ".join(re.sub(r"[^\w\s.,;:!?'\"]|_", " ", text).split())


def surface_counts(text: str) -> list[float]:
    """The log and the root of six counts, then the mean word length and the mean sentence length."""
    words = re.findall(r"\w+(?:['\u2019]\w+)*", text.lower())
    sentences = sum(1 for part in re.split(r"[.!?]+", text) if re.search(r"\w", part))
    characters = len(" ".join(text.split()))
    long_words = sum(len(word) > 6 for word in words)
    counts = [characters, len(words), len(set(words)), sentences, text.count(","), long_words]
    means = [sum(map(len, words)) / max(len(words), 1), len(words) / max(sentences, 1)]
    return [*map(math.log1p, counts), *map(math.sqrt, counts), *means]


def hashed_words(text: str) -> list[int]:
    """Case, accents, punctuation and invisible characters make no difference."""
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFKD", text) if unicodedata.category(c) not in ("Cf", "Mn"))
    return [zlib.crc32(word.encode()) for word in re.findall(r"[^\W_]+", re.sub("['\u2019]", "", text.casefold()))]


def style_measures(text: str, words: int, tokens: int) -> dict[str, float]:
    """Rates for each word. Text that inflates a surface count, or that the tokenizer cannot read, moves them."""
    totals = {
        "characters": len("".join(text.split())),
        "tokens": tokens,
        "commas": text.count(","),
        "stops": len(re.findall(r"[.!?]+", text)),
    }
    return {f"{name}_per_word": total / max(words, 1) for name, total in totals.items()}


def equal_windows(ids: list[int], size: int) -> list[list[int]]:
    """The fewest windows of at most `size` tokens, differing in length by one at most."""
    count = math.ceil(len(ids) / size)
    return [ids[len(ids) * i // count : len(ids) * (i + 1) // count] for i in range(count)]


def check_texts(texts: Sequence[str]) -> None:
    if isinstance(texts, str):
        raise TypeError("Give a list of essays, not one string.")
    for position, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"Essay {position} is {text!r}, not a string.")
        if len(text) > MAX_ESSAY_CHARACTERS:
            raise ValueError(f"Essay {position} has {len(text):,} characters. The limit is {MAX_ESSAY_CHARACTERS:,}.")


@dataclass
class Reader:
    """Reads texts as `config` says. `tokenize` gives each text's ids, with no special tokens."""

    config: Any
    tokenize: Callable[[list[str]], list[list[int]]]
    opening: list[int]  # the special tokens before each window
    closing: list[int]
    special_tokens: dict[str, int]
    wording: Any = None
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
            self.wording, self.config.passage_limits or {}, self.config.question_runs or [], self.word_tokens
        )

    def _tokens(self, texts: list[str]) -> list[list[int]]:
        """XLM-R's vocabulary gives its own </s> for those four characters, so there they are typed apart."""
        tokens, special = self.tokenize(texts) if texts else [], set(self.special_tokens.values())
        for position in (i for i, ids in enumerate(tokens) if not special.isdisjoint(ids)):
            typed = "|".join(map(re.escape, self.special_tokens))
            (tokens[position],) = self.tokenize([re.sub(typed, lambda found: " ".join(found[0]), texts[position])])
        return tokens

    def answer(self, text: str) -> tuple[PlainText, list[Span], list[str]]:
        """The plain text, the passages of it that are left out, and the flags that they raise."""
        if not self.config.answer_only:
            return PlainText(text), [], []
        return (plain := plain_text(text)), *self.finder.find(plain.text)

    def written(self, text: str, left_out: list[Span]) -> str:
        return (flowing if self.config.answer_only else normalize)(without(text, left_out))

    def encode(self, texts: Sequence[str]) -> list[EncodedEssay]:
        check_texts(texts)
        answers = list(map(self.answer, texts))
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
