"""The fit for more essays than an exact one can afford, in time that grows in step with them.

The weights are confined to the directions that an even sample of the essays spans. Within those, the fit and its
leave-one-out outputs are exact.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from essay_scoring.training.ridge.exact import PENALTIES, RidgeFit

DIRECTIONS = 3000
AT_ONCE = 2048  # essays
LEAST_SQUARE = 1e-6  # as a share of the greatest; a direction with less is rounding error


def even_sample(count: int, most: int) -> list[int]:
    return torch.linspace(0, count - 1, min(count, most), dtype=torch.float64).round().long().tolist()


def fit_in_subspace(features_of: Callable[[list[int]], Tensor], label_sets: Tensor) -> list[RidgeFit]:
    """`features_of` gives the rows for some of the essays, so that the whole matrix is never held."""
    count = label_sets.shape[1]
    basis = _basis_of(features_of(even_sample(count, DIRECTIONS)))
    blocks = [features_of(rows.tolist()) @ basis for rows in torch.arange(count).split(AT_ONCE)]
    mean = torch.stack([block.sum(0) for block in blocks]).sum(0) / count
    scatter = torch.zeros(len(mean), len(mean), dtype=torch.float64)
    for block in blocks:
        scatter += block.sub_(mean).T @ block
    squares, axes = torch.linalg.eigh(scatter)
    for position, block in enumerate(blocks):
        blocks[position] = block @ axes.to(block)  # the essays' coordinates on the principal axes
    shrinking = 1 / (squares[:, None] + torch.from_numpy(PENALTIES))  # (axes, penalties)
    leverages = torch.cat([block.double().square() @ shrinking for block in blocks]) + 1 / count

    fits = []
    for labels in label_sets:
        centred = labels - labels.mean()
        moments = torch.stack(
            [part @ block.double() for part, block in zip(centred.split(AT_ONCE), blocks, strict=True)]
        )
        slopes = shrinking * moments.sum(0)[:, None]
        errors = (centred[:, None] - torch.cat([block.double() @ slopes for block in blocks])) / (1 - leverages)
        best = int(errors.square().mean(0).argmin())
        weights = axes @ slopes[:, best]
        intercept = float(labels.mean() - mean.double() @ weights)
        held_out = (labels - errors[:, best]).tolist()
        fits.append(RidgeFit((basis @ weights.to(basis)).double().numpy(), intercept, float(PENALTIES[best]), held_out))
    return fits


def _basis_of(sample: Tensor) -> Tensor:
    """Orthonormal columns that span the sample's rows."""
    squares, vectors = torch.linalg.eigh((sample @ sample.T).double())
    kept = squares > squares.max() * LEAST_SQUARE
    return sample.T @ (vectors[:, kept] / squares[kept].sqrt()).to(sample)
