"""Choosing how a prompt's essays are divided, and dividing them."""

import logging
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from datasets import Dataset, DatasetDict, concatenate_datasets

from essay_scoring.data.cells import folded, spelt_as_in
from essay_scoring.data.corpus import (
    Corpus,
    check_scores,
    choose_prompts,
    choose_scale,
    essays_of,
    for_prompts,
    scale_to_give,
    scale_to_measure,
)
from essay_scoring.data.folds import FOLDS, ID_FILES, given_parts, seeded_parts, wanted_folds
from essay_scoring.data.scales import infer_scale
from essay_scoring.data.settings import DataSettings
from essay_scoring.data.splits import LEAVE_ONE_OUT, POOLED, HeldOutSplit, LeaveOneOutSplit, Split, UnseenPromptSplit
from essay_scoring.errors import InputError
from essay_scoring.reading.scale import ScoreScale

logger = logging.getLogger(__name__)

FEWEST_IN_PART = {"train": 10, "validation": 3, "test": 1}
FEWEST_MARKS, FEW_MARKS = 5, 500  # between these, leave-one-out takes the place of held-out parts
SHOW_THE_SCALE = 50  # fewer marks may not reach both its ends


class TooFew(InputError):
    """A prompt has too few essays, or too few different marks, to learn from."""


def make_splits(corpus: Corpus, settings: DataSettings, seed: int, few_marks: bool = False) -> list[Split]:
    """Make a checked split for each prompt and fold. With `few_marks`, leave-one-out serves a small set."""
    if settings.unseen_prompt:
        return [_unseen_prompt_split(corpus, settings)]
    prompts = choose_prompts(corpus, settings)
    folds = wanted_folds(corpus, settings)
    has_own_parts = (
        any(folds.values()) or settings.num_folds or settings.sample_limits or set(corpus.checksums) - {"data", "train"}
    )

    splits: list[Split] = []
    for prompt in prompts:
        essays = for_prompts(corpus.essays, [prompt])
        try:
            if few_marks and not has_own_parts and len(essays) < FEW_MARKS:
                splits.append(leave_one_out_split(corpus, essays, prompt, settings))
            else:
                splits += _held_out_splits(corpus, essays, prompt, settings, seed, folds)
        except TooFew as error:
            none_is_left = prompt == prompts[-1] and not splits
            if settings.prompt != ["all"] or none_is_left:
                raise
            logger.warning(f"Prompt {prompt} is skipped. {error}")
    return splits


def training_split(corpus: Corpus, settings: DataSettings, seed: int, few_marks: bool) -> Split:
    """All of one prompt's essays, with none kept for a test."""
    if not settings.unseen_prompt:
        essays = essays_of(corpus, settings, one_model=True)
        if not corpus.is_divided:
            essays = essays.remove_columns("part").add_column("part", ["train"] * len(essays))
            corpus = replace(corpus, checksums={"train": corpus.checksums["data"]})
        corpus = replace(corpus, essays=essays)
    return make_splits(corpus, settings, seed, few_marks)[0]


def _held_out_splits(
    corpus: Corpus,
    essays: Dataset,
    prompt: str | None,
    settings: DataSettings,
    seed: int,
    folds: dict[int, dict[str, str] | None],
) -> list[HeldOutSplit]:
    _, marking_scale = _scales(corpus, essays, settings)
    wanted = list(ID_FILES)
    if set(corpus.checksums) == {"test"}:
        wanted = ["test"]
    elif corpus.is_divided and "test" not in corpus.checksums:
        wanted = ["train", "validation"]

    splits = []
    for fold, listed in folds.items():
        if listed:
            names, method = [listed[key] for key in essays["id"][:]], "id lists"
        elif corpus.is_divided:
            names, method = given_parts(essays, seed), f"given files, seed {seed}"
        else:
            names = seeded_parts(essays["score"][:], fold, seed, settings.num_folds or FOLDS)
            method = f"stratified folds, seed {seed}"
        label = f"{corpus.name}, prompt {prompt or POOLED}, fold {fold}"
        parts = checked_parts(essays, names, wanted, label)
        scale = scale_without_test(parts, corpus, settings)
        split = HeldOutSplit(prompt or POOLED, fold, parts, scale, marking_scale, method, prompt is None)
        splits.append(_first_essays(split, settings.sample_limits, label) if settings.sample_limits else split)
    return splits


def _first_essays(split: HeldOutSplit, limits: dict[str, int], label: str) -> HeldOutSplit:
    parts = DatasetDict()
    for name, part in split.parts.items():
        parts[name] = part.select(range(min(len(part), limits.get(name, len(part)))))
        _check_part(name, parts[name], label)
    return replace(split, parts=parts, method=f"{split.method}, first essays only", cut_from=split.sha256)


def leave_one_out_split(
    corpus: Corpus, essays: Dataset, prompt: str | None, settings: DataSettings
) -> LeaveOneOutSplit:
    label = f"{corpus.name}, prompt {prompt or POOLED}"
    if len(essays) < FEWEST_MARKS:
        raise TooFew(f"{label}: too few essays. It has {len(essays)} marks, and needs {FEWEST_MARKS}.")
    _check_part("marked", essays, label)
    scale, marking_scale = _scales(corpus, essays, settings)
    if len(essays) < SHOW_THE_SCALE and not (settings.score_range or settings.grades or corpus.rubric):
        logger.warning(f"{len(essays)} marks may not show the whole scale. Give it as `score_range` or `grades`.")
    parts = DatasetDict(dict.fromkeys(ID_FILES, essays))
    unmarked = _unmarked_texts(corpus, prompt)
    return LeaveOneOutSplit(prompt or POOLED, 0, parts, scale, marking_scale, LEAVE_ONE_OUT, prompt is None, unmarked)


def _unseen_prompt_split(corpus: Corpus, settings: DataSettings) -> UnseenPromptSplit:
    prompts = list(dict.fromkeys(corpus.essays["prompt"][:]))
    prompt = spelt_as_in(prompts, str(settings.unseen_prompt))
    scale = corpus.official_scale(prompt)
    if settings.score_range or not scale:
        if not (settings.score_range or isinstance(corpus.grades, list)):
            raise InputError("`unseen_prompt` needs its `score_range`, since no mark may show it.")
        scale = infer_scale([], settings.score_range or [1, len(corpus.grades or "")], settings.score_step or 1)

    sources, with_own_scales = [], replace(settings, score_range=None, score_step=None)
    for other in prompts:
        essays = for_prompts(corpus.essays, [other])
        if other != prompt and len(essays) >= FEWEST_IN_PART["train"] and len(set(essays["score"][:])) > 1:
            sources.append((essays, choose_scale(corpus, essays, with_own_scales)))
    if len(sources) < 2:
        raise InputError(
            f"`unseen_prompt` learns from two other prompts or more, each with {FEWEST_IN_PART['train']} marks."
        )

    tested = for_prompts(corpus.essays, [prompt])
    check_scores(tested, scale)
    parts = DatasetDict({"test": tested} if len(tested) else {})
    unmarked = (*tested["text"][:], *_unmarked_texts(corpus, prompt))
    return UnseenPromptSplit(prompt, 0, parts, scale, scale, "other prompts", False, unmarked, tuple(sources))


def _unmarked_texts(corpus: Corpus, prompt: str | None) -> tuple[str, ...]:
    return tuple(row["text"] for row in corpus.unmarked if prompt is None or folded(prompt) == folded(row["prompt"]))


def _scales(corpus: Corpus, essays: Dataset, settings: DataSettings) -> tuple[ScoreScale, ScoreScale]:
    """Return the scale of the marks to give, and the one that holds these essays' scores too."""
    scale = scale_to_give(choose_scale(corpus, essays, settings), corpus, settings)
    return scale, scale_to_measure(scale, corpus, essays)


def scale_without_test(parts: DatasetDict, corpus: Corpus, settings: DataSettings) -> ScoreScale:
    seen = [part for name, part in parts.items() if name != "test"] or [parts["test"]]
    return scale_to_give(choose_scale(corpus, concatenate_datasets(seen), settings), corpus, settings)


def checked_parts(essays: Dataset, names: list[str], wanted: Iterable[str], label: str) -> DatasetDict:
    """`names` has the part of each essay."""
    parts = DatasetDict({name: essays.select(np.flatnonzero(np.array(names) == name)) for name in wanted})
    for name, part in parts.items():
        _check_part(name, part, label)
    return parts


def _check_part(name: str, part: Dataset, label: str) -> None:
    if len(part) < FEWEST_IN_PART.get(name, 0):
        raise TooFew(
            f"{label}: too few essays. The {name} part has {len(part)}, and needs {FEWEST_IN_PART[name]} or more.",
            hint=f"With no `fold`, `recipe=frozen` learns from as few as {FEWEST_MARKS} marks.",
        )
    scores = set(part["score"][:])
    if name != "test" and len(scores) == 1:
        raise TooFew(f"{label}: every {name} essay has the score {scores.pop():g}, so nothing can be learnt.")
    for text, where in zip(part["text"][:], part["where"][:], strict=True):
        if not text.strip():
            raise InputError(f"{where}: the essay is empty. Fill it in or remove the row.")
