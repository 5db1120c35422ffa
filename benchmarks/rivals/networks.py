"""What the neural rivals share: their training loop, and ensembles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.frozen_methods import Task
from benchmarks.study import Method, Scored
from essay_scoring.data.splits import Split
from essay_scoring.evaluation.statistics import kappa
from essay_scoring.training.recipe import BATCH_SIZE

AT_ONCE = 8  # essays of like length, from one batch

Predict = Callable[[list[int]], Tensor]  # outputs on [0, 1] for these of the task's essays


def train(
    task: Task,
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    epochs: int,
    predict: Predict,
    loss: Callable[[list[int]], Tensor] | None = None,
) -> np.ndarray:
    """The outputs for the validation and test essays, at the epoch with the best validation QWK."""
    labels, answers, trials = torch.tensor(task.labels), np.array(task.validation_labels), []

    def groups(rows: Sequence[int]) -> list[list[int]]:
        ordered = sorted(rows, key=lambda row: len(task.texts[row]))
        return [ordered[start : start + AT_ONCE] for start in range(0, len(ordered), AT_ONCE)]

    for _ in range(epochs):
        model.train()
        for batch in torch.randperm(task.seen).split(BATCH_SIZE):
            for rows in groups(batch.tolist()):
                if loss:
                    own = loss(rows)
                else:
                    outputs = predict(rows)
                    own = nn.functional.mse_loss(outputs, labels[rows].to(outputs))
                (own * len(rows) / len(batch)).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 10)
            optimizer.step()
            optimizer.zero_grad()
        model.eval()
        found = np.zeros(len(task.texts))
        with torch.no_grad():
            for part in (range(task.seen, len(found) - task.tested), range(len(found) - task.tested, len(found))):
                for rows in groups(part):
                    found[rows] = predict(rows).cpu()
        trials.append(found[task.seen :])
    return max(trials, key=lambda outputs: float(kappa(answers, outputs[: len(answers)])))


@dataclass
class Network:
    """One kind of network. It keeps each seed's outputs, which ensembles share."""

    fit: Callable[[Task], np.ndarray]
    kept: dict[tuple[str, int], np.ndarray] = field(default_factory=dict)

    def outputs(self, split: Split, seed: int) -> np.ndarray:
        if (split.sha256, seed) not in self.kept:
            torch.manual_seed(seed)
            self.kept[split.sha256, seed] = self.fit(Task.of(split))
        return self.kept[split.sha256, seed]


def mean_of(*networks: Network, members: int = 1) -> Method:
    def method(split: Split) -> Scored:
        outputs = [network.outputs(split, seed) for network in networks for seed in range(members)]
        return Task.of(split).calibrated_on_validation(np.mean(outputs, 0).tolist())

    return method
