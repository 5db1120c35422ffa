"""A scorer that is saved without its encoder, and the checks that it gets the same one back."""

import hashlib
import json
from typing import Any

import torch
from torch import Tensor
from transformers import AutoTokenizer

from .encoder import first_layers
from .hub_cache import hub_options
from .loading import load_encoder

# Their values fit the narrower type exactly.
NARROWER = {"screen.is_word": torch.uint8} | {
    f"screen.{name}": torch.half for name in ("topic_weights", "pair_weights", "stem_shares")
}


def fingerprint(encoder: Any) -> str:
    return weights_digest(encoder.state_dict())


def weights_digest(weights: dict[str, Tensor]) -> str:
    running = hashlib.sha256()
    for name, tensor in sorted(weights.items()):
        running.update(name.encode())
        running.update(tensor.cpu().contiguous().numpy().data)
    return running.hexdigest()


def vocabulary_digest(tokenizer: Any) -> str:
    return hashlib.sha256(json.dumps(tokenizer.get_vocab(), sort_keys=True).encode()).hexdigest()


def source_record(name: str, revision: str | None, encoder: Any, tokenizer: Any) -> dict[str, str]:
    record = {"name": name, "sha256": fingerprint(encoder), "vocabulary_sha256": vocabulary_digest(tokenizer)}
    return record | ({"revision": revision} if revision else {})


def head_weights(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: x.to(NARROWER.get(name, x.dtype)) for name, x in weights.items() if not name.startswith("encoder.")}


def head_digest(model: Any) -> str:
    """Digest all weights but the encoder's. No two trainings share these, and they are quick to check."""
    return weights_digest(head_weights(model.state_dict()))


def _differs(source: dict[str, str], part: str) -> ValueError:
    return ValueError(f"The {part} at {source['name']} differs from the one that this head was fitted on.")


def named_encoder(config: Any, depth: int, cache_dir: str | None = None) -> Any:
    source = config.encoder_source
    stock, _, _ = load_encoder(source["name"], **hub_options(source["name"], source.get("revision"), cache_dir))
    if stock.config.num_hidden_layers < depth:
        raise _differs(source, "encoder")
    encoder = first_layers(stock, depth)
    if fingerprint(encoder) != source["sha256"]:
        raise _differs(source, "encoder")
    return encoder


def named_tokenizer(source: dict[str, str], cache_dir: str | None = None) -> Any:
    options = hub_options(source["name"], source.get("revision"), cache_dir)
    tokenizer = AutoTokenizer.from_pretrained(source["name"], trust_remote_code=False, **options)
    if vocabulary_digest(tokenizer) != source["vocabulary_sha256"]:
        raise _differs(source, "tokenizer")
    return tokenizer
