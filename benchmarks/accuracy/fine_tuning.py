"""What tuning the encoder gains over the frozen recipe, on the same test essays.

python -m benchmarks.accuracy.fine_tuning --model_name_or_path sentence-transformers/all-MiniLM-L6-v2 --prompts 3 4 5 6

Both are ordinary runs of run_aes.py, by default `finetune` on fold 0. Repeat the command to resume.
"""

import dataclasses
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from benchmarks.study import command, own_flags, started, trained_runs
from essay_scoring.cli.commands import Train
from essay_scoring.data import asap
from essay_scoring.data.corpus import Corpus, load_corpus
from essay_scoring.data.splits import Split
from essay_scoring.data.splitting import make_splits
from essay_scoring.errors import InputError, some
from essay_scoring.evaluation.statistics import correlation, interval, kappa, resampled
from essay_scoring.runs.tables import markdown_table
from essay_scoring.training.recipe import Recipe
from essay_scoring.training.run_result import RunResult

ASAP_FOLDS = 5 * len(asap.SCALES)


class PairedFold(NamedTuple):
    frozen: RunResult
    tuned: RunResult


def frozen_beside(recipe: Recipe) -> Recipe:
    shared = {"encoder": recipe.encoder, "precision": recipe.precision, "data_seed": recipe.data_seed}
    return Recipe.frozen(**shared, use_cpu=True) if recipe.trainer.get("use_cpu") else Recipe.frozen(**shared)


def run_pair(args: Train, corpus: Corpus, split: Split) -> PairedFold:
    results = []
    for recipe in (frozen_beside(args.recipe), args.recipe):
        results += trained_runs(dataclasses.replace(args, recipes=[recipe]), corpus, [split]).results
    return PairedFold(*results)


def resampled_figures(split: Split, continuous: np.ndarray, seed: int) -> np.ndarray:
    """Pearson's r and QWK, as measured and then for each resample."""
    human = np.array(split.parts["test"]["score"][:])
    r = resampled(correlation, human, continuous, seed=seed)
    qwk = resampled(kappa, human, np.array(list(map(split.scale.nearest_score, continuous))), seed=seed)
    return np.array([r, qwk])


def gain(ours: np.ndarray, theirs: np.ndarray) -> str:
    low, high = interval(ours - theirs)
    return f"{ours[0] - theirs[0]:+.3f} ({low:+.3f} to {high:+.3f})"


def table_of_gains(pairs: list[tuple[Split, PairedFold]]) -> str:
    by_prompt, folds = defaultdict(list), defaultdict(list)
    for seed, (split, pair) in enumerate(pairs):
        systems = [run.predictions_for("test").continuous for run in pair]
        systems.append(np.mean(systems, 0))  # what a second pass, through the frozen encoder, would give
        by_prompt[split.prompt].append([resampled_figures(split, scores, seed) for scores in systems])
        folds[split.prompt].append(str(split.fold))
    means = {prompt: np.mean(figures, 0) for prompt, figures in by_prompt.items()}
    if len(means) > 1:
        means["these prompts"] = np.mean(list(means.values()), 0)

    rows = [["Prompt", "folds", "frozen r (QWK)", "tuned", "gain in r", "gain in QWK", "mean of both scores"]]
    for prompt, (frozen, tuned, both) in means.items():
        cells = [f"{r[0]:.3f} ({qwk[0]:.3f})" for r, qwk in (frozen, tuned, both)]
        gains = [gain(ours, theirs) for ours, theirs in zip(tuned, frozen, strict=True)]
        rows.append([prompt, ",".join(folds[prompt]), *cells[:2], *gains, cells[2]])
    return markdown_table(rows)


def table_of_candidates(pairs: list[tuple[Split, PairedFold]]) -> str:
    """Only these figures, which are of the validation essays, may settle a setting."""
    rows = [["Prompt", "fold", "epochs", "batch", "rate", "validation r (RMSE)", "kept", "minutes", "forecast"]]
    for split, pair in pairs:
        history = pair.tuned.details
        candidates = [
            f"{name} {figures['eval_pearson']:.3f} ({figures['eval_rmse']:.3f})"
            for name, figures in history["candidates"].items()
        ]
        schedule = (f"{history['schedule'][name]:.3g}" for name in ("epochs", "batch_size", "learning_rate"))
        minutes = (f"{seconds / 60:.0f}" for seconds in (history["seconds"], history["forecast_seconds"]["total"]))
        rows.append([split.prompt, str(split.fold), *schedule, ", ".join(candidates), history["kept"], *minutes])
    return markdown_table(rows)


def main(argv: list[str]) -> None:
    own, rest = own_flags(__doc__).parse_known_args(argv)
    args = started(rest if "--pool_prompts" in rest else ["--prompt", "all", *rest])
    corpus = load_corpus(args.data)
    splits = make_splits(corpus, args.data, args.recipe.split_seed)
    if unknown := set(own.prompts or []) - {split.prompt for split in splits}:
        raise InputError(f"The data has no prompt {some(sorted(unknown))}.")

    pairs = [(x, run_pair(args, corpus, x)) for x in splits if not own.prompts or x.prompt in own.prompts]
    print(table_of_gains(pairs), table_of_candidates(pairs), sep="\n\n")
    if corpus.kind == "asap" and len(pairs) < ASAP_FOLDS:
        print(f"\nThese are {len(pairs)} of ASAP's {ASAP_FOLDS} folds, so no row can be set beside a published mean.")


if __name__ == "__main__":
    command(main)
