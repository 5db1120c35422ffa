"""The checks that need a GPU: the paper's recipe beside Table 7, finetune, bf16 against fp32, and speed.

python -m benchmarks.gpu_checks --prompts 4 1

Repeat the command to resume. --use_cpu runs the same steps without a GPU, slowly.
"""

import numpy as np
import torch

from benchmarks import speed
from benchmarks.study import command, finished, own_flags, started
from essay_scoring import EssayScorer
from essay_scoring.data import asap
from essay_scoring.errors import InputError
from essay_scoring.evaluation.statistics import kappa
from essay_scoring.runs.experiment import Experiment
from essay_scoring.runs.printing import markdown_table
from essay_scoring.runs.summary import summary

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


def main(argv: list[str]) -> None:
    parser = own_flags(__doc__)
    parser.add_argument("--epochs", help="For a shorter check. Default: each recipe's own.")
    own, rest = parser.parse_known_args(argv)
    if not (torch.accelerator.is_available() or started(rest).recipe.trainer.get("use_cpu")):
        raise InputError("There is no GPU. Add --use_cpu to run the same steps without one.")
    results, precisions = [], [PRECISION_COLUMNS]
    for prompt in own.prompts or asap.SCALES:
        for recipe in ("paper", "finetune", "frozen"):
            epochs = ["--num_train_epochs", own.epochs] if own.epochs and recipe != "frozen" else []
            experiment = finished(started([*rest, "--recipe", recipe, "--prompt", prompt, *epochs]))
            results += experiment.results
            precisions.append(compare_precisions(experiment))
    print(*(table.markdown() for table in summary(results)), markdown_table(precisions), "", sep="\n\n", flush=True)
    speed.main([*rest, "--parts", "training", "scoring"])


if __name__ == "__main__":
    command(main)
