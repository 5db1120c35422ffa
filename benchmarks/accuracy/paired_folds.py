"""A fold's test predictions from a frozen run and a tuned one, as a file that may be shared.

The file holds no text, id or human score. Its rows are in the order of the split that its checksum names.
"""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from essay_scoring.data.splits import Split
from essay_scoring.errors import InputError
from essay_scoring.files import read_json, slug, write_json
from essay_scoring.results.run_result import RunResult
from essay_scoring.training.recipe import Recipe
from essay_scoring.training.trainer_settings import SHAPING

FORMAT_VERSION = 1
HISTORY = ("kept", "candidates", "schedule", "seconds", "forecast_seconds", "versions")
# These may differ between the machines that fill one folder. Each file says what it had.
OF_THE_MACHINE = {"precision", "num_train_epochs", "tf32"}


@dataclass
class Scores:
    predicted: list[float]
    continuous: list[float]

    @classmethod
    def of(cls, result: RunResult) -> "Scores":
        predictions = result.predictions_for("test")
        return cls(predictions.predicted.tolist(), predictions.continuous.round(4).tolist())


@dataclass
class PairedFold:
    frozen: Scores
    tuned: Scores
    history: dict[str, Any]  # of the tuned run

    @classmethod
    def of(cls, frozen: RunResult, tuned: RunResult) -> "PairedFold":
        history = {name: tuned.details[name] for name in HISTORY if name in tuned.details}
        history["precision"] = tuned.settings["precision"]
        return cls(Scores.of(frozen), Scores.of(tuned), history)

    def mean_of_scores(self, split: Split) -> Scores:
        """What a second pass through the frozen encoder would give."""
        means = [sum(pair) / 2 for pair in zip(self.frozen.continuous, self.tuned.continuous, strict=True)]
        return Scores([split.scale.nearest_score(mean) for mean in means], means)

    def write(self, folder: Path, split: Split, recipe: Recipe) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        record = {"format_version": FORMAT_VERSION, **_identity(split, recipe), **dataclasses.asdict(self)}
        write_json(_path(folder, split), record)

    @classmethod
    def read(cls, folder: Path, split: Split, recipe: Recipe) -> "PairedFold | None":
        path = _path(folder, split)
        if not path.exists():
            return None
        record = read_json(path)
        for name, value in _identity(split, recipe).items():
            if record[name] != value:
                raise InputError(f"{path} has another {name}. Choose another folder for --keep.")
        return cls(Scores(**record["frozen"]), Scores(**record["tuned"]), record["history"])


def _path(folder: Path, split: Split) -> Path:
    return folder / f"prompt-{slug(split.prompt)}-fold-{split.fold}.json"


def _identity(split: Split, recipe: Recipe) -> dict[str, Any]:
    settings = dict(vars(recipe))
    settings |= {name: value for name, value in settings.pop("trainer").items() if name in SHAPING}
    shared = {name: value for name, value in settings.items() if value and name not in OF_THE_MACHINE}
    return {"split_sha256": split.sha256, "recipe": shared}
