"""The quickest way to multiply in each precision."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakTensorKeyDictionary

PRECISIONS = ("fp32", "bf16", "fp16", "int8")
HALVES = {"bf16": torch.bfloat16, "fp16": torch.float16}

_int8_weights = WeakTensorKeyDictionary()


def reused_casts(device: torch.device) -> torch.autocast:
    """Inside, each weight is cast to bf16 once, not once a pass: autocast keeps casts until its outermost exit."""
    return torch.autocast(device.type, enabled=False)


class OneDnnLinear(TorchFunctionMode):
    """Inside, linear layers multiply with oneDNN, not with MKL."""

    def __torch_function__(self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        if func is nn.functional.linear and args and args[0].dtype == torch.float32:
            return func(args[0].to_mkldnn(), *args[1:], **kwargs or {}).to_dense()
        return func(*args, **kwargs or {})


def _quantised(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Whole numbers from -127 to 127, and a scale for each row."""
    scales = torch.maximum(rows.amax(1, True), -rows.amin(1, True)).clamp_(min=1e-12).div_(127)
    return (rows / scales).round_().to(torch.int8), scales


class Int8Linear(TorchFunctionMode):
    """Inside, linear layers multiply in int8. Each token has its own scale, so no essay affects another."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        # Without these instructions torch falls back to a plain loop, and floats give the same products sooner.
        self.native = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_vnni"))
        self.last: tuple[Tensor, Tensor, Tensor] | None = None

    def __torch_function__(self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        return (self.linear if func is nn.functional.linear else func)(*args, **kwargs or {})

    def linear(self, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        if _int8_weights.get(weight, [None])[0] != weight._version:
            _int8_weights[weight] = weight._version, *_quantised(weight.detach())
        _, channels, channel_scales = _int8_weights[weight]
        if not self.last or self.last[0] is not input:  # queries, keys and values share their input
            self.last = input, *_quantised(input.reshape(-1, input.shape[-1]))
        _, tokens, token_scales = self.last
        products = torch._int_mm(tokens, channels.T) if self.native else tokens.float() @ channels.T.float()
        output = products.float().mul_(token_scales)
        scaled = (
            output.mul_(channel_scales.T) if bias is None else torch.addcmul(bias, output, channel_scales.T, out=output)
        )
        return scaled.view(*input.shape[:-1], -1)


def mkl_is_slow() -> bool:
    """On AMD processors with AVX-512, MKL multiplies at as little as half of oneDNN's rate."""
    cpu, onednn = torch.cpu.get_capabilities(), torch.backends.mkldnn
    return bool("AMD" in cpu.get("cpu_name", "") and cpu.get("avx512_f") and onednn.is_available() and onednn.enabled)


def fastest_multiply(device: torch.device, precision: str) -> AbstractContextManager:
    """bf16 goes to oneDNN unasked."""
    if precision == "int8":
        return Int8Linear(device)
    applies = device.type == "cpu" and precision == "fp32" and not torch.is_grad_enabled()
    return OneDnnLinear() if applies and mkl_is_slow() else nullcontext()
