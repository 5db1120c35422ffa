"""Fitting the model's screen, which flags the essays that a person should read. It never sees a score."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from modeling_aes import BertForEssayScoring, EncodedEssay, Screen

FOLDS = 5
FEWEST_USERS = 3  # a rarer word, which might be a name, leaves no trace in the model

# The share of essays like the training essays that each lower limit flags.
FLAGGED_SHARES = {"words": 0.01, "topic": 0.02, "coherence": 0.005}
TOPIC_SHARE = 0.3  # of the words in an essay on the topic; the rest are taken to come from general text
LONGEST_FACTOR = 1.5
REPETITION_LIMITS = (0.2, 0.35)  # a doubled essay has 0.5, so repeats in the training data must not lift it far


def fit_screen(model: BertForEssayScoring, essays: Sequence[EncodedEssay], tokenizer: Any) -> None:
    """Learn the essays' wording, and set each limit from measures of essays that were held out meanwhile."""
    screen = model.screen.cpu()
    screen.usual_length.fill_(float(np.median([len(essay.words) for essay in essays])))
    words = _word_ids(tokenizer)
    screen.is_word.zero_()[words[words < len(screen.is_word)]] = 1
    uses = [screen.token_uses(essay) for essay in essays]
    _choose_common_words(screen, essays)
    classes = [screen.word_classes(essay.words) for essay in essays]
    pairs = [essay[:-1] * screen.classes + essay[1:] for essay in classes]
    held_out: list[dict[str, float]] = []
    for fold in range(FOLDS):
        kept = [i for i in range(len(essays)) if i % FOLDS != fold]
        _fit_topic(screen, [uses[i] for i in kept], tokenizer.unk_token_id)
        _fit_pairs(screen, [pairs[i] for i in kept])
        held_out += map(screen.measures_from, essays[fold::FOLDS], uses[fold::FOLDS], classes[fold::FOLDS])
    _fit_topic(screen, uses, tokenizer.unk_token_id)
    _fit_pairs(screen, pairs)
    model.config.flag_limits = {name: _limits(name, [row[name] for row in held_out]) for name in held_out[0]}
    screen.to(model.encoder.device)


@lru_cache(1)
def _word_ids(tokenizer: Any) -> torch.Tensor:
    words = [i for token, i in tokenizer.get_vocab().items() if re.fullmatch(r"\u2581?[^\W\d_]{2,}", token)]
    return torch.tensor(words + ([] if tokenizer.unk_token_id is None else [tokenizer.unk_token_id]), dtype=torch.long)


def _fit_topic(screen: Screen, uses: list[tuple[torch.Tensor, torch.Tensor]], unknown: int | None) -> None:
    ids, weights = (torch.cat(column) for column in zip(*uses, strict=True))
    here = ids.bincount(weights, len(screen.is_word)) * (ids.bincount(None, len(screen.is_word)) >= FEWEST_USERS)
    if unknown is not None:
        here[unknown] = 0
    # A tokenizer lists its words roughly by frequency, so Zipf's law gives their rates in general text.
    general = 1 / (screen.is_word.cumsum(0) + 3)
    ratio = (here / here.sum().clamp(min=1)) / (general / (general @ screen.is_word))
    screen.topic_weights.copy_((TOPIC_SHARE * ratio + 1 - TOPIC_SHARE).log())


def _choose_common_words(screen: Screen, essays: Sequence[EncodedEssay]) -> None:
    users = Counter(word for essay in essays for word in dict.fromkeys(essay.words))
    common = [word for word, count in users.most_common(len(screen.common_words)) if count >= FEWEST_USERS]
    screen.common_words.copy_(torch.tensor([-1] * (len(screen.common_words) - len(common)) + sorted(common)))


def _fit_pairs(screen: Screen, pairs: list[torch.Tensor]) -> None:
    seen = torch.cat(pairs).bincount(minlength=screen.classes**2).view_as(screen.pair_weights).float()
    by_chance = seen.sum(1, keepdim=True) * seen.sum(0) / seen.sum().clamp(min=1)
    screen.pair_weights.copy_(((seen + 1) / (by_chance + 1)).log())


def _limits(name: str, values: list[float]) -> list[float | None]:
    if name == "repetition":
        return [None, float(np.clip(np.quantile(values, 0.995), *REPETITION_LIMITS))]
    if name in FLAGGED_SHARES:
        # A new essay falls under the k-th lowest of n with probability k / (n + 1).
        low = sorted(values)[max(int(FLAGGED_SHARES[name] * (len(values) + 1)), 1) - 1]
        return [low, LONGEST_FACTOR * max(values) if name == "words" else None]
    lowest, lower, upper, highest = map(float, np.quantile(values, [0.002, 0.1, 0.9, 0.998]))
    return [lowest - (upper - lower), highest + (upper - lower)]
