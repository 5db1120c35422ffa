"""A part of a split as the model reads it."""

from dataclasses import dataclass, field
from typing import Any

from datasets import Dataset
from torch import Tensor

from essay_scoring.errors import InputError
from essay_scoring.reading.encoded import EncodedEssay
from essay_scoring.reading.scale import ScoreScale


@dataclass
class Examples:
    essays: list[EncodedEssay]
    scores: list[float]
    labels: list[float]  # the scores, scaled to [0, 1]
    traits: list[list[float]] = field(default_factory=list)  # each essay's score on each of the corpus's traits

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(
            *(ours + theirs for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def __len__(self) -> int:
        return len(self.essays)

    def marks_on(self, scale: ScoreScale) -> list[float]:
        """Return the labels as marks. Taking out a marker's severity may have put one past the end of the scale."""
        return [scale.score_min + min(max(x, 0.0), 1.0) * (scale.score_max - scale.score_min) for x in self.labels]

    @property
    def truncated(self) -> int:
        return sum(essay.truncated for essay in self.essays)


@dataclass
class Candidate:
    """Weights that may be saved, and how they do on the validation essays."""

    name: str
    weights: dict[str, Tensor]
    outputs: list[float]
    figures: dict[str, float]


@dataclass
class Fit:
    """What training leaves beside the weights: its history, and any held-out outputs that it already has."""

    history: dict[str, Any] = field(default_factory=dict)
    leave_one_out: list[float] | None = None
    validation_outputs: list[float] | None = None
    tuned: Candidate | None = None  # the tuned model, if other weights were kept


def examples_of(part: Dataset, essays: list[EncodedEssay], scale: ScoreScale) -> Examples:
    for essay, where in zip(essays, part["where"][:], strict=True):
        if not essay.windows:
            raise InputError(f"{where}: the essay is empty once it is cleaned and tokenised. Remove the row.")
    return Examples(essays, part["score"][:], scale.to_unit(part["score"][:]), part["traits"][:])
