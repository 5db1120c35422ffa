"""Trainer callbacks. They keep no state of their own that a resumed run would need."""

import logging
import math
import time
from typing import Any

from transformers import TrainerCallback

from essay_scoring.features.runtime import on_main_process
from essay_scoring.progress import progress_of

logger = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 600
TRAINING_TO_SCORING_COST = 3.5  # for a token; measured on a CPU


def best_position(curve: list[dict[str, float]], args: Any) -> int:
    """The best of the validations so far. A tie goes to the earliest."""
    values = [point[f"eval_{args.metric_for_best_model}"] for point in curve]
    return values.index(max(values) if args.greater_is_better else min(values))


def learning_curve(state: Any) -> list[dict[str, float]]:
    return [point for point in state.log_history if "eval_qwk" in point]


class Checkpoints(TrainerCallback):
    """Save after each validation, and every ten minutes: an epoch on a CPU can take an hour."""

    def __init__(self) -> None:
        self.last_save = time.monotonic()

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        last_step = state.global_step >= state.max_steps
        if args.eval_strategy == "epoch" and (last_step or math.isclose(state.epoch, round(state.epoch))):
            control.should_save = False  # a run resumed from here would skip the validation that comes next
        elif last_step:
            control.should_evaluate = True
        elif on_main_process(lambda: time.monotonic() - self.last_save > CHECKPOINT_SECONDS):
            control.should_save = True

    def on_evaluate(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        control.should_save = True

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.last_save = time.monotonic()


class EarlyStopping(TrainerCallback):
    """Unlike the stock callback, this one counts from the log, which a resumed run already has."""

    def __init__(self, patience: int | None) -> None:
        self.patience = patience

    def on_evaluate(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        curve = learning_curve(state)
        if self.patience and len(curve) - 1 - best_position(curve, args) >= self.patience:
            logger.info(f"Stopping early: no gain in {self.patience} validations.")
            control.should_training_stop = True


class TimeLeft(TrainerCallback):
    def __init__(self, validation_batches: float) -> None:
        self.validation_steps = validation_batches / TRAINING_TO_SCORING_COST

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        validations = state.num_train_epochs if args.eval_strategy == "epoch" else state.max_steps / state.eval_steps
        total = state.max_steps + validations * self.validation_steps
        self.progress = progress_of("Training", total, total * state.global_step / state.max_steps)

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.progress(1)

    def on_evaluate(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        logger.info(f"Epoch {state.epoch:.3g}: validation QWK {kwargs['metrics']['eval_qwk']:.4f}.")
        self.progress(self.validation_steps)
