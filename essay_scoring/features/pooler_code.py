"""Telling whether a pooler's code is what this library ships. Runs and cached features depend on it."""

import marshal

from essay_scoring.errors import InputError
from essay_scoring.files import digest
from essay_scoring.model.pooler_source import HOME, functions_of, statements
from essay_scoring.model.poolers import LAYER_POOLERS, TOKEN_POOLERS, LayerPooler, TokenPooler
from essay_scoring.model.pooling import parse_pooling

# Change one of these only with an edit that leaves its pooler's output as it was.
AS_SHIPPED = {
    "cls": "d0eab687",
    "mean": "716c152c",
    "max": "0cda6aff",
    "mm": "7a5b6f79",
    "att": "319aee86",
    "conv": "5e492e7f",
    "mean-hs": "0f6988d2",
    "cc": "33209991",
    "concat": "33209991",
    "wl": "5633db7a",
    "wlcc": "5db99a61",
}


def code_digest(pooler: type) -> str:
    """Of the class, its bases, and the functions and constants that they use."""
    try:
        code = "".join(statements(pooler.__name__, pooler, set(), built_in_too=True))
    except OSError:  # it was typed at a prompt
        code = str([marshal.dumps(x.__code__, 2) for cls in pooler.__mro__[:-2] for x in functions_of(cls)])
    return digest(code.split())[:8]


def edited_poolers(pooling: str) -> dict[str, str]:
    """A digest for each of the pooling's poolers that is the user's own, or has been edited."""
    try:
        layers, join = parse_pooling(pooling, depth=1000)
    except ValueError:
        return {}  # it is reported once the encoder's depth is known
    classes: dict[str, type] = {**{name: TOKEN_POOLERS[name] for name in layers.values()}, join: LAYER_POOLERS[join]}
    digests = {name: code_digest(cls) for name, cls in classes.items()}
    return {name: code for name, code in digests.items() if code != AS_SHIPPED.get(name)}


def register_pooler(name: str, pooler: type[TokenPooler] | type[LayerPooler]) -> None:
    """Let pooling names use `name`, as in ahs-NAME-cc for a token pooler, or ahs-mean-NAME for a layer pooler."""
    if not (isinstance(pooler, type) and issubclass(pooler, TokenPooler | LayerPooler)):
        raise InputError("A pooler is a subclass of TokenPooler or LayerPooler.")
    table: dict = TOKEN_POOLERS if issubclass(pooler, TokenPooler) else LAYER_POOLERS
    taken = (TOKEN_POOLERS | LAYER_POOLERS).get(name)
    if not name.isidentifier() or (taken and taken.__module__ == HOME):
        raise InputError(f"A pooler cannot be named {name!r}. Choose an unused name of letters and digits.")
    table[name] = pooler
