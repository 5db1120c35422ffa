"""A folder of under 64 MiB with all that the GPU checks read, for a machine that can download nothing."""

import shutil
from pathlib import Path

import torch
from transformers import AutoConfig, AutoModel

from essay_scoring.data.settings import DataSettings
from essay_scoring.errors import InputError
from essay_scoring.features.encoders import Encoder, load_tokenizer

SMALL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
TRAINED, TIMED, ESSAYS = "trained", "timed", "essays"


def pack(folder: Path, data: DataSettings, trained: str, timed: str) -> None:
    """Write the encoder to train in half precision, only the shape of the one to time, and the essays compressed."""
    if not data.data_file:
        raise InputError("--pack needs --data_file.")
    if any(folder.glob("*")):
        raise InputError(f"{folder} is not empty. Give --pack a new folder.")
    encoder = Encoder(trained)
    encoder.loaded.half().save_pretrained(folder / TRAINED)
    encoder.tokenizer.save_pretrained(folder / TRAINED)
    AutoConfig.from_pretrained(timed).save_pretrained(folder / TIMED)
    load_tokenizer(timed).save_pretrained(folder / TIMED)

    essays = folder / ESSAYS
    (essays / "data").mkdir(parents=True)
    shutil.copy(str(data.data_file), essays / "data")
    if data.folds_dir:
        shutil.copytree(data.folds_dir, essays / "folds")
    shutil.make_archive(str(essays), "xztar", essays)
    shutil.rmtree(essays)


def unpack(folder: Path, work: Path) -> tuple[list[str], list[str]]:
    """The flags that name the essays and the encoder: first for training, and then for timing."""
    archive = folder / f"{ESSAYS}.tar.xz"
    if not archive.is_file():
        raise InputError(f"{folder} was not made by --pack.")
    shutil.unpack_archive(archive, work / ESSAYS, filter="data")
    (data_file,) = (work / ESSAYS / "data").iterdir()
    flags = ["--data_file", str(data_file)]
    if (work / ESSAYS / "folds").exists():
        flags += ["--folds_dir", str(work / ESSAYS / "folds")]

    torch.manual_seed(0)  # no weight changes a timing
    AutoModel.from_config(AutoConfig.from_pretrained(folder / TIMED)).save_pretrained(work / TIMED)
    load_tokenizer(str(folder / TIMED)).save_pretrained(work / TIMED)
    return [*flags, "--model_name_or_path", str(folder / TRAINED)], [*flags, "--model_name_or_path", str(work / TIMED)]
