"""From text to token windows and surface measures. The ONNX scorer shares this file, so it needs no torch."""

import math
import re
import unicodedata
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

MAX_ESSAY_CHARACTERS = 250_000  # about 45,000 words


@dataclass
class EncodedEssay:
    windows: list[list[int]]  # token ids, special tokens included; no window if the essay is empty
    counts: list[float]
    truncated: bool
    words: list[int]  # a hash of each word
    style: dict[str, float]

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

    def _tokens(self, texts: list[str]) -> list[list[int]]:
        """XLM-R's vocabulary gives its own </s> for those four characters, so there they are typed apart."""
        tokens, special = self.tokenize(texts) if texts else [], set(self.special_tokens.values())
        for position in (i for i, ids in enumerate(tokens) if not special.isdisjoint(ids)):
            typed = "|".join(map(re.escape, self.special_tokens))
            (tokens[position],) = self.tokenize([re.sub(typed, lambda found: " ".join(found[0]), texts[position])])
        return tokens

    def encode(self, texts: Sequence[str]) -> list[EncodedEssay]:
        check_texts(texts)
        config, written = self.config, list(map(normalize, texts))
        tokens = self._tokens(list(map(clean, written)) if config.clean_text else written)
        essays = []
        for text, ids in zip(written, tokens, strict=True):
            kept = ids if config.whole_essay else ids[: config.window_size]
            windows = [[*self.opening, *window, *self.closing] for window in equal_windows(kept, config.window_size)]
            words = hashed_words(text)
            style = style_measures(text, len(words), len(ids))
            essays.append(EncodedEssay(windows, surface_counts(text), len(kept) < len(ids), words, style))
        return essays
