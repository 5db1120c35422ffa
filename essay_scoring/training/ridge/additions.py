"""Choosing by leave-one-out among blocks of features that could join those of a ridge head."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from essay_scoring.training.ridge.exact import Spectrum, centred_gram

LEAST_SQUARE = 1e-6  # as a share of the greatest; an axis with less is rounding error


class Additions:
    def __init__(self, features: Tensor, labels: Sequence[float]) -> None:
        self.features = features.cpu()
        self.labels = torch.tensor(labels, dtype=torch.float64)
        self.gram = self.own_gram = centred_gram(self.features)

    def main_axes(self, most: int) -> tuple[Tensor, Tensor]:
        """The features' principal axes as columns, and the variance along each. The greatest comes first."""
        squares, vectors = (values.flip(-1)[..., :most] for values in torch.linalg.eigh(self.own_gram))
        real = squares > LEAST_SQUARE * squares[0].clamp(min=1)
        vectors = vectors[:, real] / squares[real].sqrt()
        return self.features.T @ vectors.float(), squares[real].float() / len(self.labels)

    def add_best(self, blocks: Iterable[Tensor]) -> int:
        """Keep the block that gives the least leave-one-out error, and say which it is."""
        grams = enumerate(self.gram + centred_gram(block.cpu()) for block in blocks)
        best, self.gram = min(grams, key=lambda numbered: self._held_out_error(numbered[1]))
        return best

    def _held_out_error(self, gram: Tensor) -> float:
        _, _, errors = Spectrum.of_gram(gram).best(self.labels)
        return float(errors.square().mean())
