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
    """Every process gets every vector, and they share the work. With `cached`, the encoder must not change."""

    def __init__(self, model: BertForEssayScoring, precision: str, cached: bool = False, at_once: int = 1024) -> None:
        self.model, self.precision, self.at_once = model, precision, at_once
        self.cache = FeatureCache(model, precision) if cached and can_cache(model) else None

    def pooled(self, essays: Sequence[EncodedEssay]) -> Tensor:
        state = PartialState()
        share = sorted(range(len(essays)), key=lambda i: -essays[i].tokens)[state.process_index :: state.num_processes]
        if self.cache:
            if state.num_processes > 1:
                self.cache.pooled([essays[i] for i in share])
                state.wait_for_everyone()
            return self.cache.pooled(essays)
        progress = progress_of("Encoding", sum(essays[i].tokens for i in share))
        batches = [share[start : start + self.at_once] for start in range(0, len(share), self.at_once)]
        read = [(x, self.model.pooled([essays[i] for i in x], self.precision, progress).cpu()) for x in batches]
        vectors = torch.empty(len(essays), self.model.pooling.layer_pooler.width)
        for indices, rows in gather_object(read):
            vectors[indices] = rows
        return vectors.to(self.model.device)

    @torch.no_grad()
    def head_inputs(self, essays: Sequence[EncodedEssay]) -> Tensor:
        return self.model.head_inputs(self.pooled(essays), self.model.counts(essays))

    def outputs(self, essays: Sequence[EncodedEssay]) -> np.ndarray:
        """A row for each essay: the head's output and then each trait's."""
        return np.array(self.model.head_outputs(essays, self.pooled(essays)))
