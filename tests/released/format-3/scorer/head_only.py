"""A scorer that is saved without its encoder, and the checks that it gets the same one back."""

import hashlib
import json
from typing import Any

import torch
from torch import Tensor
from transformers import AutoConfig, AutoTokenizer
from transformers.initialization import no_init_weights

from .encoder import auto_class, build_encoder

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


def source_record(name: str, encoder: Any, tokenizer: Any) -> dict[str, str]:
    return {"name": name, "sha256": fingerprint(encoder), "vocabulary_sha256": vocabulary_digest(tokenizer)}


def head_weights(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: x.to(NARROWER.get(name, x.dtype)) for name, x in weights.items() if not name.startswith("encoder.")}


def _differs(source: dict[str, str], part: str) -> ValueError:
    return ValueError(f"The {part} at {source['name']} differs from the one that this head was fitted on.")


def named_encoder(config: Any, depth: int) -> Any:
    settings = AutoConfig.for_model(**config.encoder_config)
    stock = auto_class(settings).from_pretrained(
        config.encoder_source["name"], dtype=torch.float32, trust_remote_code=False
    )
    with no_init_weights():
        encoder = build_encoder(settings, depth)
    ours, theirs = encoder.state_dict(), stock.state_dict()
    if any(name not in theirs or theirs[name].shape != tensor.shape for name, tensor in ours.items()):
        raise _differs(config.encoder_source, "encoder")
    encoder.load_state_dict({name: theirs[name] for name in ours}, assign=True)
    if fingerprint(encoder) != config.encoder_source["sha256"]:
        raise _differs(config.encoder_source, "encoder")
    return encoder.eval()


def named_tokenizer(source: dict[str, str]) -> Any:
    tokenizer = AutoTokenizer.from_pretrained(source["name"], trust_remote_code=False)
    if vocabulary_digest(tokenizer) != source["vocabulary_sha256"]:
        raise _differs(source, "tokenizer")
    return tokenizer
