"""Damaged copies of essays. A copy says only that it is worse than its original, and on which criteria."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np

from essay_scoring.files import digest
from essay_scoring.reading.encoded import EncodedEssay
from essay_scoring.reading.text import Reader

COPIED_SHARE, MOST_COPIES = 0.1, 30  # for each kind of damage, so that training takes under half as long again
CUT_LENGTHS = (1, 3, 6, 8, 11, 13, 16, 18, 21, 23, 26, 28)  # in words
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


# Chosen on PERSUADE and ELLIPSE. Overall falls of twice these did as well there, and worse on ASAP's validation parts.
DAMAGES = {
    "misspelt": Damage(misspelt, "convention|accura|mechanic|spag|spell", 0.25, 1.0),
    "unpunctuated": Damage(unpunctuated, "convention|accura|mechanic|spag|punctuat|capital", 0.25, 1.0),
    "shuffled": Damage(shuffled, "organi[sz]|structur|cohe[sr]|plot|sequenc", 0.1, 0.5),
}


@dataclass
class Copy:
    kind: str  # one of `DAMAGES`, or `CUT`
    source: int  # the row of its original
    essay: EncodedEssay


def copies_of_each_kind(essays: int) -> int:
    return min(max(round(COPIED_SHARE * essays), 1), MOST_COPIES)


def damaged_copies(reader: Reader, texts: Sequence[str], longest_cut: int) -> list[Copy]:
    """Which essays are copied, and how, goes by their texts, so another mark or fold makes few new copies to read."""
    rows = {text: row for row, text in enumerate(texts)}

    def chosen(kind: str, count: int) -> Iterator[tuple[int, str]]:
        for text in sorted(rows, key=lambda text: digest([kind, text]))[:count]:
            answer = reader.answer(text)
            yield rows[text], reader.written(answer.plain.text, answer.passages.left_out)

    made = []
    for kind, damage in DAMAGES.items():
        for row, text in chosen(kind, copies_of_each_kind(len(rows))):
            damaged = damage.done_to(text, Random(text))
            if damaged != text:
                made.append((kind, row, damaged))
    lengths = [length for length in CUT_LENGTHS if length <= longest_cut]
    for (row, text), length in zip(chosen(CUT, len(lengths)), lengths, strict=False):
        made.append((CUT, row, " ".join(text.split()[:length])))
    essays = reader.encode_as_they_are([text for _, _, text in made])
    return [Copy(kind, row, essay) for (kind, row, _), essay in zip(made, essays, strict=True) if essay.windows]


def shortest_answer(essays: Sequence[EncodedEssay], labels: Sequence[float]) -> int:
    """Return half the fewest different words with which a marked essay earned more than the lowest mark."""
    earning = [len(set(essay.words)) for essay, label in zip(essays, labels, strict=True) if label > 0]
    return math.ceil(np.quantile(earning or [1], STRAY_SHARE, method="lower") / 2)
