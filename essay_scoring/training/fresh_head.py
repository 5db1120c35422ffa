"""The head that an encoder is tuned under. One that already fits its essays would leave the encoder little to learn."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from torch import Tensor, nn

from modeling_aes import RidgeHead


def fresh_head(head: nn.Module, labels: Sequence[float], first_weights: dict[str, Tensor]) -> None:
    """A linear head starts by giving every essay the mean label. Any other starts as it was before it was fitted."""
    if isinstance(head, RidgeHead):
        nn.init.zeros_(head.weight)
        nn.init.constant_(head.bias, float(np.mean(labels)))
    else:
        head.load_state_dict(first_weights)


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
