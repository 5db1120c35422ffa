"""Teaching a linear head what damage means, by the least change that makes the copies fall.

The change is itself a ridge fit. A copy's row is its difference from its original, and its target is what the head
still lacks of the least fall. Each marked essay's row has the target zero, which keeps its output where it was.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from essay_scoring.evaluation.statistics import correlation
from essay_scoring.features.extractor import Extractor
from essay_scoring.reading.encoded import EncodedEssay
from essay_scoring.training.damage import CUT, DAMAGES, Copy
from essay_scoring.training.ridge.exact import RidgeFit
from essay_scoring.training.ridge.subspace import even_sample

MOST_KEPT = 1000  # marked essays that hold the change back
ESSAY_PENALTY, COPY_PENALTY = 1.0, 0.1  # chosen on PERSUADE and ELLIPSE
BIAS_WEIGHT = 10.0  # so large that the bias is all but free
WEAK_SLOPE = 2.0  # a head is weak if its marks are spread this many times as widely as its outputs
MOST_HARM = 0.1  # to the held-out correlation
MOST_UNJUDGED = 30  # marks; so few cannot show that harm

Line = tuple[float, float]  # a slope and an intercept
AS_THEY_ARE = 1.0, 0.0


def line_of_weak_head(held_out_outputs: Sequence[float], labels: Sequence[float]) -> Line:
    """A weak head's outputs span far less than the marks, so falls of the usual size would drown what it learnt."""
    slope = float(np.std(labels)) / max(float(np.std(held_out_outputs)), 1e-6)
    return (slope, float(np.mean(labels) - slope * np.mean(held_out_outputs))) if slope > WEAK_SLOPE else AS_THEY_ARE


def _harmless_share(labels: np.ndarray, held_out_outputs: np.ndarray, changes: np.ndarray) -> float:
    """Return how much of the change to make. Features that barely see the damage answer to it only at great cost."""
    if len(held_out_outputs) <= MOST_UNJUDGED:
        return 1.0
    least = correlation(labels, held_out_outputs) - MOST_HARM
    return next(
        share for share in (1, 0.5, 0.25, 0) if correlation(labels, held_out_outputs + share * changes) >= least
    )


class DamageFit:
    """The first `marked` of the essays have marks. The model's scaling of its features must be fitted before use."""

    def __init__(self, extractor: Extractor, essays: Sequence[EncodedEssay], marked: int, copies: list[Copy]) -> None:
        self.extractor, self.essays, self.marked, self.copies = extractor, essays, marked, copies
        self.kept = sorted({*even_sample(marked, MOST_KEPT), *(x.source for x in copies if x.source < marked)})
        self.is_cut = np.array([copy.kind == CUT for copy in copies])
        self.penalties = np.r_[np.full(len(self.kept), ESSAY_PENALTY), np.full(len(copies), COPY_PENALTY)]
        self.bias_column = np.r_[np.ones(len(self.kept)), self.is_cut]  # a difference has no bias
        # By criterion: what holding each copy out would add to its output.
        self.unflattered: dict[str | None, np.ndarray] = {}

    def _features(self, essays: Sequence[EncodedEssay]) -> np.ndarray:
        return self.extractor.head_inputs(essays).cpu().numpy()

    @cached_property
    def _rows(self) -> np.ndarray:
        """The rows of the kept essays, and then of the copies. A cut stands alone: it must get the lowest mark."""
        sources = [copy.source for copy in self.copies]
        read = sorted({*self.kept, *sources})
        features = self._features([self.essays[row] for row in read])
        originals = features[np.searchsorted(read, sources)] * ~self.is_cut[:, None]
        of_copies = self._features([copy.essay for copy in self.copies]) - originals
        return np.r_[features[np.searchsorted(read, self.kept)], of_copies]

    @cached_property
    def _inverse(self) -> np.ndarray:
        of_bias = BIAS_WEIGHT * np.outer(self.bias_column, self.bias_column)
        return np.linalg.inv(self._rows @ self._rows.T + of_bias + np.diag(self.penalties))

    def _held_out(self, targets: np.ndarray, dual: np.ndarray) -> np.ndarray:
        """The change in each row's output, by the fit that has neither its essay nor any copy of that essay."""
        changes, sources = np.empty(len(targets)), np.r_[self.kept, [copy.source for copy in self.copies]]
        for source in np.unique(sources):
            own = np.flatnonzero(sources == source)
            changes[own] = targets[own] - np.linalg.solve(self._inverse[np.ix_(own, own)], dual[own])
        return changes

    def taught(
        self,
        fit: RidgeFit,
        labels: Sequence[float] | np.ndarray,
        criterion: str | None = None,
        line: Line = AS_THEY_ARE,
    ) -> RidgeFit:
        """There is a label for each marked essay, or NaN where the fit had none. `line` puts outputs on their scale."""
        slope, intercept = line
        count, spread, lowest = len(self.kept), float(np.nanstd(labels)) / slope, -intercept / slope
        highest = [lowest if x.kind == CUT else -spread * DAMAGES[x.kind].least_fall(criterion) for x in self.copies]
        outputs = self._rows[count:] @ fit.weights + self.is_cut * fit.intercept
        targets = np.r_[np.zeros(count), np.minimum(highest - outputs, 0)]
        dual = self._inverse @ targets
        weights, bias = dual.astype(np.float32) @ self._rows, BIAS_WEIGHT * float(dual @ self.bias_column)

        held_out = self._held_out(targets, dual)
        changes, others = np.empty(self.marked), np.setdiff1d(np.arange(self.marked), self.kept)
        changes[self.kept] = held_out[:count]
        for start in range(0, len(others) if fit.leave_one_out else 0, MOST_KEPT):
            rows = others[start : start + MOST_KEPT]
            changes[rows] = self._features([self.essays[row] for row in rows]) @ weights + bias
        known = ~np.isnan(labels)
        share = _harmless_share(np.array(labels)[known], np.array(fit.leave_one_out), changes[known])
        self.unflattered[criterion] = share * (held_out - (targets - self.penalties * dual))[count:]
        leave_one_out = (fit.leave_one_out + share * changes[known]).tolist() if fit.leave_one_out else []
        return RidgeFit(fit.weights + share * weights, fit.intercept + share * bias, fit.penalty, leave_one_out)

    def teach_head(
        self, labels: Sequence[float], leave_one_out: Sequence[float] = (), line: Line = AS_THEY_ARE
    ) -> list[float]:
        """The model's own, which must be a ridge head. Give what its leave-one-out outputs have become."""
        head: Any = self.extractor.model.head
        fit = RidgeFit(head.weight.detach()[0].cpu().numpy(), head.bias.item(), 0, list(leave_one_out))
        fit = self.taught(fit, labels, line=line)
        head.load_state_dict({"weight": torch.tensor(fit.weights)[None], "bias": torch.tensor([fit.intercept])})
        return fit.leave_one_out

    def checks(self) -> list[dict[str, Any]]:
        """Count how many copies of each kind the finished model lowers, each while it is held out of the change."""
        config = self.extractor.model.config
        criteria = [None, *config.trait_scales]
        outputs = self.extractor.outputs([copy.essay for copy in self.copies])
        outputs += np.column_stack([self.unflattered.get(name, np.zeros(len(outputs))) for name in criteria])
        falls = outputs < self.extractor.outputs([self.essays[copy.source] for copy in self.copies])
        passed: dict[tuple[str, str | None], list[bool]] = {}
        for copy, row, fell in zip(self.copies, outputs.tolist(), falls.tolist(), strict=True):
            if copy.kind == CUT:
                mark = config.scores_of(config.earned(copy.essay, row))["predicted_score"]
                passed.setdefault((CUT, None), []).append(mark == config.score_min)
                continue
            for criterion, has_fallen in zip(criteria, fell, strict=True):
                if DAMAGES[copy.kind].least_fall(criterion):
                    passed.setdefault((copy.kind, criterion), []).append(has_fallen)
        return [
            {"damage": kind, "criterion": criterion, "copies": len(results), "passed": sum(results)}
            for (kind, criterion), results in passed.items()
        ]
