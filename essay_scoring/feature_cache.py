"""A disk cache of each essay's cls, mean and max vectors at every layer of a frozen encoder.

An entry is one file: a checksum, the digest of the weights up to each layer, then the vectors as float32.
The digests let a pooling that builds few layers use the entries of one that builds many.
"""

import json
import logging
import os
import re
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path

import numpy as np
import torch
from huggingface_hub.constants import HF_HOME
from torch import Tensor
from xxhash import xxh3_128  # every run hashes all the weights, and SHA-256 would take seconds

from essay_scoring.files import write_atomically
from essay_scoring.progress import Progress
from modeling_aes import TOKEN_POOLERS, BertForEssayScoring, EncodedEssay, EssayPooling, micro_batches, reused_casts

logger = logging.getLogger(__name__)

CACHE_VERSION = 1
STATISTICS = ("cls", "mean", "max")
DIGEST_BYTES = 16
READ_AT_ONCE = 32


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


@torch.no_grad()
def pool_entries(pooling: EssayPooling, entries: Tensor) -> Tensor:
    """What `pooling` gives for the essays of these entries. Its token poolers must have no weights."""
    read = zip(pooling.layers, pooling.statistics, strict=True)
    vectors = [torch.cat([entries[:, layer - 1, STATISTICS.index(x)] for x in names], 1) for layer, names in read]
    return pooling.layer_pooler(vectors)


class FeatureCache:
    """Valid for as long as the encoder's weights stay as they were when it was made."""

    def __init__(self, model: BertForEssayScoring, precision: str) -> None:
        self.model, self.precision = model, precision
        self.digests = _layer_digests(model)
        self.hidden_size = model.encoder.config.hidden_size
        self.folder = cache_root() / f"v{CACHE_VERSION}" / f"{self.digests[0].hex()[:24]}-{precision}"

    def pooled(self, essays: Sequence[EncodedEssay]) -> Tensor:
        """Each essay's pooled vector."""
        pooling = self.model.pooling
        vectors = torch.empty(len(essays), pooling.layer_pooler.width, device=self.model.device)
        with reused_casts(self.model.device):
            for indices, entries in self._groups(essays):
                vectors[indices] = pool_entries(pooling, entries.to(self.model.device))
        return vectors

    def entries(self, essays: Sequence[EncodedEssay]) -> Tensor:
        """Shaped (essays, built layers, statistics, hidden), for `pool_entries`."""
        entries = torch.empty(len(essays), len(self.digests), len(STATISTICS), self.hidden_size)
        with reused_casts(self.model.device):
            for indices, group in self._groups(essays):
                entries[indices] = group.cpu()
        return entries

    @torch.no_grad()
    def _groups(self, essays: Sequence[EncodedEssay]) -> Iterator[tuple[list[int], Tensor]]:
        """Indices and their entries: first those in the cache, then the rest as they are encoded."""
        missing = []
        for start in range(0, len(essays), READ_AT_ONCE):
            read = {i: self._read(essay) for i, essay in enumerate(essays[start : start + READ_AT_ONCE], start)}
            missing += [i for i, entry in read.items() if entry is None]
            if found := {i: entry for i, entry in read.items() if entry is not None}:
                yield list(found), torch.from_numpy(np.stack(list(found.values())))
        if missing:
            cached = len(essays) - len(missing)
            logger.info(f"Encoding {len(missing):,} essays; {cached:,} more are cached in {cache_root()}.")
        progress = Progress("Encoding", sum(essays[i].tokens for i in missing))
        for group in micro_batches([essays[i] for i in missing], self.model.device):
            indices = [missing[position] for position in group]
            entries = self._encode([essays[i] for i in indices])
            for index, entry in zip(indices, entries, strict=True):
                self._write(essays[index], entry)
            yield indices, entries
            progress(sum(essays[i].tokens for i in indices))

    def _encode(self, essays: Sequence[EncodedEssay]) -> Tensor:
        """Shaped (essays, layers, statistics, hidden)."""
        inputs = self.model.eval().collate(essays)
        mask = inputs["attention_mask"].bool()
        poolers = [TOKEN_POOLERS[name](self.hidden_size) for name in STATISTICS]
        layers = self.model.layer_states(inputs["input_ids"], mask, self.precision)
        return torch.stack([torch.stack([pooler(states, mask) for pooler in poolers], 1) for states in layers], 1)

    def _path(self, essay: EncodedEssay) -> Path:
        # The token ids stand for the text, its cleaning, the tokenizer and the windows.
        key = sha256(json.dumps(essay.windows).encode()).hexdigest()
        return self.folder / key[:2] / key

    def _read(self, essay: EncodedEssay) -> np.ndarray | None:
        try:
            content = memoryview(self._path(essay).read_bytes())
        except FileNotFoundError:
            return None
        checksum, body = content[:DIGEST_BYTES], content[DIGEST_BYTES:]
        digests = b"".join(self.digests)
        if xxh3_128(body).digest() != checksum or body[: len(digests)] != digests:
            return None
        depth = len(body) // (DIGEST_BYTES + len(STATISTICS) * self.hidden_size * 4)
        values = np.frombuffer(body, "<f4", offset=depth * DIGEST_BYTES)
        return values.reshape(depth, len(STATISTICS), self.hidden_size)[: len(self.digests)]

    def _write(self, essay: EncodedEssay, entry: Tensor) -> None:
        body = b"".join(self.digests) + entry.cpu().numpy().astype("<f4").tobytes()
        write_atomically(self._path(essay), xxh3_128(body).digest() + body)
