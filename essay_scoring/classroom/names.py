"""When two names are the same, and when they are only near."""

import re
import unicodedata
from collections.abc import Collection

from rapidfuzz import fuzz

from essay_scoring.reading.measures import in_normal_form

Words = tuple[str, ...]

# Words that pupils add to a file's name. One that is also a name, such as Page or My, counts only in its usual company.
WORK_WORDS = (
    "essay|letter|report|homework|hw|assignment|coursework|submission|task|answer|draft|final|copy of|copy|plan|version"
    "|late|revised|edited|corrected|resubmission|scan|photo|img|image|document|untitled"
)
EXTRAS = re.compile(
    rf"\(\d+\)|(?<![^\W_])(?:(?:my[ _-])?(?:{WORK_WORDS})(?:[ _-]?\d+)?|(?:v|part|page)[ _-]?\d+)(?![^\W_])",
    re.IGNORECASE,
)
# A zip that Windows made spells its names in the code page of that computer, and does not say which.
ZIP_CODE_PAGES = ("cp850", "cp852", "cp857", "cp866", "cp737", "cp775", "cp862", "cp932", "gbk", "cp949", "cp950")
MISSPELT = 75  # the least likeness, of 100, between a word and a misspelling of it


def words_of(name: str) -> Words:
    """Only case, punctuation and Unicode form are dropped. An accent or a vowel sign is part of its word."""
    name = re.sub("['\u2019\u200c\u200d]", "", in_normal_form("NFKC", name).casefold())
    return tuple("".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in name).split())


def orders_of(words: Words) -> set[Words]:
    """Given name first, or family name first."""
    return {words[start:] + words[:start] for start in range(len(words))}


def unaccented(words: Words) -> Words:
    return tuple(re.sub("[\u0300-\u036f]", "", in_normal_form("NFKD", word)) for word in words)


def could_be_the_same(first: Words, second: Words) -> bool:
    """Whether one could be the other misspelt, shortened or run together. That confirms an id, and proves nothing."""
    shorter, longer = sorted((unaccented(first), unaccented(second)), key=len)
    if "".join(shorter) in map("".join, orders_of(longer)):
        return True

    def is_like(word: str, other: str) -> bool:
        return word.startswith(other) or other.startswith(word) or fuzz.ratio(word, other) >= MISSPELT

    return all(any(is_like(word, other) for other in longer) for word in shorter)


def without_extras(part: str, title_words: Collection[str] = ()) -> str:
    """ "Ann Lee essay (1)" is Ann Lee's."""
    return " ".join(word for word in words_of(EXTRAS.sub(" ", part)) if word not in title_words)


def respellings(name: str) -> list[str]:
    """What a name from a zip may have been, had it been read in another code page."""
    raw = name.encode("cp437", "ignore")
    if name.isascii() or raw.decode("cp437") != name:
        return []
    return [raw.decode(code_page, "replace") for code_page in ZIP_CODE_PAGES]
