"""From text to token windows and surface measures."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .encoded import EncodedEssay
from .housekeeping import Span
from .markup import read_markup
from .measures import clean, equal_windows, hashed_words, normalize, style_measures, surface_counts
from .older_scorers import OlderFinder, find_left_out, without_tags
from .passages import PassageReader, Passages
from .sentences import Embed, Sentences, sentences_of
from .suspicion import PassageFinder
from .typography import PlainText, flowing
from .words import Words, joined_spans, without, words_of
from .writing import USUAL, writing_measures

MAX_ESSAY_CHARACTERS = 250_000  # about 45,000 words
MOST_KNOWN_WORDS = 50_000


@dataclass
class Answer:
    """A text as a scorer divides it."""

    plain: PlainText
    passages: Passages = field(default_factory=Passages)  # with their places in `plain`
    unseen: list[tuple[int, int]] = field(default_factory=list)  # what HTML hides, by its place in the text as given

    def records(self, spans: list[Span]) -> list[dict[str, Any]]:
        places = ((*self.plain.original_span(start, end), reason) for start, end, reason in spans)
        return [{"start": start, "end": end, "reason": reason} for start, end, reason in places]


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
    embed: Embed | None = None  # these two are needed from format 3
    unknown_token: int | None = None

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
        limits, question = self.config.passage_limits or {}, self.config.question_runs or []
        if self.config.format_version < 3:
            return OlderFinder(self.statistics, limits, question, self.word_tokens)
        return PassageFinder(self.statistics, limits, question)

    def _tokens(self, texts: list[str]) -> list[list[int]]:
        """XLM-R's vocabulary gives its own </s> for those four characters, so there they are typed apart."""
        tokens, special = self.tokenize(texts) if texts else [], set(self.special_tokens.values())
        for position, ids in enumerate(tokens):
            if special.isdisjoint(ids):
                continue
            typed = "|".join(map(re.escape, self.special_tokens))
            (tokens[position],) = self.tokenize([re.sub(typed, lambda found: " ".join(found[0]), texts[position])])
        return tokens

    def sentences(self, words: Words) -> Sentences:
        assert self.embed
        tokens = self.word_tokens([word[0] for word in words.matches])
        return sentences_of(words, np.where(tokens == self.unknown_token, -1, tokens), self.statistics, self.embed)

    def answer(self, text: str) -> Answer:
        if not self.config.answer_only:
            return Answer(PlainText(text))
        if self.config.format_version < 3:
            plain = without_tags(text)
            left_out, flags = find_left_out(self.finder, plain.text)
            return Answer(plain, Passages(left_out, flags=flags))
        plain, unseen, hides_words = read_markup(text, heeds_styles=self.config.format_version >= 4)
        passages = PassageReader(self.finder, self.sentences, self.config.format_version).find(plain.text)
        if hides_words:
            passages.flags.append("hidden_text")
        return Answer(plain, passages, unseen)

    def written(self, text: str, left_out: list[Span]) -> str:
        return (flowing if self.config.answer_only else normalize)(without(text, left_out))

    def encode(self, texts: Sequence[str]) -> list[EncodedEssay]:
        answers = [self.answer(text) for text in checked_texts(texts)]
        essays = self.encode_as_they_are([self.written(x.plain.text, x.passages.left_out) for x in answers])
        for essay, answer in zip(essays, answers, strict=True):
            text, passages = answer.plain.text, answer.passages
            unseen = [{"start": start, "end": end, "reason": "hidden"} for start, end in answer.unseen]
            essay.left_out = sorted(answer.records(passages.left_out) + unseen, key=lambda passage: passage["start"])
            essay.padding_flags, essay.has_answer = passages.flags, passages.has_answer
            if passages.doubtful:
                essay.doubtful = answer.records(passages.doubtful)
                rest = self.written(text, joined_spans(text, sorted(passages.left_out + passages.doubtful)))
                (essay.without_doubtful,) = self.encode_as_they_are([rest])
        return essays

    def _counts(self, text: str) -> list[float]:
        if not self.config.writing_measures:
            return surface_counts(text)
        words, measures = words_of(text), [0.0] * len(USUAL)
        if words.matches:
            dictionary, places = self.statistics.dictionary, self.config.usual_places or {}
            measures = writing_measures(text, words, self.sentences(words), dictionary, places)
        return surface_counts(text) + measures

    def encode_as_they_are(self, written: list[str], with_counts: bool = True) -> list[EncodedEssay]:
        config = self.config
        tokens = self._tokens(list(map(clean, written)) if config.clean_text else written)
        essays = []
        for text, ids in zip(written, tokens, strict=True):
            kept = ids if config.whole_essay else ids[: config.window_size]
            windows = [[*self.opening, *window, *self.closing] for window in equal_windows(kept, config.window_size)]
            words = hashed_words(text)
            style = style_measures(text, len(words), len(ids))
            counts = self._counts(text) if with_counts else []
            essays.append(EncodedEssay(windows, counts, len(kept) < len(ids), words, style))
        return essays
