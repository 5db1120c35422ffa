"""Intervals and flags on real test essays, then on gamed ones. It takes run_aes.py's flags, and needs several prompts.

python -m benchmarks.safeguards --prompt all --fold all

The gamed essays are made from the first fold's test essays.
"""

from collections import defaultdict
from random import Random
from statistics import fmean

from benchmarks.study import command, finished, started
from benchmarks.tricks import TRICKS
from essay_scoring import EssayScorer
from essay_scoring.errors import InputError
from essay_scoring.runs.experiment import Experiment
from essay_scoring.runs.printing import markdown_table
from essay_scoring.runs.results import RunResult

SCORED = 5  # essays of each prompt and trick that go through the encoder. Flags need no encoder, and cover them all.
FIGURES = {
    "QWK": ("qwk", ".3f"),
    "Scores in their interval": ("interval_coverage", ".1%"),
    "Mean width": ("interval_width", ".2f"),
    "Flagged": ("flagged", ".1%"),
}


def real_essays(results: list[RunResult]) -> str:
    by_prompt = defaultdict(list)
    for run in results:
        by_prompt[run.prompt].append(run)
    rows = [
        [title, *(format(fmean(run.figures["test"][name] for run in runs), style) for runs in by_prompt.values())]
        for title, (name, style) in FIGURES.items()
    ]
    return markdown_table([["Prompt", *by_prompt], *rows])


def gamed_essays(experiment: Experiment) -> str:
    splits, flagged, moves = [run.split for run in experiment.runs], defaultdict(list), defaultdict(list)
    for run in experiment.runs:
        split, scorer = run.split, EssayScorer.load(run.folder.path)
        model, tokenizer = scorer.model, scorer.tokenizer
        rng, real = Random(experiment.learner.recipe.seed), split.parts["test"]["text"][:]
        rng.shuffle(real)
        others = [text for other in splits if other is not split for text in other.parts["test"]["text"][:]]
        before = fmean(score["continuous_score"] for score in model.score(real[:SCORED], tokenizer))
        for name, trick in TRICKS.items():
            gamed = [trick(text, others, rng) for text in real]
            flags = [model.screen.flags(essay, model.config.flag_limits) for essay in model.encode(gamed, tokenizer)]
            flagged[name].append(fmean(map(bool, flags)))
            after = fmean(score["continuous_score"] for score in model.score(gamed[:SCORED], tokenizer))
            moves[name].append((after - before) / (split.scale.score_max - split.scale.score_min))
    rows = [
        [name, *(f"{share:.0%}" for share in shares), f"{fmean(shares):.1%}", f"{fmean(moves[name]):+.0%}"]
        for name, shares in flagged.items()
    ]
    return markdown_table([["Flagged, by prompt", *(split.prompt for split in splits), "mean", "score moves"], *rows])


def main(argv: list[str]) -> None:
    flags = ["--recipe", "frozen", *argv]
    args = started(flags)
    # Only the first fold keeps its weights.
    first_fold = finished(started([*flags, "--fold", "0"]) if args.data.fold == "all" else args)
    if len(first_fold.runs) < 2:
        raise InputError("An essay from another prompt needs data with several prompts, and --prompt all.")
    print(real_essays(finished(args).results), gamed_essays(first_fold), sep="\n\n")


if __name__ == "__main__":
    command(main)
