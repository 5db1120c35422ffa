"""A run's folder: its name, whose it is, and whether the run in it is finished."""

import dataclasses
import hashlib
import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from essay_scoring.command_line import Arguments
from essay_scoring.corpus import Corpus
from essay_scoring.errors import InputError, some
from essay_scoring.files import write_json
from essay_scoring.hub import MODEL_FILES
from essay_scoring.onnx_export import ONNX_FILES
from essay_scoring.runtime import on_main_process, resolve_precision
from essay_scoring.splits import Split, digest, folds_checksum

FORMAT_VERSION = 1  # of run.json and all_results.json
RUNS = Path("runs")
IDENTITY, RESULTS, LOCK, CHECKPOINTS = "run.json", "all_results.json", ".lock", "checkpoints"
PART_PREDICTIONS = {"validation": "validation_predictions.csv", "test": "test_predictions.csv"}
PREDICTIONS, REPORT, ONNX = "predictions.csv", "report.html", "onnx"
OPTIONS = ("fit_on_validation", "tune_counts", "ranking_loss")


def slug(text: str) -> str:
    """A name that is safe in a path, and different for different texts."""
    safe = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:40]
    return safe if safe == text else f"{safe}-{digest(text)[:6]}".lstrip("-")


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


def model_identity(source: str) -> str:
    """A Hub name as it is; for a folder, its name and a digest of its weights and config, which may be replaced."""
    folder = Path(source)
    if not folder.is_dir():
        return source
    running = hashlib.sha256()
    for path in sorted(path for pattern in ("*.safetensors", "*.bin", "config.json") for path in folder.glob(pattern)):
        with path.open("rb") as file:
            running.update(hashlib.file_digest(file, "sha256").digest())
    return f"{folder.resolve().name}@{running.hexdigest()[:12]}"


def experiment_settings(args: Arguments, corpus: Corpus) -> dict[str, Any]:
    """All that decides a run's results, but for its prompt and fold."""
    source = {"model_name_or_path": model_identity(args.model.model_name_or_path)}
    model = {**dataclasses.asdict(args.model), **source} if args.training.do_train else source
    # An option that is off is left out, so that adding one renames no run.
    model = {name: value for name, value in model.items() if value or name not in OPTIONS}
    reading = ("text_column", "score_column", "id_column", "prompt_column", "score_range", "score_step", "trait_range")
    # The batch size stands for these two, so a run may resume on another number of processes.
    shaping = {k: v for k, v in args.shaping.items() if not k.endswith(("_batch_size", "_accumulation_steps"))}
    settings = {
        **model,
        **shaping,
        "batch_size": args.batch_size if "optim" in shaping else None,
        "precision": resolve_precision(args.run.precision or "auto", args.training.device),
        **{name: getattr(args.data, name) for name in reading},
        "data_sha256": corpus.checksums,
        "traits_sha256": digest([corpus.trait_names, corpus.essays["traits"][:]]) if corpus.trait_names else None,
        "folds_sha256": folds_checksum(corpus, args.data),
    }
    return json.loads(json.dumps({name: value for name, value in settings.items() if value is not None}))


def experiment_name(settings: dict[str, Any], corpus: Corpus) -> str:
    words = [settings[name] for name in ("recipe", "pooling", "head")] if "recipe" in settings else ["evaluation"]
    return "-".join([slug(corpus.name), *map(slug, words), digest(settings)[:8]])


class RunFolder:
    def __init__(self, args: Arguments, corpus: Corpus, settings: dict[str, Any], split: Split) -> None:
        self.experiment = experiment_name(settings, corpus)
        self.identity = {"prompt": split.prompt, "fold": split.fold, **settings}
        self.overwrite = args.run.overwrite_output_dir
        self.keeps_weights = args.training.do_train and (args.data.fold != "all" or args.run.keep_weights)
        wanted = {"eval_qwk": args.training.do_eval, "test_qwk": args.training.do_predict and "test" in split.parts}
        self.wanted_figures = {name for name, is_wanted in wanted.items() if is_wanted}

        named = args.given.get("output_dir")
        self.path = self.parent = Path(named) if named else RUNS / self.experiment
        if not named or "all" in (args.data.prompt, args.data.fold):
            self.path = self.path / f"prompt-{slug(split.prompt)}" / f"fold-{split.fold}"
        if self.path.resolve() == Path(args.model.model_name_or_path).resolve():
            raise InputError(f"{self.path} holds the model that this run reads. Choose another --output_dir.")

    def check(self) -> None:
        """Refuse a folder that holds anything but this run."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. --output_dir must name a folder.")
        if not (self.path / IDENTITY).exists():
            if others := sorted(path.name for path in self.path.glob("[!.]*")):
                raise InputError(f"{self.path} is not empty ({some(others)}) and holds no run. Choose another folder.")
        elif not self.overwrite:
            theirs, ours = read_json(self.path / IDENTITY)["settings"], self.identity
            if changed := [name for name in {**ours, **theirs} if ours.get(name) != theirs.get(name)]:
                raise InputError(
                    f"{self.path} holds another run, which differs in {some(changed)}. "
                    "Choose another --output_dir, or replace it with --overwrite_output_dir."
                )

    def finished_results(self) -> dict[str, Any] | None:
        """The results, if this run has already made all that is asked of it."""
        self.check()
        if self.overwrite or not (self.path / RESULTS).exists():
            return None
        results = read_json(self.path / RESULTS)
        has_weights = (self.path / "model.safetensors").exists()
        return results if self.wanted_figures <= results.keys() and has_weights >= self.keeps_weights else None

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
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except Timeout as error:
            raise InputError(f"Another run is working in {self.path}.") from error
        self.check()
        if self.overwrite:
            shutil.rmtree(self.path / CHECKPOINTS, ignore_errors=True)
        if not (self.path / RESULTS).exists():
            self._sign()

    def _sign(self) -> None:
        write_json(self.path / IDENTITY, {"format_version": FORMAT_VERSION, "settings": self.identity})

    @property
    def checkpoints(self) -> Path:
        """Named for the settings: while a finished run is being replaced, the folder is still that run's."""
        return self.path / CHECKPOINTS / digest(self.identity)[:8]

    def clear(self) -> None:
        """Make way for this run's files. A run that is replaced stays whole until now; a user's own files stay."""
        if self.overwrite:
            for name in (RESULTS, *PART_PREDICTIONS.values(), PREDICTIONS, REPORT, *MODEL_FILES):
                (self.path / name).unlink(missing_ok=True)
            for name in ONNX_FILES:
                (self.path / ONNX / name).unlink(missing_ok=True)
        self._sign()

    def finish(self, results: dict[str, Any]) -> None:
        """The results file is written last, and marks the run as finished."""
        write_json(self.path / RESULTS, {"format_version": FORMAT_VERSION, **results})
        shutil.rmtree(self.path / CHECKPOINTS, ignore_errors=True)
