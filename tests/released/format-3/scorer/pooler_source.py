"""The source of a pooler's class, with all that it needs, so that a scorer can carry its trainer's own poolers."""

import inspect
import sys
import textwrap
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from .poolers import LayerPooler, TokenPooler

HOME = TokenPooler.__module__
LIBRARIES = {*sys.stdlib_module_names, "torch", "numpy", "transformers"}
HEADER = '"""The poolers that the trainer of this scorer wrote."""\n\nfrom __future__ import annotations\n\n'


def functions_of(definition: Any) -> list[FunctionType]:
    members = vars(definition).values() if inspect.isclass(definition) else [definition]
    unwrapped = (getattr(member, "__func__", None) or getattr(member, "fget", member) for member in members)
    return [inspect.unwrap(member) for member in unwrapped if inspect.isfunction(member)]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _needs(definition: Any) -> dict[str, Any]:
    """The values from outside that a class or function uses, by name."""
    needs = {base.__name__: base for base in getattr(definition, "__bases__", ())}
    for function in functions_of(definition):
        scope = {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
        needs |= {name: scope[name] for name in _names(function.__code__) if name in scope and name[:2] != "__"}
    return needs


def _text(definition: Any) -> str:
    """A class is put together from its methods, since a notebook keeps the source of functions alone."""
    if not inspect.isclass(definition):
        return textwrap.dedent(inspect.getsource(definition))
    values = {name: x for name, x in vars(definition).items() if name[:2] != "__" and not hasattr(x, "__get__")}
    body = [*(f"{name} = {value!r}\n" for name, value in values.items()), *map(_text, functions_of(definition))]
    bases = ", ".join(base.__name__ for base in definition.__bases__)
    return f"class {definition.__name__}({bases}):\n" + textwrap.indent("\n".join(body) or "pass\n", "    ")


def statements(name: str, value: Any, seen: set[str], built_in_too: bool = False) -> Iterator[str]:
    """Code that gives `name` this value. Raises OSError if a source is not to be had."""
    if name in seen:
        return
    seen.add(name)
    if isinstance(value, ModuleType):
        yield f"import {value.__name__} as {name}\n"
    elif not (inspect.isclass(value) or inspect.isroutine(value)):
        yield f"{name} = {value!r}\n"
    elif value.__module__ == HOME and not built_in_too:
        yield f"from .poolers import {value.__name__} as {name}\n"
    elif value.__module__.split(".")[0] in LIBRARIES:
        yield f"from {value.__module__} import {value.__name__} as {name}\n"
    else:
        for need in _needs(value).items():
            yield from statements(*need, seen, built_in_too)
        alias = "" if name == value.__name__ else f"\n{name} = {value.__name__}\n"
        yield _text(value) + alias


def own_poolers_file(poolers: dict[str, type]) -> str:
    """The text of own_poolers.py for these poolers, by their names. It is run once, to show that it is whole."""
    seen: set[str] = set()
    code = [text for pooler in poolers.values() for text in statements(pooler.__name__, pooler, seen)]
    entries = (
        f"    {'layer' if issubclass(pooler, LayerPooler) else 'token'}_poolers[{name!r}] = {pooler.__name__}\n"
        for name, pooler in poolers.items()
    )
    text = HEADER + "\n".join([*code, "def register_own_poolers(token_poolers, layer_poolers):\n" + "".join(entries)])
    exec(text, {"__name__": "own_poolers", "__package__": __package__})
    return text
