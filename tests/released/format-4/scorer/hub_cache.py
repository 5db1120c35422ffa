"""Using a model that has been downloaded without asking the Hub again."""

import json
from pathlib import Path
from typing import Any

from huggingface_hub import try_to_load_from_cache

WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin")
VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json", "spiece.model", "sentencepiece.bpe.model", "spm.model")


def is_downloaded(name: str, revision: str | None = None, cache_dir: str | None = None) -> bool:
    """Tell whether the Hub's cache holds the model's settings, its weights and any tokenizer."""

    def cached(file: str) -> str | None:
        path = try_to_load_from_cache(name, file, cache_dir, revision)
        return path if isinstance(path, str) else None

    try:
        config = cached("config.json")
        needs_tokenizer = not (config and json.loads(Path(config).read_bytes()).get("encoder_source"))
    except ValueError:  # it is no name on the Hub, or is damaged, and loading it will say so
        return False
    return bool(config and any(map(cached, WEIGHTS)) and (any(map(cached, VOCABULARIES)) or not needs_tokenizer))


def hub_options(name: str, revision: str | None = None, cache_dir: str | None = None) -> dict[str, Any]:
    """Return the keywords for any `from_pretrained` of this model."""
    is_here = Path(name).exists() or is_downloaded(name, revision, cache_dir)
    return {"revision": revision or "main", "cache_dir": cache_dir, "local_files_only": is_here}
