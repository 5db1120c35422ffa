"""One recipe on each of a corpus's splits, with a folder for each run. Repeating it finishes what is left."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from essay_scoring.data.corpus import Corpus, check_grades, check_scores
from essay_scoring.data.grown_sheet import as_before, parts_by_key
from essay_scoring.data.settings import DataSettings
from essay_scoring.data.splits import HeldOutSplit, LeaveOneOutSplit, Split
from essay_scoring.data.splitting import make_splits
from essay_scoring.errors import InputError
from essay_scoring.features.encoders import Encoder
from essay_scoring.features.runtime import on_main_process
from essay_scoring.files import slug, write_json
from essay_scoring.progress import progress_of
from essay_scoring.runs.card import save_with_card
from essay_scoring.runs.folder import REPLACED, RunFolder
from essay_scoring.runs.hub import push_model, repository_name
from essay_scoring.runs.identity import earlier_settings, experiment_name, experiment_settings
from essay_scoring.runs.measuring import measure
from essay_scoring.runs.onnx_export import check_onnx_installed, export_onnx
from essay_scoring.runs.pile import Pile
from essay_scoring.runs.report import write_report
from essay_scoring.runs.results import RunResult
from essay_scoring.runs.scoring import Source, score_pile
from essay_scoring.runs.settings import ONNX, PARTS, PREDICTIONS, REPORT, RUNS, RunSettings, UploadSettings
from essay_scoring.runs.tracking import log_figures, tracked
from essay_scoring.training.learner import Learner, Trained
from essay_scoring.training.recipe import Recipe

logger = logging.getLogger(__name__)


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
        if output.export_onnx:
            check_onnx_installed()

    def _on_saved_scale(self, split: Split) -> Split:
        scale = self.learner.encoder.loaded.config.scale.with_calibration()
        check_grades(self.corpus, self.learner.encoder.loaded.config.grades)
        for part in split.parts.values():
            check_scores(part, scale)
        return replace(split, scale=scale, marking_scale=scale)

    @property
    def _can_grow(self) -> bool:
        """Whether the essays are a user's own sheet, to which marks may be added."""
        data, corpus = self.data, self.corpus
        return (
            self.output.do_train
            and corpus.kind == "other"
            and not (corpus.is_divided or data.folds_dir or data.unseen_prompt)
        )

    def _parts(self, split: Split) -> dict[str, str]:
        return parts_by_key(split, self.corpus)

    def _run(self, split: Split) -> Run:
        """A run that the same command finished under an earlier release stays finished, on the split that it had."""
        recipe, folder = self.learner.recipe, self._folder_for(split, self.settings)
        if self.output.overwrite_output_dir:
            return Run(split, folder)
        for settings in self.earlier_settings:
            earlier = self._folder_for(split, settings)
            if earlier.holds_this_run() and self._finished(earlier, split):
                logger.warning(
                    f"An earlier release finished {earlier.path}, with other defaults. To train it as this release "
                    "does, give `overwrite_output_dir`."
                )
                folds = (
                    make_splits(self.corpus, self.data, recipe.split_seed)
                    if isinstance(split, LeaveOneOutSplit)
                    else [split]
                )
                return Run(next(fold for fold in folds if fold.place == split.place), earlier)
        if self._can_grow:
            # With no folder named, the run on the shorter sheet has another name, and stays as it is.
            siblings = RUNS.glob(f"{self.name[:-8]}*/{folder.path.parent.name}/{folder.path.name}")
            others = [] if self.output.output_dir else sorted(siblings, key=lambda path: -path.stat().st_mtime)
            for path in [folder.path, *others]:
                before = replace(folder, path=path).earlier_parts()
                if before and 2 * len(before.keys() & self._parts(split).keys()) >= len(before):
                    if set(before.values()) == {"test"} and "fold" in self.output.asked:
                        continue
                    return Run(as_before(split, self.corpus, self.data, before), replace(folder, grows=True))
        return Run(split, folder)

    def _folder_for(self, split: Split, settings: dict[str, Any]) -> RunFolder:
        path = Path(self.output.output_dir or RUNS / experiment_name(settings, self.corpus))
        if not self.output.output_dir or self.data.several_prompts or self.data.fold == "all":
            name = slug(split.prompt) + "-alone" * ("pooled" in split.place)
            path = path / f"prompt-{name}" / f"fold-{split.fold}"
        if path.resolve() == Path(self.learner.recipe.encoder).resolve():
            raise InputError(f"{path} holds the model that this run reads.", hint="Choose another `output_dir`.")
        return RunFolder(path, split.place | settings, self.output.overwrite_output_dir)

    def _finished(self, folder: RunFolder, split: Split) -> RunResult | None:
        return folder.finished([name for name in self.output.measured_parts if name in split.parts], self.keeps_weights)

    def _look(self, run: Run) -> None:
        run.result = on_main_process(lambda: self._finished(run.folder, run.split))

    def __iter__(self) -> Iterator[Run]:
        """Each run in turn, to be finished by the caller unless it has a result. Its report is then written."""
        cheap = not self.learner.recipe.trains_encoder  # folds after the first find their essays in the cache
        work = [
            0
            if run.result
            else sum(map(len, run.split.parts["train"]["text"][:] if "train" in run.split.parts else "1"))
            / (100 if cheap and run.split.fold else 1)
            for run in self.runs
        ]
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
            on_main_process(lambda run=run: self._report(run))  # type: ignore[misc]
        for run in self.runs:
            (run.folder.path / REPLACED).unlink(missing_ok=True)

    @contextmanager
    def working_on(self, run: Run) -> Iterator[None]:
        """Hold the run's folder, and give it a run of its own in any tracker."""
        args, self.started = self.learner.args, time.monotonic()
        place = f"-prompt-{slug(run.split.prompt)}-fold-{run.split.fold}" * (len(self.runs) > 1 or not args.run_name)
        with run.folder.claimed(), tracked(args, (args.run_name or self.name) + place, run.folder.path):
            yield

    def train(self, run: Run) -> Trained:
        """Or, without `do_train`, take the saved scorer as it is."""
        for warning in run.split.warnings():
            logger.warning(warning)
        if not self.output.do_train:
            return self.learner.as_saved(run.split)
        return self.learner.train(run.split, run.folder.checkpoints)

    def evaluate(self, run: Run, trained: Trained) -> RunResult:
        result = measure(trained, self.corpus, run.split, self.settings, self.output.measured_parts)
        result.details |= {"arguments": self.output.asked, "seconds": round(time.monotonic() - self.started, 1)}
        if not self.learner.recipe.trains_encoder:
            log_figures(self.learner.args, trained, result)
        return result

    def save(self, run: Run, trained: Trained, result: RunResult) -> None:
        def write() -> None:
            with run.folder.saving(result) as stage:
                if self._can_grow:
                    write_json(stage / PARTS, {"format_version": 1, "parts": self._parts(run.split)})
                if self.keeps_weights:
                    save_with_card(trained.model, trained.tokenizer, result, stage)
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

    def score(self, pile: Pile) -> None:
        folder = self.path if self.data.several_prompts else self.runs[0].folder.path
        sources = (
            Source(self.scorer_of(x), x.split.parts.get("train"), not isinstance(x.split, HeldOutSplit))
            for x in self.runs
        )
        scorers = dict(zip(pile.rows_by_prompt, sources, strict=True))
        score_pile(
            pile, scorers, self.learner.recipe, self.output, Path(self.output.predictions_file or folder / PREDICTIONS)
        )

    @property
    def results(self) -> list[RunResult]:
        return [run.result for run in self.runs if run.result]

    def _report(self, run: Run) -> None:
        """On this run and, after a prompt's last fold, on all its folds together."""
        # Raters and groups do not identify a run, so a finished run can get a fuller report without training again.
        if not (run.result and run.result.figures):
            return
        wanted = not (run.folder.path / REPORT).exists() or self.data.rater_columns or self.data.group_columns
        reports = {run.folder.path: [run]} if wanted else {}
        folds = [other for other in self.runs if other.split.prompt == run.split.prompt]
        if len(folds) > 1 and folds[-1] is run:
            reports[run.folder.path.parent] = folds
        for folder, runs in reports.items():
            write_report(folder / REPORT, [(x.split, x.result) for x in runs if x.result], self.corpus)
