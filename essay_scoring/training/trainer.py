"""The Trainer, with batches drawn at random and read in micro-batches of like length.

The stock Trainer works too. This one pads next to nothing, which on a CPU makes it much quicker.
"""

import dataclasses
import math
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate.utils import gather_object
from torch import Tensor
from transformers import EvalPrediction, GradientCheckpointingLayer, PrinterCallback, Trainer

from essay_scoring.errors import InputError, TrainingError
from essay_scoring.features.extractor import Extractor
from essay_scoring.files import writing
from essay_scoring.reading.batching import micro_batches
from essay_scoring.training.arguments import EssayTrainingArguments
from essay_scoring.training.examples import Examples
from essay_scoring.training.packing import can_pack, packed
from modeling_aes import BertForEssayScoring, EssayScoringOutput, TrainingProgress

TRIAL_ESSAYS, TRIAL_PART = 12, 5  # a made-up batch, and where it is divided


@dataclasses.dataclass
class RandomBatches:
    """Every process draws the same batches of indices. No essay is repeated to fill one, as a sharded loader would."""

    dataset: Examples
    batch_size: int
    seed: int
    drop_last: bool = False
    skip: int = 0
    epoch: int = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return (math.floor if self.drop_last else math.ceil)(len(self.dataset) / self.batch_size)

    def __iter__(self) -> Iterator[dict[str, list[int]]]:
        order = np.random.RandomState([self.seed, self.epoch]).permutation(len(self.dataset)).tolist()
        for batch in range(self.skip, len(self)):
            yield {"indices": order[batch * self.batch_size : (batch + 1) * self.batch_size]}


class EssayTrainer(Trainer):
    """This takes the stock Trainer's arguments, with `Examples` as its data sets."""

    args: EssayTrainingArguments
    train_dataset: Any
    eval_dataset: Any

    def __init__(self, model: BertForEssayScoring, args: EssayTrainingArguments, **stock: Any) -> None:
        super().__init__(model=model, args=args, **stock)
        self.scorer, train = model, self.train_dataset
        seed = args.seed if args.data_seed is None else args.data_seed
        self.batches = RandomBatches(train, args.batch_size, seed, args.dataloader_drop_last)
        if not len(self.batches):
            raise InputError(f"`dataloader_drop_last` leaves no batch of {args.batch_size} in {len(train)} essays.")
        checkpointing = args.activation_checkpointing or args.gradient_checkpointing
        if checkpointing and not model.encoder.supports_gradient_checkpointing:
            raise InputError(f"{model.encoder.config.model_type} encoders have no `activation_checkpointing`.")
        if args.logging_strategy != "steps":
            self.remove_callback(PrinterCallback)
        self.marks = torch.tensor(train.marks_on(model.config.scale), device=args.device)
        self.outputs_by_step: dict[int, list[float]] = {}  # for the validation essays

    def get_train_dataloader(self) -> Any:
        return self.batches

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        return dataclasses.replace(dataloader, skip=num_batches)

    def get_total_train_batch_size(self, args: Any) -> int:
        return self.batches.batch_size

    def training_step(self, model: torch.nn.Module, inputs: dict[str, Any], num_items_in_batch: Any = None) -> Any:
        """Leave the gradient of the whole batch's loss, and return this process's share of it."""
        args, essays = self.args, self.train_dataset.essays
        model.train()
        if not args.encoder_dropout:
            _switch_off_dropout(self.scorer.encoder)
        epoch, epochs = self.state.global_step // len(self.batches) + 1, self.state.max_steps / len(self.batches)
        self.scorer.progress = TrainingProgress(epoch, math.ceil(epochs))

        batch = sorted(inputs["indices"], key=lambda i: -essays[i].tokens)
        share = batch[args.process_index :: args.world_size]
        weight = args.world_size if share else 0  # DDP averages over the processes
        share = share or batch[-1:]  # a process with no essay must still join that average
        packs = can_pack(self.scorer.encoder)
        places = micro_batches([essays[i] for i in share], args.device, packs, True, args.most_essays_at_once)
        groups = [[share[place] for place in group] for group in places]

        total, slopes = torch.zeros((), device=args.device), None
        with packed(self.scorer.encoder) if packs else nullcontext():
            if not self._loss_is_a_mean():
                total, slopes = self._loss_and_slopes(groups, is_counted=weight > 0)
            for group in groups:
                with nullcontext() if group is groups[-1] else self.accelerator.no_sync(model):
                    if slopes is None:
                        labelled = self._inputs(group) | {"labels": self.marks[group]}
                        loss: Any = self.compute_loss(model, labelled, num_items_in_batch=len(group))
                        loss = loss * len(group) / len(batch) * weight
                        total += loss.detach()
                    else:
                        loss = model(**self._inputs(group)).logits @ slopes[group] * weight
                    if not loss.isfinite():
                        raise self._diverged()
                    self.accelerator.backward(loss * args.loss_scale)
        return total

    def _inputs(self, indices: list[int]) -> dict[str, Any]:
        inputs = self.scorer.collate([self.train_dataset.essays[i] for i in indices])
        return {**inputs, "precision": self.args.precision}

    def _loss_of(self, logits: Tensor, marks: Tensor) -> Tensor:
        if self.compute_loss_func:
            return self.compute_loss_func(EssayScoringOutput(logits=logits), marks, num_items_in_batch=len(marks))
        return self.scorer.loss_of(logits, marks)

    def _loss_is_a_mean(self) -> bool:
        """Tell whether micro-batches' losses average to the batch's. A loss that compares essays needs them all."""
        config, drawn = self.scorer.config, torch.Generator().manual_seed(0)
        shares = torch.rand(TRIAL_ESSAYS, generator=drawn).to(self.marks.device)
        logits = config.score_min + shares * (config.score_max - config.score_min)
        marks = self.marks[torch.randint(len(self.marks), (TRIAL_ESSAYS,), generator=drawn)]
        parts = (slice(TRIAL_PART), slice(TRIAL_PART, None))
        in_parts = sum(self._loss_of(logits[part], marks[part]) * len(marks[part]) for part in parts)
        return math.isclose(in_parts / TRIAL_ESSAYS, self._loss_of(logits, marks), rel_tol=1e-5)

    def _loss_and_slopes(self, groups: list[list[int]], is_counted: bool) -> tuple[Tensor, Tensor]:
        """Return the whole batch's loss, and its slope along each training essay's logit, from a first pass.

        That pass records gradients, which it never uses: Apple's MPS has no attention dropout without them.
        """
        # Both passes start from one seed, so they draw the same dropout on any device.
        seed = int(torch.randint(2**62, ()))
        own: list[tuple[int, float]] = []
        torch.manual_seed(seed)
        for group in groups:
            own += zip(group, self.scorer(**self._inputs(group)).logits.tolist(), strict=True)
        torch.manual_seed(seed)
        by_essay = dict(gather_object(own if is_counted else []))
        batch, slopes = list(by_essay), torch.zeros_like(self.marks)
        logits = self.marks.new_tensor(list(by_essay.values())).requires_grad_()
        loss = self._loss_of(logits, self.marks[batch])
        slopes[batch] = torch.autograd.grad(loss, logits)[0]
        return loss.detach(), slopes

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        """Read the validation essays in order of length, as scoring does."""
        extractor = Extractor(self.scorer, self.args.precision, at_once=self.args.per_device_eval_batch_size)
        outputs = extractor.outputs(self.eval_dataset.essays)[:, 0].tolist()
        if not np.isfinite(outputs).all():
            raise self._diverged()
        self.outputs_by_step[self.state.global_step] = outputs
        metrics = self.metrics_of(outputs)
        self.log(dict(metrics))
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def metrics_of(self, outputs: list[float]) -> dict[str, float]:
        """Give `compute_metrics` the validation essays' logits and marks, as the stock Trainer does."""
        config = self.scorer.config
        logits = config.score_min + np.array(outputs) * (config.score_max - config.score_min)
        prediction = EvalPrediction(logits, np.array(self.eval_dataset.scores))
        metrics = self.compute_metrics(prediction) if self.compute_metrics else {}
        return {f"eval_{name}": value for name, value in metrics.items()}

    def _diverged(self) -> TrainingError:
        return TrainingError(f"Training diverged at step {self.state.global_step + 1}.", hint="Lower `learning_rate`.")

    def _save_checkpoint(self, *args: Any, **kwargs: Any) -> None:
        with writing(Path(str(self.args.output_dir))):  # a full disk is then a message
            super()._save_checkpoint(*args, **kwargs)


def _switch_off_dropout(encoder: torch.nn.Module) -> None:
    """Only evaluation mode reaches every family's dropout. A layer must stay in training mode to be checkpointed."""
    encoder.eval()
    for module in encoder.modules():
        if isinstance(module, GradientCheckpointingLayer):
            module.training = True
