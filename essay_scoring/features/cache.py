"""A disk cache of each essay's cls, mean and max vectors at every layer of a frozen encoder.

An entry is one file: a checksum, the digest of the weights up to each layer, then the vectors as float32.
The digests let a pooling that builds few layers use the entries of one that builds many.
"""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from xxhash import xxh3_128

from essay_scoring.features.entries import STATISTICS, layer_digests, pool_entries
from essay_scoring.features.places import cache_root
from essay_scoring.files import write_atomically
from essay_scoring.progress import Progress, progress_of
from essay_scoring.reading.arithmetic import reused_casts
from essay_scoring.reading.encoded import EncodedEssay
from modeling_aes import BertForEssayScoring

logger = logging.getLogger(__name__)

CACHE_VERSION = 1
DIGEST_BYTES = 16
READ_AT_ONCE = 32
REVISED = {"int8": "int8-2", "bf16": "bf16-2"}  # a precision whose rounding changes must not read its old entries


Read = Callable[[Sequence[EncodedEssay], Progress], Tensor]  # gives the essays' entries


class FeatureCache:
    """A cache is valid for as long as the encoder's weights stay as they were when it was made."""

    def __init__(self, model: BertForEssayScoring, precision: str, read: Read) -> None:
        self.model, self.read = model, read
        self.digests = layer_digests(model)
        self.hidden_size = model.encoder.config.hidden_size
        tf32 = (
            precision == "fp32" and model.device.type == "cuda" and torch.backends.cuda.matmul.fp32_precision == "tf32"
        )
        arithmetic = "tf32" if tf32 else REVISED.get(precision, precision)
        if precision == "int8" and model.config.format_version >= 3:
            arithmetic = f"int8-up-to-{model.config.int8_weight_limit}"
        self.folder = cache_root() / f"v{CACHE_VERSION}" / f"{self.digests[0].hex()[:24]}-{arithmetic}"

    def pooled(self, essays: Sequence[EncodedEssay]) -> Tensor:
        """Each essay's pooled vector."""
        pooling = self.model.pooling
        vectors = torch.empty(len(essays), pooling.layer_pooler.width, device=self.model.device)
        with reused_casts(self.model.device):
            for indices, entries in self._groups(essays):
                vectors[indices] = pool_entries(pooling, entries.to(self.model.device))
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
            entries = self.read([essays[i] for i in indices], progress)
            for index, entry in zip(indices, entries, strict=True):
                self._write(essays[index], entry)
            yield indices, entries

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
