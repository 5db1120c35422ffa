"""Dividing a prompt's essays into training, validation and test parts."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset, DatasetDict, concatenate_datasets

from essay_scoring.data import asap
from essay_scoring.data.cells import folded, repeats, spelt_as_in
from essay_scoring.data.corpus import Corpus, check_scores, choose_prompts, choose_scale
from essay_scoring.data.scales import gap_warnings, infer_scale
from essay_scoring.data.settings import DataSettings
from essay_scoring.errors import InputError, some
from essay_scoring.files import digest
from essay_scoring.model.scale import ScoreScale

logger = logging.getLogger(__name__)

POOLED = "pooled"  # what results call the prompt of a model that covers every prompt in its data
FOLDS = 5
ID_FILES = {"train": "train_ids.txt", "validation": "dev_ids.txt", "test": "test_ids.txt"}
FEWEST_ESSAYS = {"train": 10, "validation": 3, "test": 1}
FEWEST_MARKS, FEW_MARKS = 5, 500  # between these, leave-one-out takes the place of a split
SHOW_THE_SCALE = 50
FEWEST_UNSEEN = 20


class TooFew(InputError):
    """A prompt has too few essays, or too few different marks, to learn from."""


@dataclass(frozen=True)
class Split:
    """The data of one run."""

    prompt: str
    fold: int
    parts: DatasetDict  # train, validation and, if there is one, test
    scale: ScoreScale  # the model's; if inferred, then without the test essays
    marking_scale: ScoreScale  # the metrics'; it also holds every test score
    method: str
    pooled: bool = False
    leave_one_out: bool = False  # then each part holds every essay, and each essay is held out in turn
    unmarked: tuple[str, ...] = ()  # the texts of other essays on the prompt
    other_prompts: tuple[tuple[Dataset, ScoreScale], ...] = ()  # what an unseen prompt is learnt from

    @property
    def place(self) -> dict[str, Any]:
        """How saved files say which essays these are. See `prompt_of`."""
        ambiguous = self.prompt == POOLED and not self.pooled
        return {"prompt": self.prompt, "fold": self.fold, **({"pooled": False} if ambiguous else {})}

    def without_test(self) -> "Split":
        parts = DatasetDict({name: part for name, part in self.parts.items() if name != "test"})
        return replace(self, parts=parts, marking_scale=self.scale)

    @property
    def sha256(self) -> str:
        return digest({name: part["id"][:] for name, part in self.parts.items()})

    @cached_property
    def repeated_texts(self) -> int:
        """How many held-out essays are also in an earlier part, whatever their case and spacing."""
        if self.leave_one_out:
            return len(texts := self.parts["train"]["text"][:]) - len(set(map(folded, texts)))
        seen: set[str] = set()
        repeated = 0
        for part in self.parts.values():
            texts = [folded(text).replace(" ", "") for text in part["text"][:]]
            repeated += sum(text in seen for text in texts)
            seen.update(texts)
        return repeated

    def warnings(self) -> list[str]:
        found = []
        if self.scale != self.marking_scale:
            found.append(f"The test scores run {self.marking_scale}, the model's {self.scale}. Give `score_range`.")
        found += gap_warnings(score for part in self.parts.values() for score in part["score"][:])
        if repeated := self.repeated_texts:
            found.append(f"{repeated} held-out essays have the same text as an essay on the other side of the split.")
        return found


def prompt_of(record: Mapping[str, Any]) -> str | None:
    """The one prompt that a saved `place` names, or None if it covers them all."""
    return None if record.get("pooled", record.get("prompt", POOLED) == POOLED) else record["prompt"]


def make_splits(corpus: Corpus, settings: DataSettings, seed: int, few_marks: bool = False) -> list[Split]:
    """One checked split for each prompt and fold asked for. With `few_marks`, leave-one-out serves a small set."""
    if settings.unseen_prompt:
        return [_unseen_split(corpus, settings)]
    prompts = choose_prompts(corpus, settings)
    if corpus.is_divided and (settings.fold != "0" or settings.folds_dir):
        raise InputError(f"{corpus.name} comes with its own split, so `fold` and `folds_dir` do not apply.")
    folds_dir = _folds_dir(corpus, settings)
    fold_count = len(list(folds_dir.glob("fold_[0-9]*/"))) if folds_dir else FOLDS
    if fold_count == 0:
        raise InputError(f"{folds_dir} holds no folds: {folds_dir}/fold_0/train_ids.txt does not exist.")
    folds = range(fold_count) if settings.fold == "all" else [int(settings.fold)]
    if folds[-1] >= fold_count:
        raise InputError(f"There is no fold {settings.fold}. The folds are 0 to {fold_count - 1}.")
    listed = {fold: _listed_parts(folds_dir / f"fold_{fold}", corpus) for fold in folds} if folds_dir else {}

    splits: list[Split] = []
    for prompt in prompts:
        try:
            essays = _for_prompts(corpus.essays, [prompt])
            if few_marks and not listed and set(corpus.checksums) <= {"data", "train"} and len(essays) < FEW_MARKS:
                splits.append(whole_split(corpus, essays, prompt, settings))
            else:
                splits += _splits_of(prompt, corpus, settings, seed, {fold: listed.get(fold) for fold in folds})
        except TooFew as error:
            if settings.prompt != ["all"] or (prompt == prompts[-1] and not splits):
                raise
            logger.warning(f"Prompt {prompt} is skipped. {error}")
    return splits


def _splits_of(
    prompt: str | None, corpus: Corpus, settings: DataSettings, seed: int, folds: dict[int, dict[str, str] | None]
) -> list[Split]:
    essays, splits = _for_prompts(corpus.essays, [prompt]), []
    marking_scale = choose_scale(corpus, essays, settings)
    check_scores(essays, marking_scale)
    for fold, listed in folds.items():
        if listed:
            names, method = [listed[key] for key in essays["id"][:]], "id lists"
        elif corpus.is_divided:
            names, method = _given_parts(essays, seed), f"given files, seed {seed}"
        else:
            names, method = _seeded_parts(essays["score"][:], fold, seed), f"stratified folds, seed {seed}"
        wanted = [name for name in ID_FILES if name != "test" or not corpus.is_divided or name in corpus.checksums]
        wanted = ["test"] if set(corpus.checksums) == {"test"} else wanted
        parts = DatasetDict({name: essays.select(np.flatnonzero(np.array(names) == name)) for name in wanted})
        _check_parts(parts, f"{corpus.name}, prompt {prompt or POOLED}, fold {fold}")
        splits.append(
            Split(
                prompt or POOLED, fold, parts, _scale_of(parts, corpus, settings), marking_scale, method, prompt is None
            )
        )
    return splits


def _scale_of(parts: DatasetDict, corpus: Corpus, settings: DataSettings) -> ScoreScale:
    seen = [part for name, part in parts.items() if name != "test"] or [parts["test"]]
    return choose_scale(corpus, concatenate_datasets(seen), settings)


def _unmarked(corpus: Corpus, prompt: str | None) -> tuple[str, ...]:
    return tuple(row["text"] for row in corpus.unmarked if prompt is None or folded(prompt) == folded(row["prompt"]))


def whole_split(corpus: Corpus, essays: Dataset, prompt: str | None, settings: DataSettings) -> Split:
    label = f"{corpus.name}, prompt {prompt or POOLED}"
    if len(essays) < FEWEST_MARKS:
        raise TooFew(f"{label}: too few essays. It has {len(essays)} marks, and needs {FEWEST_MARKS}.")
    _check_parts(DatasetDict(marked=essays), label)
    check_scores(essays, scale := choose_scale(corpus, essays, settings))
    if len(essays) < SHOW_THE_SCALE and not (settings.score_range or settings.grades):
        logger.warning(f"{len(essays)} marks may not show the whole scale. Give it as `score_range` or `grades`.")
    parts = DatasetDict(dict.fromkeys(ID_FILES, essays))
    return Split(
        prompt or POOLED, 0, parts, scale, scale, "leave-one-out", prompt is None, True, _unmarked(corpus, prompt)
    )


def _unseen_split(corpus: Corpus, settings: DataSettings) -> Split:
    """Any marks that the unseen prompt has serve only to test it."""
    prompts = corpus.essays.unique("prompt")
    prompt = spelt_as_in(prompts, str(settings.unseen_prompt))
    scale = corpus.official_scale(prompt)
    if settings.score_range or not scale:
        if not (settings.score_range or isinstance(corpus.grades, list)):
            raise InputError("`unseen_prompt` needs its `score_range`, since no mark may show it.")
        scale = infer_scale([], settings.score_range or [1, len(corpus.grades or "")], settings.score_step or 1)
    others = [_for_prompts(corpus.essays, [other]) for other in prompts if other != prompt]
    others = [x for x in others if len(x) >= FEWEST_ESSAYS["train"] and len(set(x["score"][:])) > 1]
    if len(others) < 2:
        raise InputError(
            f"`unseen_prompt` learns from two other prompts or more, each with {FEWEST_ESSAYS['train']} marks."
        )
    check_scores(tested := _for_prompts(corpus.essays, [prompt]), scale)
    sources = tuple((x, choose_scale(corpus, x, replace(settings, score_range=None, score_step=None))) for x in others)
    parts, pile = DatasetDict({"test": tested} if len(tested) else {}), (*tested["text"][:], *_unmarked(corpus, prompt))
    return Split(prompt, 0, parts, scale, scale, "other prompts", unmarked=pile, other_prompts=sources)


def with_pile(split: Split, texts: Sequence[str]) -> Split:
    """With further unmarked essays, where the split learns from any."""
    if split.leave_one_out or split.other_prompts:
        known = set(split.parts["train"]["text"][:]) if split.leave_one_out else set()
        split = replace(
            split, unmarked=tuple(x for x in dict.fromkeys([*split.unmarked, *texts]) if x.strip() and x not in known)
        )
    if split.other_prompts and len(split.unmarked) < FEWEST_UNSEEN:
        raise InputError(
            f"Prompt {split.prompt} has {len(split.unmarked)} essays, and `unseen_prompt` needs {FEWEST_UNSEEN}. "
            "Put them in the sheet with no marks, or give them as `predict_file`."
        )
    return split


def essay_parts(split: Split, corpus: Corpus) -> tuple[Dataset, list[str], list[str]]:
    """A split's essays in the order of their file, a short digest of each, and the part that each is in."""
    parts = {where: name for name, part in split.parts.items() for where in part["where"][:]}
    essays = corpus.essays.select([i for i, where in enumerate(corpus.essays["where"][:]) if where in parts])
    seen: Counter[str] = Counter()
    keys = [digest([text, seen.update([text]) or seen[text]])[:12] for text in essays["text"][:]]  # type: ignore[func-returns-value]
    return essays, keys, [parts[where] for where in essays["where"][:]]


def as_before(split: Split, corpus: Corpus, settings: DataSettings, before: dict[str, str]) -> Split:
    """The split with each earlier essay in the part that it was in, by the digests of `essay_parts`."""
    essays, keys, names = essay_parts(split, corpus)
    if set(before.values()) == {"test"}:  # every essay was held out in turn
        return split if split.leave_one_out else whole_split(corpus, essays, prompt_of(split.place), settings)
    kept = np.array([before.get(key, name) for key, name in zip(keys, names, strict=True)])
    if split.leave_one_out or kept.tolist() == names:
        return split
    parts = DatasetDict({name: essays.select(np.flatnonzero(kept == name)) for name in split.parts})
    _check_parts(parts, f"{corpus.name}, prompt {split.prompt}, fold {split.fold}")
    return replace(
        split, parts=parts, scale=_scale_of(parts, corpus, settings), method=f"{split.method}, earlier essays kept"
    )


def _for_prompts(essays: Dataset, prompts: list[str | None]) -> Dataset:
    return essays if None in prompts else essays.select([i for i, x in enumerate(essays["prompt"][:]) if x in prompts])


def essays_of(corpus: Corpus, settings: DataSettings, one_model: bool = False) -> Dataset:
    """The essays of the prompts asked for."""
    if len(prompts := choose_prompts(corpus, settings)) > 1 and one_model:
        raise InputError("A scorer is for one `prompt`, or with `pool_prompts` for several that share a rubric.")
    return _for_prompts(corpus.essays, prompts)


def training_split(corpus: Corpus, settings: DataSettings, seed: int, few_marks: bool) -> Split:
    """All of one prompt's essays, with none kept for a test."""
    if settings.unseen_prompt:
        return _unseen_split(corpus, settings)
    essays = essays_of(corpus, settings, one_model=True)
    if not corpus.is_divided:
        essays = essays.remove_columns("part").add_column("part", ["train"] * len(essays))
        corpus = replace(corpus, checksums={"train": corpus.checksums["data"]})
    return make_splits(replace(corpus, essays=essays), settings, seed, few_marks)[0]


def folds_checksum(corpus: Corpus, settings: DataSettings) -> str | None:
    """One digest of all the id lists in use, the same whichever fold is run."""
    folder = _folds_dir(corpus, settings)
    return digest([path.read_bytes().split() for path in sorted(folder.glob("fold_*/*_ids.txt"))]) if folder else None


def _folds_dir(corpus: Corpus, settings: DataSettings) -> Path | None:
    if settings.folds_dir:
        return Path(settings.folds_dir)
    # The default folder lists ASAP's ids, which mean nothing in other data.
    is_asap = corpus.kind.startswith("asap") and not corpus.is_divided
    return asap.DEFAULT_FOLDS if is_asap and asap.DEFAULT_FOLDS.is_dir() else None


def _listed_parts(folder: Path, corpus: Corpus) -> dict[str, str]:
    """The part of each id. The lists must name every essay once, and nothing else."""
    known = dict.fromkeys(ids := corpus.essays["id"][:])
    if repeated := repeats(ids):
        raise InputError(f"{folder} cannot be applied, since these ids repeat in the data: {some(repeated)}.")
    parts: dict[str, str] = {}
    for part, file_name in ID_FILES.items():
        path = folder / file_name
        if not path.is_file():
            raise InputError(f"{path} does not exist.")
        for line, key in enumerate(map(str.strip, path.read_text("utf-8-sig", "replace").split("\n")), 1):
            if key in parts:
                raise InputError(f"{path}, line {line}: the id {key} is already in {ID_FILES[parts[key]]}.")
            if key and key not in known and corpus.is_whole:
                raise InputError(
                    f"{path}, line {line}: no scored essay has the id {key[:40]!r}. "
                    "The data is cut off, or these folds belong to other data."
                )
            if key:
                parts[key] = part
    if unlisted := [key for key in known if key not in parts]:
        raise InputError(f"{folder} does not match the data: {len(unlisted)} ids are in no list ({some(unlisted)}).")
    return parts


def _seeded_parts(scores: list[float], fold: int, seed: int) -> list[str]:
    """Deal the essays out in order of score. Unlike StratifiedKFold, this accepts scores with few essays."""
    order = np.lexsort((np.random.RandomState(seed).permutation(len(scores)), np.asarray(scores)))
    piles = np.argsort(order) % FOLDS
    # As in the published folds, one fold's test part is the next one's validation part.
    return [{fold: "test", (fold - 1) % FOLDS: "validation"}.get(pile, "train") for pile in piles]


def _given_parts(essays: Dataset, seed: int) -> list[str]:
    """The user's own split. With no validation file, a fifth of the training file serves."""
    names, scores = essays["part"][:], essays["score"][:]
    if "validation" not in names and "train" in names:
        training = [i for i, name in enumerate(names) if name == "train"]
        for index, name in zip(training, _seeded_parts([scores[i] for i in training], 0, seed), strict=True):
            if name == "validation":
                names[index] = name
    return names


def _check_parts(parts: DatasetDict, label: str) -> None:
    for name, part in parts.items():
        if len(part) < FEWEST_ESSAYS.get(name, 0):
            raise TooFew(
                f"{label}: too few essays. The {name} part has {len(part)}, and needs {FEWEST_ESSAYS[name]} or more."
                f" With no `fold`, `recipe=frozen` learns from as few as {FEWEST_MARKS} marks."
            )
        if name != "test" and len(scores := set(part["score"][:])) == 1:
            raise TooFew(f"{label}: every {name} essay has the score {scores.pop():g}, so nothing can be learnt.")
        for text, where in zip(part["text"][:], part["where"][:], strict=True):
            if not text.strip():
                raise InputError(f"{where}: the essay is empty. Fill it in or remove the row.")
