"""R²BERT's loss (Yang et al., 2020): ranking over the whole batch at first, and regression in the end."""

import math
from collections.abc import Sequence

import torch
from torch import nn

FIRST_WEIGHT = 1e-6  # of regression, in the first epoch


def regression_weight(epoch: int, epochs: int) -> float:
    """A logistic curve that is one half at the middle of training. Epochs count from 1."""
    # With under three epochs the first is not before the middle, so they take the steepness of three.
    steepness = math.log(1 / FIRST_WEIGHT - 1) / max(epochs / 2 - 1, 0.5)
    return 1 / (1 + math.exp(steepness * (epochs / 2 - epoch)))


@torch.enable_grad()
def loss_and_slopes(outputs: Sequence[float], labels: Sequence[float], weight: float) -> tuple[float, list[float]]:
    """The batch's loss, and its derivative by each output. The ranking term is ListNet's top-one cross entropy."""
    predicted = torch.tensor(outputs, dtype=torch.float64, requires_grad=True)
    human = torch.tensor(labels, dtype=torch.float64)
    ranking = nn.functional.cross_entropy(predicted, human.softmax(0))
    loss = weight * nn.functional.mse_loss(predicted, human) + (1 - weight) * ranking
    return loss.item(), torch.autograd.grad(loss, predicted)[0].tolist()
