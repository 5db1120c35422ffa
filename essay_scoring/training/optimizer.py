"""The optimiser of a training: SGD, Adam or AdamW, with a rate of its own for a fresh head."""

from typing import Any

import torch
from transformers import Trainer, TrainingArguments

from modeling_aes import BertForEssayScoring


def make_optimizer(
    model: BertForEssayScoring, args: TrainingArguments, name: str, head_rate: float | None = None
) -> torch.optim.Optimizer:
    """As in the stock Trainer, biases and norms do not decay."""
    head = set(model.head.parameters()) if head_rate else set()
    rest = [weights for weights in model.parameters() if weights.requires_grad and weights not in head]
    groups: list[dict[str, Any]] = [
        {"params": [weights for weights in rest if weights.ndim > 1], "weight_decay": args.weight_decay},
        {"params": [weights for weights in rest if weights.ndim <= 1], "weight_decay": 0.0},
    ]
    if head_rate:
        groups.append({"params": list(model.head.parameters()), "weight_decay": 0.0, "lr": head_rate})
    optimizer_class, settings = Trainer.get_optimizer_cls_and_kwargs(args, model)
    return (torch.optim.Adam if name == "adam" else optimizer_class)(groups, **settings)  # transformers has only AdamW
