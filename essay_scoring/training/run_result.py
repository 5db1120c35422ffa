"""What a run found, as a value and as `all_results.json`."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from essay_scoring.data.splits import LEAVE_ONE_OUT
from essay_scoring.errors import InputError
from essay_scoring.evaluation.severity import Severity
from essay_scoring.files import read_json
from essay_scoring.training.predictions import Predictions, changed, read_predictions

FORMAT_VERSION = 1  # of run.json and all_results.json
IDENTITY, RESULTS = "run.json", "all_results.json"
HELD_OUT = {"validation": "validation_predictions.csv", "test": "test_predictions.csv"}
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

    @property
    def is_leave_one_out(self) -> bool:
        return self.split["method"] == LEAVE_ONE_OUT

    @property
    def markers(self) -> list[Severity]:
        return [Severity(**marker) for marker in self.details.get("markers", [])]

    def record(self) -> dict[str, Any]:
        figures = {PREFIXES[part] + name: x for part, named in self.figures.items() for name, x in named.items()}
        own = {name: getattr(self, name) for name in _RECORDED if name != "traits" or self.traits}
        return {"format_version": FORMAT_VERSION, **figures, **own, **self.details}

    @classmethod
    def read(cls, folder: Path) -> "RunResult":
        record = read_json(folder / RESULTS, FORMAT_VERSION)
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
            path = self.folder / HELD_OUT[part]
            saved = read_predictions(path)
            if len(saved.ids) != self.split["essays"][part]:
                raise changed(path, f"it does not have a row for each {part} essay")
            return saved
        return self.predictions[part]


_RECORDED = [x.name for x in fields(RunResult) if x.name not in ("figures", "details", "predictions", "folder")]


def find_results(folder: Path) -> list[RunResult]:
    """Each finished run under the folder."""
    paths = sorted(folder.rglob(RESULTS))
    found = [RunResult.read(path.parent) for path in paths if path.with_name(IDENTITY).exists()]
    if not found:
        raise InputError(f"{folder} holds no finished run." if folder.is_dir() else f"{folder} is not a folder.")
    return found
