"""From a pooled vector and surface counts to an output."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from transformers import initialization as init

from .format2_measures import surface_counts


class Standardizer(nn.Module):
    """Changes nothing until it is fitted."""

    center: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("center", torch.empty(width))
        self.register_buffer("scale", torch.empty(width))

    def reset_parameters(self) -> None:
        init.zeros_(self.center)
        init.ones_(self.scale)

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


def _frequencies(shape: torch.Size) -> Tensor:
    """For the kernel exp(-distance ** 2)."""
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
        self.register_buffer("frequencies", torch.empty(self.counts, self.width // 2))
        self.width += measures

    def reset_parameters(self) -> None:
        init.copy_(self.frequencies, _frequencies(self.frequencies.shape))

    def fit(self, counts: Tensor) -> None:
        self.standardizer.fit(counts[:, : self.counts])

    def forward(self, counts: Tensor) -> Tensor:
        waves = _waves(self.standardizer(counts[..., : self.counts]) @ self.frequencies)
        return torch.cat([counts[..., self.counts :] * self.measure_gain, waves], -1)


class AxisFeatures(nn.Module):
    """The same for an RBF kernel on the pooled vectors' main axes. It holds no essay, and gives zeros until fitted."""

    width, most_axes = 2048, 32
    axes: Tensor
    frequencies: Tensor
    gain: Tensor

    def __init__(self, pooled_width: int) -> None:
        super().__init__()
        self.register_buffer("axes", torch.empty(pooled_width, self.most_axes))
        self.register_buffer("frequencies", torch.empty(self.most_axes, self.width // 2))
        self.register_buffer("gain", torch.empty(1))

    def reset_parameters(self) -> None:
        init.copy_(self.frequencies, _frequencies(self.frequencies.shape))
        init.zeros_(self.axes)
        init.zeros_(self.gain)

    def forward(self, standardised: Tensor) -> Tensor:
        return _waves(standardised @ self.axes @ self.frequencies) * self.gain


class LinearHead(nn.Sequential):
    def __init__(self, width: int, hidden_size: int, dropout: float) -> None:
        super().__init__(nn.Dropout(dropout), nn.Linear(width, 1), nn.Sigmoid())


class DoubleHead(nn.Sequential):
    def __init__(self, width: int, hidden_size: int, dropout: float) -> None:
        super().__init__(nn.Linear(width, 100), nn.ReLU(), nn.Dropout(dropout), nn.Linear(100, 1), nn.Sigmoid())


class LstmHead(nn.Module):
    """Reads the pooled vector as a sequence of encoder-wide pieces."""

    def __init__(self, width: int, hidden_size: int, dropout: float) -> None:
        super().__init__()
        self.lstm = nn.LSTM(hidden_size, hidden_size, batch_first=True)
        self.output = LinearHead(hidden_size, hidden_size, dropout)

    def forward(self, features: Tensor) -> Tensor:
        piece = self.lstm.input_size
        features = nn.functional.pad(features, (0, -features.shape[1] % piece))  # the counts may not fill a piece
        return self.output(self.lstm(features.unflatten(1, (-1, piece)))[0][:, -1])


class RidgeHead(nn.Linear):
    def __init__(self, width: int, hidden_size: int, dropout: float) -> None:
        super().__init__(width, 1)


HEADS: dict[str, Callable[[int, int, float], nn.Module]] = {
    "linear": LinearHead,
    "bert-finetune": LinearHead,
    "double": DoubleHead,
    "lstm": LstmHead,
    "ridge": RidgeHead,
}
