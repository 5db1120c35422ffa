"""Fitting a class's word statistics, and the limits beyond which an essay is flagged. No mark plays a part."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import fields, replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from essay_scoring.files import digest
from essay_scoring.reading import older_scorers
from essay_scoring.reading.encoded import EncodedEssay
from essay_scoring.reading.flags import WordStatistics
from essay_scoring.reading.head_only import vocabulary_digest
from essay_scoring.reading.housekeeping import housekeeping
from essay_scoring.reading.markup import plain_text
from essay_scoring.reading.padding_weights import GENERAL_LIMITS
from essay_scoring.reading.passages import LIMITS
from essay_scoring.reading.text import Reader, checked_texts
from essay_scoring.reading.words import Words, runs_of, words_of
from essay_scoring.training import subject
from essay_scoring.training.subject import FEWEST_USERS
from modeling_aes import BertForEssayScoring

FOLDS = 5

# The share of essays like the training essays that each limit flags.
FLAGGED_SHARES = {"words": 0.01, "topic": 0.005, "coherence": 0.003}
PASSAGE_SHARES = {"scrambled": 0.002, "word_list": 0.002}
# Of those with a passage that seems padding, about half are referred. All that seem off the subject are flagged.
SUBJECT_SHARES = {"padding": 0.05, "off_subject": 0.005}
OFF_SUBJECT_DEVIATIONS, OFF_SUBJECT_MARGIN = 3.0, 3.0  # mean deviations above the median, and log odds
GENERAL_LIMIT_WEIGHT = 30  # essays; a class of this size has as much say in its limit for padding as the general one
# Honest essays may come nowhere near these. Two are about a dozen long words, and twenty scrambled ones.
LOWEST_PASSAGE_LIMITS = {"word_list": 12.0, "scrambled": 12.0, "off_topic": 0.3, "filler": 0.3}
FEWEST_BEYOND = 3  # so that no limit hangs on one essay
TOPIC_SHARE = 0.3  # of the words in an essay on the topic; the rest are taken to come from general text
LONGEST_FACTOR = 1.6
REPETITION_LIMITS = (0.25, 0.35)  # a doubled essay has 0.5, so repeats in the training data must not lift it far
OPENING_WORDS = 150
SAME_PLACE = 5  # words either way
FEWEST_FOR_PASSAGES = 20  # fewer essays do not show what the subject's words are
MOST_KEPT = 2000  # essays, of the classes that were read last
MOST_MEASURED = 1000  # essays, for the passages' limits


def question_runs(question: str | None, texts: Sequence[str] = ()) -> list[int]:
    """The runs of words in the question or, without it, those that open most of the essays at the same place."""
    if question:
        return sorted(set(runs_of(words_of(plain_text(question).text).hashes).tolist()))
    places = defaultdict(list)
    for text in texts:
        plain = plain_text(text[: 40 * OPENING_WORDS]).text
        runs = runs_of(words_of(plain, housekeeping(plain)).hashes[:OPENING_WORDS]).tolist()
        for run, place in dict(zip(reversed(runs), reversed(range(len(runs))), strict=True)).items():
            places[run].append(place)
    # A quotation that everyone uses comes at a different place in each essay.
    fewest = max(len(texts) / 2, FEWEST_USERS)
    runs = []
    for run, starts in places.items():
        if len(starts) > fewest and np.sum(np.abs(np.subtract(starts, np.median(starts))) <= SAME_PLACE) > fewest:
            runs.append(run)
    return sorted(runs)


def _read_class(model: BertForEssayScoring, texts: Sequence[str], tokenizer: Any, question: str | None) -> None:
    """Learn the question and the word statistics, on which it depends what is read of each essay."""
    # In an order of their own, so that marking one more essay changes nothing in how the others are read.
    texts = sorted({text for text in texts if text.strip()}, key=digest)
    if model.config.answer_only:
        model.config.question_runs = question_runs(question, texts)
    fit_word_statistics(model, texts, tokenizer)


_last_classes: dict[str, tuple] = {}  # the newest last


def encode_class(
    model: BertForEssayScoring, texts: Sequence[str], tokenizer: Any, question: str | None
) -> list[EncodedEssay]:
    """Read the class, and then each essay. Another mark, seed or pooling reads the same, so the last few are kept."""
    config, distinct = model.config, sorted(set(texts))
    reading = [config.clean_text, config.whole_essay, config.window_size, config.answer_only, config.encoder_config]
    reading += [config.format_version, config.writing_measures, digest(model.word_vectors(np.arange(2)).tolist())]
    key = digest([distinct, question, reading, tokenizer.name_or_path, vocabulary_digest(tokenizer)])
    kept = _last_classes.pop(key, None)
    if not kept:
        _read_class(model, distinct, tokenizer, question)
        limits = {
            name: getattr(config, name) for name in ("question_runs", "passage_limits", "flag_limits", "usual_places")
        }
        kept = deepcopy(model.screen.state_dict()), deepcopy(limits), model.encode(distinct, tokenizer)
    _last_classes[key] = kept
    while len(_last_classes) > 1 and sum(len(essays) for _, _, essays in _last_classes.values()) > MOST_KEPT:
        del _last_classes[next(iter(_last_classes))]
    screen, limits, essays = kept
    model.screen.load_state_dict(screen)
    config.update(deepcopy(limits))
    by_text = dict(zip(distinct, essays, strict=True))
    return [by_text[text] for text in texts]


def fit_word_statistics(model: BertForEssayScoring, texts: Sequence[str], tokenizer: Any) -> None:
    """Learn the essays' word statistics, and set each limit from measures of essays that were held out meanwhile."""
    config, reader = model.config, model.reader(tokenizer)
    config.passage_limits = dict(LIMITS) if config.format_version >= 3 else None
    statistics = reader.statistics
    statistics.is_word[:] = np.isin(np.arange(len(statistics.is_word)), word_ids(tokenizer))
    if config.format_version >= 3:
        config.usual_places = subject.take_general_knowledge(reader)
    answers = [(x.plain.text, x.passages.left_out) for x in map(reader.answer, checked_texts(texts))]
    essays = reader.encode_as_they_are([reader.written(*answer) for answer in answers], with_counts=False)
    read = [(answer, essay) for answer, essay in zip(answers, essays, strict=True) if essay.words]
    if read:
        words = [words_of(*answer) for answer, _ in read[:MOST_MEASURED]] if config.answer_only else []
        _fit_limits(reader, [essay for _, essay in read], words, tokenizer.unk_token_id)
    fitted = {field.name: torch.from_numpy(getattr(statistics, field.name)) for field in fields(statistics)}
    model.screen.load_state_dict(model.screen.state_dict() | fitted)


def _fit_limits(reader: Reader, essays: list[EncodedEssay], answers: list[Words], unknown: int | None) -> None:
    """`answers` are the words of the first essays, if passages are to be looked for."""
    config, statistics = reader.config, reader.statistics
    statistics.usual_length[:] = np.median([len(essay.words) for essay in essays])
    _choose_common_words(statistics, essays)
    uses = [statistics.token_uses(essay) for essay in essays]
    classes = [statistics.word_classes(essay.words) for essay in essays]
    pairs = [essay[:-1] * len(statistics.pair_weights) + essay[1:] for essay in classes]
    finds_passages = len(answers) >= FEWEST_FOR_PASSAGES
    subject_fit = subject.SubjectFit(reader, answers) if finds_passages and config.format_version >= 3 else None
    shares = PASSAGE_SHARES if config.format_version >= 3 else older_scorers.PASSAGE_SHARES

    held_out: list[dict[str, float]] = []
    passages, usuals = defaultdict[str, list[float]](list), []
    for fold in range(min(FOLDS, len(essays)) if essays[1:] else 0):
        kept = [i for i in range(len(essays)) if i % FOLDS != fold]
        fit_topic(statistics, [uses[i] for i in kept], unknown)
        _fit_pairs(statistics, [pairs[i] for i in kept])
        held_out += map(statistics.measures, essays[fold::FOLDS])
        if finds_passages:
            usuals.append(_usual_weights(reader, answers[fold::FOLDS], pairs[fold::FOLDS]))
            finder = replace(reader.finder, limits=usuals[-1])
            for reason in shares:
                passages[reason] += [finder.worst(reason, words) for words in answers[fold::FOLDS] if words.matches]
        if subject_fit:
            subject_fit.measure_held_out(kept)
    fit_topic(statistics, uses, unknown)
    _fit_pairs(statistics, pairs)

    config.flag_limits = {name: _limits(name, [x[name] for x in held_out]) for name in (held_out or [{}])[0]}
    if finds_passages:
        limits = {x: max(upper_limit(passages[x], share), LOWEST_PASSAGE_LIMITS[x]) for x, share in shares.items()}
        usual = {name: float(np.mean([x[name] for x in usuals])) for name in usuals[0]}
        config.passage_limits = (config.passage_limits or {}) | limits | usual
    if subject_fit:
        subject_fit.learn(range(len(answers)))
        config.passage_limits |= _subject_limits(subject_fit.log_odds)


def _subject_limits(log_odds: dict[str, list[float]]) -> dict[str, float]:
    """A few essays show little of their tail, so neither limit rests on that alone."""
    limits, padding, whole = {}, log_odds["padding"], np.array(log_odds["off_subject"])
    if padding:
        own, weights = upper_limit(padding, SUBJECT_SHARES["padding"]), [len(padding), GENERAL_LIMIT_WEIGHT]
        limits["padding"] = float(np.average([own, GENERAL_LIMITS["padding"]], weights=weights))
    if len(whole):
        by_spread = np.median(whole) + OFF_SUBJECT_DEVIATIONS * np.abs(whole - np.median(whole)).mean()
        # Short answers vary so much that their spread alone would excuse any essay.
        highest = max(GENERAL_LIMITS["off_subject"], np.quantile(whole, 0.9) + OFF_SUBJECT_MARGIN)
        limits["off_subject"] = float(min(by_spread, highest))
    return limits


def _usual_weights(reader: Reader, answers: list[Words], pairs: list[np.ndarray]) -> dict[str, float]:
    """The mean weight of these essays' telling words, and of their pairs of words."""
    tokens, statistics = reader.word_tokens([word[0] for words in answers for word in words.matches]), reader.statistics
    weights = {
        "usual_topic": statistics.topic_weights[tokens[statistics.tells_topic(tokens)]],
        "usual_pair": statistics.pair_weights.ravel()[np.concatenate(pairs)],
    }
    return {name: float(values.sum() / max(len(values), 1)) for name, values in weights.items()}


@lru_cache(1)
def word_ids(tokenizer: Any) -> list[int]:
    words = [i for token, i in tokenizer.get_vocab().items() if re.fullmatch(r"\u2581?[^\W\d_]{2,}", token)]
    return words + ([] if tokenizer.unk_token_id is None else [tokenizer.unk_token_id])


def fit_topic(statistics: WordStatistics, uses: list[tuple[np.ndarray, np.ndarray]], unknown: int | None) -> None:
    (ids, weights), size = (np.concatenate(column) for column in zip(*uses, strict=True)), len(statistics.is_word)
    here = np.bincount(ids, weights, size) * (np.bincount(ids, None, size) >= FEWEST_USERS)
    if unknown is not None:
        here[unknown] = 0
    # A tokenizer lists its words roughly by frequency, so Zipf's law gives their rates in general text.
    general = 1 / (statistics.is_word.cumsum() + 3)
    ratio = (here / max(here.sum(), 1)) / (general / (general @ statistics.is_word))
    statistics.topic_weights[:] = np.log(TOPIC_SHARE * ratio + 1 - TOPIC_SHARE).astype(np.float16)  # as a head is saved


def _choose_common_words(statistics: WordStatistics, essays: Sequence[EncodedEssay]) -> None:
    users = Counter(word for essay in essays for word in dict.fromkeys(essay.words))
    common = [word for word, count in users.most_common(len(statistics.common_words)) if count >= FEWEST_USERS]
    statistics.common_words[:] = [-1] * (len(statistics.common_words) - len(common)) + sorted(common)


def _fit_pairs(statistics: WordStatistics, pairs: list[np.ndarray]) -> None:
    weights = statistics.pair_weights
    seen = np.bincount(np.concatenate(pairs), minlength=weights.size).reshape(weights.shape)
    by_chance = seen.sum(1, keepdims=True) * seen.sum(0) / max(seen.sum(), 1)
    weights[:] = np.log((seen + 1) / (by_chance + 1)).astype(np.float16)


def upper_limit(values: Sequence[float] | np.ndarray, share: float) -> float:
    """What this share of new values will pass. One passes the k-th highest of n with probability k / (n + 1)."""
    ordered, count = np.sort(values)[::-1], len(values) + 1
    rank = int(share * count)
    if rank >= FEWEST_BEYOND:
        return float(ordered[rank - 1])
    # With too few values, go on from the third highest along an exponential tail.
    rank = max(min(FEWEST_BEYOND, count // 4), 1)
    rise = (ordered[rank - 1] - np.median(values)) / max(math.log(count / rank / 2), 0.5)
    return float(ordered[rank - 1] + rise * math.log(rank / count / share))


def _limits(name: str, values: list[float]) -> list[float | None]:
    if name == "repetition":
        return [None, float(np.clip(upper_limit(values, 0.005), *REPETITION_LIMITS))]
    if name == "words":
        shortest = math.exp(-upper_limit(-np.log(values), FLAGGED_SHARES[name]))
        return [shortest, LONGEST_FACTOR * upper_limit(values, 0.005)]
    if name in FLAGGED_SHARES:
        return [-upper_limit(np.negative(values), FLAGGED_SHARES[name]), None]
    spread = float(np.ptp(np.quantile(values, [0.1, 0.9])))
    return [-upper_limit(np.negative(values), 0.005) - spread, upper_limit(values, 0.005) + spread]
