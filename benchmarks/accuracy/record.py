"""Attempts on the best ASAP figure. Every setting is chosen inside each fold, on its training and validation essays.

python -m benchmarks.accuracy.record --others FacebookAI/roberta-base

Each row after the third changes one thing in it. With RoBERTa-large, the third is `--recipe best`.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from benchmarks.frozen_methods import FROZEN, Frozen, Task
from benchmarks.study import Method, Scored, Study, command, own_flags
from essay_scoring.data.splits import Split
from essay_scoring.evaluation.statistics import kappa
from essay_scoring.reading.head_inputs import Standardizer
from essay_scoring.training.calibration import calibrated

TUNED = "with validation essays and tuned counts"
KERNEL_HEAD = "the same, with --kernel_head"
TUNING = {"fit_on_validation": True, "tune_counts": True}
SHIFTS = np.array(sorted(np.linspace(-0.4, 0.4, 17), key=abs))  # in steps of the scale; a tie goes to the least


def kernel_features(features: Tensor) -> Tensor:
    """Rows whose dot products are an RBF kernel. The factor is triangular, so later rows do not affect earlier ones."""
    kernel = 2 * torch.exp(-torch.cdist(features, features).double().square() / 4)  # its slope at 0 is the linear one's
    return torch.linalg.cholesky(kernel + 1e-5 * torch.eye(len(kernel))).float()


def best_thresholds(continuous: np.ndarray, human: np.ndarray, steps: int) -> np.ndarray:
    """Move each threshold in turn from its midpoint to where QWK is best. Scores are in steps from the lowest."""
    thresholds = np.arange(steps) + 0.5
    for step in [*range(steps)] * 2:
        candidates = np.tile(thresholds, (len(SHIFTS), 1))
        candidates[:, step] = step + 0.5 + SHIFTS
        thresholds = candidates[kappa(human, (continuous[:, None] >= candidates[:, None]).sum(-1)).argmax()]
    return thresholds


def held_out_error(frozen: Frozen, split: Split) -> float:
    labels = Task.of(split, fit_on_validation=True).labels
    return float(np.square(np.subtract(frozen.trained(split).leave_one_out or [], labels)).mean())


def with_other_encoders(encoders: list[Frozen]) -> dict[str, Method]:
    def chosen(split: Split) -> Scored:
        return min(encoders, key=lambda encoder: held_out_error(encoder, split))(split)

    def averaged(split: Split) -> Scored:
        held_out = np.mean([encoder.trained(split).leave_one_out or [] for encoder in encoders], 0).tolist()
        outputs = np.mean([encoder(split)[1] for encoder in encoders], 0).tolist()
        return calibrated(split.scale, held_out, Task.of(split, fit_on_validation=True).labels), outputs

    names = [encoder.recipe.encoder for encoder in encoders]
    rows: dict[str, Method] = {f"the same, with {name}": x for name, x in zip(names[1:], encoders[1:], strict=True)}
    return rows | {f"the best of {', '.join(names)}": chosen, f"the mean of {', '.join(names)}": averaged}


def methods(study: Study, others: list[str]) -> dict[str, Method]:
    tuned = Frozen(study, **TUNING)

    def kernel_head(split: Split) -> Scored:
        task = Task.of(split, fit_on_validation=True)
        features = tuned.features(task)
        encoded, counts = features[:, : -tuned.counts_width], features[:, -tuned.counts_width :]
        return task.ridge(torch.cat([kernel_features(encoded), counts], 1))

    def thresholds(split: Split) -> Scored:
        (line, outputs), steps = tuned(split), len(split.scale.scores) - 1
        held_out, tested = (
            (line.calibration_slope * np.array(x) + line.calibration_intercept) * steps
            for x in (tuned.trained(split).leave_one_out, outputs)
        )
        cuts = best_thresholds(held_out, np.array(Task.of(split, fit_on_validation=True).labels) * steps, steps)
        return line.with_calibration(), ((tested[:, None] >= cuts).sum(1) / steps).tolist()

    @cache
    def other_heads() -> dict[tuple[str, int], Tensor]:
        """Each prompt and fold's ridge weights on the encoder's features."""
        plain = Frozen(study, fit_on_validation=True, use_counts=False)
        return {(x.prompt, x.fold): plain.trained(x).model.head.state_dict()["weight"][0] for x in study.splits}

    def across_prompts(split: Split) -> Scored:
        """The other prompts' heads score these essays, and their outputs are further features."""
        task = Task.of(split, fit_on_validation=True)
        features = tuned.features(task)
        heads = [x for (prompt, fold), x in other_heads().items() if prompt != split.prompt and fold == split.fold]
        opinions, scaling = features[:, : -tuned.counts_width] @ torch.stack(heads, 1), Standardizer(len(heads))
        scaling.fit(opinions[: task.seen])
        return task.ridge(torch.cat([features, scaling(opinions) / 2], 1))

    rows: dict[str, Method] = {FROZEN: Frozen(study), "with validation essays": Frozen(study, fit_on_validation=True)}
    rows |= {
        TUNED: tuned,
        KERNEL_HEAD: Frozen(study, kernel_head=True, **TUNING),
        "the same, with an RBF kernel head": kernel_head,
        "the same, with ordinal thresholds": thresholds,
    }
    if len(study.prompts) > 1:
        rows[f"the same, across prompts {', '.join(study.prompts)}"] = across_prompts
    return rows | (
        with_other_encoders([tuned, *(Frozen(study, encoder=x, **TUNING) for x in others)]) if others else {}
    )


def main(argv: list[str]) -> None:
    parser = own_flags(__doc__)
    parser.add_argument("--others", nargs="*", default=[], help="Encoders to try beside --model_name_or_path.")
    own, rest = parser.parse_known_args(argv)
    study = Study(rest, own.prompts)
    rows = methods(study, own.others)
    study.run(rows)
    print(study.table(rows, FROZEN))


if __name__ == "__main__":
    command(main)
