"""Finding saved scorers and reading their settings, with no need for torch."""

import hashlib
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from essay_scoring.errors import EssayScoringError, InputError

MODEL_TYPE = "essay-scoring"
SCORING_FILES = ("config.json", "model.safetensors", "tokenizer.json")
_LOADING = threading.RLock()  # transformers patches torch while it loads a model, so threads take turns
ARCHITECTURE = ("pooling", "head", "use_counts")  # what a training that starts from a saved scorer takes from it


@contextmanager
def loading(source: str, exclusive: bool = False) -> Iterator[None]:
    try:
        with _LOADING if exclusive else nullcontext():
            yield
    except EssayScoringError:
        raise
    except Exception as error:  # a damaged or unsuitable model fails inside transformers in any way at all
        raise InputError(f"Cannot load the model {source}: {error}") from error


def saved_settings(source: str, revision: str | None = None, cache_dir: str | None = None) -> dict[str, Any] | None:
    """Return the config of a scorer that we saved, or None if `source` is a plain encoder."""
    with loading(source):
        path = Path(source, "config.json")
        if not Path(source).exists():
            from transformers.utils import cached_file  # a second's import, which a local folder does without

            from essay_scoring.reading.hub_cache import hub_options

            path = Path(cached_file(source, path.name, **hub_options(source, revision, cache_dir)) or path)
        if not path.is_file():
            raise ValueError("it has no config.json. A run with `fold=all` keeps weights only with `keep_weights`.")
        settings = json.loads(path.read_bytes())
    return settings if isinstance(settings, dict) and settings.get("model_type") == MODEL_TYPE else None


def downloaded(source: str, revision: str | None, cache_dir: str | None) -> str:
    """Return the folder that holds this revision of a scorer on the Hub."""
    from huggingface_hub import snapshot_download

    from essay_scoring.reading.hub_cache import hub_options

    with loading(source):
        return snapshot_download(source, **hub_options(source, revision, cache_dir))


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
    """Digest the files that a scorer's marks depend on."""
    running = hashlib.sha256()
    for path in filter(Path.is_file, (folder / name for name in SCORING_FILES)):
        with path.open("rb") as file:
            running.update(hashlib.file_digest(file, "sha256").digest())
    return running.hexdigest()[:16]
