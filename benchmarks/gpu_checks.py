"""The checks that need a GPU: the paper's recipe beside Table 7, finetune, bf16 against fp32, and speed.

python -m benchmarks.gpu_checks --prompts 4 1

For a machine that cannot download, or that is lent for minutes at a time, pack a folder first and take it there:

python -m benchmarks.gpu_checks --pack gpu-files --data_file training_set_rel3.tsv --folds_dir folds
python -m benchmarks.gpu_checks --folder gpu-files --minutes 9 --prompts 4 1

Repeat the command to resume. --use_cpu runs the same steps without a GPU, slowly.
"""

import io
import multiprocessing
import signal
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import numpy as np
import torch

from benchmarks import gpu_folder
from benchmarks.speed import stock_tools
from benchmarks.study import command, finished, own_flags, started
from essay_scoring import EssayScorer
from essay_scoring.data import asap
from essay_scoring.errors import InputError
from essay_scoring.evaluation.statistics import kappa
from essay_scoring.files import digest
from essay_scoring.runs.experiment import Experiment
from essay_scoring.runs.settings import RUNS
from essay_scoring.runs.summary import summary
from essay_scoring.runs.tables import markdown_table

WORK = RUNS / "gpu-checks"
PRECISION_COLUMNS = ["bf16 against fp32", "QWK in fp32", "QWK in bf16", "same score", "largest move, of the scale"]


def compare_precisions(experiment: Experiment) -> list[str]:
    """Score a finished run's test essays with its saved model, both ways."""
    run = experiment.runs[0]
    split, test = run.split, run.split.parts["test"]
    both = [EssayScorer.load(run.folder.path, precision).score(test["text"][:]) for precision in ("fp32", "bf16")]
    rounded, continuous = (
        np.array([[score[name] for score in scores] for scores in both])
        for name in ("predicted_score", "continuous_score")
    )
    return [
        f"{experiment.learner.recipe.name}, prompt {split.prompt}",
        *(f"{kappa(np.array(test['score'][:]), scores):.4f}" for scores in rounded),
        f"{np.mean(rounded[0] == rounded[1]):.1%}",
        f"{np.ptp(continuous, axis=0).max() / (split.scale.score_max - split.scale.score_min):.2%}",
    ]


def accuracy(flags: list[str], prompts: list[str], epochs: str | None) -> str:
    results, precisions = [], [PRECISION_COLUMNS]
    for prompt in prompts:
        for recipe in ("frozen", "finetune", "paper"):
            shorter = ["--num_train_epochs", epochs] if epochs and recipe != "frozen" else []
            experiment = finished(started([*flags, "--recipe", recipe, "--prompt", prompt, *shorter]))
            results += experiment.results
            precisions.append(compare_precisions(experiment))
    return "\n\n".join([*(table.markdown() for table in summary(results)), markdown_table(precisions)])


def timing(flags: list[str], part: str) -> str:
    """A race cannot go on from its middle, so each is kept once it is whole."""
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else None
    path = WORK / f"{part}-{digest([flags, device])[:8]}.md"
    if not path.exists():
        with redirect_stdout(io.StringIO()) as printed:
            stock_tools.main([*flags, "--parts", part])
        WORK.mkdir(parents=True, exist_ok=True)
        path.write_text(printed.getvalue(), "utf-8")
    return path.read_text("utf-8")


@contextmanager
def stopping_after(minutes: float | None) -> Iterator[None]:
    """Stop as Ctrl-C would, which leaves every run ready to resume."""

    def stop(*_: object) -> None:
        for racer in multiprocessing.active_children():
            racer.terminate()
        raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, 60 * (minutes or 0))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def main(argv: list[str]) -> None:
    parser = own_flags(__doc__)
    parser.add_argument("--epochs", help="For a shorter check. Default: each recipe's own.")
    parser.add_argument("--minutes", type=float, help="Stop after this long, with exit status 130 if work is left.")
    parser.add_argument("--pack", type=Path, help="Only write this folder. It needs no GPU.")
    parser.add_argument("--small_encoder", default=gpu_folder.SMALL_ENCODER, help="The one that --pack gives whole.")
    parser.add_argument("--folder", type=Path, help="Train its small encoder, and time the other on random weights.")
    own, rest = parser.parse_known_args(argv)
    args = started(rest)
    if own.pack:
        gpu_folder.pack(own.pack, args.data, own.small_encoder, args.recipe.encoder)
        return
    if not (torch.accelerator.is_available() or args.recipe.trainer.get("use_cpu")):
        raise InputError("There is no GPU. Add --use_cpu to run the same steps without one.")

    with stopping_after(own.minutes):
        for_training, for_timing = gpu_folder.unpack(own.folder, WORK) if own.folder else ([], [])
        for part in ("training", "scoring"):
            print(timing([*rest, *for_timing], part), flush=True)
        print(accuracy([*rest, *for_training], own.prompts or list(asap.SCALES), own.epochs))


if __name__ == "__main__":
    command(main)
