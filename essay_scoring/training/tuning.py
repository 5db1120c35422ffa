"""Training the encoder: all of the `paper` recipe, and what `finetune` adds to its frozen start."""

import copy
import logging
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from torch import Tensor
from transformers import TrainerCallback, TrainingArguments

from essay_scoring.evaluation.figures import figures
from essay_scoring.features.extractor import Extractor
from essay_scoring.features.runtime import quietly
from essay_scoring.model.heads import RidgeHead
from essay_scoring.model.modeling_aes import BertForEssayScoring
from essay_scoring.training.calibration import calibrated
from essay_scoring.training.callbacks import best_position
from essay_scoring.training.examples import Examples, Fit
from essay_scoring.training.forecast import forecast
from essay_scoring.training.fresh_head import fixed_embeddings, head_steps, reset_head
from essay_scoring.training.frozen import fit_head
from essay_scoring.training.recipe import Recipe
from essay_scoring.training.schedule import plan
from essay_scoring.training.trainer import EssayTrainer

logger = logging.getLogger(__name__)

# A feature's gradient is divided by its spread, so one with almost none would take over the tuning.
TUNING_FLOOR = 0.5

FROZEN_START, HALF_WAY, TUNED = "frozen start", "half way", "tuned"
KEPT_WORDING = {
    FROZEN_START: "the frozen start, since tuning did not beat it on the validation essays",
    HALF_WAY: "the mean of the tuned and the frozen weights",
    TUNED: "the tuned weights",
}


@dataclass
class Candidate:
    """Weights that may be saved, and how they do on the validation essays."""

    name: str
    weights: dict[str, Tensor]
    outputs: list[float]
    figures: dict[str, float]


@dataclass
class Tuning:
    """One training of `model`, in place. With `checkpoints`, one that was cut short goes on from there."""

    model: BertForEssayScoring
    recipe: Recipe
    args: TrainingArguments
    precision: str
    train: Examples
    validation: Examples
    checkpoints: Path | None = None
    callbacks: Sequence[TrainerCallback] = ()

    def __post_init__(self) -> None:
        self.schedule = plan(self.recipe, self.args, self.model, self.train)
        self.args = copy.copy(self.args)
        self.args.num_train_epochs, self.args.learning_rate = self.schedule.epochs, self.schedule.learning_rate

    def run(self) -> Fit:
        epochs, processes = self.schedule.epochs, self.args.world_size
        expected = forecast(self.model, self.recipe, self.train, self.validation, self.precision, epochs, processes)
        fit = self._from_frozen_start() if self.recipe.fits_head_first else self._run_trainer()
        fit.history |= {"schedule": asdict(self.schedule), "forecast_seconds": expected}
        return fit

    def _from_frozen_start(self) -> Fit:
        """Fit a head on the encoder as it is, tune the encoder under a fresh one, and keep whichever is better."""
        frozen = Extractor(self.model, self.precision, cached=True, backend=self.recipe.backend)
        fit_head(frozen, self.train, self.validation, floor=TUNING_FLOOR)
        start = self._candidate(FROZEN_START, frozen.outputs(self.validation.essays)[:, 0].tolist())

        reset_head(self.model.head, self.train.labels)
        fit = self._run_trainer()
        tuned = self._candidate(TUNED, fit.validation_outputs)
        candidates = [start, tuned]
        if isinstance(self.model.head, RidgeHead):  # the other heads' hidden units do not correspond
            self.model.load_state_dict(_mean_of(start.weights, tuned.weights))
            candidates.append(self._candidate(HALF_WAY))

        kept = candidates[best_position([candidate.figures for candidate in candidates], self.args)]
        self.model.load_state_dict(kept.weights)
        metric = self.args.metric_for_best_model
        logger.info(
            f"Keeping {KEPT_WORDING[kept.name]}. The {'highest' if self.args.greater_is_better else 'lowest'} "
            f"validation {metric} decides: "
            + ", ".join(f"{candidate.name} {candidate.figures[f'eval_{metric}']:.4f}" for candidate in candidates)
            + "."
        )
        first_point = {"epoch": 0.0, "step": 0, **start.figures, "train_loss": None}
        history = {
            "kept": kept.name,
            "candidates": {candidate.name: candidate.figures for candidate in candidates},
            "best_epoch": 0.0 if kept is start else fit.history["best_epoch"],
            "learning_curve": [first_point, *fit.history["learning_curve"]],
        }
        return Fit(history, validation_outputs=kept.outputs)

    def _candidate(self, name: str, outputs: list[float] | None = None) -> Candidate:
        """The model as it is now."""
        if outputs is None:
            extractor = Extractor(self.model, self.precision, at_once=self.args.per_device_eval_batch_size)
            outputs = extractor.outputs(self.validation.essays)[:, 0].tolist()
        weights = {key: tensor.cpu().clone() for key, tensor in self.model.state_dict().items()}
        return Candidate(name, weights, outputs, {f"eval_{key}": x for key, x in self._figures(outputs).items()})

    def _figures(self, outputs: Sequence[float]) -> dict[str, float]:
        """On the validation essays, calibrated as the model would be if it were the one saved."""
        scale = self.model.config.scale
        line = calibrated(scale, outputs, self.validation.labels) if self.recipe.calibrate else scale
        return figures(line, outputs, self.validation.scores, scale)

    def _run_trainer(self) -> Fit:
        recipe, args, head_rate = self.recipe, self.args, self.schedule.head_learning_rate
        with ExitStack() as stack:
            args.output_dir = str(self.checkpoints or stack.enter_context(tempfile.TemporaryDirectory()))
            stack.enter_context(quietly())
            if recipe.fits_head_first:
                stack.enter_context(fixed_embeddings(self.model.encoder))
            if recipe.lora_rank:
                from essay_scoring.training.lora import adapters  # peft takes seconds to import

                stack.enter_context(adapters(self.model.encoder, recipe.lora_rank))
            trainer = EssayTrainer(
                self.model,
                args,
                self.train,
                self.validation,
                self._figures,
                self.schedule.batch_size,
                self.precision,
                plain_adam=recipe.trainer_settings["optim"] == "adam",
                patience=recipe.early_stopping_patience,
                ranking_loss=recipe.ranking_loss,
                most_essays=recipe.trainer.get("per_device_train_batch_size"),
                head_steps=head_steps(self.model.head, self.train.labels, head_rate) if head_rate else None,
                encoder_dropout=not recipe.fits_head_first,
                callbacks=self.callbacks,
            )
            return trainer.train_and_keep_best()


def _mean_of(first: dict[str, Tensor], second: dict[str, Tensor]) -> dict[str, Tensor]:
    return {
        name: torch.lerp(weights, second[name], 0.5) if weights.is_floating_point() else weights
        for name, weights in first.items()
    }
