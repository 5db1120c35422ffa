"""The exact fit. It gives the answers of scikit-learn's RidgeCV, which needs too much memory for wide features."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

PENALTIES = np.logspace(-3, 2, 21)  # for features whose rows have a mean square length near 1
BLOCK = 512  # rows


@dataclass
class RidgeFit:
    weights: np.ndarray
    intercept: float
    penalty: float
    leave_one_out: list[float]

    def predict(self, features: Tensor) -> list[float]:
        return (features.cpu().double().numpy() @ self.weights + self.intercept).tolist()


def fit_exact(features: Tensor, label_sets: Tensor) -> list[RidgeFit]:
    """A fit for each row of labels, with the penalty that has the least leave-one-out error."""
    spectrum = Spectrum.of(features)
    fits = []
    for labels in label_sets:
        penalty, residuals, errors = spectrum.best(labels)
        dual = residuals / penalty
        weights, total = torch.zeros(2, features.shape[1], dtype=torch.float64)
        for rows, coefficients in zip(features.split(BLOCK), dual.split(BLOCK), strict=True):
            rows = rows.double()
            weights += coefficients @ rows
            total += rows.sum(0)
        intercept = labels.mean() - total @ weights / len(labels)
        fits.append(RidgeFit(weights.numpy(), float(intercept), penalty, (labels - errors).tolist()))
    return fits


def _gram(features: Tensor) -> Tensor:
    """The rows' dot products, in the upper triangle alone."""
    gram = torch.zeros(len(features), len(features), dtype=torch.float64)
    size = min(BLOCK, len(features) // 4 + 1)
    for start in range(0, len(features), size):
        gram[start : start + size, start:] = features[start : start + size] @ features[start:].T
    return gram


def centred_gram(features: Tensor) -> Tensor:
    upper = _gram(features - features.mean(0))
    gram = upper.triu() + upper.triu(1).T
    return gram - gram.mean(0) - gram.mean(1, True) + gram.mean()  # what rounding left of the means


@dataclass
class Spectrum:
    """The sum of squares along each principal axis of the features, and the essays' coordinates on those axes."""

    squares: Tensor
    coordinates: Tensor

    @classmethod
    def of_gram(cls, gram: Tensor) -> "Spectrum":
        squares, vectors = torch.linalg.eigh(gram)
        return cls(squares.clamp_(min=0), vectors * squares.sqrt())

    @classmethod
    def of(cls, features: Tensor) -> "Spectrum":
        if len(features) <= features.shape[1]:
            return cls.of_gram(centred_gram(features))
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
