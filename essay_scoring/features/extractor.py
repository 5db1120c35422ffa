"""The seam between the encoder and the head: a pooled vector for each essay, from the cache or from the one pass."""

from collections.abc import Sequence

import numpy as np
import torch
from accelerate import PartialState
from accelerate.utils import gather_object
from torch import Tensor

from essay_scoring.features.cache import FeatureCache, can_cache
from essay_scoring.model.modeling_aes import BertForEssayScoring
from essay_scoring.model.text import EncodedEssay
from essay_scoring.progress import progress_of


class Extractor:
    """With `cached`, the encoder must not change. If `shared`, all processes divide the work, and get every vector."""

    def __init__(
        self, model: BertForEssayScoring, precision: str, cached: bool = False, at_once: int = 1024, shared: bool = True
    ) -> None:
        self.model, self.precision, self.at_once, self.shared = model, precision, at_once, shared
        self.cache = FeatureCache(model, precision) if cached and can_cache(model) else None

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
            read.append((batch, self.model.pooled([essays[i] for i in batch], self.precision, progress).cpu()))
        vectors = torch.empty(len(essays), self.model.pooling.layer_pooler.width)
        for batch, rows in gather_object(read) if is_divided else read:
            vectors[batch] = rows
        return vectors.to(self.model.device)

    @torch.no_grad()
    def head_inputs(self, essays: Sequence[EncodedEssay]) -> Tensor:
        return self.model.head_inputs(self.pooled(essays), self.model.counts(essays))

    def outputs(self, essays: Sequence[EncodedEssay]) -> np.ndarray:
        """A row for each essay: the head's output and then each trait's."""
        return np.array(self.model.head_outputs(essays, self.pooled(essays)))
