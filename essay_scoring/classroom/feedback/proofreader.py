"""All that we use of Harper, the grammar checker. No score depends on it."""

import json
import threading
from contextlib import suppress
from dataclasses import astuple, dataclass
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from essay_scoring.errors import SaveError
from essay_scoring.files import digest, write_atomically

OTHER_DIALECT = "OtherDialect"  # as a rule's name, for "color" in a British class
FORMAT_VERSION = 1
LONGEST = 30_000  # characters that are checked

_turn = threading.Lock()  # a linter must not be entered twice


@dataclass(frozen=True)
class Lint:
    rule: str
    start: int
    end: int
    suggestions: tuple[str, ...]  # each is what the passage would become


@cache
def _linter(dialect: str) -> Any:
    import harper

    return harper.Linter(harper.Dialect[dialect.upper()])


def _with_suggestion(passage: str, suggestion: Any) -> str:
    return (passage if suggestion.kind.name == "INSERT_AFTER" else "") + suggestion.replacement_text


@lru_cache(2**14)
def _is_spelt_so_elsewhere(word: str, dialect: str) -> bool:
    return not _linter("british" if dialect == "american" else "american").lint(word, language="plaintext")


@lru_cache(4096)
def _lints(text: str, dialect: str | None) -> list[Lint]:
    """Find Harper's errors, but none in another language. With no dialect, British and American spellings pass."""
    text, lints = text[:LONGEST], []
    with _turn:
        linter = _linter(dialect or "american")
        if not linter.is_likely_english(text):
            return []
        for rule, its_lints in linter.organized_lints(text, language="plaintext").items():
            for lint in its_lints:
                passage = lint.problem_text
                is_of_another = rule == "SpellCheck" and _is_spelt_so_elsewhere(passage, dialect or "american")
                if is_of_another and not dialect:
                    continue
                suggestions = tuple(_with_suggestion(passage, suggestion) for suggestion in lint.suggestions)
                name = OTHER_DIALECT if is_of_another else rule
                lints.append(Lint(name, lint.span.start, lint.span.end, suggestions))
    return sorted(lints, key=lambda lint: lint.start)


def is_english(text: str) -> bool:
    with _turn:
        return _linter("american").is_likely_english(text[:LONGEST])


def lints_in(text: str, dialect: str | None, folder: Path | None = None) -> list[Lint]:
    """Return a text's errors. With a `folder`, they are found only once."""
    if not folder or not folder.parent.exists():  # its assignment may just have been deleted
        return _lints(text, dialect)
    path = folder / f"lints-{digest([FORMAT_VERSION, _version(), dialect, text])[:32]}.json"
    if not path.is_file():
        with suppress(SaveError):  # on a full disk they are found again next time
            write_atomically(path, json.dumps(list(map(astuple, _lints(text, dialect)))).encode())
        return _lints(text, dialect)
    return [Lint(rule, start, end, tuple(mended)) for rule, start, end, mended in json.loads(path.read_bytes())]


@cache
def _version() -> str:
    return version("harper-py")
