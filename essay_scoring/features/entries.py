"""An essay's entry: its cls, mean and max vectors at every layer. The cache and a fused graph deal in these."""

import inspect
import json
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from xxhash import xxh3_128  # every run hashes all the weights, and SHA-256 would take seconds

import modeling_aes
from essay_scoring.files import digest
from essay_scoring.reading.encoded import EncodedEssay
from essay_scoring.reading.encoder import read_windows
from modeling_aes import BertForEssayScoring, ClsPooler, EssayPooling, MaxPooler, MeanMaxPooler, MeanPooler

STATISTICS = ("cls", "mean", "max")
MADE_OF: dict[Any, tuple[str, ...]] = {
    ClsPooler: ("cls",),
    MeanPooler: ("mean",),
    MaxPooler: ("max",),
    MeanMaxPooler: ("mean", "max"),
}
AS_SHIPPED = "eeb94cd3"  # `replaced_code_digest`; change it only with an edit that leaves every vector as it was


def layer_digests(model: BertForEssayScoring) -> list[bytes]:
    """Digest, for each built layer, the encoder's settings and all weights that the layer depends on."""
    depth = max(model.pooling.layers)
    weights: list[list[Tensor]] = [[] for _ in range(depth)]
    for name, tensor in model.encoder.state_dict().items():
        numbered = re.search(r"\.(\d+)\.", name)
        weights[int(numbered[1]) if numbered else 0 if name.startswith("embeddings") else -1].append(tensor)
    settings = {name: value for name, value in model.config.encoder_config.items() if name != "transformers_version"}
    running = xxh3_128(json.dumps(json.loads(json.dumps(settings)), sort_keys=True).encode())
    digests = []
    for tensors in weights:
        for tensor in tensors:
            running.update(tensor.cpu().contiguous().numpy().data)
        digests.append(running.digest())
    return digests


@torch.no_grad()
def pool_entries(pooling: EssayPooling, entries: Tensor) -> Tensor:
    """Return what `pooling` gives for the essays of these entries."""
    vectors = [
        torch.cat([entries[:, layer - 1, STATISTICS.index(name)] for name in MADE_OF[type(pooler)]], 1)
        for layer, pooler in zip(pooling.layers, pooling.token_poolers, strict=True)
    ]
    return pooling.layer_pooler(vectors)


@lru_cache(8)
def _source_digest(functions: tuple[Callable, ...]) -> str | None:
    try:
        return digest([inspect.getsource(function).split() for function in functions])[:8]
    except (OSError, TypeError):  # it was typed at a prompt
        return None


def replaced_code_digest(model: BertForEssayScoring) -> str | None:
    """Digest the model's code that entries take the place of."""
    helpers = (modeling_aes._padded_with, modeling_aes._masked_mean, modeling_aes._masked_max)
    forwards = (part.forward for part in (*MADE_OF, type(model.pooling)))
    return _source_digest((*helpers, *forwards, type(model).layer_states, read_windows))


def can_use_entries(model: BertForEssayScoring) -> bool:
    """Tell whether entries give the model's own vectors. After an edit to its poolers, torch reads every essay."""
    are_held = all(type(pooler) in MADE_OF for pooler in model.pooling.token_poolers)
    return are_held and replaced_code_digest(model) == AS_SHIPPED


def entries_by_torch(
    model: BertForEssayScoring, essays: Sequence[EncodedEssay], precision: str, progress: Callable[[int], object]
) -> Tensor:
    """Return the entries, shaped (essays, layers, statistics, hidden)."""
    poolers = [pooler(model.encoder.config.hidden_size) for pooler in (ClsPooler, MeanPooler, MaxPooler)]

    def statistics(layers: list[Tensor], mask: Tensor) -> Tensor:
        return torch.stack([torch.stack([pooler(states, mask) for pooler in poolers], 1) for states in layers], 1)

    return model.pooled(essays, precision, progress, statistics)
