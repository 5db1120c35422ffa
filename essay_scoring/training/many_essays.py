"""Ridge regression for more essays than an exact fit can afford, in time that grows in step with them.

The weights are confined to the directions that an even sample of the essays spans. Within those, the fit and its
leave-one-out outputs are exact.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from essay_scoring.training.ridge import PENALTIES, RidgeFit

MOST_EXACT = 10_000  # essays
DIRECTIONS = 3000
AT_ONCE = 2048


def even_sample(count: int) -> list[int]:
    return torch.linspace(0, count - 1, min(count, DIRECTIONS), dtype=torch.float64).round().long().tolist()


def fit_many(features_of: Callable[[list[int]], Tensor], labels: Sequence[float]) -> RidgeFit:
    """`features_of` gives the rows for some of the essays, so that the whole matrix is never held."""
    count, targets = len(labels), torch.tensor(labels, dtype=torch.float64)
    sample = features_of(even_sample(count)).cpu()
    squares, vectors = torch.linalg.eigh((sample @ sample.T).double())
    kept = squares > squares.max() * 1e-6
    basis = sample.T @ (vectors[:, kept] / squares[kept].sqrt()).float()
    blocks = [features_of(rows.tolist()).cpu() @ basis for rows in torch.arange(count).split(AT_ONCE)]

    mean, centred = sum(block.sum(0) for block in blocks) / count, (targets - targets.mean()).split(AT_ONCE)
    scatter, moments = torch.zeros(len(basis.T), len(basis.T)).double(), torch.zeros(len(basis.T)).double()
    for block, own in zip(blocks, centred, strict=True):
        scatter += block.sub_(mean).T @ block
        moments += own.float() @ block
    squares, axes = torch.linalg.eigh(scatter)
    shrinking = 1 / (squares[:, None] + torch.from_numpy(PENALTIES))  # (axes, penalties)
    slopes, errors = shrinking * (moments @ axes)[:, None], []
    for block, own in zip(blocks, centred, strict=True):
        turned = (block @ axes.float()).double()
        errors.append((own[:, None] - turned @ slopes) / (1 - 1 / count - turned.square() @ shrinking))
    best = int((held_out := torch.cat(errors)).square().mean(0).argmin())
    weights = axes @ slopes[:, best]
    intercept = float(targets.mean() - torch.as_tensor(mean).double() @ weights)
    return RidgeFit(
        (basis @ weights.float()).double().numpy(),
        intercept,
        float(PENALTIES[best]),
        (targets - held_out[:, best]).tolist(),
    )
