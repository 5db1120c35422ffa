"""Damaged copies of essays. A copy says only that it is worse than its original, and on which criteria."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle
from random import Random

import numpy as np

from essay_scoring.files import digest
from essay_scoring.model.encoded import EncodedEssay
from essay_scoring.model.text import Reader

COPIED_SHARE, MOST_COPIES = 0.3, 90  # of the essays, so that training takes under half as long again
CUTS, LONGEST_CUT = 12, 30  # copies, and words
MISSPELT_SHARE = 0.25  # of the longer words
FEWEST_TO_SHUFFLE = 5  # sentences
CUT = "cut"
ALWAYS_AN_ANSWER = 12  # different words; from there on it is for the head to say
STRAY_SHARE = 0.005  # of the marked essays, whose marks may be slips


def misspelt(text: str, rng: Random) -> str:
    def slip(found: re.Match[str]) -> str:
        word, place = found[0], rng.randrange(1, len(found[0]) - 1)
        if rng.random() >= MISSPELT_SHARE:
            return word
        return word[:place] + rng.choice(["", word[place] * 2]) + word[place + 1 :]

    return re.sub(r"[^\W\d_]{6,}", slip, text)


def unpunctuated(text: str, rng: Random) -> str:
    return re.sub(r"[.!?]+", "", text.lower())


def shuffled(text: str, rng: Random) -> str:
    sentences = re.split(r"(?<=[.!?])\s+", text)
    return " ".join(rng.sample(sentences, len(sentences))) if len(sentences) >= FEWEST_TO_SHUFFLE else text


@dataclass(frozen=True)
class Damage:
    done_to: Callable[[str, Random], str]
    criteria: str  # a pattern for the names of those that it concerns
    overall_fall: float  # the least, in standard deviations of the marks
    criterion_fall: float

    def concerns(self, criterion: str) -> bool:
        return bool(re.search(self.criteria, criterion, re.IGNORECASE))

    def least_fall(self, criterion: str | None) -> float:
        if criterion is None:
            return self.overall_fall
        return self.criterion_fall if self.concerns(criterion) else 0


# The falls were chosen on PERSUADE and ELLIPSE.
DAMAGES = {
    "misspelt": Damage(misspelt, "convention|accura|mechanic|spag|spell", 0.5, 1.0),
    "unpunctuated": Damage(unpunctuated, "convention|accura|mechanic|spag|punctuat|capital", 0.5, 1.0),
    "shuffled": Damage(shuffled, "organi[sz]|structur|cohe[sr]|plot|sequenc", 0.15, 0.5),
}


@dataclass
class Copy:
    kind: str  # one of `DAMAGES`, or `CUT`
    source: int  # the row of its original
    essay: EncodedEssay


def damaged_copies(reader: Reader, texts: Sequence[str], longest_cut: int) -> list[Copy]:
    """Which essays are copied, and how, depends on the texts alone, so another mark makes no new copy to read."""
    rows = sorted({text: row for row, text in enumerate(texts)}.values(), key=lambda row: digest(texts[row]))
    wanted = min(max(round(COPIED_SHARE * len(rows)), len(DAMAGES)), MOST_COPIES)
    made: list[tuple[str, int, str]] = []
    for place, (row, kind) in enumerate(zip(rows[: max(wanted, CUTS)], cycle(DAMAGES))):
        answer, rng = reader.answer(texts[row]), Random(place)
        text = reader.written(answer.plain.text, answer.passages.left_out)
        damaged = DAMAGES[kind].done_to(text, rng)
        if place < wanted and damaged != text:
            made.append((kind, row, damaged))
        length = 1 + place * LONGEST_CUT // CUTS
        if place < CUTS and length <= longest_cut:
            made.append((CUT, row, " ".join(text.split()[:length])))
    essays = reader.encode_as_they_are([text for _, _, text in made])
    return [Copy(kind, row, essay) for (kind, row, _), essay in zip(made, essays, strict=True) if essay.windows]


def shortest_answer(essays: Sequence[EncodedEssay], labels: Sequence[float]) -> int:
    """In different words: half as many as the marked essays show can earn more than the lowest mark."""
    earning = [len(set(essay.words)) for essay, label in zip(essays, labels, strict=True) if label > 0]
    return math.ceil(np.quantile(earning or [1], STRAY_SHARE, method="lower") / 2)
