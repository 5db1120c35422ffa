"""What a run found, as a value and as `all_results.json`."""

import json
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from essay_scoring.errors import InputError
from essay_scoring.runs.held_out import Predictions, changed, read_predictions
from essay_scoring.runs.settings import HELD_OUT, IDENTITY, RESULTS

FORMAT_VERSION = 1  # of run.json and all_results.json
PREFIXES = {"validation": "eval_", "test": "test_"}


@dataclass
class RunResult:
    experiment: str
    prompt: str
    fold: int
    data: dict[str, Any]  # its name, kind and checksums
    split: dict[str, Any]  # its method, checksum and sizes
    settings: dict[str, Any]
    figures: dict[str, dict[str, Any]]  # by part, then by name
    traits: dict[str, dict[str, Any]] = field(default_factory=dict)
    collapsed: bool = False
    unfit: str | None = None  # why the model must not be used
    warnings: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)  # the training's history, and what it takes to repeat it
    predictions: dict[str, Predictions] = field(default_factory=dict, repr=False)  # by part; each has its own file
    folder: Path | None = None

    def record(self) -> dict[str, Any]:
        figures = {PREFIXES[part] + name: x for part, named in self.figures.items() for name, x in named.items()}
        own = {name: getattr(self, name) for name in _RECORDED if name != "traits" or self.traits}
        return {"format_version": FORMAT_VERSION, **figures, **own, **self.details}

    @classmethod
    def read(cls, folder: Path) -> "RunResult":
        record = read_json(folder / RESULTS)
        del record["format_version"]
        figures = {
            part: {name.removeprefix(prefix): record.pop(name) for name in list(record) if name.startswith(prefix)}
            for part, prefix in PREFIXES.items()
        }
        own = {name: record.pop(name) for name in _RECORDED if name in record}
        try:
            return cls(**own, figures={part: x for part, x in figures.items() if x}, details=record, folder=folder)
        except TypeError as error:
            raise InputError(f"{folder / RESULTS} is damaged: a field is missing.") from error

    def predictions_for(self, part: str) -> Predictions:
        if part not in self.predictions and self.folder:
            saved = read_predictions(path := self.folder / HELD_OUT[part])
            if len(saved.ids) != self.split["essays"][part]:
                raise changed(path, f"it does not have a row for each {part} essay")
            return saved
        return self.predictions[part]


_RECORDED = [x.name for x in fields(RunResult) if x.name not in ("figures", "details", "predictions", "folder")]


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text("utf-8"))
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}.") from error
    if not isinstance(content, dict) or not isinstance(content.get("format_version"), int):
        raise InputError(f"{path} was not written by essay-scoring: it has no format version.")
    if content["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} has format version {content['format_version']}. Upgrade essay-scoring to read it.")
    return content


def find_results(folder: Path) -> list[RunResult]:
    """Each finished run under the folder."""
    paths = sorted(folder.rglob(RESULTS))
    if not (found := [RunResult.read(path.parent) for path in paths if path.with_name(IDENTITY).exists()]):
        raise InputError(f"{folder} holds no finished run." if folder.is_dir() else f"{folder} is not a folder.")
    return found
