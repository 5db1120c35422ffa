"""Finding saved scorers and reading their settings, with no need for torch."""

import hashlib
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from essay_scoring.errors import InputError

MODEL_TYPE = "essay-scoring"
SCORING_FILES = ("config.json", "model.safetensors", "tokenizer.json")
_LOADING = threading.RLock()  # transformers patches torch while it loads a model, so threads take turns
ARCHITECTURE = ("pooling", "head", "use_counts")  # what a training that starts from a saved scorer takes from it
HEAD_SHAPE = (
    *ARCHITECTURE,
    "kernel_head",
    "writing_measures",
)  # what must agree for it to take the saved head's weights too


@contextmanager
def loading(source: str, exclusive: bool = False) -> Iterator[None]:
    try:
        with _LOADING if exclusive else nullcontext():
            yield
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        raise InputError(f"Cannot load the model {source}: {error}") from error


def saved_settings(source: str) -> dict[str, Any] | None:
    """The config of a scorer that we saved, or None if `source` is a plain encoder."""
    with loading(source):
        path = Path(source, "config.json")
        if not Path(source).exists():
            from transformers.utils import cached_file  # a second's import, which a local folder does without

            path = Path(cached_file(source, path.name) or path)
        if not path.is_file():
            raise ValueError("it has no config.json. A run with `fold=all` keeps weights only with `keep_weights`.")
        settings = json.loads(path.read_bytes())
    return settings if isinstance(settings, dict) and settings.get("model_type") == MODEL_TYPE else None


def scorers_inside(source: str) -> dict[str, dict[str, Any]]:
    """The saved scorers under a folder that is not itself a model, by path. Unfinished ones do not count."""
    if (Path(source) / "config.json").exists():
        return {}
    folders = [path.parent for depth in (1, 2, 3) for path in sorted(Path(source).glob("*/" * depth + "config.json"))]
    finished = [str(path) for path in folders if not path.name.startswith(("checkpoint-", "."))]
    configs = {path: saved_settings(path) for path in finished}
    return {path: settings for path, settings in configs.items() if settings}


def model_identity(source: str) -> str:
    """A Hub name as it is; for a folder, its name and a digest of its weights and config, which may be replaced."""
    folder = Path(source)
    if not folder.is_dir():
        return source
    running = hashlib.sha256()
    for path in sorted(path for pattern in ("*.safetensors", "*.bin", "config.json") for path in folder.glob(pattern)):
        with path.open("rb") as file:
            running.update(hashlib.file_digest(file, "sha256").digest())
    return f"{folder.resolve().name}@{running.hexdigest()[:12]}"


def scorer_digest(folder: Path) -> str:
    """Of the files that a scorer's marks depend on."""
    running = hashlib.sha256()
    for path in filter(Path.is_file, (folder / name for name in SCORING_FILES)):
        with path.open("rb") as file:
            running.update(hashlib.file_digest(file, "sha256").digest())
    return running.hexdigest()[:16]
