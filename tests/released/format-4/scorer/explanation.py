"""Why an essay got its mark, measured by leaving out each passage in turn."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .encoded import EncodedEssay
from .scale import format_score
from .text import Reader
from .words import SENTENCE_END, words_of

MOST_GROUPS, FEWEST_GROUPS = 8, 3
SMALLEST_EFFECT = 0.01  # as a share of the scale
NAMED = 2  # passages in each direction
OPENING_WORDS = 60  # at most
FEWEST_WORDS = 4  # in a passage that is named; a pupil can learn nothing from a stray word
LEFT_OUT = {
    "name_block": "a name, class or date",
    "question": "a copy of the question",
    "sources": "a list of sources",
    "word_count": "a word count",
    "repeat": "words that repeat an earlier passage",
    "word_list": "a list of words",
    "scrambled": "words that do not read as sentences",
    "off_topic": "a passage that seems to be on another subject",
    "filler": "sentences that seem not to be about the question",
    "hidden": "text that a browser would not show",
}

Outputs = Callable[[list[EncodedEssay]], list[float]]


def _opening(passage: str) -> str:
    """Return a passage's first sentence, with the next if that is only a word or two."""
    ends = [end.end() for end in SENTENCE_END.finditer(passage)]
    end = next((end for end in ends if len(passage[:end].split()) >= FEWEST_WORDS), len(passage))
    words = passage[:end].split()
    return " ".join(words[:OPENING_WORDS]) + ("\u2026" if words[OPENING_WORDS:] else "")


def passage_effects(reader: Reader, text: str, outputs: Outputs) -> list[dict[str, Any]]:
    """What each group of sentences adds to the score, beyond what as many words add elsewhere in the essay."""
    answer = reader.answer(text)
    plain, left_out = answer.plain, answer.passages.left_out
    words = words_of(plain.text, left_out)
    ends = [end.start() for end in SENTENCE_END.finditer(plain.text)]
    sentences = np.searchsorted(ends, [word.start() for word in words.matches])
    if len(set(sentences)) < FEWEST_GROUPS:  # with hardly a full stop, it is taken in pieces
        sentences = words.pieces
    _, sentence, sizes = np.unique(sentences, return_inverse=True, return_counts=True)
    middles = (sizes.cumsum() - sizes / 2) / max(sizes.sum(), 1)
    groups = (middles * MOST_GROUPS).astype(int)[sentence] if len(sizes) > MOST_GROUPS else sentence
    _, firsts, lengths = np.unique(groups, return_index=True, return_counts=True)
    if len(firsts) < FEWEST_GROUPS:
        return []
    starts = [words.matches[first].start() for first in firsts]
    starts = [start - (plain.text[start - 1 : start] in ('"', "(", "@")) for start in starts]
    limits = [*starts[1:], len(plain.text)]
    last_ends = (words.matches[first + length - 1].end() for first, length in zip(firsts, lengths, strict=True))
    limits = [
        min([limit, *(span[0] for span in left_out if span[0] >= end)])
        for end, limit in zip(last_ends, limits, strict=True)
    ]
    spans = [(start, len(plain.text[:limit].rstrip())) for start, limit in zip(starts, limits, strict=True)]

    def but(start: int, end: int) -> str:
        return reader.written(plain.text, sorted([(start, end, ""), *(x for x in left_out if not start <= x[0] < end)]))

    essays = reader.encode_as_they_are([but(*span) for span in [(0, 0), *spans]])
    if essays[0].truncated or not all(essay.windows for essay in essays):
        return []
    whole, *rest = outputs(essays)
    scale = reader.config.scale
    falls = (whole - np.array(rest)) * scale.calibration_slope * (scale.score_max - scale.score_min)
    shortening = -np.log1p(-lengths / lengths.sum())
    effects = falls - shortening * (falls @ shortening) / (shortening @ shortening)
    places = (plain.original_span(*span) for span in spans)
    return [
        {"start": start, "end": end, "opening": _opening(plain.text[slice(*span)]), "effect": x}
        for (start, end), span, x in zip(places, spans, effects.tolist(), strict=True)
    ]


def _may_be_named(passage: dict[str, Any], essay: EncodedEssay) -> bool:
    """A passage that may be padding is never held up as the essay's best."""
    is_doubtful = any(doubt["start"] < passage["end"] and passage["start"] < doubt["end"] for doubt in essay.doubtful)
    return len(passage["opening"].split()) >= FEWEST_WORDS and not (is_doubtful and passage["effect"] > 0)


def explanation(
    reader: Reader, text: str, essay: EncodedEssay, score: dict[str, Any], outputs: Outputs
) -> dict[str, Any]:
    config, words, usual = reader.config, len(essay.words), round(float(reader.statistics.usual_length[0]))
    is_non_answer = "no_answer" in score["flags"]
    passages = passage_effects(reader, text, outputs) if essay.windows and not is_non_answer else []
    least = SMALLEST_EFFECT * (config.score_max - config.score_min)
    ordered = sorted((x for x in passages if _may_be_named(x, essay)), key=lambda passage: passage["effect"])
    raising = [passage for passage in ordered[::-1][:NAMED] if passage["effect"] >= least]
    lowering = [passage for passage in ordered[:NAMED] if passage["effect"] <= -least]

    unit = "grades" if isinstance(config.grades, list) else "marks"
    digits = 1 if least >= 0.1 else 2
    reasons = [
        f'The passage that starts "{x["opening"]}" adds about {abs(x["effect"]):.{digits}f} {unit} {way} '
        "than its length alone would."
        for way, named in (("more", raising), ("less", lowering))
        for x in named
    ]
    if is_non_answer:
        reasons.append("It has too few words of its own to be an answer, so it gets the lowest mark.")
    if essay.windows and not reasons:
        reasons.append("No passage stands out from the rest." if passages else "Its passages could not be compared.")
    if usual:
        reasons.append(f"{words:,} words were read. A typical essay on this question has {usual:,}.")
    if kinds := dict.fromkeys(LEFT_OUT[passage["reason"]] for passage in essay.left_out):
        reasons.append(f"Left out before marking: {'; '.join(kinds)}.")
    traits = {name: score[f"predicted_{name}"] for name in config.trait_scales if essay.windows}
    for name, value in traits.items():
        low, high = config.trait_scales[name].score_min, config.trait_scales[name].score_max
        reasons.append(
            f"{name.replace('_', ' ').capitalize()}: {format_score(value, None)}, on a scale from {low:g} to {high:g}."
        )
    found = {"passages": passages, "raising": raising, "lowering": lowering, "traits": traits}
    return {"reasons": reasons, **found, "words": words, "usual_words": usual}
