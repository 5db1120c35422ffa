"""A researcher's own poolers, heads and losses: registering them, from Python or from a file."""

import importlib.util
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch import Tensor, nn

import modeling_aes
from essay_scoring.errors import InputError
from essay_scoring.files import digest
from modeling_aes import (
    HEADS,
    LAYER_POOLERS,
    LOSSES,
    PART_TABLES,
    TOKEN_POOLERS,
    LayerPooler,
    TokenPooler,
)


def _check_name(kind: str, name: str, taken: dict[str, Any]) -> None:
    is_built_in = getattr(taken.get(name), "__module__", None) == modeling_aes.__name__
    if not name.isidentifier() or is_built_in:
        raise InputError(f"A {kind} cannot be named {name!r}. Choose an unused name of letters and digits.")


def register_pooler(name: str, pooler: type[TokenPooler] | type[LayerPooler]) -> None:
    """Let pooling names use `name`, as in ahs-NAME-cc for a token pooler, or ahs-mean-NAME for a layer pooler."""
    if not (isinstance(pooler, type) and issubclass(pooler, TokenPooler | LayerPooler)):
        raise InputError("A pooler is a subclass of TokenPooler or LayerPooler.")
    _check_name("pooler", name, TOKEN_POOLERS | LAYER_POOLERS)
    PART_TABLES["token_poolers" if issubclass(pooler, TokenPooler) else "layer_poolers"][name] = pooler


def register_head(name: str, head: type[nn.Module]) -> None:
    """Let `head` be `name`. The class is built as `head(width, hidden_size, dropout)`."""
    if not (isinstance(head, type) and issubclass(head, nn.Module)):
        raise InputError("A head is a subclass of torch.nn.Module, and not an instance of one.")
    _check_name("head", name, HEADS)
    HEADS[name] = head


def register_loss(name: str, loss: Callable[..., Tensor]) -> None:
    """Let `loss` be `name`. It is called as `loss(outputs, targets)`, where 0 and 1 are the ends of the scale."""
    if isinstance(loss, type) or not callable(loss):
        raise InputError("A loss is a function of the outputs and the targets.")
    if isinstance(loss, nn.Module) and list(loss.parameters()):
        raise InputError(f"The loss {name} has weights, which nothing would train. Put them in a head.")
    _check_name("loss", name, LOSSES)
    LOSSES[name] = loss


def load_plugin(file: str) -> None:
    """Run a Python file that registers parts."""
    path = Path(file).resolve()
    spec = importlib.util.spec_from_file_location(f"essay_scoring_plugin_{digest(str(path))[:8]}", path)
    if not (path.is_file() and spec):
        raise InputError(f"The plugin {file} is not a Python file.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        # From its source: cached bytecode would hide an edit of the same length, made in the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:  # it is the user's code, and may fail in any way
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        place = f"{file}, line {lines[-1]}" if lines else file
        raise InputError(f"The plugin {place}: {type(error).__name__}: {error}") from error
