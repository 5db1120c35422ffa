"""Errors of spelling, grammar and punctuation, each with its place. Only rules that are seldom wrong are used."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from essay_scoring.classroom.feedback.proofreader import OTHER_DIALECT, Lint
from essay_scoring.classroom.feedback.spelling import CONTRACTIONS, WORD, ClassWords, is_a_word
from essay_scoring.classroom.records import Span


@dataclass(frozen=True)
class Pattern:
    title: str
    advice: str
    rules: tuple[str, ...] = ()  # Harper's


SPELLING = Pattern("Spelling", "Check the spelling of these words, and learn the ones that you use often.")
APOSTROPHES = Pattern("Apostrophes", "Put an apostrophe where letters are left out.", ("ItsContraction",))
CAPITALS = Pattern("Capital letters at the start", "Start each sentence with a capital.", ("SentenceCapitalization",))
CAPITAL_I = Pattern("The word I", "Write I as a capital when it means you.", ("CapitalizePersonalPronouns",))
SPACES = Pattern(
    "Spaces around punctuation", "Put a space after a comma or a full stop, and none before.", ("CommaFixes", "Spaces")
)
RUN_ON = Pattern("Run-on sentences", "Split a very long sentence where a new idea starts.", ("LongSentences",))
AGREEMENT = Pattern("Verbs that match", "Make each verb match its subject.", ("PronounVerbAgreement",))
ARTICLES = Pattern(
    "A or an", "Write \u201can\u201d before a vowel sound, and \u201ca\u201d before any other.", ("AnA",)
)
PATTERNS = (
    *(SPELLING, APOSTROPHES, CAPITALS, CAPITAL_I, SPACES, RUN_ON, AGREEMENT, ARTICLES),
    Pattern(
        "Words that sound alike",
        "Check which of two words that sound alike you mean.",
        ("ThereToTheir", "ThereOwn", "TheirToTheyre", "ThenThan", "ModalOf"),
    ),
    Pattern(
        "One word or two",
        "Learn which of these are written as one word, and which as two.",
        ("OpenCompounds", "Everyday", "Yourself", "Myself", "Itself", "Anybody", "Everybody", "Without", "Nowadays"),
    ),
    Pattern(
        "Word forms",
        "Check the form of these words.",
        ("AdjectiveDoubleDegree", "RegularIrregulars", "DidPast"),
    ),
    Pattern("Doubled words", "Read your work aloud, to catch a word that is written twice.", ("RepeatedWords",)),
)
BY_RULE = {rule: pattern for pattern in PATTERNS for rule in pattern.rules}
RUN_ON_WORDS = 55
CONTEXT_WORDS = 3
BEFORE_AN_ARTICLE = {"is", "was", "be", "have", "has", "get", "in", "for", "with", "as", "of", "on"}
# A word that is no abbreviation, and then a stop.
SENTENCE_BEFORE = re.compile(r"(?<![\w.])(?!(?:etc|mrs|min|hrs|approx)\b)[^\W\d]{3,} ?[.!?]\s+\Z", re.IGNORECASE)


@dataclass(frozen=True)
class WritingError:
    pattern: Pattern
    span: Span
    mended: str | None = None  # what the passage should be, if that is sure

    def words_in(self, text: str) -> str:
        return " ".join(text[slice(*self.span)].split())

    def example_in(self, text: str) -> tuple[str, str, str]:
        """The passage, with a few words of its sentence before and after. Of a run-on, how it starts."""
        start, end = self.span
        if self.pattern is RUN_ON:
            words = text[start:end].split()
            return "", " ".join(words[: 3 * CONTEXT_WORDS]), f"\u2026 ({len(words)} words)"
        before = re.search(rf"(?:\S+ +){{0,{CONTEXT_WORDS}}}\S*\Z", text[max(start - 80, 0) : start])
        after = re.match(rf"\S*(?<![.!?])(?: +[^\s.!?]+){{0,{CONTEXT_WORDS}}}", text[end : end + 80])
        return before[0] if before else "", text[start:end], after[0] if after else ""


def _starts_a_sentence(text: str, start: int) -> bool:
    before = text[max(start - 200, 0) : start]
    return not text[:start].strip() or bool(SENTENCE_BEFORE.search(before))


def _misspelling(text: str, lint: Lint, words: ClassWords) -> WritingError | None:
    word, span = text[lint.start : lint.end], (lint.start, lint.end)
    lower, around = word.lower(), text[max(lint.start - 1, 0) : lint.end + 1]
    if lower in CONTRACTIONS:
        mended = CONTRACTIONS[lower]
        return WritingError(APOSTROPHES, span, mended[0].upper() + mended[1:] if word[0].isupper() else mended)
    may_be_a_name = not word.islower() and not (word.istitle() and _starts_a_sentence(text, lint.start))
    is_odd = (
        len(word) < 3 or lower == "etc" or not (word.isascii() and word.isalpha()) or re.search(r"[@_/\d-]", around)
    )
    if lint.rule == OTHER_DIALECT:
        return WritingError(SPELLING, span, next(iter(lint.suggestions), None))
    if may_be_a_name or is_odd or is_a_word(lower) or words.is_the_subject_s(lower):
        return None
    before, after = WORD.findall(text[max(lint.start - 40, 0) : lint.start]), WORD.findall(text[lint.end :][:40])
    meant = words.meant(lower, before[-1].lower() if before else "", after[0].lower() if after else "")
    if word.istitle() and not meant:  # it may be a name after all
        return None
    return WritingError(SPELLING, span, meant and (meant.capitalize() if word.istitle() else meant))


def _spacing(text: str, lint: Lint) -> WritingError | None:
    """Show a fault of spacing with the words on both sides, since a space alone shows nothing."""
    start = lint.start - len(re.split(r"[^\w']", text[max(lint.start - 40, 0) : lint.start])[-1])
    found = re.compile(r"([^\W\d_][\w']*)( *)([,.])( *)([^\W\d_][\w']*|(?=\n)|\Z)").match(text, start)
    if not found or not (found[2] or (found[5] and not found[4])):
        return None
    return WritingError(SPACES, found.span(), f"{found[1]}{found[3]} {found[5]}".strip())


def _is_sound(text: str, lint: Lint, pattern: Pattern) -> bool:
    passage = text[lint.start : lint.end]
    if pattern is CAPITALS:
        return passage[:1].islower() and _starts_a_sentence(text, lint.start)
    if pattern is RUN_ON:  # a semicolon, a quotation or a hidden full stop may excuse it
        return len(passage.split()) >= RUN_ON_WORDS and not re.search(r'[;:"]|[.!?].|\n\s*\n', passage.strip())
    word_before = "".join(text[max(lint.start - 20, 0) : lint.start].lower().split()[-1:])
    if pattern is AGREEMENT:
        return word_before in ("he", "she", "they")
    if lint.rule == "ThenThan":  # as in "a C or better then you can play"
        return not re.search(r"\bor \w+ \Z", text[max(lint.start - 20, 0) : lint.start])
    if pattern is ARTICLES:  # "A" may be a grade, and "an" a slip for "and"
        return passage == "a" or (passage == "an" and word_before in BEFORE_AN_ARTICLE)
    return not re.fullmatch(r"(that|had|is|do|very|so|in|you|it|to|her) \1", passage, re.IGNORECASE)


def _error_of(text: str, lint: Lint, words: ClassWords) -> WritingError | None:
    if lint.rule in ("SpellCheck", "SplitWords", "Cant", OTHER_DIALECT):
        return _misspelling(text, lint, words)
    pattern = BY_RULE.get(lint.rule)
    if pattern is SPACES:
        return _spacing(text, lint)
    if not pattern or not _is_sound(text, lint, pattern):
        return None
    is_sure = len(lint.suggestions) == 1 or pattern is APOSTROPHES
    return WritingError(pattern, (lint.start, lint.end), lint.suggestions[0] if is_sure and lint.suggestions else None)


def errors_in(
    answer: str, lints: Iterable[Lint], words: ClassWords, known_words: Collection[str], dismissed: Sequence[Span]
) -> list[WritingError]:
    """`answer` is the text that was checked, with anything that is not the pupil's own blanked out."""
    errors: dict[Span, WritingError] = {}
    for lint in lints:
        is_blanked = not answer[lint.start : lint.end].strip() and lint.rule not in SPACES.rules
        error = None if is_blanked else _error_of(answer, lint, words)
        if error and error.span not in dismissed and error.words_in(answer).lower() not in known_words:
            errors.setdefault(error.span, error)
    return list(errors.values())


def by_pattern(errors: Iterable[WritingError]) -> dict[Pattern, list[WritingError]]:
    """The commonest first."""
    groups = defaultdict(list)
    for error in errors:
        groups[error.pattern].append(error)
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))
