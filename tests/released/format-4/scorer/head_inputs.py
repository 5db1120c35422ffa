"""What a head may read beyond the paper's pooled vector: that vector standardised, surface counts, and a kernel."""

import math

import torch
from torch import Tensor, nn

from .measures import surface_counts


class Standardizer(nn.Module):
    """A standardiser changes nothing until it is fitted."""

    center: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("center", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def fit(self, features: Tensor, floor: float = 0) -> None:
        """Give every column equal weight, and the rows a mean square length of 1 whatever their width.

        No column is divided by less than `floor` times the median spread.
        """
        self.center.copy_(features.mean(0))
        # Several times quicker than Tensor.std down the columns of a wide matrix.
        spread = (sum((rows - self.center).square_().sum(0) for rows in features.split(64)) / len(features)) ** 0.5
        spread = spread.clamp(min=floor * spread.median())
        self.scale.copy_(torch.where(spread > 1e-5, spread, 1) * math.sqrt(features.shape[1]))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.center).div_(self.scale)


def _frequencies(*shape: int) -> Tensor:
    """The frequencies of the kernel exp(-distance ** 2)."""
    return torch.randn(shape, generator=torch.Generator().manual_seed(0), device="cpu") * math.sqrt(2)


def _waves(angles: Tensor) -> Tensor:
    return torch.cat([angles.cos(), angles.sin()], -1) / math.sqrt(angles.shape[-1])


class CountFeatures(nn.Module):
    """Fixed random Fourier features, whose dot products approximate an RBF kernel on the surface counts.

    Any writing measures follow the counts, and come first in the output as they are, so that a worse one always tells.
    """

    width = 2048
    measure_gain = 0.3  # beside the pooled vector's length of 1; chosen on PERSUADE and ELLIPSE
    frequencies: Tensor

    def __init__(self, measures: int = 0) -> None:
        super().__init__()
        self.counts, self.measures = len(surface_counts("")), measures
        self.standardizer = Standardizer(self.counts)
        self.register_buffer("frequencies", _frequencies(self.counts, self.width // 2))
        self.width += measures

    def set_reach(self, reach: float) -> None:
        """Make the kernel so many times as wide as it starts."""
        self.frequencies.copy_(_frequencies(*self.frequencies.shape) / reach)

    def fit(self, counts: Tensor) -> None:
        self.standardizer.fit(counts[:, : self.counts])

    def forward(self, counts: Tensor) -> Tensor:
        waves = _waves(self.standardizer(counts[..., : self.counts]) @ self.frequencies)
        return torch.cat([counts[..., self.counts :] * self.measure_gain, waves], -1)


class AxisFeatures(nn.Module):
    """Random Fourier features of the pooled vectors' main axes. They hold no essay, and are zero until fitted."""

    width, most_axes = 2048, 32
    axes: Tensor
    frequencies: Tensor
    gain: Tensor

    def __init__(self, pooled_width: int) -> None:
        super().__init__()
        self.register_buffer("axes", torch.zeros(pooled_width, self.most_axes))
        self.register_buffer("frequencies", _frequencies(self.most_axes, self.width // 2))
        self.register_buffer("gain", torch.zeros(1))

    def forward(self, standardised: Tensor) -> Tensor:
        return _waves(standardised @ self.axes @ self.frequencies) * self.gain
