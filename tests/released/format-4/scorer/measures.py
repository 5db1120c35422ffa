"""Cleaning a text, and measuring its surface."""

import math
import re
import unicodedata
import zlib
from typing import Literal


def in_normal_form(form: Literal["NFC", "NFKC", "NFKD"], text: str) -> str:
    """Normalise in pieces, since Python's time grows with the square of a pile of combining marks."""
    pieces = re.findall(r"[\x00-\x7f]*[^\x00-\x7f]{0,256}", text)
    return "".join(unicodedata.normalize(form, piece) for piece in pieces)


def normalize(text: str) -> str:
    """Remove differences that come from how a file was saved: line ends, no-break spaces and Unicode form."""
    lines = re.split(r"\r\n?|\n", text.replace("\xa0", " "))
    return in_normal_form("NFC", "\n".join(line.rstrip() for line in lines)).strip()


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
        text = "".join(c for c in in_normal_form("NFKD", text) if unicodedata.category(c) not in ("Cf", "Mn"))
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
