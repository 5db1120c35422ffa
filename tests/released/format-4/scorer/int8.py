"""A linear layer rounded to int8. Each token has its own scale, so no essay affects another.

Here floats stand in for the whole numbers, which gives the scores and none of the speed. A fused graph has both.
"""

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

_layers = WeakTensorKeyDictionary()  # by weight


def _checksum(weight: Tensor) -> int:
    """A fused optimiser changes weights without raising their `_version`, so their bits are summed."""
    return int(weight.detach().contiguous().view(torch.int32).sum())


class Int8Layer:
    """This layer rounds its weights to whole numbers no larger than `limit`."""

    def __init__(self, weight: Tensor, limit: int) -> None:
        self.made_from = _checksum(weight), weight.device, limit
        # A few inputs are huge, and the weights that read them are small. Left so, they would coarsen every token's
        # scale: moving their size into the weights halves RoBERTa's error.
        sizes = weight.square().mean(0).clamp_(min=1e-24).sqrt_()
        self.shrinking = (sizes / sizes.median()).clamp_(max=1)
        weight = weight / self.shrinking
        self.scales = weight.abs().amax(1).clamp_(min=1e-12) / limit
        whole = (weight / self.scales[:, None]).round_()
        self.sums, self.whole = whole.sum(1) * self.scales, whole.char()

    def __call__(self, inputs: Tensor, bias: Tensor | None) -> Tensor:
        rows = inputs * self.shrinking
        lowest = rows.amin(-1, True)
        steps = (rows.amax(-1, True) - lowest).clamp_(min=1e-12) / 255
        levels = rows.sub_(lowest.sub(steps, alpha=0.5)).div_(steps).floor_()
        outputs = (levels @ self.whole.T.float()).mul_(self.scales)
        outputs = outputs.mul_(steps) if bias is None else bias.addcmul(outputs, steps)
        return outputs.addcmul_(lowest, self.sums)


def int8_linear(input: Tensor, weight: Tensor, bias: Tensor | None = None, *, limit: int) -> Tensor:
    layer = _layers.get(weight)
    if layer is None or layer.made_from != (_checksum(weight), weight.device, limit):
        layer = _layers[weight] = Int8Layer(weight.detach(), limit)
    return layer(input, bias)
