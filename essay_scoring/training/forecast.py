"""Saying how long a training should take, before it starts."""

import logging
import time

from essay_scoring.model.modeling_aes import BertForEssayScoring
from essay_scoring.training.callbacks import TRAINING_TO_SCORING_COST
from essay_scoring.training.examples import Examples

logger = logging.getLogger(__name__)

TIMED_ESSAYS = 4


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"


def forecast(
    model: BertForEssayScoring, train: Examples, validation: Examples, precision: str, epochs: float, processes: int
) -> dict[str, float]:
    """The seconds for reading every essay once and for an epoch, from the time that a few essays take."""
    timed = train.essays[:: max(len(train) // TIMED_ESSAYS, 1)]
    model.pooled(timed[:1], precision)
    started = time.perf_counter()
    model.pooled(timed, precision).cpu()
    each = (time.perf_counter() - started) / sum(essay.tokens for essay in timed) / processes
    training, validating = (each * sum(essay.tokens for essay in part.essays) for part in (train, validation))
    reading, epoch = training + 2 * validating, TRAINING_TO_SCORING_COST * training + validating
    logger.info(
        f"On this machine, expect {duration(reading + epoch)} for a run of one epoch, and {duration(epoch)} for each "
        f"further epoch, of at most {epochs:.3g}. `recipe=frozen` would take {duration(reading)} in all."
    )
    return {"reading": round(reading, 1), "epoch": round(epoch, 1)}
