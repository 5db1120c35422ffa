"""Writing a scorer's folder, so that an earlier one stays whole until the new one is."""

import logging
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from transformers.dynamic_module_utils import get_relative_import_files

from essay_scoring.errors import InputError
from essay_scoring.features.encoders import save_scorer
from essay_scoring.features.saved import saved_settings
from essay_scoring.files import check_not_open, staged
from essay_scoring.training.export.card import model_card
from essay_scoring.training.run_result import IDENTITY, RunResult
from modeling_aes import BertForEssayScoring

logger = logging.getLogger(__name__)

ONNX = "onnx"
MODEL_FILES = (
    *("README.md", "config.json", "model.safetensors"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("vocab.txt", "vocab.json", "merges.txt", "bpe.codes", "sentencepiece.bpe.model", "spm.model", "spiece.model"),
)


def model_files(folder: Path) -> list[str]:
    """Name the files of the scorer in a folder. Its code is whatever its model's file imports, in any release."""
    code = [folder / "modeling_aes.py", folder / "pipeline_aes.py"]
    with suppress(OSError):  # there is no scorer, or only part of one
        code += map(Path, get_relative_import_files(code[0]))
    return [name for name in dict.fromkeys([*MODEL_FILES, *(path.name for path in code)]) if (folder / name).exists()]


def save_with_card(model: BertForEssayScoring, tokenizer: Any, result: RunResult | None, folder: Path) -> None:
    """With no result, a scorer keeps the card of the folder that it was loaded from."""
    source = model.name_or_path
    save_scorer(model, tokenizer, folder)
    if result:
        (folder / "README.md").write_text(model_card(model.config, result), "utf-8")
    elif source and Path(source, "README.md").is_file():
        shutil.copy(Path(source, "README.md"), folder)


def move_in(stage: Path, folder: Path, old_files: Sequence[str], last: str) -> None:
    """Put the staged files in place of the old ones. `last` marks the set as whole. A user's own files stay."""
    names = sorted((path.name for path in stage.iterdir()), key=lambda name: name == last)
    check_not_open(folder / name for name in (*old_files, *names))
    if (folder / ONNX).is_dir() and (folder / "config.json").exists():
        aside = folder / f"{ONNX}-replaced"
        shutil.rmtree(aside, ignore_errors=True)
        (folder / ONNX).rename(aside)
        logger.warning(f"The ONNX export is of the model that was replaced, so it is moved to {aside}. Export again.")
    for name in (last, *set(old_files) - set(names)):
        (folder / name).unlink(missing_ok=True)
    for name in names:
        (stage / name).replace(folder / name)


def save_in_own_folder(model: BertForEssayScoring, tokenizer: Any, result: RunResult | None, folder: Path) -> None:
    holds_scorer = (folder / "config.json").exists() and saved_settings(str(folder))
    if folder.is_file() or (folder / IDENTITY).exists() or (any(folder.glob("[!.]*")) and not holds_scorer):
        raise InputError(f"{folder} holds a run or other files. Save the scorer in a folder of its own.")
    with staged(folder) as stage:
        save_with_card(model, tokenizer, result, stage)
        move_in(stage, folder, model_files(folder), last="config.json")
