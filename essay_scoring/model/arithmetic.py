"""The quickest way to multiply in each precision."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

PRECISIONS = ("fp32", "bf16")


def reused_casts(device: torch.device) -> torch.autocast:
    """Inside, each weight is cast to bf16 once, not once a pass: autocast keeps casts until its outermost exit."""
    return torch.autocast(device.type, enabled=False)


class OneDnnLinear(TorchFunctionMode):
    """Inside, linear layers multiply with oneDNN, not with MKL."""

    def __torch_function__(self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        if func is nn.functional.linear and args and args[0].dtype == torch.float32:
            return func(args[0].to_mkldnn(), *args[1:], **kwargs or {}).to_dense()
        return func(*args, **kwargs or {})


def mkl_is_slow() -> bool:
    """On AMD processors with AVX-512, MKL multiplies at as little as half of oneDNN's rate."""
    cpu, onednn = torch.cpu.get_capabilities(), torch.backends.mkldnn
    return bool("AMD" in cpu.get("cpu_name", "") and cpu.get("avx512_f") and onednn.is_available() and onednn.enabled)


def fastest_multiply(device: torch.device, precision: str) -> AbstractContextManager:
    """bf16 goes to oneDNN unasked."""
    applies = device.type == "cpu" and precision == "fp32" and not torch.is_grad_enabled()
    return OneDnnLinear() if applies and mkl_is_slow() else nullcontext()
