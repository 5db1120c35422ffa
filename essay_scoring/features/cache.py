"""A disk cache of each essay's cls, mean and max vectors at every layer of a frozen encoder.

An entry is one file: a checksum, the digest of the weights up to each layer, then the vectors as float32.
The digests let a pooling that builds few layers use the entries of one that builds many.
"""

import json
import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from hashlib import sha256
from pathlib import Path

import numpy as np
import torch
from huggingface_hub.constants import HF_HOME
from torch import Tensor
from xxhash import xxh3_128  # every run hashes all the weights, and SHA-256 would take seconds

from essay_scoring.features.pooler_code import edited_poolers
from essay_scoring.files import write_atomically
from essay_scoring.model.arithmetic import reused_casts
from essay_scoring.model.modeling_aes import BertForEssayScoring
from essay_scoring.model.poolers import TOKEN_POOLERS
from essay_scoring.model.pooling import EssayPooling
from essay_scoring.model.text import EncodedEssay
from essay_scoring.progress import progress_of

logger = logging.getLogger(__name__)

CACHE_VERSION = 1
STATISTICS = ("cls", "mean", "max")
DIGEST_BYTES = 16
READ_AT_ONCE = 32
REVISED = {"int8": "int8-2", "bf16": "bf16-2"}  # a precision whose rounding changes must not read its old entries


own_cache: ContextVar[Path | None] = ContextVar("own_cache", default=None)


@contextmanager
def caching_in(folder: Path) -> Iterator[None]:
    """Keep features here, those of essays that are only scored too, so that they can be deleted together."""
    token = own_cache.set(folder)
    try:
        yield
    finally:
        own_cache.reset(token)


def cache_root() -> Path:
    return own_cache.get() or Path(os.environ.get("ESSAY_SCORING_CACHE") or Path(HF_HOME) / "essay-scoring")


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
def _pool_entries(pooling: EssayPooling, entries: Tensor) -> Tensor:
    """What `pooling` gives for the essays of these entries. Its token poolers must have no weights."""
    read = zip(pooling.layers, pooling.statistics, strict=True)
    vectors = [torch.cat([entries[:, layer - 1, STATISTICS.index(x)] for x in names], 1) for layer, names in read]
    return pooling.layer_pooler(vectors)


def can_cache(model: BertForEssayScoring) -> bool:
    """Whether the model's token poolers are just those that the entries hold."""
    edited = {
        name
        for pooling in (model.config.pooling, *(f"lhs-{x}" for x in STATISTICS))
        for name in edited_poolers(pooling)
    }
    return all(model.pooling.statistics) and not edited & TOKEN_POOLERS.keys()


class FeatureCache:
    """Valid for as long as the encoder's weights stay as they were when it was made."""

    def __init__(self, model: BertForEssayScoring, precision: str) -> None:
        self.model, self.precision = model, precision
        self.digests = _layer_digests(model)
        self.hidden_size = model.encoder.config.hidden_size
        tf32 = (
            precision == "fp32" and model.device.type == "cuda" and torch.backends.cuda.matmul.fp32_precision == "tf32"
        )
        arithmetic = "tf32" if tf32 else REVISED.get(precision, precision)
        self.folder = cache_root() / f"v{CACHE_VERSION}" / f"{self.digests[0].hex()[:24]}-{arithmetic}"

    def pooled(self, essays: Sequence[EncodedEssay]) -> Tensor:
        """Each essay's pooled vector."""
        pooling = self.model.pooling
        vectors = torch.empty(len(essays), pooling.layer_pooler.width, device=self.model.device)
        with reused_casts(self.model.device):
            for indices, entries in self._groups(essays):
                vectors[indices] = _pool_entries(pooling, entries.to(self.model.device))
        return vectors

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
        progress = progress_of("Encoding", sum(essays[i].tokens for i in missing))
        missing.sort(key=lambda i: -essays[i].tokens)
        for start in range(0, len(missing), READ_AT_ONCE):
            indices = missing[start : start + READ_AT_ONCE]
            entries = self.model.pooled([essays[i] for i in indices], self.precision, progress, self._statistics)
            for index, entry in zip(indices, entries, strict=True):
                self._write(essays[index], entry)
            yield indices, entries

    def _statistics(self, layers: list[Tensor], mask: Tensor) -> Tensor:
        """Shaped (essays, layers, statistics, hidden)."""
        poolers = [TOKEN_POOLERS[name](self.hidden_size) for name in STATISTICS]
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
