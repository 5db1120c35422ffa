"""Dividing a prompt's essays into training, validation and test parts."""

import hashlib
import json
import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from datasets import Dataset, DatasetDict, concatenate_datasets

from essay_scoring import asap
from essay_scoring.arguments import DataArguments
from essay_scoring.cells import folded, repeats
from essay_scoring.corpus import POOLED, Corpus, check_scores, choose_prompts, choose_scale
from essay_scoring.errors import InputError, some
from essay_scoring.scale import Scale, gap_warnings

logger = logging.getLogger(__name__)

FOLDS = 5
ID_FILES = {"train": "train_ids.txt", "validation": "dev_ids.txt", "test": "test_ids.txt"}
FEWEST_ESSAYS = {"train": 10, "validation": 3, "test": 1}


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()


@dataclass
class Split:
    """The data of one run."""

    prompt: str
    fold: int
    parts: DatasetDict  # train, validation and, if there is one, test
    scale: Scale  # the model's; if inferred, then without the test essays
    marking_scale: Scale  # the metrics'; it also holds every test score
    method: str

    @property
    def sha256(self) -> str:
        return digest({name: part["id"][:] for name, part in self.parts.items()})

    @cached_property
    def repeated_texts(self) -> int:
        """How many held-out essays are also in an earlier part, whatever their case and spacing."""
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
            found.append(f"The test scores run {self.marking_scale}, the model's {self.scale}. Give --score_range.")
        found += gap_warnings(score for part in self.parts.values() for score in part["score"][:])
        if repeated := self.repeated_texts:
            found.append(f"{repeated} held-out essays have the same text as an essay on the other side of the split.")
        return found


def make_splits(corpus: Corpus, args: DataArguments, seed: int) -> list[Split]:
    """One checked split for each prompt and fold asked for."""
    prompts = choose_prompts(corpus, args)
    if corpus.is_divided and (args.fold != "0" or args.folds_dir):
        raise InputError(f"{corpus.name} comes with its own split, so --fold and --folds_dir do not apply.")
    folds_dir = _folds_dir(corpus, args)
    fold_count = len(list(folds_dir.glob("fold_[0-9]*/"))) if folds_dir else FOLDS
    if fold_count == 0:
        raise InputError(f"{folds_dir} holds no folds: {folds_dir}/fold_0/train_ids.txt does not exist.")
    folds = range(fold_count) if args.fold == "all" else [int(args.fold)]
    if folds[-1] >= fold_count:
        raise InputError(f"There is no fold {args.fold}. The folds are 0 to {fold_count - 1}.")
    listed = {fold: _listed_parts(folds_dir / f"fold_{fold}", corpus.essays) for fold in folds} if folds_dir else {}

    splits = []
    for prompt in prompts:
        essays = corpus.essays
        if prompt != POOLED:
            essays = essays.select([i for i, name in enumerate(essays["prompt"][:]) if name == prompt])
        marking_scale = choose_scale(corpus, essays, args)
        check_scores(essays, marking_scale)
        for fold in folds:
            if listed:
                names, method = [listed[fold][key] for key in essays["id"][:]], "id lists"
            elif corpus.is_divided:
                names, method = _given_parts(essays, seed), f"given files, seed {seed}"
            else:
                names, method = _seeded_parts(essays["score"][:], fold, seed), f"stratified folds, seed {seed}"
            wanted = [name for name in ID_FILES if name != "test" or not corpus.is_divided or name in corpus.checksums]
            parts = DatasetDict({name: essays.select(np.flatnonzero(np.array(names) == name)) for name in wanted})
            _check_parts(parts, f"{corpus.name}, prompt {prompt}, fold {fold}")
            scale = choose_scale(corpus, concatenate_datasets([parts["train"], parts["validation"]]), args)
            splits.append(Split(prompt, fold, parts, scale, marking_scale, method))
    return splits


def folds_checksum(corpus: Corpus, args: DataArguments) -> str | None:
    """One digest of all the id lists in use, the same whichever fold is run."""
    folder = _folds_dir(corpus, args)
    return digest([path.read_bytes().split() for path in sorted(folder.glob("fold_*/*_ids.txt"))]) if folder else None


def _folds_dir(corpus: Corpus, args: DataArguments) -> Path | None:
    if args.folds_dir:
        return Path(args.folds_dir)
    # The default folder lists ASAP's ids, which mean nothing in other data.
    is_asap = corpus.kind.startswith("asap") and not corpus.is_divided
    return asap.DEFAULT_FOLDS if is_asap and asap.DEFAULT_FOLDS.is_dir() else None


def _listed_parts(folder: Path, essays: Dataset) -> dict[str, str]:
    """The part of each id. The lists must name every essay once, and nothing else."""
    known = dict.fromkeys(ids := essays["id"][:])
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
            if key and key not in known:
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
    if "validation" not in names:
        training = [i for i, name in enumerate(names) if name == "train"]
        for index, name in zip(training, _seeded_parts([scores[i] for i in training], 0, seed), strict=True):
            if name == "validation":
                names[index] = name
    return names


def _check_parts(parts: DatasetDict, label: str) -> None:
    for name, part in parts.items():
        if len(part) < FEWEST_ESSAYS[name]:
            raise InputError(
                f"{label}: too few essays. The {name} part has {len(part)}, and needs {FEWEST_ESSAYS[name]} or more."
            )
        if name != "test" and len(scores := set(part["score"][:])) == 1:
            raise InputError(f"{label}: every {name} essay has the score {scores.pop():g}, so nothing can be learnt.")
        for text, where in zip(part["text"][:], part["where"][:], strict=True):
            if not text.strip():
                raise InputError(f"{where}: the essay is empty. Fill it in or remove the row.")
