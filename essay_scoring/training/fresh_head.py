"""The head that an encoder is tuned under. One that already fits its essays would leave the encoder little to learn."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from torch import nn

from essay_scoring.model.heads import RidgeHead


@dataclass(frozen=True)
class HeadSteps:
    """What makes Adam's steps those that it would take on standardised labels."""

    learning_rate: float
    loss_scale: float


def head_steps(head: nn.Module, labels: Sequence[float], rate: float) -> HeadSteps:
    spread = float(np.std(labels)) or 1.0
    if isinstance(head, RidgeHead):
        return HeadSteps(rate * spread, 1 / spread**2)
    return HeadSteps(rate, 1 / spread**2)  # a sigmoid's slope already shrinks the steps as much


def reset_head(head: nn.Module, labels: Sequence[float]) -> None:
    """A linear head starts by giving every essay the mean label. The paper's heads start at random."""
    if isinstance(head, RidgeHead):
        nn.init.zeros_(head.weight)
        nn.init.constant_(head.bias, float(np.mean(labels)))
        return
    for module in head.modules():
        if isinstance(module, nn.Linear | nn.LSTM):
            module.reset_parameters()


@contextmanager
def fixed_embeddings(encoder: nn.Module) -> Iterator[None]:
    """Inside, no embedding is trained. A few essays use each word too seldom to improve it."""
    tables = [module.weight for module in encoder.modules() if isinstance(module, nn.Embedding)]
    trained = [table for table in tables if table.requires_grad]
    for table in trained:
        table.requires_grad_(False)
    try:
        yield
    finally:
        for table in trained:
            table.requires_grad_(True)
