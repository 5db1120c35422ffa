"""What only older scorers need. Those of format 2 leave out what later ones doubt, and their marks depend on it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from .housekeeping import Span, housekeeping
from .suspicion import FIXED_LIMITS, FLAG_FOR, PassageFinder
from .typography import BLOCK_TAGS, INLINE_TAGS, PlainText, in_plain_characters
from .words import Words, joined_spans, spans_of, words_of

# An attribute needs its "=", so that "a <b and c> d" is no tag. The bounds keep the search linear.
ATTRIBUTES = r"""(?:\s+[\w:.-]+\s*=\s*(?:"[^"]{0,4000}+"|'[^']{0,4000}+'|[^\s<>"']++)){0,50}+\s*/?"""
# In the middle of a sentence, such a tag is one that the pupil is writing about. So is one that is never closed.
UNSEEN = (
    r"(?<![\w,] )(?:<!--.*?(?:-->|\Z)|<(script|style|head|title)(?:\s[^<>]*)?>.*?(?:</\1\s*>|\Z))"
    r"|<[!?](?:doctype|xml)[^<>]*>"
)
CLOSED = re.compile(r"(?:<!--.*-->|<(\w+).*</\1\s*>|<[!?]\w[^<>]*>)", re.IGNORECASE | re.DOTALL)

REPEATED_SHARE = 0.25  # weak writers restate their points, so less than this stays
COPIED_SHARE = 0.8  # an essay with more of the question than this is flagged
UNCERTAIN = ("scrambled", "off_topic", "filler")
SMALL_SHARE, AN_ESSAY = 0.35, 0.6  # of this essay's words, and of a usual essay's
DOUBTFUL = 0.8  # of a limit; a flag costs a pupil less than a passage that is wrongly left out
# The share of honest essays that each limit may touch, when such a scorer is set to a new question.
PASSAGE_SHARES = {"off_topic": 0.012, "filler": 0.006, "scrambled": 0.002, "word_list": 0.002}
TOPIC_FLOOR = 0.5  # of the mean weight of a word in the training essays; one under it is suspect
FLAGS = FLAG_FOR | {"filler": "off_topic"}
# Format 3 stores these among its weights. Nothing reads them, but its digest covers them.
UNREAD_SHAPES = {"measure_scaling": (2, 40), "detector_hidden": (50, 16), "detector_output": (17,)}


@dataclass
class OlderFinder(PassageFinder):
    """This also finds stretches that are off the topic, and filler, by the weights of their words."""

    word_tokens: Callable[[list[str]], np.ndarray]  # each word's token, or -1 if it takes several

    def _totals(self, reason: str, words: Words) -> tuple[np.ndarray, np.ndarray]:
        if FLAGS.get(reason) != "off_topic":
            return super()._totals(reason, words)
        tokens, usual = self.word_tokens([word[0] for word in words.matches]), self.limits["usual_topic"]
        suspicions = TOPIC_FLOOR * usual - self.statistics.topic_weights[tokens]
        _, pieces = np.unique(words.pieces, return_inverse=True)
        totals = np.bincount(pieces, np.where(self.statistics.tells_topic(tokens), suspicions, 0))
        if reason == "filler":  # sentences that are each plainly off the subject, wherever they lie
            totals = np.maximum(totals - usual, 0)
        return pieces, totals / len(pieces) ** 0.5  # a long essay has more chances to seem suspect

    def stretches(self, reason: str, words: Words, limit: float) -> Iterator[np.ndarray]:
        if reason == "filler":
            pieces, totals = self._totals(reason, words)
            yield (totals > 0)[pieces] & (totals.sum() > limit)
        else:
            yield from super().stretches(reason, words, limit)


def without_tags(text: str) -> PlainText:
    plain = PlainText(text)
    if "<" in text:
        plain = plain.replaced(UNSEEN, lambda part: "" if CLOSED.fullmatch(part) else part)
        plain = plain.replaced(rf"</?(?:{BLOCK_TAGS}){ATTRIBUTES}>", "\n")
        plain = plain.replaced(rf"</?(?:{INLINE_TAGS}){ATTRIBUTES}>", "")
    return in_plain_characters(plain)


def _may_leave_out(finder: PassageFinder, reason: str, found: np.ndarray) -> bool:
    """An honest essay that is unlike the others is suspect from end to end. Padding leaves an essay behind."""
    if reason not in UNCERTAIN:
        return not found.all()
    return bool(found.mean() <= SMALL_SHARE or (~found).sum() >= AN_ESSAY * max(finder.statistics.usual_length[0], 1))


def find_left_out(finder: PassageFinder, text: str) -> tuple[list[Span], list[str]]:
    """The passages to leave out, in order, and the flags that they raise. Something is always left to score."""
    spans, flags, limits = housekeeping(text), [], FIXED_LIMITS | finder.limits
    everything = words = words_of(text, spans)
    if not words.matches:
        return [], ["copied_question"] if spans else []
    reasons = np.full(len(words.matches), "", object)
    for reason in ("question", *FLAGS):
        if reason not in limits or (reason == "question" and not len(finder.question)):
            continue
        found = np.zeros(len(words.matches), bool)
        for stretch in finder.stretches(reason, words, limits[reason]):
            found |= stretch
        if FLAGS.get(reason) == "off_topic" and finder.worst(reason, words) > DOUBTFUL * limits[reason]:
            flags.append(FLAGS[reason])
        if not found.any() or (reason == "repeat" and found.mean() < REPEATED_SHARE):
            continue
        if reason in FLAGS:
            flags.append(FLAGS[reason])
        elif found.mean() > COPIED_SHARE:
            flags.append("copied_question")
        if _may_leave_out(finder, reason, found):
            reasons[np.flatnonzero(reasons == "")[found]] = reason
            words = words[~found]
    return joined_spans(text, sorted([*spans, *spans_of(text, everything.matches, reasons)])), list(
        dict.fromkeys(flags)
    )
