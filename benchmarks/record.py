"""Attempts on the best ASAP figure. Every setting is chosen inside each fold, on its training and validation essays.

python -m benchmarks.record --others FacebookAI/roberta-base

The third row is run_aes.py --recipe frozen --fit_on_validation --tune_counts. Each row after it changes one thing.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from benchmarks.frozen_methods import FROZEN, Reader, Task, standardised
from benchmarks.study import Method, Scored, Study, command, own_flags
from essay_scoring.calibration import calibrated
from essay_scoring.report.statistics import kappa
from essay_scoring.ridge import RidgeFit, fit_ridge
from essay_scoring.splits import Split
from modeling_aes import CountFeatures, ScoreScale

TUNED = "with validation essays and tuned counts"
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


class Tuned:
    """One encoder under --fit_on_validation --tune_counts. It keeps its last fit, which several rows share."""

    def __init__(self, reader: Reader) -> None:
        self.reader, self._key = reader, ("", -1)

    def fit(self, split: Split) -> tuple[Task, RidgeFit, Tensor]:
        if self._key != (split.prompt, split.fold):
            task = Task.of(split, fit_on_validation=True)
            self._last, self._key = (task, *self.reader.tuned(task)), (split.prompt, split.fold)
        return self._last

    def __call__(self, split: Split) -> Scored:
        task, fit, features = self.fit(split)
        return task.scored(fit, features)

    def held_out_error(self, split: Split) -> float:
        task, fit, _ = self.fit(split)
        return float(np.square(np.subtract(fit.leave_one_out, task.labels)).mean())


def with_other_encoders(encoders: list[Tuned]) -> dict[str, Method]:
    def chosen(split: Split) -> Scored:
        return min(encoders, key=lambda encoder: encoder.held_out_error(split))(split)

    def averaged(split: Split) -> Scored:
        fits = [encoder.fit(split) for encoder in encoders]
        held_out = np.mean([fit.leave_one_out for _, fit, _ in fits], 0)
        outputs = np.mean([fit.predict(features[-task.tested :]) for task, fit, features in fits], 0)
        return calibrated(split.scale, held_out.tolist(), fits[0][0].labels), outputs.tolist()

    names = [encoder.reader.source for encoder in encoders]
    rows: dict[str, Method] = {f"the same, with {name}": x for name, x in zip(names[1:], encoders[1:], strict=True)}
    return rows | {f"the best of {', '.join(names)}": chosen, f"the mean of {', '.join(names)}": averaged}


def methods(study: Study, others: list[str]) -> dict[str, Method]:
    tuned = Tuned(reader := Reader(study))

    def with_validation(split: Split) -> Scored:
        return (task := Task.of(split, fit_on_validation=True)).ridge(reader.features(task))

    def kernel_head(split: Split) -> Scored:
        task, _, features = tuned.fit(split)
        encoded, counts = features[:, : -CountFeatures.width], features[:, -CountFeatures.width :]
        return task.ridge(torch.cat([kernel_features(encoded), counts], 1))

    def thresholds(split: Split) -> Scored:
        task, fit, features = tuned.fit(split)
        (line, outputs), steps = task.scored(fit, features), len(split.scale.scores) - 1
        held_out, tested = (
            (line.calibration_slope * np.array(x) + line.calibration_intercept) * steps
            for x in (fit.leave_one_out, outputs)
        )
        cuts = best_thresholds(held_out, np.array(task.labels) * steps, steps)
        plain = ScoreScale(line.score_min, line.score_max, line.score_step)
        return plain, ((tested[:, None] >= cuts).sum(1) / steps).tolist()

    @cache
    def lessons() -> dict[tuple[str, int], Tensor]:
        """Each prompt and fold's ridge weights on the encoder's features."""
        weights = {}
        for split in study.splits:
            task = Task.of(split, fit_on_validation=True)
            fit = fit_ridge(other_reader.features(task, counts=False)[: task.seen], task.labels)
            weights[split.prompt, split.fold] = torch.from_numpy(fit.weights).float()
        return weights

    def across_prompts(split: Split) -> Scored:
        """The other prompts' heads score these essays, and their outputs are further features."""
        task, _, features = tuned.fit(split)
        heads = [x for (prompt, fold), x in lessons().items() if prompt != split.prompt and fold == split.fold]
        opinions = standardised(features[:, : -CountFeatures.width] @ torch.stack(heads, 1), task.seen)
        return task.ridge(torch.cat([features, opinions / 2], 1))

    other_reader = Reader(study)
    rows: dict[str, Method] = {FROZEN: reader.method(), "with validation essays": with_validation, TUNED: tuned}
    rows |= {"the same, with an RBF kernel head": kernel_head, "the same, with ordinal thresholds": thresholds}
    if len(study.prompts) > 1:
        rows[f"the same, across prompts {', '.join(study.prompts)}"] = across_prompts
    return rows | (with_other_encoders([tuned, *(Tuned(Reader(study, x)) for x in others)]) if others else {})


def main(argv: list[str]) -> None:
    parser = own_flags(__doc__)
    parser.add_argument("--others", nargs="*", default=[], help="Encoders to try beside --model_name_or_path.")
    own, rest = parser.parse_known_args(argv)
    study = Study(rest, own.prompts)
    study.run(rows := methods(study, own.others))
    print(study.table(rows, FROZEN))


if __name__ == "__main__":
    command(main)
