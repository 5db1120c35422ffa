"""Intervals and flags on real test essays, then on gamed ones. It takes run_aes.py's flags, and needs several prompts.

python -m benchmarks.safeguards --prompt all --fold all

The gamed essays are made from the first fold's test essays.
"""

from collections import defaultdict
from random import Random
from statistics import fmean
from typing import Any

from benchmarks.study import command
from benchmarks.tricks import TRICKS
from essay_scoring.command_line import Arguments, parse_arguments
from essay_scoring.corpus import load_corpus
from essay_scoring.errors import InputError
from essay_scoring.models import load_scorer, load_tokenizer
from essay_scoring.run_folder import RunFolder, experiment_settings
from essay_scoring.runtime import set_up
from essay_scoring.splits import make_splits
from essay_scoring.summary import markdown_table
from run_aes import run_all

SCORED = 5  # essays of each prompt and trick that go through the encoder. Flags need no encoder, and cover them all.
FIGURES = {
    "QWK": ("test_qwk", ".3f"),
    "Scores in their interval": ("test_interval_coverage", ".1%"),
    "Mean width": ("test_interval_width", ".2f"),
    "Flagged": ("test_flagged", ".1%"),
}


def real_essays(results: list[dict[str, Any]]) -> str:
    by_prompt = defaultdict(list)
    for run in results:
        by_prompt[run["prompt"]].append(run)
    rows = [
        [title, *(format(fmean(run[name] for run in runs), style) for runs in by_prompt.values())]
        for title, (name, style) in FIGURES.items()
    ]
    return markdown_table([["Prompt", *by_prompt], *rows])


def gamed_essays(args: Arguments) -> str:
    corpus = load_corpus(args.data)
    settings = experiment_settings(args, corpus)
    splits = make_splits(corpus, args.data, args.split_seed)
    splits = [split for split in splits if split.fold == splits[0].fold]
    flagged, moves = defaultdict(list), defaultdict(list)
    for split in splits:
        source = str(RunFolder(args, corpus, settings, split).path)
        model, tokenizer = load_scorer(source).to(args.training.device), load_tokenizer(source)  # type: ignore[arg-type]
        rng, real = Random(args.training.seed), split.parts["test"]["text"][:]
        rng.shuffle(real)
        others = [text for other in splits if other is not split for text in other.parts["test"]["text"][:]]
        before = fmean(score["continuous_score"] for score in model.score(real[:SCORED], tokenizer))
        for name, trick in TRICKS.items():
            gamed = [trick(text, others, rng) for text in real]
            flags = [model.screen.flags(essay, model.config.flag_limits) for essay in model.encode(gamed, tokenizer)]
            flagged[name].append(fmean(map(bool, flags)))
            after = fmean(score["continuous_score"] for score in model.score(gamed[:SCORED], tokenizer))
            moves[name].append((after - before) / (split.scale.high - split.scale.low))
    rows = [
        [name, *(f"{share:.0%}" for share in shares), f"{fmean(shares):.1%}", f"{fmean(moves[name]):+.0%}"]
        for name, shares in flagged.items()
    ]
    return markdown_table([["Flagged, by prompt", *(split.prompt for split in splits), "mean", "score moves"], *rows])


def main(argv: list[str]) -> None:
    flags = ["--recipe", "frozen", *argv]
    args = parse_arguments(flags)
    set_up(args.training, args.run.num_threads)
    # Only the first fold keeps its weights.
    first_fold = parse_arguments([*flags, "--fold", "0"]) if args.data.fold == "all" else args
    if len(run_all(first_fold)) < 2:
        raise InputError("An essay from another prompt needs data with several prompts, and --prompt all.")
    print(real_essays(run_all(args)), gamed_essays(first_fold), sep="\n\n")


if __name__ == "__main__":
    command(main)
