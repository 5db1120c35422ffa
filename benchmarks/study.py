"""What the accuracy benchmarks share: each method is run on each prompt and fold, and saved as run_aes.py saves a run.

So a study resumes, and --summarize and --compare read its folders. A method never gets a test essay's scores.
"""

import argparse
import dataclasses
import logging
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import DatasetDict
from transformers import set_seed

import run_aes
from essay_scoring.cli.arguments import parse_command
from essay_scoring.cli.commands import Train
from essay_scoring.cli.console import reporting_faults, set_up_logging, start_process
from essay_scoring.data.corpus import Corpus, load_corpus
from essay_scoring.data.splits import Split
from essay_scoring.data.splitting import make_splits
from essay_scoring.errors import InputError, some
from essay_scoring.evaluation.figures import figures, to_scores
from essay_scoring.features.encoders import Encoder
from essay_scoring.files import digest, slug
from essay_scoring.reading.scale import ScoreScale
from essay_scoring.runs.comparison import compare_systems, with_interval
from essay_scoring.runs.experiment import Experiment
from essay_scoring.runs.folder import RunFolder
from essay_scoring.runs.settings import RUNS
from essay_scoring.runs.systems import System
from essay_scoring.runs.tables import markdown_table
from essay_scoring.training.identity import experiment_settings
from essay_scoring.training.learner import Learner
from essay_scoring.training.measuring import blank_result
from essay_scoring.training.predictions import Predictions
from essay_scoring.training.recipe import Recipe
from essay_scoring.training.run_result import RESULTS, RunResult

logger = logging.getLogger("essay_scoring")

Scored = tuple[ScoreScale, Sequence[float]]  # the outputs for the test essays, and the scale that scores them
Method = Callable[[Split], Scored]


def own_flags(description: str | None) -> argparse.ArgumentParser:
    """A parser for a benchmark's own flags. The rest are run_aes.py's."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--prompts", nargs="+", help="Default: all. Other flags are those of run_aes.py.")
    return parser


def command(main: Callable[[list[str]], None]) -> None:
    sys.exit(reporting_faults(lambda: main(sys.argv[1:])))


def started(argv: list[str]) -> Train:
    """The options of run_aes.py, with logging and threads set up as it would."""
    args = parse_command(argv)
    if not isinstance(args, Train):
        raise InputError("A benchmark takes only the options of a training.")
    set_up_logging(args.process)
    start_process(args.process)
    return args


def finished(args: Train) -> Experiment:
    """The runs that run_aes.py makes with these options."""
    corpus = load_corpus(args.data)
    return trained_runs(args, corpus, make_splits(corpus, args.data, args.recipe.split_seed))


def trained_runs(args: Train, corpus: Corpus, splits: list[Split]) -> Experiment:
    experiment = Experiment(
        corpus, splits, args.recipe, args.data, args.output, scripts=[run_aes.__file__, *args.process.plugins]
    )
    run_aes.carry_out(experiment)
    return experiment


def without_test_scores(split: Split) -> Split:
    parts = DatasetDict({**split.parts, "test": split.parts["test"].select_columns(["id", "prompt", "text"])})
    return dataclasses.replace(split, parts=parts, marking_scale=split.scale)


class Study:
    """A study runs its methods, by default on every prompt and fold."""

    def __init__(self, argv: list[str], prompts: list[str] | None = None) -> None:
        named = {word.split("=")[0].replace("-", "_") for word in argv}
        defaults = ["--recipe", "frozen"]
        if "__pool_prompts" not in named:
            defaults += ["--prompt", "all"]
        if "__train_file" not in named:
            defaults += ["--fold", "all"]
        self.args = args = started([*defaults, *argv])
        self.corpus, self.encoder = load_corpus(args.data), cache(Encoder)
        splits = make_splits(self.corpus, args.data, args.recipe.split_seed)
        if unknown := set(prompts or []) - {split.prompt for split in splits}:
            raise InputError(f"The data has no prompt {some(sorted(unknown))}.")
        self.splits = [split for split in splits if not prompts or split.prompt in prompts]
        if "test" not in self.splits[0].parts:
            raise InputError("A benchmark needs test essays. Give --test_file.")
        self.settings = experiment_settings(self.learner(args.recipe), args.data)
        self.folder = (
            Path(args.output.output_dir or RUNS) / f"study-{slug(self.corpus.name)}-{digest(self.settings)[:8]}"
        )

    def learner(self, recipe: Recipe) -> Learner:
        return Learner(recipe, self.corpus, saves=False)

    @property
    def prompts(self) -> list[str]:
        return list(dict.fromkeys(split.prompt for split in self.splits))

    def _run_folder(self, label: str, split: Split) -> Path:
        return self.folder / slug(label) / f"prompt-{slug(split.prompt)}" / f"fold-{split.fold}"

    def run(self, methods: dict[str, Method], prompts: Iterable[str] | None = None) -> None:
        """A label names one method in every study, so studies share the runs that they have in common."""
        for split in self.splits:
            if prompts and split.prompt not in prompts:
                continue
            for label, method in methods.items():
                if self.args.output.overwrite_output_dir or not (self._run_folder(label, split) / RESULTS).exists():
                    set_seed(self.args.recipe.seed)
                    self._save(label, split, *method(without_test_scores(split)))
            logger.info(f"Prompt {split.prompt}, fold {split.fold} is done, in {self.folder}")

    def _save(self, label: str, split: Split, scale: ScoreScale, outputs: Sequence[float]) -> None:
        test, result = split.parts["test"], blank_result(self.corpus, split, {"method": label, "study": self.settings})
        result.experiment = label
        result.figures["test"] = figures(scale, outputs, test["score"][:], split.marking_scale)
        result.predictions["test"] = predictions = Predictions.of(test, *to_scores(scale, outputs))
        result.collapsed = len(set(predictions.predicted)) == 1
        with RunFolder(self._run_folder(label, split), result.settings).saving(result):
            pass

    def results(self, label: str, prompt: str | None = None) -> list[RunResult]:
        return [RunResult.read(self._run_folder(label, x)) for x in self.splits if prompt in (None, x.prompt)]

    def figure(self, label: str, name: str = "qwk", prompt: str | None = None) -> float:
        return float(np.mean([run.figures["test"][name] for run in self.results(label, prompt)]))

    def compared(self, *labels: str) -> pd.Series:
        """The last one's mean QWK, and its difference from the first."""
        return compare_systems([System.of_results(label, self.results(label)) for label in labels]).iloc[-1]

    def table(self, labels: Iterable[str], against: str | None = None, **more_columns: Callable[[str], str]) -> str:
        """Test QWK by prompt, the mean with its 95% interval and, if asked, the paired difference from one row."""
        rows = [["Method", *self.prompts, "mean", *(["difference", ""] if against else []), *more_columns]]
        for label in labels:
            mean = self.compared(*dict.fromkeys([against or label, label]))
            paired = ["", ""] if against else []
            if "verdict" in mean:
                paired = [with_interval(mean, "difference"), mean.verdict]
            by_prompt = (f"{self.figure(label, prompt=prompt):.3f}" for prompt in self.prompts)
            rows.append([label, *by_prompt, with_interval(mean), *paired, *(f(label) for f in more_columns.values())])
        return markdown_table(rows)
