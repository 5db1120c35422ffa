"""What is certainly no part of an answer, and is left out, and what only seems so, and is read with and without."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from .housekeeping import CITATION, DAY, ENTRY, MONTH, NAME_LABEL, SOURCES, Span, housekeeping
from .padding import log_odds_off_subject, most_suspect
from .padding_weights import GENERAL_LIMITS
from .plain_forms import plain_heading, plain_sources
from .scores import FORMAT_VERSION
from .sentences import Sentences
from .suspicion import FLAG_FOR, PassageFinder
from .words import SENTENCE_END, Words, covered, joined_spans, runs_of, spans_of, words_of

# Each scorer keeps its own copy in `passage_limits`, beside the limits that it fits on its essays.
LIMITS: dict[str, float] = {
    "certain_question_words": 8,
    "certain_repeat_words": 80,  # a refrain is shorter than this,
    "certain_repeat_share": 0.4,  # and each time that it comes, is less of the whole than this
    "certain_list_words": 25,
    "question": 7.0,
    "repeat": 5.0,
    "repeated_share": 0.25,  # weak writers restate their points, so less than this raises no doubt
    "whole_share": 0.8,  # a doubt about more of an essay than this is one about all of it
}
FLAGS = FLAG_FOR | {"question": "copied_question"}
MOST_PADDED_PLACES = 3
SHORT_WORD, NAME_WORDS = 3, 4  # letters, and words
DATE = re.compile(
    rf"(?:\w+day,? )?(?:\d{{1,4}}[-/.]\d\d?[-/.]\d{{2,4}}|(?:{DAY} (?:of )?{MONTH}|{MONTH} {DAY}),? \d{{4}})",
    re.IGNORECASE,
)
LABEL = re.compile(rf"\b{NAME_LABEL} ?[:#]", re.IGNORECASE)
DATED_ENTRY = re.compile(r"[A-Z][^.!?]{0,60}\. \((?:\d{4}[a-z]?|n\.d\.)\)\. ")


@dataclass
class Passages:
    left_out: list[Span] = field(default_factory=list)
    doubtful: list[Span] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    has_answer: bool = True  # if it has none, nothing is left out, so that there is something to encode


def _is_name_line(line: str, text: str) -> bool:
    """A date, or labels with a few words each. A label that comes again is a speaker's."""
    if DATE.fullmatch(line):
        return True
    label = LABEL.match(line)
    if not label or text.count(label[0]) > 1 or line[-1] in '.!?"':
        return False
    return all(len(value.split()) <= NAME_WORDS for value in LABEL.split(line))


def _is_source_line(line: str) -> bool:
    is_heading = SOURCES.fullmatch(line) and not line.partition(":")[2].strip()
    return bool(is_heading or DATED_ENTRY.match(line) or (ENTRY.match(line) and CITATION.search(line)))


def _housekeeping(text: str) -> Iterator[tuple[Span, bool]]:
    """Each line, and whether it is certain."""
    lines = [
        (*line.span(), reason)
        for start, end, reason in housekeeping(text)
        for line in re.compile(r"\S(?:[^\n]*\S)?").finditer(text, start, end)
    ]
    name_lines = [
        start for start, end, reason in lines if reason == "name_block" and _is_name_line(text[start:end], text)
    ]
    for start, end, reason in lines:
        line = text[start:end]
        if reason == "name_block":  # a bare name, such as "Ms Ray", is certain only above such a line
            is_name = len(line.split()) <= NAME_WORDS and not any(word[0].islower() for word in line.split())
            is_certain = start in name_lines or (is_name and start < max(name_lines, default=0))
        elif reason == "word_count":
            is_certain = not line[0].isdigit() or text[start - 1 : start] == "\n"
        else:
            is_certain = reason == "sources" and _is_source_line(line)
        yield (start, end, reason), is_certain


def _long_runs(is_suspect: np.ndarray, shortest: float, breaks: np.ndarray | None = None) -> np.ndarray:
    """The suspect words that lie in an unbroken run of at least so many. A run never spans two values of `breaks`."""
    run = (~is_suspect).cumsum() + (0 if breaks is None else breaks)
    return is_suspect & (np.bincount(run, is_suspect)[run] >= shortest)


def _whole_pieces(words: Words, is_suspect: np.ndarray) -> np.ndarray:
    return np.bincount(words.pieces, ~is_suspect)[words.pieces] == 0


@dataclass
class PassageReader:
    finder: PassageFinder  # with the scorer's limits
    sentences_of: Callable[[Words], Sentences] | None = None  # the finder of padding needs it
    format_version: int = FORMAT_VERSION

    @property
    def limits(self) -> dict[str, float]:
        return self.finder.limits

    def _certain(self, reason: str, text: str, words: Words) -> np.ndarray:
        if reason == "word_list":  # sentences need short words
            is_long = np.array([len(word[0]) > SHORT_WORD for word in words.matches])
            ends = [end.start() for end in SENTENCE_END.finditer(text)]
            sentences = np.searchsorted(ends, [word.start() for word in words.matches])
            is_listed = _long_runs(is_long, self.limits["certain_list_words"], sentences)
            return _whole_pieces(words, is_listed)
        if reason == "question":
            is_copied = covered(np.isin(runs_of(words.hashes), self.finder.question), len(words.hashes))
            return _long_runs(_whole_pieces(words, is_copied), self.limits["certain_question_words"])
        share_in_words = self.limits["certain_repeat_share"] * len(words.hashes)
        is_repeated = self.finder.suspicion("repeat", words) > 0
        return _long_runs(is_repeated, min(self.limits["certain_repeat_words"], share_in_words))

    def _padding(self, words: Words) -> np.ndarray:
        """Return the words of some passages, or all of them if the whole essay is on another subject."""
        assert self.sentences_of
        statistics, limits = self.finder.statistics, GENERAL_LIMITS | self.limits
        found, sentences = np.zeros(len(words.matches), bool), self.sentences_of(words)
        for _ in range(MOST_PADDED_PLACES):
            suspect = most_suspect(words, sentences, statistics)
            if not suspect or suspect.log_odds <= limits["padding"]:
                break
            more = found.copy()
            more[~found] = suspect.words
            if more.mean() > limits["whole_share"]:
                return found if found.any() else more
            found, words = more, words[~suspect.words]
            sentences = self.sentences_of(words)
        # What is left must be on the subject, or an essay on another one could hide behind a doubt about a part.
        return found | (log_odds_off_subject(words, sentences, statistics) > limits["off_subject"])

    def _doubtful(self, reason: str, words: Words) -> np.ndarray:
        if reason == "off_topic":
            return self._padding(words)
        found = np.zeros(len(words.matches), bool)
        for stretch in self.finder.stretches(reason, words, self.limits[reason]):
            found |= stretch
        return found & (reason != "repeat" or found.mean() >= self.limits["repeated_share"])

    def find(self, text: str) -> Passages:
        passages = Passages()
        for span, is_certain in _housekeeping(text):
            (passages.left_out if is_certain else passages.doubtful).append(span)
        if self.format_version >= 4:
            passages.left_out = joined_spans(
                text, sorted([*passages.left_out, *plain_heading(text), *plain_sources(text)])
            )
        everything = words = words_of(text, passages.left_out)
        certain, doubtful = np.full((2, len(words.matches)), "", object)
        for reason in ("question", "repeat", "word_list") if words.matches else ():
            found = self._certain(reason, text, words)
            if found.any() and (reason != "question" or found.mean() > self.limits["whole_share"]):
                passages.flags.append(FLAGS[reason])
            certain[np.flatnonzero(certain == "")[found]] = reason
            words = words[~found]
            if not words.matches:
                break
        if not words.matches:
            return Passages(flags=passages.flags, has_answer=False)

        for reason in ("off_topic", "scrambled", "word_list", "repeat", "question"):  # a later one is the surer
            if ("scrambled" if reason == "off_topic" else reason) in self.limits:  # both need a class to learn from
                found = self._doubtful(reason, words)
                if found.mean() > self.limits["whole_share"]:
                    passages.flags.append(FLAGS[reason])
                else:
                    doubtful[np.flatnonzero(certain == "")[found]] = reason
        passages.left_out = joined_spans(
            text, sorted([*passages.left_out, *spans_of(text, everything.matches, certain)])
        )
        doubts = [
            span
            for span in passages.doubtful
            if not any(x[0] <= span[0] and span[1] <= x[1] for x in passages.left_out)
        ]
        passages.doubtful = joined_spans(text, sorted([*doubts, *spans_of(text, everything.matches, doubtful)]))
        return passages
