"""A linear layer that multiplies in int8. Each token has its own scale, so no essay affects another."""

from functools import cache

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

_layers = WeakTensorKeyDictionary()  # by weight


class Int8Layer:
    """With `native` off, floats give the same products, which is quicker where there are no int8 instructions."""

    def __init__(self, weight: Tensor, native: bool) -> None:
        self.version, self.native = weight._version, native
        # A few inputs are huge, and the weights that read them are small. Left so, they would coarsen every token's
        # scale: moving their size into the weights halves RoBERTa's error.
        sizes = weight.square().mean(0).clamp_(min=1e-24).sqrt_()
        self.shrinking = (sizes / sizes.median()).clamp_(max=1)
        weight = weight / self.shrinking
        self.scales = weight.abs().amax(1).clamp_(min=1e-12) / 127
        whole = (weight / self.scales[:, None]).round_()
        self.sums, self.whole = whole.sum(1) * self.scales, whole.to(torch.int8)
        if native:
            self.whole = torch.ops.onednn.qlinear_prepack(self.whole, None)
            self.zeros = torch.zeros_like(self.scales, dtype=torch.int64)

    def products(self, tokens: Tensor) -> Tensor:
        if not self.native:
            return (tokens.float() @ self.whole.T.float()).mul_(self.scales)
        unfused: tuple = None, 1.0, 0, torch.float32, "none", [], ""
        return torch.ops.onednn.qlinear_pointwise(tokens, 1.0, 0, self.whole, self.scales, self.zeros, *unfused)

    def __call__(self, inputs: Tensor, bias: Tensor | None) -> Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1]) * self.shrinking
        lowest = rows.amin(1, True)
        steps = rows.amax(1, True).sub_(lowest).clamp_(min=1e-12).div_(255)
        # Through int16, the cast takes a third of the time.
        outputs = self.products(rows.sub_(lowest.sub(steps, alpha=0.5)).div_(steps).short().to(torch.uint8))
        outputs = outputs.mul_(steps) if bias is None else torch.addcmul(bias, outputs, steps, out=outputs)
        return outputs.addcmul_(lowest, self.sums).view(*inputs.shape[:-1], -1)


@cache
def has_int8_instructions() -> bool:
    """oneDNN can be told not to use them, and its sums then overflow in silence, so it is tried."""
    cpu = torch.cpu.get_capabilities()
    if not (torch.backends.mkldnn.is_available() and (cpu.get("avx512_vnni") or cpu.get("avx_vnni"))):
        return False
    largest = torch.full((64, 64), 255, dtype=torch.uint8, device="cpu")
    return bool((Int8Layer(torch.ones(64, 64, device="cpu"), True).products(largest) - 64 * 255).abs().max() < 1)


def int8_linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    layer = _layers.get(weight)
    if layer is None or layer.version != weight._version or layer.scales.device != weight.device:
        layer = _layers[weight] = Int8Layer(weight.detach(), weight.is_cpu and has_int8_instructions())
    return layer(input, bias)
