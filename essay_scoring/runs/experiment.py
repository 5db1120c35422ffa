"""One recipe on each of a corpus's splits, with a folder for each run. Repeating it finishes what is left."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from datasets import concatenate_datasets

from essay_scoring.data.corpus import Corpus, check_grades, scale_to_measure
from essay_scoring.data.grown_sheet import as_before, parts_by_key, was_leave_one_out
from essay_scoring.data.settings import DataSettings
from essay_scoring.data.splits import Split
from essay_scoring.errors import InputError
from essay_scoring.features.extractor import Extractor
from essay_scoring.features.runtime import on_main_process
from essay_scoring.files import slug, write_json
from essay_scoring.progress import progress_of
from essay_scoring.runs.folder import REPLACED, RunFolder
from essay_scoring.runs.scoring_settings import PREDICTIONS, ScoringSettings
from essay_scoring.runs.settings import PARTS, REPORT, RUNS, RunSettings
from essay_scoring.training.export.hub import push_model, repository_name
from essay_scoring.training.export.onnx_export import export_onnx
from essay_scoring.training.export.saving import ONNX, save_with_card
from essay_scoring.training.export.settings import UploadSettings
from essay_scoring.training.identity import experiment_name, experiment_settings, run_name
from essay_scoring.training.learner import Learner, Trained
from essay_scoring.training.recipe import Recipe
from essay_scoring.training.report.report import report_on
from essay_scoring.training.run_result import RunResult
from essay_scoring.training.tracking import Trackers

logger = logging.getLogger(__name__)

CACHED_SHARE = 0.01  # of the time that reading the essays takes


@dataclass
class Run:
    split: Split
    folder: RunFolder
    result: RunResult | None = None  # once it is finished


class Experiment:
    """An experiment checks all its folders before the first run starts. `scripts` are part of each run's identity."""

    def __init__(
        self,
        corpus: Corpus,
        splits: list[Split],
        recipe: Recipe,
        data: DataSettings,
        output: RunSettings,
        upload: UploadSettings | None = None,
        scripts: Sequence[str] = (),
    ) -> None:
        self.corpus, self.data, self.output, self.upload = corpus, data, output, upload or UploadSettings()
        self.keeps_weights = output.do_train and (data.fold != "all" or output.keep_weights)
        self.learner = Learner(recipe, corpus, data.trait_range, self.keeps_weights or not output.do_train)
        self.settings = experiment_settings(self.learner, data, output.do_train, scripts)
        self.name = experiment_name(self.settings, corpus)
        self.path = Path(output.output_dir or RUNS / self.name)
        if not output.do_train:
            splits = list(map(self._on_saved_scale, splits))
        self.runs = list(map(self._run, splits))
        for run in self.runs:
            self._look(run)
            if self.upload.push_to_hub:
                self._repository(run)

    def _on_saved_scale(self, split: Split) -> Split:
        scale = self.learner.encoder.loaded.config.scale.with_calibration()
        check_grades(self.corpus, self.learner.encoder.loaded.config.grades)
        essays = concatenate_datasets(list(split.parts.values()))
        return replace(split, scale=scale, marking_scale=scale_to_measure(scale, self.corpus, essays))

    @property
    def _can_grow(self) -> bool:
        """Whether the essays are a user's own sheet, to which marks may be added."""
        data, corpus = self.data, self.corpus
        return (
            self.output.do_train
            and corpus.kind == "other"
            and not (corpus.is_divided or data.folds_dir or data.unseen_prompt or data.sample_limits)
        )

    def _run(self, split: Split) -> Run:
        folder = self._folder_for(split)
        if self.output.overwrite_output_dir:
            return Run(split, folder)
        return self._on_grown_sheet(split, folder) or Run(split, folder)

    def _on_grown_sheet(self, split: Split, folder: RunFolder) -> Run | None:
        """Keep the parts of the same run on an earlier state of the sheet, if there is one.

        With no folder named, that run has another name. Of several, the one that shares most essays counts.
        """
        if not self._can_grow:
            return None
        paths = [folder.path]
        if not self.output.output_dir:
            paths += sorted(RUNS.glob(f"{self.name[:-8]}*/{folder.path.parent.name}/{folder.path.name}"))
        essays, candidates = parts_by_key(split, self.corpus).keys(), []
        for path in paths:
            before = replace(folder, path=path).earlier_parts()
            if not before or (was_leave_one_out(before) and "fold" in self.output.asked):
                continue
            if 2 * len(before.keys() & essays) >= len(before):
                candidates.append(before)
        if not candidates:
            return None
        before = max(candidates, key=lambda parts: len(parts.keys() & essays))
        return Run(as_before(split, self.corpus, self.data, before), replace(folder, grows=True))

    def _folder_for(self, split: Split) -> RunFolder:
        path = self.path
        if not self.output.output_dir or self.data.several_prompts or self.data.fold == "all":
            name = f"{slug(split.prompt)}-alone" if "pooled" in split.place else slug(split.prompt)
            path = path / f"prompt-{name}" / f"fold-{split.fold}"
        if path.resolve() == Path(self.learner.recipe.encoder).resolve():
            raise InputError(f"{path} holds the model that this run reads.", hint="Choose another `output_dir`.")
        return RunFolder(path, split.place | self.settings, self.output.overwrite_output_dir)

    def _finished(self, folder: RunFolder, split: Split) -> RunResult | None:
        return folder.finished([name for name in self.output.measured_parts if name in split.parts], self.keeps_weights)

    def _look(self, run: Run) -> None:
        run.result = on_main_process(lambda: self._finished(run.folder, run.split))

    def _work_left(self, run: Run) -> float:
        """Estimate a run's work, in characters to read."""
        if run.result:
            return 0
        if "train" not in run.split.parts:
            return 1
        characters = sum(map(len, run.split.parts["train"]["text"][:]))
        is_cached = run.split.fold > 0 and not self.learner.recipe.trains_encoder  # by the first fold
        return characters * CACHED_SHARE if is_cached else characters

    def __iter__(self) -> Iterator[Run]:
        """Each run in turn, to be finished by the caller unless it has a result. Its report is then written."""
        work = [self._work_left(run) for run in self.runs]
        progress = progress_of("All runs", sum(work) if len(work) > 1 else 0)
        for number, run in enumerate(self.runs, 1):
            split = run.split
            logger.info(
                f"Run {number} of {len(self.runs)}: prompt {split.prompt}, fold {split.fold}, in {run.folder.path}"
            )
            self._look(run)  # another command may have finished it meanwhile
            if run.result:
                logger.info("It is already finished.")
            yield run
            progress(work[number - 1])
            on_main_process(partial(self._report, run))
        for run in self.runs:
            (run.folder.path / REPLACED).unlink(missing_ok=True)

    @contextmanager
    def working_on(self, run: Run) -> Iterator[Trackers]:
        """Hold the run's folder, and give it a run of its own in any tracker."""
        args, self.started = self.learner.args, time.monotonic()
        name = (
            args.run_name if args.run_name and len(self.runs) == 1 else run_name(args.run_name or self.name, run.split)
        )
        with run.folder.claimed(), Trackers(args, name, run.folder.path / "tensorboard") as trackers:
            for warning in run.split.warnings():
                logger.warning(warning)
            yield trackers

    def saved_scorer(self, run: Run) -> Trained:
        """Return the scorer that a run without `do_train` measures."""
        learner = self.learner
        learner.check_saved_start(run.split)
        model = learner.encoder.loaded.to(learner.args.device)
        precision = learner.precision if learner.recipe.precision else model.config.precision
        return Trained(Extractor(model, precision, backend=learner.recipe.backend), learner.encoder.tokenizer)

    def save(self, run: Run, scorer: Trained, result: RunResult) -> None:
        """Write the model with its card, the predictions and all_results.json, whole or not at all."""
        result.details |= {"arguments": self.output.asked, "seconds": round(time.monotonic() - self.started, 1)}

        def write() -> None:
            with run.folder.saving(result) as stage:
                if self._can_grow:
                    write_json(stage / PARTS, {"format_version": 1, "parts": parts_by_key(run.split, self.corpus)})
                if self.keeps_weights:
                    save_with_card(scorer.model, scorer.tokenizer, result, stage)
            logger.info(f"The run is saved in {run.folder.path}")

        on_main_process(write)
        run.result = replace(result, folder=run.folder.path)

    def scorer_of(self, run: Run) -> str:
        return str(run.folder.path) if self.keeps_weights else self.learner.recipe.encoder

    def publish(self, run: Run) -> None:
        """Export and upload the scorer, if that is asked for."""
        if self.output.export_onnx:
            is_trusted = self.learner.recipe.trust_remote_code
            on_main_process(lambda: export_onnx(self.scorer_of(run), run.folder.path / ONNX, is_trusted))
        if self.upload.push_to_hub:
            on_main_process(lambda: push_model(run.folder.path, self._repository(run), self.upload))

    def _repository(self, run: Run) -> str:
        return repository_name(self.upload, self.name, run.split.prompt, run.split.fold, alone=len(self.runs) == 1)

    def scores_file(self, scoring: ScoringSettings) -> Path:
        folder = self.path if self.data.several_prompts else self.runs[0].folder.path
        return Path(scoring.predictions_file or folder / PREDICTIONS)

    @property
    def results(self) -> list[RunResult]:
        return [run.result for run in self.runs if run.result]

    def _report(self, run: Run) -> None:
        """Report on this run and, after a prompt's last fold, on all its folds together."""
        # Raters and groups do not identify a run, so a finished run can get a fuller report without training again.
        if not (run.result and run.result.figures):
            return
        if not (run.folder.path / REPORT).exists() or self.data.rater_columns or self.data.group_columns:
            self._write_report(run.folder.path / REPORT, [run])
            if self.corpus.kind == "other":
                _log_advice(run.result)
        folds = [other for other in self.runs if other.split.prompt == run.split.prompt]
        if len(folds) > 1 and folds[-1] is run:
            self._write_report(run.folder.path.parent / REPORT, folds)

    def _write_report(self, path: Path, runs: list[Run]) -> None:
        report_on([(run.split, run.result) for run in runs if run.result], self.corpus.group_names).save(path)
        logger.info(f"The report is {path}")


def _log_advice(result: RunResult) -> None:
    if advice := result.details.get("advice"):
        sentences = (
            advice["use"],
            advice["distance"],
            advice["next_step"],
            result.details.get("drift"),
            *advice["notes"],
        )
        for sentence in filter(None, sentences):
            logger.info(sentence)
