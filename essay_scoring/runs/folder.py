"""A run's folder: whose it is, whether the run in it is finished, and replacing its files safely."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from essay_scoring.errors import InputError, some
from essay_scoring.features.runtime import on_main_process
from essay_scoring.files import digest, read_json, staged, write_json, writing
from essay_scoring.runs.scoring_settings import GRADEBOOK, PREDICTIONS, TO_CHECK
from essay_scoring.runs.settings import PARTS, REPORT
from essay_scoring.training.export.saving import model_files, move_in
from essay_scoring.training.run_result import FORMAT_VERSION, HELD_OUT, IDENTITY, RESULTS, RunResult

LOCK, CHECKPOINTS = ".lock", "checkpoints"
OF_THE_SHEET = {"data_sha256", "traits_sha256"}
# A grown sheet is trained again by today's code, whichever release trained it before.
OF_THE_CODE = {"model_format", "model_code", "script_code", "pooler_code"}
OF_THE_RELEASE = {"damaged_copies", "fresh_head", "tunes_from"}
REPLACED = ".replaced"  # marks a run as done while the command that overwrites it still has others to do


@dataclass
class RunFolder:
    path: Path
    identity: dict[str, Any]
    overwrite: bool = False
    grows: bool = False  # whether it may replace the same run on an earlier state of the sheet

    def _differences(self) -> list[str]:
        theirs, ours = read_json(self.path / IDENTITY)["settings"], self.identity
        return [name for name in {**ours, **theirs} if ours.get(name) != theirs.get(name)]

    def _other_differences(self) -> list[str]:
        """List the differences that a grown sheet does not explain."""
        differences = self._differences()
        if OF_THE_SHEET.isdisjoint(differences):
            return differences
        is_earlier_release = "model_code" not in read_json(self.path / IDENTITY)["settings"]
        allowed = OF_THE_SHEET | OF_THE_CODE | (OF_THE_RELEASE if is_earlier_release else set())
        return [name for name in differences if name not in allowed]

    def earlier_parts(self) -> dict[str, str] | None:
        """The part of each essay, if the folder holds this run, on this state of the sheet or another."""
        if (self.path / PARTS).is_file() and (self.path / IDENTITY).is_file() and not self._other_differences():
            return read_json(self.path / PARTS)["parts"]
        return None

    def check(self) -> None:
        """Refuse a folder that holds anything but this run."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file.", hint="`output_dir` must name a folder.")
        if not (self.path / IDENTITY).exists():
            if others := sorted(path.name for path in self.path.glob("[!.]*")):
                raise InputError(f"{self.path} is not empty ({some(others)}) and holds no run. Choose another folder.")
            return
        changed = self._other_differences() if self.grows else self._differences()
        if changed and not self.overwrite:
            raise InputError(
                f"{self.path} holds another run, which differs in {some(changed)}.",
                hint="Choose another `output_dir`, or replace it with `overwrite_output_dir`.",
            )

    def finished(self, parts: list[str], needs_weights: bool) -> RunResult | None:
        """The result, if this run has already made all that is asked of it."""
        self.check()
        if not (self.path / RESULTS).exists() or (self.overwrite and not (self.path / REPLACED).exists()):
            return None
        result, has_weights = RunResult.read(self.path), (self.path / "model.safetensors").exists()
        is_whole = set(parts) <= result.figures.keys() and (has_weights or not needs_weights)
        return result if is_whole and not self._differences() else None

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder against other runs. If this run fails before it has saved anything, give it up again."""
        lock = FileLock(self.path / LOCK)
        on_main_process(lambda: self._claim(lock))
        try:
            yield
        finally:
            if lock.is_locked:
                if not any((self.path / CHECKPOINTS).glob("*/checkpoint-*")):
                    shutil.rmtree(self.path / CHECKPOINTS, ignore_errors=True)
                if [path.name for path in self.path.glob("[!.]*")] == [IDENTITY]:
                    (self.path / IDENTITY).unlink()
                lock.release()

    def _claim(self, lock: FileLock) -> None:
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(timeout=0)
            except Timeout as error:
                raise InputError(f"Another run is working in {self.path}.") from error
        self.check()
        if not (self.path / RESULTS).exists():
            self._sign(self.path)

    def _sign(self, folder: Path) -> None:
        write_json(folder / IDENTITY, {"format_version": FORMAT_VERSION, "settings": self.identity})

    @property
    def checkpoints(self) -> Path:
        """The checkpoints' folder is named for the settings, since the run's own may still hold one to be replaced."""
        return self.path / CHECKPOINTS / digest(self.identity)[:8]

    @contextmanager
    def saving(self, result: RunResult) -> Iterator[Path]:
        """Give a place for the model's files. An old run stays whole until all of the new one is on the disk."""
        with staged(self.path) as stage:
            yield stage
            for part, predictions in result.predictions.items():
                predictions.write(stage / HELD_OUT[part])
            self._sign(stage)
            write_json(stage / RESULTS, result.record())
            if self.overwrite:
                (stage / REPLACED).touch()
            move_in(
                stage,
                self.path,
                (*HELD_OUT.values(), PREDICTIONS, TO_CHECK, GRADEBOOK, PARTS, REPORT, *model_files(self.path)),
                last=RESULTS,
            )
        shutil.rmtree(self.path / CHECKPOINTS, ignore_errors=True)
