"""The seam between the encoder and the head: a pooled vector for each essay, from the cache or from the one pass."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from accelerate import PartialState
from accelerate.utils import gather_object
from torch import Tensor

from essay_scoring.errors import InputError
from essay_scoring.features.cache import READ_AT_ONCE, FeatureCache
from essay_scoring.features.entries import can_use_entries, entries_by_torch, pool_entries
from essay_scoring.features.fused.runner import FusedEncoder, fused_encoder
from essay_scoring.progress import Progress, progress_of
from essay_scoring.reading.encoded import EncodedEssay
from essay_scoring.settings import BACKENDS
from modeling_aes import BertForEssayScoring


class Extractor:
    """An extractor gives pooled vectors. With `cached`, or any `backend` but torch, the encoder must not change.

    If `shared`, all processes divide the work, and get every vector.
    """

    def __init__(
        self,
        model: BertForEssayScoring,
        precision: str,
        cached: bool = False,
        at_once: int = 1024,
        shared: bool = True,
        backend: str = "torch",
    ) -> None:
        if backend not in BACKENDS:
            raise InputError(f"`backend={backend}` is unknown. Choose from {', '.join(BACKENDS)}.")
        self.model, self.precision, self.at_once, self.shared, self.backend = model, precision, at_once, shared, backend
        self.cache = FeatureCache(model, precision, self._entries) if cached and can_use_entries(model) else None

    @cached_property
    def fused(self) -> FusedEncoder | None:
        """The graph is built only once there is an essay to read."""
        fused = None if self.backend == "torch" else fused_encoder(self.model, self.precision)
        if self.backend == "onnxruntime" and not fused:
            raise InputError(
                "`backend=onnxruntime` runs only a BERT or a RoBERTa, on a CPU, in fp32 or int8, with the cls, mean or "
                "max pooler.",
                hint="With `backend=auto`, torch runs any other.",
            )
        return fused

    def _entries(self, essays: Sequence[EncodedEssay], progress: Progress) -> Tensor:
        if self.fused:
            return self.fused.entries(self.model.encoder, essays, progress)
        return entries_by_torch(self.model, essays, self.precision, progress)

    def _read(self, essays: Sequence[EncodedEssay], progress: Progress) -> Tensor:
        if not self.fused:
            return self.model.pooled(essays, self.precision, progress)
        groups = (essays[start : start + READ_AT_ONCE] for start in range(0, len(essays), READ_AT_ONCE))
        return torch.cat([pool_entries(self.model.pooling, self._entries(group, progress)) for group in groups])

    def pooled(self, essays: Sequence[EncodedEssay]) -> Tensor:
        state = PartialState()
        is_divided = self.shared and state.num_processes > 1
        share = sorted(range(len(essays)), key=lambda i: -essays[i].tokens)
        if is_divided:
            share = share[state.process_index :: state.num_processes]
        if self.cache:
            if is_divided:
                self.cache.pooled([essays[i] for i in share])
                state.wait_for_everyone()
            return self.cache.pooled(essays)
        progress, read = progress_of("Encoding", sum(essays[i].tokens for i in share)), []
        for start in range(0, len(share), self.at_once):
            batch = share[start : start + self.at_once]
            read.append((batch, self._read([essays[i] for i in batch], progress).cpu()))
        vectors = torch.empty(len(essays), self.model.pooling.layer_pooler.width)
        for batch, rows in gather_object(read) if is_divided else read:
            vectors[batch] = rows
        return vectors.to(self.model.device)

    @torch.no_grad()
    def head_inputs(self, essays: Sequence[EncodedEssay]) -> Tensor:
        return self.model.head_inputs(self.pooled(essays), self.model.counts(essays))

    def outputs(self, essays: Sequence[EncodedEssay]) -> np.ndarray:
        """A row for each essay: the head's output and then each trait's."""
        return np.array(self.model.outputs_for(essays, self.pooled(essays)))
