"""Poolers. A token pooler makes one vector of a layer's tokens, and a layer pooler joins the layers' vectors."""

import math

import torch
from torch import Tensor, nn
from transformers import initialization as init

HYBRID_TOP_LAYERS = 4


class TokenPooler(nn.Module):
    """Maps one layer's states (essays, windows, tokens, hidden) and their boolean mask to (essays, width)."""

    widening = 1  # the output's width, in encoder widths
    statistics: tuple[str, ...] = ()  # set if the output is just these of cls, mean and max, which can be cached

    def __init__(self, hidden_size: int) -> None:
        super().__init__()


def _padded_with(value: float, states: Tensor, mask: Tensor) -> Tensor:
    return states if mask.all() else states.masked_fill(~mask[..., None], value)


def _masked_mean(states: Tensor, mask: Tensor) -> Tensor:
    return _padded_with(0, states, mask).sum((1, 2)) / mask.sum((1, 2))[:, None]


def _masked_max(states: Tensor, mask: Tensor) -> Tensor:
    tokens = _padded_with(-math.inf, states, mask).flatten(1, 2)
    return tokens.max(1).values if tokens.requires_grad else tokens.amax(1)  # each is the quicker in its case


class ClsPooler(TokenPooler):
    statistics = ("cls",)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        return _masked_mean(states[:, :, :1], mask[:, :, :1])


class MeanPooler(TokenPooler):
    statistics = ("mean",)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        return _masked_mean(states, mask)


class MaxPooler(TokenPooler):
    statistics = ("max",)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        return _masked_max(states, mask)


class MeanMaxPooler(TokenPooler):
    widening = 2
    statistics = ("mean", "max")

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        return torch.cat([_masked_mean(states, mask), _masked_max(states, mask)], -1)


class AttentionPooler(TokenPooler):
    def __init__(self, hidden_size: int) -> None:
        super().__init__(hidden_size)
        self.projection = nn.Linear(hidden_size, hidden_size)
        self.query = nn.Linear(hidden_size, 1, bias=False)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        states, padding = states.flatten(1, 2), ~mask.flatten(1, 2)[..., None]
        weights = self.query(self.projection(states).tanh()).masked_fill(padding, -math.inf).softmax(1)
        return (weights * states).sum(1)


class ConvPooler(TokenPooler):
    def __init__(self, hidden_size: int) -> None:
        super().__init__(hidden_size)
        self.conv = nn.Conv1d(hidden_size, hidden_size, kernel_size=2, padding=1)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        windows = states.masked_fill(~mask[..., None], 0).flatten(0, 1)
        outputs = self.conv(windows.transpose(1, 2)).transpose(1, 2).relu().unflatten(0, states.shape[:2])
        # n tokens give n + 1 outputs that read a real token.
        return _masked_max(outputs, torch.cat([mask[..., :1], mask], -1))


TOKEN_POOLERS: dict[str, type[TokenPooler]] = {
    "cls": ClsPooler,
    "mean": MeanPooler,
    "max": MaxPooler,
    "mm": MeanMaxPooler,
    "att": AttentionPooler,
    "conv": ConvPooler,
}


class LayerPooler(nn.Module):
    """Maps one (essays, width) vector for each layer to (essays, self.width)."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.width = widths[0]


class MeanOfLayers(LayerPooler):
    def forward(self, vectors: list[Tensor]) -> Tensor:
        return torch.stack(vectors).mean(0)


class ConcatenatedLayers(LayerPooler):
    def __init__(self, widths: list[int]) -> None:
        super().__init__(widths)
        self.width = sum(widths)

    def forward(self, vectors: list[Tensor]) -> Tensor:
        return torch.cat(vectors, -1)


class WeightedLayers(LayerPooler):
    def __init__(self, widths: list[int]) -> None:
        super().__init__(widths)
        self.layer_weights = nn.Parameter(torch.empty(len(widths)))

    def reset_parameters(self) -> None:
        init.ones_(self.layer_weights)

    def forward(self, vectors: list[Tensor]) -> Tensor:
        return (torch.stack(vectors, -1) * self.layer_weights).sum(-1) / self.layer_weights.sum()


class HybridLayers(LayerPooler):
    def __init__(self, widths: list[int]) -> None:
        super().__init__(widths)
        self.lower = WeightedLayers(widths[:-HYBRID_TOP_LAYERS])
        self.width = self.lower.width + sum(widths[-HYBRID_TOP_LAYERS:])

    def forward(self, vectors: list[Tensor]) -> Tensor:
        return torch.cat([self.lower(vectors[:-HYBRID_TOP_LAYERS]), *vectors[-HYBRID_TOP_LAYERS:]], -1)


LAYER_POOLERS: dict[str, type[LayerPooler]] = {
    "mean-hs": MeanOfLayers,
    "cc": ConcatenatedLayers,
    "concat": ConcatenatedLayers,
    "wl": WeightedLayers,
    "wlcc": HybridLayers,
}
