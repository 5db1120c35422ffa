"""What surrounds `trainer.train()`: the schedule, resuming, the best epoch, and `finetune`'s frozen start."""

import copy
import logging
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from transformers import TrainerCallback, TrainerState

from essay_scoring.errors import TrainingError
from essay_scoring.features.extractor import Extractor
from essay_scoring.features.runtime import on_main_process, quietly
from essay_scoring.training.arguments import EssayTrainingArguments
from essay_scoring.training.callbacks import Checkpoints, EarlyStopping, TimeLeft, best_position, learning_curve
from essay_scoring.training.examples import Candidate, Examples, Fit
from essay_scoring.training.forecast import forecast
from essay_scoring.training.fresh_head import fixed_embeddings, fresh_head
from essay_scoring.training.frozen import fit_head, learnable_poolers
from essay_scoring.training.optimizer import make_optimizer
from essay_scoring.training.recipe import Recipe
from essay_scoring.training.schedule import plan
from essay_scoring.training.trainer import EssayTrainer
from modeling_aes import BertForEssayScoring, RidgeHead

logger = logging.getLogger(__name__)

# A feature's gradient is divided by its spread, so one with almost none would take over the tuning.
TUNING_FLOOR = 0.5

FROZEN_START, HALF_WAY, TUNED = "frozen start", "half way", "tuned"
KEPT_WORDING = {
    FROZEN_START: "the frozen start, since tuning did not beat it on the validation essays",
    HALF_WAY: "the mean of the tuned and the frozen weights",
    TUNED: "the tuned weights",
}


class Tuning(ExitStack):
    """Inside this context, `model` is ready for a Trainer with its `args`, `optimizer` and `callbacks`.

    With `checkpoints`, a training that was cut short goes on from `last_checkpoint`.
    """

    def __init__(
        self,
        model: BertForEssayScoring,
        recipe: Recipe,
        args: EssayTrainingArguments,
        train: Examples,
        validation: Examples,
        checkpoints: Path | None = None,
        callbacks: Sequence[TrainerCallback] = (),
    ) -> None:
        super().__init__()
        self.model, self.recipe, self.train, self.validation = model, recipe, train, validation
        self.checkpoints, self.adapters = checkpoints, ExitStack()
        self.schedule = schedule = plan(recipe, args, model, train)
        self.args = copy.copy(args)
        self.args.num_train_epochs, self.args.learning_rate = schedule.epochs, schedule.learning_rate
        self.args.batch_size = schedule.batch_size
        self.args.report_to = []  # the run's trackers outlast the Trainer, and so are among `callbacks`
        stopping, time_left = (
            EarlyStopping(recipe.early_stopping_patience),
            TimeLeft(len(validation) / schedule.batch_size),
        )
        self.callbacks = [Checkpoints(), stopping, time_left, *callbacks]

    def __enter__(self) -> "Tuning":
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise
        return self

    def _prepare(self) -> None:
        model, recipe, args = self.model, self.recipe, self.args
        epochs, head_rate = self.schedule.epochs, self.schedule.head_learning_rate
        self.forecast = forecast(model, recipe, self.train, self.validation, args.precision, epochs, args.world_size)
        self.enter_context(quietly())
        if recipe.fits_head_first:
            self._fit_frozen_start()
            self.enter_context(fixed_embeddings(model.encoder))
        if recipe.lora_rank:
            from essay_scoring.training.lora import adapters  # peft takes seconds to import

            self.enter_context(self.adapters).enter_context(adapters(model.encoder, recipe.lora_rank))
        if head_rate:
            # Adam then takes the steps that it would on standardised marks. A sigmoid's slope already shrinks them.
            spread = float(np.std(self.train.labels)) or 1.0
            args.loss_scale = 1 / spread**2
            head_rate *= spread if isinstance(model.head, RidgeHead) else 1
        self.optimizer = make_optimizer(model, args, recipe.trainer_settings["optim"], head_rate)

        folder = self.checkpoints or Path(self.enter_context(tempfile.TemporaryDirectory()))
        args.output_dir = str(folder)
        last = on_main_process(lambda: _last_whole_checkpoint(folder))
        self.last_checkpoint = str(last) if last else None
        self.ended_state = _state_if_ended(last) if last else None
        if last:
            logger.info(f"Resuming from {last}.")

    @property
    def has_steps_left(self) -> bool:
        """The stock Trainer would go on from a checkpoint at which it had stopped."""
        return self.ended_state is None

    def _fit_frozen_start(self) -> None:
        """Fit a head on the encoder as it is and set it aside, since it would leave the encoder little to learn."""
        first_weights = copy.deepcopy(self.model.head.state_dict())
        frozen = Extractor(self.model, self.args.precision, cached=True, backend=self.recipe.backend)
        fit_head(frozen, self.train, self.validation, floor=TUNING_FLOOR)
        self.start_outputs = frozen.outputs(self.validation.essays)[:, 0].tolist()
        self.start_weights = _weights_of(self.model)
        fresh_head(self.model.head, self.train.labels, first_weights)

    def keep_best(self, trainer: EssayTrainer) -> Fit:
        """Leave in the model the best epoch or, if `finetune`'s frozen start validates better, that."""
        fit = self._load_best_epoch(trainer)
        self.adapters.close()
        if self.recipe.fits_head_first:
            fit = self._choose(trainer, fit)
        fit.history |= {"schedule": asdict(self.schedule), "forecast_seconds": self.forecast}
        return fit

    def _load_best_epoch(self, trainer: EssayTrainer) -> Fit:
        trainer.accelerator.wait_for_everyone()
        trainer.accelerator.unwrap_model(self.model, keep_fp32_wrapper=False)
        state = self.ended_state or trainer.state
        curve = learning_curve(state)
        if not curve:
            raise TrainingError("A callback stopped the training before its first validation, so no model was kept.")
        best = curve[best_position(curve, self.args)]
        weights = Path(str(self.args.output_dir), f"checkpoint-{best['step']}", "model.safetensors")
        self.model.eval().load_state_dict(load_file(weights))
        logger.info(f"The best epoch is {best['epoch']:.3g}, with validation QWK {best['eval_qwk']:.4f}.")
        losses = {point["step"]: point["loss"] for point in state.log_history if "loss" in point}
        points = [{**point, "train_loss": losses.get(point["step"])} for point in curve]
        history = {"best_epoch": best["epoch"], "learning_curve": points}
        return Fit(history, validation_outputs=trainer.outputs_by_step.get(int(best["step"])))

    def _choose(self, trainer: EssayTrainer, fit: Fit) -> Fit:
        start = Candidate(FROZEN_START, self.start_weights, self.start_outputs, trainer.metrics_of(self.start_outputs))
        tuned = self._candidate(TUNED, trainer, fit.validation_outputs)
        candidates, kept = [start, tuned], tuned
        # In the frozen start, a pooler's own weights are still random.
        if self.recipe.frozen_start and not learnable_poolers(self.model):
            if isinstance(self.model.head, RidgeHead):  # the other heads' hidden units do not correspond
                self.model.load_state_dict(_mean_of(start.weights, tuned.weights))
                candidates.append(self._candidate(HALF_WAY, trainer))
            kept = candidates[best_position([candidate.figures for candidate in candidates], self.args)]
            self.model.load_state_dict(kept.weights)
            rule = f"The {'highest' if self.args.greater_is_better else 'lowest'} validation {{}} decides"
        else:
            rule = "The frozen start may not be kept, whatever its validation {}"
        metric = self.args.metric_for_best_model
        figures = ", ".join(f"{x.name} {x.figures[f'eval_{metric}']:.4f}" for x in candidates)
        logger.info(f"Keeping {KEPT_WORDING[kept.name]}. {rule.format(metric)}: {figures}.")
        first_point = {"epoch": 0.0, "step": 0, **start.figures, "train_loss": None}
        history = {
            "kept": kept.name,
            "candidates": {candidate.name: candidate.figures for candidate in candidates},
            "best_epoch": 0.0 if kept is start else fit.history["best_epoch"],
            "learning_curve": [first_point, *fit.history["learning_curve"]],
        }
        return Fit(history, validation_outputs=kept.outputs, tuned=None if kept is tuned else tuned)

    def _candidate(self, name: str, trainer: EssayTrainer, outputs: list[float] | None = None) -> Candidate:
        """Take the model as it is now."""
        if outputs is None:
            extractor = Extractor(self.model, self.args.precision, at_once=self.args.per_device_eval_batch_size)
            outputs = extractor.outputs(self.validation.essays)[:, 0].tolist()
        return Candidate(name, _weights_of(self.model), outputs, trainer.metrics_of(outputs))


def _weights_of(model: BertForEssayScoring) -> dict[str, Tensor]:
    return {name: tensor.cpu().clone() for name, tensor in model.state_dict().items()}


def _mean_of(first: dict[str, Tensor], second: dict[str, Tensor]) -> dict[str, Tensor]:
    return {
        name: torch.lerp(weights, second[name], 0.5) if weights.is_floating_point() else weights
        for name, weights in first.items()
    }


def _state_if_ended(checkpoint: Path) -> TrainerState | None:
    state: Any = TrainerState.load_from_json(str(checkpoint / "trainer_state.json"))
    return state if state.stateful_callbacks["TrainerControl"]["args"]["should_training_stop"] else None


def _last_whole_checkpoint(folder: Path) -> Path | None:
    """The Trainer writes its state last, so a checkpoint without a readable one was cut short, and is removed."""
    for checkpoint in sorted(folder.glob("checkpoint-*"), key=lambda path: -int(path.name.split("-")[1])):
        try:
            TrainerState.load_from_json(str(checkpoint / "trainer_state.json"))
            return checkpoint
        except (OSError, ValueError):
            shutil.rmtree(checkpoint)
    return None
