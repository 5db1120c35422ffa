"""The finder of padding: a small network weighs the measures of every candidate passage in an essay."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from .padding_weights import WEIGHTS
from .passage_measures import measured_candidates, whole_essay_measures
from .sentences import ClassStatistics, Sentences
from .words import Words

FURTHEST = 5.0  # standard deviations, so that no one measure decides alone
LIKELY_ENOUGH = 0.25  # the chance of lying in the padding at which a sentence is doubted with it

_weights = {name: np.array(values, np.float32) for name, values in WEIGHTS.items()}


@dataclass
class Suspect:
    log_odds: float  # that the essay is padded
    words: np.ndarray  # which of its words are the padding, if it is


@cache
def _thread_pools() -> Any:
    try:
        from threadpoolctl import ThreadpoolController
    except ImportError:  # a saved scorer needs only transformers
        return None
    return ThreadpoolController().select(internal_api="openblas")


def _on_one_thread() -> AbstractContextManager:
    """These products are so small that numpy's threads would spend longer waiting for each other than working."""
    return _thread_pools().limit(limits=1) if _thread_pools() else nullcontext()


def standardised(measures: np.ndarray, means: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    return ((measures - means) / spreads).clip(-FURTHEST, FURTHEST)


def most_suspect(words: Words, sentences: Sentences, statistics: ClassStatistics) -> Suspect | None:
    """Weigh all of an essay's candidates together. An essay that is too short to have one gives None."""
    with _on_one_thread():
        measures, masks, part_of_word = measured_candidates(words, sentences, statistics)
        if not len(masks):
            return None
        inputs = standardised(measures, _weights["means"], _weights["spreads"])
        hidden = (inputs @ _weights["hidden"][:-1] + _weights["hidden"][-1]).clip(min=0)
        of_candidates = hidden @ _weights["output"][:-1] + _weights["output"][-1]
        log_odds = float(np.logaddexp.reduce(of_candidates))
        of_parts = np.exp(of_candidates - log_odds) @ masks
    is_doubted = (of_parts >= LIKELY_ENOUGH) | (masks[of_candidates.argmax()] > 0)
    return Suspect(log_odds, is_doubted[part_of_word])


def log_odds_off_subject(words: Words, sentences: Sentences, statistics: ClassStatistics) -> float:
    """Return the log odds that all of an essay is on another subject."""
    return float(whole_essay_measures(words, sentences, statistics) @ _weights["whole"][:-1] + _weights["whole"][-1])
