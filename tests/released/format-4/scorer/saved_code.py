"""Writing the model's code into a scorer's folder, so that transformers alone can load it, and using its own parts."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from transformers.dynamic_module_utils import get_class_from_dynamic_module, get_relative_imports

from .loading import hub_options_in
from .part_source import own_parts_file, source_digest

HERE = Path(__file__).parent
OWN_PARTS = "own_parts.py"

Parts = dict[str, dict[str, type]]  # classes, by their table and their name


def write_model_code(model_file: Path, folder: Path) -> None:
    """Write the model's file with its imports made relative, and every file that it needs."""
    code = model_file.read_text("utf-8").replace("from essay_scoring.reading.", "from .")
    (folder / model_file.name).write_text(code, "utf-8")
    waiting, written = set(get_relative_imports(folder / model_file.name)), set()
    while waiting:
        name = waiting.pop()
        written.add(name)
        source, target = HERE / f"{name}.py", folder / f"{name}.py"
        if not (target.name == OWN_PARTS and target.exists()):
            shutil.copyfile(source, target)
        waiting |= set(get_relative_imports(source)) - written


def parts_outside(module: str, parts: Parts) -> Parts:
    own = {table: {name: x for name, x in used.items() if x.__module__ != module} for table, used in parts.items()}
    return {table: used for table, used in own.items() if used}


def digests_of(parts: Parts) -> dict[str, str] | None:
    """A class typed at a prompt has no source, and so no digest."""
    digests = {}
    for table, used in parts.items():
        for name, part in used.items():
            with suppress(OSError):
                digests[f"{table}.{name}"] = source_digest(part)
    return digests or None


def write_own_parts(parts: Parts, folder: Path) -> None:
    if not folder.is_dir():  # only the main process saves
        return
    code = (HERE / OWN_PARTS).read_text("utf-8")
    if parts:
        with suppress(OSError):  # a class typed at a prompt must be registered again before loading
            code = own_parts_file(parts)
    (folder / OWN_PARTS).write_text(code, "utf-8")


def _why_its_code_is_needed(settings: dict[str, Any], registered: Callable[[str, str], Parts]) -> str | None:
    try:
        parts = registered(settings["pooling"], settings["head"])
    except ValueError:
        return f"its pooling {settings['pooling']!r} or its head {settings['head']!r} is not registered here"
    theirs = settings.get("own_parts") or {}
    ours = (digests_of(parts) or {}) if theirs else {}
    for key, code in theirs.items():
        if ours.get(key, code) != code:
            return f"it was trained with other code for {key.split('.')[-1]!r} than is registered here"
    return None


@contextmanager
def its_own_parts(
    source: Any,
    settings: dict[str, Any],
    kwargs: Mapping[str, Any],
    tables: dict[str, dict[str, Any]],
    registered: Callable[[str, str], Parts],
) -> Iterator[None]:
    """Inside, `tables` hold the parts that a saved scorer carries, if it needs them and its code is trusted."""
    is_its_own_copy = __name__.startswith("transformers_modules.")  # which has registered them already
    cause = None if is_its_own_copy else _why_its_code_is_needed(settings, registered)
    if not cause:
        yield
        return
    if not kwargs.get("trust_remote_code"):
        raise ValueError(f"{cause}. Register that part, or let the folder's code run with `trust_remote_code`.")
    # A scorer whose config has a file of its own is older than heads of one's own.
    has_only_poolers = settings["auto_map"]["AutoConfig"].startswith("configuration_aes.")
    function = "own_poolers.register_own_poolers" if has_only_poolers else "own_parts.register_own_parts"
    options = hub_options_in(kwargs)
    options["local_files_only"] = False  # its code may not have been downloaded yet
    register: Any = get_class_from_dynamic_module(function, source, **options)
    before = {name: dict(table) for name, table in tables.items()}
    try:
        register(*list(tables.values())[: 2 if has_only_poolers else 3])
        yield
    finally:
        for name, table in tables.items():
            table.clear()
            table.update(before[name])
