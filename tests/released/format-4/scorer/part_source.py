"""The source of a class or function with all that it needs, so that a scorer can carry its trainer's own parts."""

import hashlib
import inspect
import sys
import textwrap
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

LIBRARIES = {*sys.stdlib_module_names, "torch", "numpy", "transformers"}
HEADER = '"""The parts that the trainer of this scorer wrote."""\n\nfrom __future__ import annotations\n\n'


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
    """Return the values from outside that a class or function uses, by name."""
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


def statements(name: str, value: Any, seen: set[str]) -> Iterator[str]:
    """Yield code that gives `name` this value. Raise OSError if a source is not to be had."""
    if name in seen:
        return
    seen.add(name)
    if isinstance(value, ModuleType):
        yield f"import {value.__name__} as {name}\n"
    elif not (inspect.isclass(value) or inspect.isroutine(value)):
        yield f"{name} = {value!r}\n"
    elif value.__module__.split(".")[0] in LIBRARIES:
        yield f"from {value.__module__} import {value.__name__} as {name}\n"
    else:
        for need in _needs(value).items():
            yield from statements(*need, seen)
        alias = "" if name == value.__name__ else f"\n{name} = {value.__name__}\n"
        yield _text(value) + alias


def source_digest(part: Any) -> str:
    """Digest a class or function with its bases, and the functions and constants that they use."""
    code = "".join(statements(getattr(part, "__name__", "part"), part, set()))
    return hashlib.sha256(" ".join(code.split()).encode()).hexdigest()[:8]


def own_parts_file(parts: dict[str, dict[str, type]]) -> str:
    """Return the text of own_parts.py for these classes. It is run once, to show that it is whole."""
    seen: set[str] = set()
    listed = [(table, name, part) for table, own in parts.items() for name, part in own.items()]
    code = [text for _, _, part in listed for text in statements(part.__name__, part, seen)]
    entries = "".join(f"    {table}[{name!r}] = {part.__name__}\n" for table, name, part in listed)
    text = HEADER + "\n".join([*code, "def register_own_parts(token_poolers, layer_poolers, heads):\n" + entries])
    exec(text, {"__name__": "own_parts"})
    return text
