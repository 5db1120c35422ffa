"""Which part each essay goes in: by the id lists of a folder, or by a seed."""

from pathlib import Path

import numpy as np
from datasets import Dataset

from essay_scoring.data import asap
from essay_scoring.data.cells import repeats
from essay_scoring.data.corpus import Corpus
from essay_scoring.data.settings import DataSettings
from essay_scoring.errors import InputError, some
from essay_scoring.files import digest

FOLDS = 5
ID_FILES = {"train": "train_ids.txt", "validation": "dev_ids.txt", "test": "test_ids.txt"}


def folds_folder(corpus: Corpus, settings: DataSettings) -> Path | None:
    if settings.folds_dir:
        return Path(settings.folds_dir)
    # The default folder lists ASAP's ids, which mean nothing in other data.
    is_asap = corpus.kind.startswith("asap") and not corpus.is_divided
    if is_asap and not settings.num_folds and asap.DEFAULT_FOLDS.is_dir():
        return asap.DEFAULT_FOLDS
    return None


def folds_checksum(corpus: Corpus, settings: DataSettings) -> str | None:
    """Digest all the id lists in use, the same whichever fold is run."""
    folder = folds_folder(corpus, settings)
    if not folder:
        return None
    return digest([path.read_bytes().split() for path in sorted(folder.glob("fold_*/*_ids.txt"))])


def wanted_folds(corpus: Corpus, settings: DataSettings) -> dict[int, dict[str, str] | None]:
    """Each fold that is asked for, with the part of each id if a folder lists them."""
    if corpus.is_divided and (settings.fold != "0" or settings.folds_dir or settings.num_folds):
        raise InputError(f"{corpus.name} comes with its own split, so `fold` and `folds_dir` do not apply.")
    folder = folds_folder(corpus, settings)
    count = len(list(folder.glob("fold_[0-9]*/"))) if folder else settings.num_folds or FOLDS
    if count == 0:
        raise InputError(f"{folder} holds no folds: {folder}/fold_0/train_ids.txt does not exist.")
    folds = range(count) if settings.fold == "all" else [int(settings.fold)]
    if folds[-1] >= count:
        raise InputError(f"There is no fold {settings.fold}. The folds are 0 to {count - 1}.")
    return {fold: listed_parts(folder / f"fold_{fold}", corpus) if folder else None for fold in folds}


def listed_parts(folder: Path, corpus: Corpus) -> dict[str, str]:
    """The part of each id. The lists must name every essay once, and nothing else."""
    ids = corpus.essays["id"][:]
    known = dict.fromkeys(ids)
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


def seeded_parts(scores: list[float], fold: int, seed: int, folds: int = FOLDS) -> list[str]:
    """Deal the essays out in order of score. Unlike StratifiedKFold, this accepts scores with few essays."""
    order = np.lexsort((np.random.RandomState(seed).permutation(len(scores)), np.asarray(scores)))
    hands = np.argsort(order) % folds
    # As in the published folds, one fold's test part is the next one's validation part.
    held_out = {fold: "test", (fold - 1) % folds: "validation"}
    return [held_out.get(hand, "train") for hand in hands]


def given_parts(essays: Dataset, seed: int) -> list[str]:
    """The user's own split. With no validation file, a fifth of the training file serves."""
    names, scores = essays["part"][:], essays["score"][:]
    if "validation" not in names and "train" in names:
        training = [row for row, name in enumerate(names) if name == "train"]
        for row, name in zip(training, seeded_parts([scores[row] for row in training], 0, seed), strict=True):
            if name == "validation":
                names[row] = name
    return names
