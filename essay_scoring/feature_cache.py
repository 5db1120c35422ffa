"""A disk cache of each essay's cls, mean and max vectors at every layer of a frozen encoder.

An entry is one file: a checksum, the digest of the weights up to each layer, then the vectors as float32.
The digests let a pooling that builds few layers use the entries of one that builds many.
"""

import json
import logging
import os
import re
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import numpy as np
import torch
from huggingface_hub.constants import HF_HOME
from torch import Tensor
from xxhash import xxh3_128  # every run hashes all the weights, and SHA-256 would take seconds

from essay_scoring.files import write_atomically
from essay_scoring.progress import Progress
from modeling_aes import TOKEN_POOLERS, BertForEssayScoring, EncodedEssay, micro_batches

logger = logging.getLogger(__name__)

CACHE_VERSION = 1
STATISTICS = ("cls", "mean", "max")
DIGEST_BYTES = 16


def cache_root() -> Path:
    return Path(os.environ.get("ESSAY_SCORING_CACHE") or Path(HF_HOME) / "essay-scoring")


def _layer_digests(model: BertForEssayScoring) -> list[bytes]:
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


class FeatureCache:
    """Valid for as long as the encoder's weights stay as they were when it was made."""

    def __init__(self, model: BertForEssayScoring, precision: str) -> None:
        self.model, self.precision = model, precision
        self.digests = _layer_digests(model)
        self.hidden_size = model.encoder.config.hidden_size
        self.folder = cache_root() / f"v{CACHE_VERSION}" / f"{self.digests[0].hex()[:24]}-{precision}"
        read = list(zip(model.pooling.layers, model.pooling.statistics, strict=True))
        self.wanted_rows = torch.tensor(
            [(layer - 1) * len(STATISTICS) + STATISTICS.index(name) for layer, names in read for name in names]
        )
        self.widths = [len(names) * self.hidden_size for _, names in read]

    @torch.no_grad()
    def pooled(self, essays: Sequence[EncodedEssay]) -> Tensor:
        """Each essay's pooled vector, encoding only the essays that the cache lacks."""
        vectors = {i: self._pool(entry) for i, essay in enumerate(essays) if (entry := self._read(essay)) is not None}
        missing = [i for i in range(len(essays)) if i not in vectors]
        if missing:
            logger.info(f"Encoding {len(missing):,} essays; {len(vectors):,} more are cached in {cache_root()}.")
        progress = Progress("Encoding", sum(essays[i].tokens for i in missing))
        for group in micro_batches([essays[i] for i in missing], self.model.device):
            indices = [missing[position] for position in group]
            for index, entry in zip(indices, self._encode([essays[i] for i in indices]), strict=True):
                self._write(essays[index], entry)
                vectors[index] = self._pool(entry)
            progress(sum(essays[i].tokens for i in indices))
        return torch.cat([vectors[i] for i in range(len(essays))])

    def _encode(self, essays: Sequence[EncodedEssay]) -> Tensor:
        """Shaped (essays, layers, statistics, hidden)."""
        inputs = self.model.eval().collate(essays)
        mask = inputs["attention_mask"].bool()
        poolers = [TOKEN_POOLERS[name](self.hidden_size) for name in STATISTICS]
        layers = self.model.layer_states(inputs["input_ids"], mask, self.precision)
        return torch.stack([torch.stack([pooler(states, mask) for pooler in poolers], 1) for states in layers], 1)

    def _pool(self, entry: Tensor) -> Tensor:
        wanted = entry.flatten(0, 1).index_select(0, self.wanted_rows.to(entry.device)).view(1, -1)
        return self.model.pooling.layer_pooler(list(wanted.to(self.model.device).split(self.widths, 1)))

    def _path(self, essay: EncodedEssay) -> Path:
        # The token ids stand for the text, its cleaning, the tokenizer and the windows.
        key = sha256(json.dumps(essay.windows).encode()).hexdigest()
        return self.folder / key[:2] / key

    def _read(self, essay: EncodedEssay) -> Tensor | None:
        try:
            content = memoryview(self._path(essay).read_bytes())
        except FileNotFoundError:
            return None
        checksum, body = content[:DIGEST_BYTES], content[DIGEST_BYTES:]
        digests = b"".join(self.digests)
        if xxh3_128(body).digest() != checksum or body[: len(digests)] != digests:
            return None
        depth = len(body) // (DIGEST_BYTES + len(STATISTICS) * self.hidden_size * 4)
        values = np.frombuffer(body, "<f4", offset=depth * DIGEST_BYTES).copy()
        return torch.from_numpy(values).view(depth, len(STATISTICS), self.hidden_size)

    def _write(self, essay: EncodedEssay, entry: Tensor) -> None:
        body = b"".join(self.digests) + entry.cpu().numpy().astype("<f4").tobytes()
        write_atomically(self._path(essay), xxh3_128(body).digest() + body)
