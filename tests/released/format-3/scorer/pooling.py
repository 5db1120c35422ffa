"""Pooling names, such as ahs-max-wlcc, and the poolers that they spell."""

import re
from collections.abc import Sequence

from torch import Tensor, nn

from .own_poolers import register_own_poolers
from .poolers import HYBRID_TOP_LAYERS, LAYER_POOLERS, TOKEN_POOLERS

register_own_poolers(TOKEN_POOLERS, LAYER_POOLERS)

POOLING_ALIASES = {"ahs-wm-wlcc": "ahs-max-wlcc"}


def parse_pooling(name: str, depth: int) -> tuple[dict[int, str], str]:
    """Return the token pooler of each layer that is read (the first layer is 1), and the layer pooler."""

    def invalid(cause: str) -> ValueError:
        return ValueError(
            f"The pooling {name!r} {cause}. Valid forms:\n"
            "  one layer       lhs-TOKEN or Nlhs-TOKEN (the Nth from last), as in lhs-cls, 3lhs-att\n"
            "  several layers  LAYERS-[TOKEN-]JOIN, as in gl4-cc, gf8-wl, ahs-mean-hs, ahs-mm-cc\n"
            f"  hybrid          LAYERS-[TOKEN-]wlcc over more than {HYBRID_TOP_LAYERS} layers, as in ahs-max-wlcc\n"
            "LAYERS is glN (the last N), gfN (the first N) or ahs (all). "
            f"TOKEN is one of {', '.join(TOKEN_POOLERS)}. JOIN is one of {', '.join(LAYER_POOLERS)}."
        )

    token, join, number = "|".join(TOKEN_POOLERS), "|".join(LAYER_POOLERS), "(?P<n>[1-9][0-9]{0,5})"
    spelling = POOLING_ALIASES.get(name, name)
    single = re.fullmatch(rf"{number}?lhs-(?P<token>{token})", spelling)
    match = single or re.fullmatch(rf"(ahs|g[lf]{number})-((?P<token>{token})-)?(?P<join>{join})", spelling)
    if not match:
        raise invalid("does not parse")
    count = int(match["n"] or (1 if single else depth))
    if count > depth:
        raise invalid(f"needs {count} layers, and the encoder has {depth}")
    first = 1 if spelling.startswith("gf") else depth - count + 1
    if single:
        return {first: match["token"]}, "cc"
    layers = dict.fromkeys(range(first, first + count), match["token"] or "cls")
    if match["join"] == "wlcc":
        if count <= HYBRID_TOP_LAYERS:
            raise invalid(f"needs more than {HYBRID_TOP_LAYERS} layers, and gets {count} of the encoder's {depth}")
        layers.update(dict.fromkeys(range(first, first + count - HYBRID_TOP_LAYERS), "cls"))
    return layers, match["join"]


class EssayPooling(nn.Module):
    """One vector for each essay, from the layers and poolers that a pooling name spells."""

    def __init__(self, name: str, depth: int, hidden_size: int) -> None:
        super().__init__()
        layers, join = parse_pooling(name, depth)
        poolers = [TOKEN_POOLERS[token](hidden_size) for token in layers.values()]
        self.layers = list(layers)
        self.classes = {**{name: TOKEN_POOLERS[name] for name in layers.values()}, join: LAYER_POOLERS[join]}
        self.statistics = [pooler.statistics for pooler in poolers]
        self.token_poolers = nn.ModuleList(poolers)
        self.layer_pooler = LAYER_POOLERS[join]([pooler.widening * hidden_size for pooler in poolers])

    def forward(self, states: Sequence[Tensor], mask: Tensor) -> Tensor:
        pairs = zip(self.layers, self.token_poolers, strict=True)
        return self.layer_pooler([pooler(states[layer - 1], mask) for layer, pooler in pairs])
