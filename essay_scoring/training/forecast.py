"""Saying how long a training should take, before it starts."""

import logging
import time

from essay_scoring.training.callbacks import TRAINING_TO_SCORING_COST
from essay_scoring.training.damage import DAMAGES, copies_of_each_kind
from essay_scoring.training.damage_fit import MOST_KEPT
from essay_scoring.training.examples import Examples
from essay_scoring.training.recipe import Recipe
from modeling_aes import BertForEssayScoring

logger = logging.getLogger(__name__)

TIMED_TOKENS = 3000


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"


def forecast(
    model: BertForEssayScoring,
    recipe: Recipe,
    train: Examples,
    validation: Examples,
    precision: str,
    epochs: float,
    processes: int,
) -> dict[str, float]:
    """The seconds for reading every essay once, for an epoch and in all, from the time that a few essays take.

    It supposes that the tuning is kept, and that there are as many test essays as validation essays.
    """
    scoring_precision = model.config.precision
    seconds = {x: seconds_per_token(model, train, x) / processes for x in dict.fromkeys([precision, scoring_precision])}
    training, validating = (seconds[precision] * _tokens(part) for part in (train, validation))
    reading, epoch = training + 2 * validating, TRAINING_TO_SCORING_COST * training + validating

    total = epochs * epoch + 2 * _tokens(validation) * seconds[scoring_precision]
    if recipe.fits_head_first:
        total += training + 2 * validating  # the frozen start, and the weights half way
    if recipe.damaged_copies:
        copies = len(DAMAGES) * copies_of_each_kind(len(train))
        taught_on = min(len(train), MOST_KEPT) + copies if recipe.head == "ridge" else 0
        total += training / len(train) * (taught_on + 2 * copies)  # each copy is then checked against its original
    logger.info(
        f"On this machine, expect {duration(total)} in all, for {epochs:.3g} epoch{'' if epochs == 1 else 's'} of "
        f"{duration(epoch)}. `recipe=frozen` would take {duration(reading)}."
    )
    return {"reading": round(reading, 1), "epoch": round(epoch, 1), "total": round(total, 1)}


def seconds_per_token(model: BertForEssayScoring, examples: Examples, precision: str) -> float:
    timed = examples.essays[:: max(_tokens(examples) // TIMED_TOKENS, 1)]
    model.pooled(timed[:1], precision)
    started = time.perf_counter()
    model.pooled(timed, precision).cpu()
    return (time.perf_counter() - started) / sum(essay.tokens for essay in timed)


def _tokens(examples: Examples) -> int:
    return sum(essay.tokens for essay in examples.essays)
