"""Ridge regression with exact leave-one-out predictions.

It gives the answers of scikit-learn's RidgeCV, which needs too much memory for many essays with wide features.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.linalg import lapack
from torch import Tensor

PENALTIES = np.logspace(-3, 2, 21)  # for features whose rows have a mean square length near 1
LARGEST_SPECTRUM = 4000  # an eigendecomposition tries every penalty at once, but needs several copies of its matrix
BLOCK = 512  # rows


@dataclass
class RidgeFit:
    weights: np.ndarray
    intercept: float
    penalty: float
    leave_one_out: list[float]

    def predict(self, features: Tensor) -> list[float]:
        return (features.cpu().double().numpy() @ self.weights + self.intercept).tolist()


def fit_ridge(features: Tensor, labels: Sequence[float]) -> RidgeFit:
    """The fit whose penalty has the least leave-one-out error. The intercept has no penalty."""
    return fit_ridges(features, [labels])[0]


def fit_ridges(features: Tensor, label_sets: Sequence[Sequence[float] | np.ndarray]) -> list[RidgeFit]:
    """A fit for each set of labels, in which NaN is a missing label. Sets with the same gaps share their work."""
    features, labels = features.cpu(), torch.tensor(np.array(label_sets), dtype=torch.float64)
    known, fits = ~labels.isnan(), {}
    for rows in known.unique(dim=0):
        kept = features if rows.all() else features[rows]
        spectrum = _Spectrum.of(kept) if min(kept.shape) <= LARGEST_SPECTRUM else None
        for index in (known == rows).all(1).nonzero()[:, 0].tolist():
            targets = labels[index, rows]
            if spectrum:
                penalty, residuals, errors = spectrum.best(targets)
                fits[index] = _fit_from_dual(kept, targets, residuals / penalty, penalty, targets - errors)
            else:
                fits[index] = _fit_large(kept, targets)
    return [fits[index] for index in range(len(labels))]


class Additions:
    """Blocks of further features are tried beside these, on an even sample of the essays."""

    def __init__(self, features: Tensor, labels: Sequence[float]) -> None:
        self.sample = _even_sample(len(labels))
        self.features = features.cpu()[self.sample]
        self.labels = torch.tensor(labels, dtype=torch.float64)[self.sample]
        self.gram = self.own_gram = _centred_gram(self.features)

    def main_axes(self, most: int) -> tuple[Tensor, Tensor]:
        """The features' principal axes as columns, and the variance along each. The greatest comes first."""
        squares, vectors = (x.flip(-1)[..., :most] for x in torch.linalg.eigh(self.own_gram))
        real = squares > 1e-6 * squares[0].clamp(min=1)
        vectors = vectors[:, real] / squares[real].sqrt()
        return self.features.T @ vectors.float(), squares[real].float() / len(self.labels)

    def add_best(self, blocks: Iterable[Tensor]) -> int:
        """Keep the block that gives the least leave-one-out error, and say which it is."""
        grams = enumerate(self.gram + _centred_gram(block.cpu()[self.sample]) for block in blocks)
        best, self.gram = min(grams, key=lambda x: float(_Spectrum.of_gram(x[1]).best(self.labels)[2].square().mean()))
        return best


def _gram(features: Tensor) -> Tensor:
    """The rows' dot products, in the upper triangle alone."""
    gram = torch.zeros(len(features), len(features), dtype=torch.float64)
    size = min(BLOCK, len(features) // 4 + 1)
    for start in range(0, len(features), size):
        gram[start : start + size, start:] = features[start : start + size] @ features[start:].T
    return gram


def _fit_from_dual(features: Tensor, labels: Tensor, dual: Tensor, penalty: float, held_out: Tensor) -> RidgeFit:
    """`dual` sums to 0, and is each essay's residual divided by the penalty."""
    weights, total = torch.zeros(2, features.shape[1], dtype=torch.float64)
    for rows, coefficients in zip(features.split(BLOCK), dual.split(BLOCK), strict=True):
        rows = rows.double()
        weights += coefficients @ rows
        total += rows.sum(0)
    intercept = labels.mean() - total @ weights / len(labels)
    return RidgeFit(weights.numpy(), float(intercept), penalty, held_out.tolist())


def _centred_gram(features: Tensor) -> Tensor:
    upper = _gram(features - features.mean(0))
    gram = upper.triu() + upper.triu(1).T
    return gram - gram.mean(0) - gram.mean(1, True) + gram.mean()  # what rounding left of the means


@dataclass
class _Spectrum:
    """The sum of squares along each principal axis of the features, and the essays' coordinates on those axes."""

    squares: Tensor
    coordinates: Tensor

    @classmethod
    def of_gram(cls, gram: Tensor) -> "_Spectrum":
        squares, vectors = torch.linalg.eigh(gram)
        return cls(squares.clamp_(min=0), vectors * squares.sqrt())

    @classmethod
    def of(cls, features: Tensor) -> "_Spectrum":
        if len(features) <= features.shape[1]:
            return cls.of_gram(_centred_gram(features))
        centred = features.double() - features.double().mean(0)
        squares, axes = torch.linalg.eigh(centred.T @ centred)
        return cls(squares, centred @ axes)

    def best(self, labels: Tensor) -> tuple[float, Tensor, Tensor]:
        """The best penalty, with its residuals and its leave-one-out errors."""
        centred = labels - labels.mean()
        shrinking = 1 / (self.squares[:, None] + torch.from_numpy(PENALTIES))  # (axes, penalties)
        residuals = centred[:, None] - self.coordinates @ (shrinking * (centred @ self.coordinates)[:, None])
        errors = residuals / (1 - 1 / len(labels) - self.coordinates.square() @ shrinking)
        best = int(errors.square().mean(0).argmin())
        return float(PENALTIES[best]), residuals[:, best], errors[:, best]


def _even_sample(count: int) -> Tensor:
    return torch.linspace(0, count - 1, min(count, LARGEST_SPECTRUM), dtype=torch.float64).round().long()


def _fit_large(features: Tensor, labels: Tensor) -> RidgeFit:
    """Choose the penalty on an even sample of the essays, then solve for all of them inside one matrix."""
    sample = _even_sample(len(labels))
    penalty = _Spectrum.of(features[sample]).best(labels[sample])[0]
    gram = _gram(features)
    gram.diagonal().add_(penalty)
    factor, failed = lapack.dpotrf(gram.numpy().T, lower=True, overwrite_a=True)
    if failed:
        raise FloatingPointError("The ridge head cannot be fitted: its features are not finite, or not standardised.")
    root = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]  # root.T @ root inverts the penalised Gram matrix
    of_labels, of_ones = (root.T @ (root @ vector) for vector in (labels.numpy(), np.ones(len(labels))))
    dual = of_labels - of_ones * of_labels.sum() / of_ones.sum()
    errors = dual / (np.einsum("ij,ij->j", root, root) - of_ones**2 / of_ones.sum())
    return _fit_from_dual(features, labels, torch.from_numpy(dual), penalty, labels - torch.from_numpy(errors))
