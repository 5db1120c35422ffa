"""A part of a split as the model reads it, and the model's outputs for it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from accelerate import PartialState
from accelerate.utils import gather_object
from datasets import Dataset

from essay_scoring.errors import InputError
from essay_scoring.progress import Progress
from essay_scoring.scale import Scale
from modeling_aes import BertForEssayScoring, EncodedEssay

logger = logging.getLogger(__name__)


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

    @property
    def truncated(self) -> int:
        return sum(essay.truncated for essay in self.essays)


@dataclass
class Fit:
    """What training leaves beside the weights: its history, and any held-out outputs that it already has."""

    history: dict[str, Any] = field(default_factory=dict)
    leave_one_out: list[float] | None = None
    validation_outputs: list[float] | None = None


def encode_part(
    name: str, part: Dataset, model: BertForEssayScoring, tokenizer: Any, encoded: dict[str, EncodedEssay]
) -> Examples:
    """`encoded` holds the texts that models with these settings have already encoded, and gains the others."""
    config, texts, scores = model.config, part["text"][:], part["score"][:]
    new = [text for text in texts if text not in encoded]
    encoded.update(zip(new, model.encode(new, tokenizer), strict=True))
    essays = [encoded[text] for text in texts]
    for essay, where in zip(essays, part["where"][:], strict=True):
        if not essay.windows:
            raise InputError(f"{where}: the essay is empty once it is cleaned and tokenised. Remove the row.")
    examples = Examples(essays, scores, Scale(config.score_min, config.score_max).to_unit(scores), part["traits"][:])
    if examples.truncated:
        logger.warning(f"{examples.truncated} of {len(essays)} {name} essays are cut to {config.window_size} tokens.")
    return examples


def predict_outputs(
    model: BertForEssayScoring, essays: Sequence[EncodedEssay], precision: str, batch_size: int
) -> list[float]:
    """One output for each essay, in every process. The processes share the work, and no share is padded."""
    state = PartialState()
    by_length = sorted(range(len(essays)), key=lambda i: -essays[i].tokens)
    share = by_length[state.process_index :: state.num_processes]
    progress = Progress("Scoring", sum(essays[i].tokens for i in share))
    outputs = []
    for start in range(0, len(share), batch_size):
        outputs += model.predict([essays[i] for i in share[start : start + batch_size]], precision, progress)
    return [output for _, output in sorted(gather_object(list(zip(share, outputs, strict=True))))]
