"""The quickest way to multiply in each precision."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear, scaled_dot_product_attention
from torch.overrides import TorchFunctionMode

from .int8 import int8_linear

PRECISIONS = ("fp32", "bf16", "fp16", "int8")
HALVES = {"bf16": torch.bfloat16, "fp16": torch.float16}


def reused_casts(device: torch.device) -> torch.autocast:
    """Inside, each weight is cast to bf16 once, not once a pass: autocast keeps casts until its outermost exit."""
    return torch.autocast(device.type, enabled=False)


class Replacing(TorchFunctionMode):
    """Inside, these of torch's functions are replaced, so any stock encoder gains from them."""

    def __init__(self, replacements: dict[Callable, Callable]) -> None:
        super().__init__()
        self.replacements = replacements

    def __torch_function__(self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        return self.replacements.get(func, func)(*args, **kwargs or {})


def onednn_linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if input.dtype != torch.float32:
        return linear(input, weight, bias)
    return linear(input.to_mkldnn(), weight, bias).to_dense()


class OneDnnLinear(Replacing):
    """Inside, linear layers multiply with oneDNN, not with MKL."""

    def __init__(self) -> None:
        super().__init__({linear: onednn_linear})


def bf16_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Two plain products, which go to oneDNN. The fused kernel gives its own to MKL, and takes twice as long."""
    if dropout_p or is_causal or enable_gqa:
        return scaled_dot_product_attention(
            query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
        )
    queries, keys, values = (
        x.to(torch.bfloat16, memory_format=torch.contiguous_format, copy=True) for x in (query, key, value)
    )
    scores = queries.mul_(scale or query.shape[-1] ** -0.5) @ keys.mT
    if attn_mask is not None:
        offsets = torch.where(attn_mask, 0, -torch.inf) if attn_mask.dtype == torch.bool else attn_mask
        scores += offsets.clamp(min=-1e30).to(scores)  # finite, since a padding token may see nothing
    return (torch.softmax(scores, -1, out=scores) @ values).to(query.dtype)


def mkl_is_slow() -> bool:
    """On AMD processors with AVX-512, MKL multiplies at as little as half of oneDNN's rate."""
    cpu, onednn = torch.cpu.get_capabilities(), torch.backends.mkldnn
    return bool("AMD" in cpu.get("cpu_name", "") and cpu.get("avx512_f") and onednn.is_available() and onednn.enabled)


def fastest_multiply(device: torch.device, precision: str, int8_weight_limit: int = 127) -> AbstractContextManager:
    """In bf16, linear layers go to oneDNN unasked."""
    avoids_mkl = device.type == "cpu" and not torch.is_grad_enabled() and mkl_is_slow()
    if precision == "fp32":
        return OneDnnLinear() if avoids_mkl else nullcontext()
    if precision == "int8":
        return Replacing({linear: partial(int8_linear, limit=int8_weight_limit)})
    if precision == "bf16" and avoids_mkl and torch.cpu.get_capabilities().get("avx512_bf16"):
        return Replacing({scaled_dot_product_attention: bf16_attention})
    return nullcontext()
