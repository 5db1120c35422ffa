"""One recipe on each of a corpus's splits, with a folder for each run. Repeating it finishes what is left."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from datasets import concatenate_datasets

from essay_scoring.data.corpus import Corpus, check_grades, scale_to_measure
from essay_scoring.data.grown_sheet import as_before, parts_by_key, was_leave_one_out
from essay_scoring.data.settings import DataSettings
from essay_scoring.data.splits import HeldOutSplit, LeaveOneOutSplit, Split, prompt_of
from essay_scoring.data.splitting import make_splits
from essay_scoring.errors import InputError
from essay_scoring.export.hub import push_model, repository_name
from essay_scoring.export.onnx_export import export_onnx
from essay_scoring.export.saving import ONNX, save_with_card
from essay_scoring.export.settings import UploadSettings
from essay_scoring.features.encoders import Encoder
from essay_scoring.features.runtime import on_main_process
from essay_scoring.files import slug, write_json
from essay_scoring.marking.intake import UnscoredEssays
from essay_scoring.progress import progress_of
from essay_scoring.reporting.report import report_on
from essay_scoring.results.run_result import RunResult
from essay_scoring.runs.earlier_releases import earlier_settings
from essay_scoring.runs.folder import REPLACED, RunFolder
from essay_scoring.runs.settings import PARTS, REPORT, RUNS, RunSettings
from essay_scoring.runs.tracking import log_figures, tracked
from essay_scoring.scorer import EssayScorer, measure_scorer, train_scorer
from essay_scoring.scoring.files import SavedScorer, score_to_files
from essay_scoring.scoring.marker_files import write_marker_sheets
from essay_scoring.scoring.settings import PREDICTIONS, ScoringSettings
from essay_scoring.training.identity import experiment_name, experiment_settings
from essay_scoring.training.learner import Learner
from essay_scoring.training.recipe import Recipe

logger = logging.getLogger(__name__)

CACHED_SHARE = 0.01  # of the time that reading the essays takes


@dataclass
class Run:
    split: Split
    folder: RunFolder
    result: RunResult | None = None  # once it is finished


class Experiment:
    """All the folders are checked before the first run starts."""

    def __init__(
        self,
        corpus: Corpus,
        splits: list[Split],
        recipe: Recipe,
        data: DataSettings,
        output: RunSettings,
        upload: UploadSettings | None = None,
        encoder: Encoder | None = None,
    ) -> None:
        self.corpus, self.data, self.output, self.upload = corpus, data, output, upload or UploadSettings()
        self.keeps_weights = output.do_train and (data.fold != "all" or output.keep_weights)
        self.learner = Learner(recipe, corpus, data.trait_range, self.keeps_weights or not output.do_train, encoder)
        self.settings = experiment_settings(self.learner, data, output.do_train)
        self.earlier_settings = [x for x in earlier_settings(self.learner, data, output) if x != self.settings]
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
            and not (corpus.is_divided or data.folds_dir or data.unseen_prompt)
        )

    def _run(self, split: Split) -> Run:
        folder = self._folder_for(split, self.settings)
        if self.output.overwrite_output_dir:
            return Run(split, folder)
        return self._finished_by_earlier_release(split) or self._on_grown_sheet(split, folder) or Run(split, folder)

    def _finished_by_earlier_release(self, split: Split) -> Run | None:
        """It stays finished, on the split that it had."""
        for settings in self.earlier_settings:
            folder = self._folder_for(split, settings)
            if folder.holds_this_run() and self._finished(folder, split):
                logger.warning(
                    f"An earlier release finished {folder.path}, with other defaults. To train it as this release "
                    "does, give `overwrite_output_dir`."
                )
                # The first release had only held-out parts.
                if isinstance(split, LeaveOneOutSplit) and "model_format" not in settings:
                    held_out = make_splits(self.corpus, self.data, self.learner.recipe.split_seed)
                    split = next(other for other in held_out if other.place == split.place)
                return Run(split, folder)
        return None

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

    def _folder_for(self, split: Split, settings: dict[str, Any]) -> RunFolder:
        path = Path(self.output.output_dir or RUNS / experiment_name(settings, self.corpus))
        if not self.output.output_dir or self.data.several_prompts or self.data.fold == "all":
            name = f"{slug(split.prompt)}-alone" if "pooled" in split.place else slug(split.prompt)
            path = path / f"prompt-{name}" / f"fold-{split.fold}"
        if path.resolve() == Path(self.learner.recipe.encoder).resolve():
            raise InputError(f"{path} holds the model that this run reads.", hint="Choose another `output_dir`.")
        return RunFolder(path, split.place | settings, self.output.overwrite_output_dir)

    def _finished(self, folder: RunFolder, split: Split) -> RunResult | None:
        return folder.finished([name for name in self.output.measured_parts if name in split.parts], self.keeps_weights)

    def _look(self, run: Run) -> None:
        run.result = on_main_process(lambda: self._finished(run.folder, run.split))

    def _work_left(self, run: Run) -> float:
        """In characters to read."""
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
    def working_on(self, run: Run) -> Iterator[None]:
        """Hold the run's folder, and give it a run of its own in any tracker."""
        args, self.started = self.learner.args, time.monotonic()
        name = args.run_name or self.name
        if len(self.runs) > 1 or not args.run_name:
            name += f"-prompt-{slug(run.split.prompt)}-fold-{run.split.fold}"
        with run.folder.claimed(), tracked(args, name, run.folder.path):
            yield

    def train(self, run: Run) -> EssayScorer:
        """Train a scorer, or without `do_train` take the saved one, and measure it. Its `result` has the figures."""
        for warning in run.split.warnings():
            logger.warning(warning)
        learner, parts = self.learner, self.output.measured_parts
        if self.output.do_train:
            return train_scorer(learner, run.split, self.settings, parts, run.folder.checkpoints)
        learner.check_saved_start(run.split)
        model = learner.encoder.loaded.to(learner.args.device)
        scorer = EssayScorer(model, learner.encoder.tokenizer, learner.recipe.precision, backend=learner.recipe.backend)
        scorer.result = measure_scorer(scorer, self.corpus, run.split, self.settings, parts)
        return scorer

    def save(self, run: Run, scorer: EssayScorer) -> None:
        result = scorer.result
        assert result
        result.details |= {"arguments": self.output.asked, "seconds": round(time.monotonic() - self.started, 1)}
        if not self.learner.recipe.trains_encoder:
            log_figures(self.learner.args, scorer.model, result)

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
            on_main_process(lambda: export_onnx(self.scorer_of(run), run.folder.path / ONNX))
        if self.upload.push_to_hub:
            on_main_process(lambda: push_model(run.folder.path, self._repository(run), self.upload))

    def _repository(self, run: Run) -> str:
        return repository_name(self.upload, self.name, run.split.prompt, run.split.fold, alone=len(self.runs) == 1)

    def score(self, essays: UnscoredEssays, scoring: ScoringSettings) -> None:
        """With the scorer of each prompt's run."""
        scorers = {}
        for run in self.runs:
            has_read_them = not isinstance(run.split, HeldOutSplit)
            saved = SavedScorer(self.scorer_of(run), run.split.parts.get("train"), has_read_them)
            saved.markers = run.result.markers if run.result else []
            scorers[prompt_of(run.split.place)] = saved
        score_to_files(essays, scorers, self.learner.recipe, scoring, self.scores_file(scoring))

    def scores_file(self, scoring: ScoringSettings) -> Path:
        folder = self.path if self.data.several_prompts else self.runs[0].folder.path
        return Path(scoring.predictions_file or folder / PREDICTIONS)

    @property
    def results(self) -> list[RunResult]:
        return [run.result for run in self.runs if run.result]

    def _report(self, run: Run) -> None:
        """On this run and, after a prompt's last fold, on all its folds together."""
        # Raters and groups do not identify a run, so a finished run can get a fuller report without training again.
        if not (run.result and run.result.figures):
            return
        if self.corpus.has_markers and self.output.do_train:
            write_marker_sheets(self.corpus, run.split, run.result.markers, run.folder.path)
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
