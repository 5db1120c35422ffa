"""Teaching the finder of padding a class's subject. Its network is the same for every class."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from essay_scoring.reading.padding import log_odds_off_subject, most_suspect
from essay_scoring.reading.sentences import STEMS, ClassStatistics, Sentences, unit
from essay_scoring.reading.text import Reader
from essay_scoring.reading.words import Words, word_hash
from essay_scoring.reading.writing import DICTIONARY_BITS

GENERAL_WEIGHTS = Path(__file__).with_name("general_weights.json")  # `benchmarks.validity.general_weights` writes it
FEWEST_USERS = 3  # a rarer word, which might be a name, leaves no trace in the model
GENERAL_WORDS = 5000  # the commonest, which stand for general text
BRITISH_SPELLINGS = (
    (r"(?<=[iy])z(?=e|ing|ation|able)", "s"),
    (r"(?<=\w\w)or(?=(?:s|ed|ing|ite|ites|ful|less|able|hood|al)?$)", "our"),
    (r"(?<=[tb])er(?=s?$)", "re"),
    (r"(?<=\w\w[ea])l(?=ed$|ing$|[eo]rs?$|ous$)", "ll"),
    (r"(?<=en)se(?=s?$)", "ce"),
)

OTHER_BRITISH_WORDS = (
    "aeroplane ageing aluminium catalogue cheque cosy draught encyclopaedia enrol fulfil grey jewellery judgement kerb "
    "manoeuvre mould moustache mum plough programme pyjamas sceptical skilful storey tyre"
)


@cache
def _dictionary() -> np.ndarray:
    """The word list is American, so each word's British spelling is added."""
    from spellchecker import SpellChecker

    american = "\n".join(SpellChecker().word_frequency.keys())
    words = {*american.split(), *(word + end for word in OTHER_BRITISH_WORDS.split() for end in ("", "s"))}
    for pattern, replacement in BRITISH_SPELLINGS:
        words.update(re.sub(pattern, replacement, american, flags=re.MULTILINE).split())
    bits = np.zeros(DICTIONARY_BITS, bool)
    bits[[word_hash.__wrapped__(word) % DICTIONARY_BITS for word in words]] = True
    return np.packbits(bits)


@cache
def _general_weights() -> dict[str, Any]:
    return json.loads(GENERAL_WEIGHTS.read_text("utf-8"))


def fit_general_vector(reader: Reader) -> None:
    """Fit the mean embedding of general text by Zipf's law, from each word's place in the vocabulary."""
    assert reader.embed
    tokens = np.flatnonzero(reader.statistics.is_word)[:GENERAL_WORDS]
    weights = reader.statistics.token_weights[tokens] / np.arange(4, len(tokens) + 4)
    vector = weights @ reader.embed(tokens) / max(weights.sum(), 1e-9)
    reader.statistics.general_vector[: len(vector)] = vector


def take_general_knowledge(reader: Reader) -> dict[str, float]:
    """Fill in all that does not depend on the class, and give the usual places of the words that open sentences."""
    statistics, weights = reader.statistics, _general_weights()
    fit_general_vector(reader)
    if reader.config.writing_measures:
        statistics.dictionary[:] = _dictionary()
    return dict(weights["usual_places"]) if reader.config.writing_measures else {}


def fit_subject(statistics: ClassStatistics, essays: Sequence[Sentences]) -> None:
    users = np.bincount(np.concatenate([np.unique(essay.stems) for essay in essays]), minlength=STEMS)
    statistics.stem_shares[:] = (users * (users >= FEWEST_USERS) / len(essays)).astype(np.float16)  # as a head is saved
    direction = unit(np.mean([unit(essay.vectors.sum(0)) for essay in essays], 0))
    statistics.subject_vector[: len(direction)] = direction


class SubjectFit:
    """Each essay is measured against the others alone, as a new essay will be."""

    def __init__(self, reader: Reader, answers: Sequence[Words]) -> None:
        self.statistics = reader.statistics
        self.essays = {row: (words, reader.sentences(words)) for row, words in enumerate(answers) if words.matches}
        self.log_odds: dict[str, list[float]] = {"padding": [], "off_subject": []}

    def learn(self, rows: Iterable[int]) -> None:
        fit_subject(self.statistics, [self.essays[row][1] for row in rows if row in self.essays])

    def measure_held_out(self, kept: Sequence[int]) -> None:
        self.learn(kept)
        for row in sorted(self.essays.keys() - set(kept)):
            if suspect := most_suspect(*self.essays[row], self.statistics):
                self.log_odds["padding"].append(suspect.log_odds)
            self.log_odds["off_subject"].append(log_odds_off_subject(*self.essays[row], self.statistics))
