"""For each essay, the marked essays that are most like it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from essay_scoring.features.extractor import Extractor


class SimilarEssays:
    def __init__(self, extractor: Extractor, tokenizer: Any, texts: Sequence[str], scores: Sequence[float]) -> None:
        self.extractor, self.tokenizer, self.texts = extractor, tokenizer, list(texts)
        self.scores, self.vectors = np.array(scores), self._vectors(self.texts)

    def _vectors(self, texts: list[str]) -> torch.Tensor:
        essays = self.extractor.model.encode(texts, self.tokenizer)
        filled = [i for i, essay in enumerate(essays) if essay.windows]
        pooled = self.extractor.model.standardizer(self.extractor.pooled([essays[i] for i in filled])).cpu()
        vectors = torch.zeros(len(texts), pooled.shape[1])
        vectors[filled] = torch.nn.functional.normalize(pooled)
        return vectors

    def of(self, text: str, score: float | None) -> dict[str, int | None]:
        """The position of the most similar essay with this mark, and with the next mark up that any essay has."""
        if score is None:
            return {"same_mark": None, "next_mark": None}
        likeness = (self.vectors @ self._vectors([text])[0]).numpy()
        others = np.array([other != text for other in self.texts])
        above = self.scores[self.scores > score + 1e-6].min(initial=np.inf)
        fitting = {"same_mark": others & np.isclose(self.scores, score), "next_mark": others & (self.scores == above)}
        return {name: int(np.where(x, likeness, -2).argmax()) if x.any() else None for name, x in fitting.items()}
