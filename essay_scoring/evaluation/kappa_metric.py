"""Quadratic weighted kappa as an `evaluate` module: `evaluate.load(essay_scoring.QWK_METRIC)` needs no network."""

from collections.abc import Sequence
from typing import Any

import datasets
import evaluate
import numpy as np

from essay_scoring.evaluation.statistics import kappa

DESCRIPTION = """\
Quadratic weighted kappa (QWK) is the agreement between two sets of marks, beyond what chance would give. It is 1 if
they are the same, and 0 if either set is constant. A disagreement counts by the square of its size, over the whole
scale, so a mark that nobody got still counts as a step. Never pool essays that have different scales.
"""

INPUTS = """
Args:
    predictions: the scorer's marks, each rounded to the scale.
    references: people's marks.
    scale: every mark of the scale, from the lowest.
Returns:
    qwk: a number from -1 to 1.
Example:
    >>> metric = evaluate.load(essay_scoring.QWK_METRIC)
    >>> metric.compute(predictions=[1, 2, 2, 4], references=[1, 2, 4, 4], scale=[1, 2, 3, 4])
    {'qwk': 0.68}
"""

CITATION = """\
@article{cohen1968weighted,
  author = {Jacob Cohen},
  title = {Weighted kappa: Nominal scale agreement with provision for scaled disagreement or partial credit},
  journal = {Psychological Bulletin},
  year = {1968}
}
"""


class QuadraticWeightedKappa(evaluate.Metric):
    """This metric keeps its inputs in memory, so runs in parallel share no cache file."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"keep_in_memory": kwargs.get("num_process", 1) == 1})

    def _info(self) -> evaluate.MetricInfo:
        number = datasets.Value("float64")
        return evaluate.MetricInfo(
            description=DESCRIPTION,
            citation=CITATION,
            inputs_description=INPUTS,
            features=datasets.Features({"predictions": number, "references": number}),
        )

    def _compute(self, predictions: list[float], references: list[float], scale: Sequence[float]) -> dict[str, float]:
        points = np.asarray(scale, dtype=float)
        scores = np.array([predictions, references], dtype=float)
        positions = np.abs(scores[..., None] - points).argmin(-1)
        off_scale = ~np.isclose(points[positions], scores)
        if off_scale.any():
            raise ValueError(f"The score {scores[off_scale][0]:g} is not on the scale. Round each to a mark first.")
        return {"qwk": float(kappa(*positions))}
