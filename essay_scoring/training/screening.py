"""Fitting the model's screen, which flags the essays that a person should read. It never sees a score."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from essay_scoring.model.flags import Wording
from essay_scoring.model.modeling_aes import BertForEssayScoring
from essay_scoring.model.text import EncodedEssay

FOLDS = 5
FEWEST_USERS = 3  # a rarer word, which might be a name, leaves no trace in the model

# The share of essays like the training essays that each lower limit flags.
FLAGGED_SHARES = {"words": 0.01, "topic": 0.02, "coherence": 0.005}
TOPIC_SHARE = 0.3  # of the words in an essay on the topic; the rest are taken to come from general text
LONGEST_FACTOR = 1.5
REPETITION_LIMITS = (0.2, 0.35)  # a doubled essay has 0.5, so repeats in the training data must not lift it far


def fit_screen(model: BertForEssayScoring, essays: Sequence[EncodedEssay], tokenizer: Any) -> None:
    """Learn the essays' wording, and set each limit from measures of essays that were held out meanwhile."""
    wording = model.screen.wording
    wording.usual_length[:] = np.median([len(essay.words) for essay in essays])
    wording.is_word[:] = np.isin(np.arange(len(wording.is_word)), _word_ids(tokenizer))
    _choose_common_words(wording, essays)
    uses = [wording.token_uses(essay) for essay in essays]
    classes = [wording.word_classes(essay.words) for essay in essays]
    pairs = [essay[:-1] * len(wording.pair_weights) + essay[1:] for essay in classes]
    held_out: list[dict[str, float]] = []
    for fold in range(FOLDS):
        kept = [i for i in range(len(essays)) if i % FOLDS != fold]
        _fit_topic(wording, [uses[i] for i in kept], tokenizer.unk_token_id)
        _fit_pairs(wording, [pairs[i] for i in kept])
        held_out += map(wording.measures, essays[fold::FOLDS])
    _fit_topic(wording, uses, tokenizer.unk_token_id)
    _fit_pairs(wording, pairs)
    model.screen.load_state_dict({name: torch.from_numpy(values) for name, values in vars(wording).items()})
    model.config.flag_limits = {name: _limits(name, [row[name] for row in held_out]) for name in held_out[0]}


@lru_cache(1)
def _word_ids(tokenizer: Any) -> list[int]:
    words = [i for token, i in tokenizer.get_vocab().items() if re.fullmatch(r"\u2581?[^\W\d_]{2,}", token)]
    return words + ([] if tokenizer.unk_token_id is None else [tokenizer.unk_token_id])


def _fit_topic(wording: Wording, uses: list[tuple[np.ndarray, np.ndarray]], unknown: int | None) -> None:
    (ids, weights), size = (np.concatenate(column) for column in zip(*uses, strict=True)), len(wording.is_word)
    here = np.bincount(ids, weights, size) * (np.bincount(ids, None, size) >= FEWEST_USERS)
    if unknown is not None:
        here[unknown] = 0
    # A tokenizer lists its words roughly by frequency, so Zipf's law gives their rates in general text.
    general = 1 / (wording.is_word.cumsum() + 3)
    ratio = (here / max(here.sum(), 1)) / (general / (general @ wording.is_word))
    wording.topic_weights[:] = np.log(TOPIC_SHARE * ratio + 1 - TOPIC_SHARE)


def _choose_common_words(wording: Wording, essays: Sequence[EncodedEssay]) -> None:
    users = Counter(word for essay in essays for word in dict.fromkeys(essay.words))
    common = [word for word, count in users.most_common(len(wording.common_words)) if count >= FEWEST_USERS]
    wording.common_words[:] = [-1] * (len(wording.common_words) - len(common)) + sorted(common)


def _fit_pairs(wording: Wording, pairs: list[np.ndarray]) -> None:
    weights = wording.pair_weights
    seen = np.bincount(np.concatenate(pairs), minlength=weights.size).reshape(weights.shape)
    by_chance = seen.sum(1, keepdims=True) * seen.sum(0) / max(seen.sum(), 1)
    weights[:] = np.log((seen + 1) / (by_chance + 1))


def _limits(name: str, values: list[float]) -> list[float | None]:
    if name == "repetition":
        return [None, float(np.clip(np.quantile(values, 0.995), *REPETITION_LIMITS))]
    if name in FLAGGED_SHARES:
        # A new essay falls under the k-th lowest of n with probability k / (n + 1).
        low = sorted(values)[max(int(FLAGGED_SHARES[name] * (len(values) + 1)), 1) - 1]
        return [low, LONGEST_FACTOR * max(values) if name == "words" else None]
    lowest, lower, upper, highest = map(float, np.quantile(values, [0.002, 0.1, 0.9, 0.998]))
    return [lowest - (upper - lower), highest + (upper - lower)]
