"""What the accuracy benchmarks share: each method is run on each prompt and fold, and saved as run_aes.py saves a run.

So a study resumes, and --summarize and --compare read its folders. A method never gets a test essay's scores.
"""

import argparse
import dataclasses
import logging
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from datasets import DatasetDict
from transformers import set_seed

from essay_scoring.command_line import parse_arguments
from essay_scoring.comparison import load_runs, mean_of_prompts, resampled_qwks, verdict, with_interval
from essay_scoring.corpus import load_corpus
from essay_scoring.errors import InputError, some
from essay_scoring.evaluation import to_scores
from essay_scoring.files import write_json
from essay_scoring.metrics import agreement
from essay_scoring.part_predictions import write_predictions
from essay_scoring.run_folder import (
    FORMAT_VERSION,
    IDENTITY,
    PART_PREDICTIONS,
    RESULTS,
    RUNS,
    experiment_settings,
    read_json,
    slug,
)
from essay_scoring.runtime import set_up
from essay_scoring.splits import Split, digest, make_splits
from essay_scoring.summary import markdown_table
from modeling_aes import ScoreScale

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
    try:
        main(sys.argv[1:])
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("Stopped. Repeat the command to resume.")


def without_test_scores(split: Split) -> Split:
    parts = DatasetDict({**split.parts, "test": split.parts["test"].select_columns(["id", "prompt", "text"])})
    return dataclasses.replace(split, parts=parts, marking_scale=split.scale)


class Study:
    """By default, on every prompt and fold."""

    def __init__(self, argv: list[str], prompts: list[str] | None = None) -> None:
        named = {word.split("=")[0].replace("-", "_") for word in argv}
        defaults = ["--recipe", "frozen"] + ["--prompt", "all"] * ("__pool_prompts" not in named)
        defaults += ["--fold", "all"] * ("__train_file" not in named)
        self.args = args = parse_arguments([*defaults, *argv])
        set_up(args.training, args.run.num_threads)
        self.corpus = load_corpus(args.data)
        if self.corpus.kind == "sample" and "__prompt" not in named:
            args.data.prompt = None  # it has one prompt, and refuses to stand in for all
        self.splits = make_splits(self.corpus, args.data, args.split_seed)
        if unknown := set(prompts or []) - {split.prompt for split in self.splits}:
            raise InputError(f"The data has no prompt {some(sorted(unknown))}.")
        self.splits = [split for split in self.splits if not prompts or split.prompt in prompts]
        if "test" not in self.splits[0].parts:
            raise InputError("A benchmark needs test essays. Give --test_file.")
        self.settings = experiment_settings(args, self.corpus)
        name = f"study-{slug(self.corpus.name)}-{digest(self.settings)[:8]}"
        self.folder = Path(args.given.get("output_dir") or RUNS) / name

    @property
    def prompts(self) -> list[str]:
        return list(dict.fromkeys(split.prompt for split in self.splits))

    def _run_folder(self, label: str, split: Split) -> Path:
        return self.folder / slug(label) / f"prompt-{slug(split.prompt)}" / f"fold-{split.fold}"

    def run(self, methods: dict[str, Method], prompts: Iterable[str] | None = None) -> None:
        """A label names one method in every study, so studies share the runs that they have in common."""
        for split in (split for split in self.splits if split.prompt in (prompts or self.prompts)):
            for label, method in methods.items():
                folder = self._run_folder(label, split)
                if self.args.run.overwrite_output_dir or not (folder / RESULTS).exists():
                    set_seed(self.args.training.seed)
                    self._save(label, split, method(without_test_scores(split)), folder)
            logger.info(f"Prompt {split.prompt}, fold {split.fold} is done, in {self.folder}")

    def _save(self, label: str, split: Split, scored: Scored, folder: Path) -> None:
        test, corpus = split.parts["test"], self.corpus
        scores, plain = (to_scores(*scored, calibrated) for calibrated in (True, False))
        write_predictions(folder / PART_PREDICTIONS["test"], test, *scores)
        identity = {"format_version": FORMAT_VERSION, "settings": {"method": label, "study": self.settings}}
        write_json(folder / IDENTITY, identity)
        results = {
            "experiment": label,
            "prompt": split.prompt,
            "fold": split.fold,
            "data": {"name": corpus.name, "kind": corpus.kind, "sha256": corpus.checksums},
            "split": {"sha256": split.sha256, "essays": {name: len(part) for name, part in split.parts.items()}},
            "test_qwk": agreement(test["score"][:], *scores, split.marking_scale)["qwk"],
            "test_qwk_uncalibrated": agreement(test["score"][:], *plain, split.marking_scale)["qwk"],
            "collapsed": len(set(scores[0])) == 1,
        }
        write_json(folder / RESULTS, identity | results)

    def qwks(self, label: str) -> dict[str, np.ndarray]:
        """By prompt: the test QWK, then that of each resample."""
        wanted = {(split.prompt, split.fold) for split in self.splits}
        return resampled_qwks({key: run for key, run in load_runs(self.folder / slug(label)).items() if key in wanted})

    def figure(self, label: str, name: str = "test_qwk", prompt: str | None = None) -> float:
        splits = [split for split in self.splits if prompt in (None, split.prompt)]
        return float(np.mean([read_json(self._run_folder(label, split) / RESULTS)[name] for split in splits]))

    def table(self, labels: Iterable[str], against: str | None = None, **more_columns: Callable[[str], str]) -> str:
        """Test QWK by prompt, the mean with its 95% interval and, if asked, the paired difference from one row."""
        base = mean_of_prompts(self.qwks(against)) if against else None
        rows = [["Method", *self.prompts, "mean", *(["difference", ""] if against else []), *more_columns]]
        for label in labels:
            qwks = self.qwks(label)
            mean, paired = mean_of_prompts(qwks), ["", ""] * bool(against)
            if base is not None and label != against:
                paired = [with_interval(mean - base, "+"), verdict(mean - base)]
            by_prompt = (f"{qwks[prompt][0]:.3f}" for prompt in self.prompts)
            rows.append([label, *by_prompt, with_interval(mean), *paired, *(f(label) for f in more_columns.values())])
        return markdown_table(rows)
