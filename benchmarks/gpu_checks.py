"""The checks that need a GPU: the paper's recipe beside Table 7, finetune, bf16 against fp32, and speed.

python -m benchmarks.gpu_checks --prompts 4 1

Repeat the command to resume. --use_cpu runs the same steps without a GPU, slowly.
"""

import numpy as np

from benchmarks import speed
from benchmarks.study import command, own_flags
from essay_scoring import asap
from essay_scoring.command_line import Arguments, parse_arguments
from essay_scoring.corpus import load_corpus
from essay_scoring.errors import InputError
from essay_scoring.models import load_scorer, load_tokenizer
from essay_scoring.report.statistics import kappa
from essay_scoring.run_folder import RunFolder, experiment_settings
from essay_scoring.runtime import set_up
from essay_scoring.splits import make_splits
from essay_scoring.summary import markdown_table, summary
from run_aes import run_all

PRECISION_COLUMNS = ["bf16 against fp32", "QWK in fp32", "QWK in bf16", "same score", "largest move, of the scale"]


def compare_precisions(args: Arguments) -> list[str]:
    """Score a finished run's test essays with its saved model, both ways."""
    corpus = load_corpus(args.data)
    split = make_splits(corpus, args.data, args.split_seed)[0]
    source, test = str(RunFolder(args, corpus, experiment_settings(args, corpus), split).path), split.parts["test"]
    model, tokenizer = load_scorer(source).to(args.training.device), load_tokenizer(source)  # type: ignore[arg-type]
    both = [model.score(test["text"][:], tokenizer, precision) for precision in ("fp32", "bf16")]
    rounded, continuous = (
        np.array([[score[name] for score in scores] for scores in both])
        for name in ("predicted_score", "continuous_score")
    )
    return [
        f"{args.model.recipe}, prompt {split.prompt}",
        *(f"{kappa(np.array(test['score'][:]), scores):.4f}" for scores in rounded),
        f"{np.mean(rounded[0] == rounded[1]):.1%}",
        f"{np.ptp(continuous, axis=0).max() / (split.scale.high - split.scale.low):.2%}",
    ]


def main(argv: list[str]) -> None:
    parser = own_flags(__doc__)
    parser.add_argument("--epochs", help="For a shorter check. Default: each recipe's own.")
    own, rest = parser.parse_known_args(argv)
    given = parse_arguments(rest)
    if given.training.device.type == "cpu" and not given.given.get("use_cpu"):
        raise InputError("There is no GPU. Add --use_cpu to run the same steps without one.")
    set_up(given.training, given.run.num_threads)
    results, precisions = [], [PRECISION_COLUMNS]
    for prompt in own.prompts or asap.SCALES:
        for recipe in ("paper", "finetune", "frozen"):
            epochs = ["--num_train_epochs", own.epochs] if own.epochs and recipe != "frozen" else []
            args = parse_arguments([*rest, "--recipe", recipe, "--prompt", prompt, *epochs])
            results += run_all(args)
            precisions.append(compare_precisions(args))
    print(summary(results), markdown_table(precisions), "", sep="\n\n", flush=True)
    speed.main([*rest, "--parts", "training", "scoring"])


if __name__ == "__main__":
    command(main)
