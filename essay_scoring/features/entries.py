"""An essay's entry: its cls, mean and max vectors at every layer. The cache and a fused graph deal in these."""

import json
import re
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from xxhash import xxh3_128  # every run hashes all the weights, and SHA-256 would take seconds

from essay_scoring.features.pooler_code import edited_poolers
from essay_scoring.model.encoded import EncodedEssay
from essay_scoring.model.modeling_aes import BertForEssayScoring
from essay_scoring.model.poolers import TOKEN_POOLERS, TokenPooler
from essay_scoring.model.pooling import EssayPooling

STATISTICS = ("cls", "mean", "max")


def layer_digests(model: BertForEssayScoring) -> list[bytes]:
    """For each built layer, a digest of the encoder's settings and of all weights that the layer depends on."""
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
    """What `pooling` gives for the essays of these entries. Its token poolers must have no weights."""
    read = zip(pooling.layers, pooling.statistics, strict=True)
    vectors = [torch.cat([entries[:, layer - 1, STATISTICS.index(x)] for x in names], 1) for layer, names in read]
    return pooling.layer_pooler(vectors)


def can_use_entries(model: BertForEssayScoring) -> bool:
    """Whether the model's token poolers are just those that the entries hold."""
    edited = {
        name
        for pooling in (model.config.pooling, *(f"lhs-{x}" for x in STATISTICS))
        for name in edited_poolers(pooling)
    }
    # A scorer's own code may hold a pooler that is not registered here, and so is not known to be edited.
    are_ours = all(type(pooler).__module__ == TokenPooler.__module__ for pooler in model.pooling.token_poolers)
    return are_ours and all(model.pooling.statistics) and not edited & TOKEN_POOLERS.keys()


def entries_by_torch(
    model: BertForEssayScoring, essays: Sequence[EncodedEssay], precision: str, progress: Callable[[int], object]
) -> Tensor:
    """Shaped (essays, layers, statistics, hidden)."""
    poolers = [TOKEN_POOLERS[name](model.encoder.config.hidden_size) for name in STATISTICS]

    def statistics(layers: list[Tensor], mask: Tensor) -> Tensor:
        return torch.stack([torch.stack([pooler(states, mask) for pooler in poolers], 1) for states in layers], 1)

    return model.pooled(essays, precision, progress, statistics)
