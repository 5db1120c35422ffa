"""Agreement between a model's scores and people's."""

from collections.abc import Sequence
from typing import Any

import datasets
import evaluate
import numpy as np
from sklearn.metrics import cohen_kappa_score, root_mean_squared_error

from essay_scoring.scale import Scale


class QuadraticWeightedKappa(evaluate.Metric):
    """QWK over the whole of a scale, scores that never occur included. It needs no network and no cache file."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"keep_in_memory": True, **kwargs})

    def _info(self) -> evaluate.MetricInfo:
        number = datasets.Value("float64")
        return evaluate.MetricInfo(
            description=self.__doc__,
            citation="",
            inputs_description="predictions and references: scores. scale: every score of the scale, in order.",
            features=datasets.Features({"predictions": number, "references": number}),
        )

    def _compute(self, predictions: list[float], references: list[float], scale: list[float]) -> dict[str, float]:
        points = np.asarray(scale, dtype=float)
        scores = np.array([predictions, references], dtype=float)
        positions = np.abs(scores[..., None] - points).argmin(-1)
        if (off_scale := ~np.isclose(points[positions], scores)).any():
            raise ValueError(f"The score {scores[off_scale][0]:g} is not on the scale.")
        if np.ptp(positions) == 0:
            return {"qwk": 0.0}  # kappa is 0/0 here, and one constant score shows no agreement beyond chance
        kappa = cohen_kappa_score(*positions, labels=np.arange(len(points)), weights="quadratic")
        return {"qwk": float(kappa)}


def pearson(first: Sequence[float], second: Sequence[float]) -> float:
    """Pearson's r, or 0 if either side is constant."""
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else 0.0


def agreement(
    human: Sequence[float], predicted: Sequence[float], continuous: Sequence[float], scale: Scale
) -> dict[str, float]:
    """QWK and exact and adjacent agreement of the rounded scores; r and RMSE of the unrounded ones."""
    steps_apart = np.rint(np.abs(np.subtract(predicted, human)) / scale.step)
    return {
        **QuadraticWeightedKappa().compute(predictions=predicted, references=human, scale=scale.scores),
        "exact_agreement": float(np.mean(steps_apart == 0)),
        "adjacent_agreement": float(np.mean(steps_apart <= 1)),
        "pearson": pearson(human, continuous),
        "rmse": float(root_mean_squared_error(human, continuous)),
    }
