"""Saying how long a training should take, before it starts."""

import logging
import time

from essay_scoring.model.modeling_aes import BertForEssayScoring
from essay_scoring.training.callbacks import TRAINING_TO_SCORING_COST
from essay_scoring.training.examples import Examples

logger = logging.getLogger(__name__)

TIMED_TOKENS = 3000


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"


def forecast(
    model: BertForEssayScoring, train: Examples, validation: Examples, precision: str, epochs: float, processes: int
) -> dict[str, float]:
    """The seconds for reading every essay once, for an epoch and in all, from the time that a few essays take."""
    timed = train.essays[:: max(sum(essay.tokens for essay in train.essays) // TIMED_TOKENS, 1)]
    model.pooled(timed[:1], precision)
    started = time.perf_counter()
    model.pooled(timed, precision).cpu()
    each = (time.perf_counter() - started) / sum(essay.tokens for essay in timed) / processes
    training, validating = (each * sum(essay.tokens for essay in part.essays) for part in (train, validation))
    reading, epoch = training + 2 * validating, TRAINING_TO_SCORING_COST * training + validating
    total = reading + epochs * epoch + validating  # the last is for the weights half way
    logger.info(
        f"On this machine, expect {duration(total)} in all, for {epochs:.3g} epoch{'' if epochs == 1 else 's'} of "
        f"{duration(epoch)}. `recipe=frozen` would take {duration(reading)}."
    )
    return {"reading": round(reading, 1), "epoch": round(epoch, 1), "total": round(total, 1)}
