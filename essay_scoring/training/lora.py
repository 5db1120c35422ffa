"""Training low-rank adapters (Hu et al., 2021) in place of the encoder's own weights."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from peft import LoraConfig, LoraModel
from torch import nn

logger = logging.getLogger(__name__)


@contextmanager
def adapters(encoder: nn.Module, rank: int) -> Iterator[None]:
    """Inside, the encoder is frozen but for an adapter on each linear layer. On leaving, the adapters are merged,
    or after an error dropped."""
    linear = [name for name, module in encoder.named_modules() if isinstance(module, nn.Linear)]
    adapted = LoraModel(encoder, LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=linear), "default")
    trained = sum(weights.numel() for weights in encoder.parameters() if weights.requires_grad)
    logger.info(f"Training {trained:,} adapter weights, and the pooling and the head.")
    try:
        yield
    except BaseException:
        adapted.unload().requires_grad_(True)
        raise
    adapted.merge_and_unload().requires_grad_(True)
