"""Quicker training on a CPU, with the same mathematics: no padding in the encoder, and cheaper dropout masks."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from essay_scoring.reading.encoder import first_position

# Encoders whose attention is plain and global. Any other trains on padded micro-batches.
PACKABLE = ("bert", "roberta", "distilbert")
ATTENTION = "essay_scoring_packed"


def can_pack(encoder: Any) -> bool:
    relative = getattr(encoder.config, "position_embedding_type", "absolute") != "absolute"
    return encoder.device.type == "cpu" and encoder.config.model_type in PACKABLE and not relative


def dropout(values: Tensor, rate: float) -> Tensor:
    """torch's dropout, with NumPy's quicker random bits. torch seeds them, so a resumed run draws the same."""
    if rate == 0:
        return values
    count = values.numel()
    bits = np.random.PCG64(int(torch.randint(2**62, ()))).random_raw((count + 1) // 2).view(np.uint32)[:count]
    keep = torch.from_numpy(bits >= int(rate * 2**32)).view(values.shape)
    return values * keep.to(values.dtype).div_(1 - rate)


def _attention(module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Any, **options: Any) -> Any:
    """Attention inside each window of a row that holds many. The inputs are (1, heads, tokens, head size)."""
    windows = (states.split(options["window_lengths"], 2) for states in (query, key, value))
    outputs = []
    for queries, keys, values in zip(*windows, strict=True):
        if options["dropout"]:
            weights = (queries * options["scaling"] @ keys.mT).softmax(-1, dtype=torch.float32)
            outputs.append(dropout(weights, options["dropout"]) @ values)
        else:
            outputs.append(nn.functional.scaled_dot_product_attention(queries, keys, values, scale=options["scaling"]))
    return torch.cat(outputs, 2).transpose(1, 2).contiguous(), None


AttentionInterface.register(ATTENTION, _attention)


def _packed_forward(encoder: Any, input_ids: Tensor, attention_mask: Tensor, **options: Any) -> Any:
    mask = attention_mask.bool()
    positions = torch.arange(mask.shape[1]).expand_as(mask) + first_position(encoder)
    output = type(encoder).forward(
        encoder,
        input_ids=input_ids[mask][None],
        position_ids=positions[mask][None],
        window_lengths=mask.sum(1).tolist(),
        **options,
    )
    output.hidden_states = tuple(
        row.new_zeros(*mask.shape, row.shape[-1]).index_put_((mask,), row[0]) for row in output.hidden_states
    )
    return output


@contextmanager
def packed(encoder: Any) -> Iterator[None]:
    """Inside, the encoder reads a micro-batch's windows end to end, as one row. Keep the backward pass inside too."""
    forwards = {encoder: partial(_packed_forward, encoder)}
    for module in encoder.modules():
        if isinstance(module, nn.Dropout) and module.training:
            forwards[module] = partial(dropout, rate=module.p)
    with ExitStack() as restore:
        restore.callback(setattr, encoder.config, "_attn_implementation", encoder.config._attn_implementation)
        encoder.config._attn_implementation = ATTENTION
        for module, forward in forwards.items():
            module.forward = forward
            restore.callback(delattr, module, "forward")
        yield
