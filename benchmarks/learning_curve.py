"""How many essays must be marked: the frozen recipe on random subsets of the training essays.

python -m benchmarks.learning_curve --plot docs/learning-curve.svg
"""

import dataclasses
from pathlib import Path

import numpy as np
from datasets import DatasetDict

from benchmarks.frozen_methods import FROZEN, Frozen
from benchmarks.plots import line_plot
from benchmarks.study import Method, Scored, Study, command, own_flags
from essay_scoring.data.splits import Split
from essay_scoring.training.baseline import length_baseline

SIZES = (25, 50, 100, 200, 400)


def on_fewer(method: Method, size: int, seed: int) -> Method:
    """Each subset holds the smaller ones."""

    def fit(split: Split) -> Scored:
        train = split.parts["train"]
        kept = train.select(np.random.default_rng([seed, split.fold]).permutation(len(train))[:size])
        return method(dataclasses.replace(split, parts=DatasetDict({**split.parts, "train": kept})))

    return fit


def main(argv: list[str]) -> None:
    parser = own_flags(__doc__)
    parser.add_argument("--plot", type=Path, help="Default: in the study's folder.")
    own, rest = parser.parse_known_args(argv)
    study = Study(rest, own.prompts)
    trained = [len(split.parts["train"]) for split in study.splits]
    whole: dict[str, Method] = {FROZEN: Frozen(study), "length alone": lambda x: length_baseline(x, "test")}
    labels = {
        name: {
            **{size: f"{name}, {size} essays" for size in SIZES if size < min(trained)},
            round(np.mean(trained)): name,
        }
        for name in whole
    }
    seed = study.args.recipe.seed
    fewer = {
        label: on_fewer(whole[name], size, seed)
        for name in whole
        for size, label in reversed(labels[name].items())
        if label != name
    }
    study.run(whole | fewer)
    print(study.table(labels[FROZEN].values(), FROZEN))
    lines = {
        name.replace(FROZEN, "--recipe frozen"): {size: study.figure(label) for size, label in by_size.items()}
        for name, by_size in labels.items()
    }
    path = own.plot or study.folder / "learning-curve.svg"
    line_plot(path, lines, "Training essays for a prompt", "Mean test QWK", True, ticks=list(labels[FROZEN]))  # type: ignore[arg-type]


if __name__ == "__main__":
    command(main)
