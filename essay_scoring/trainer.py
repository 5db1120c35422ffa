"""The Trainer, with batches drawn at random and read in micro-batches of like length."""

import dataclasses
import logging
import math
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import PrinterCallback, Trainer, TrainerState, TrainingArguments

from essay_scoring.callbacks import Checkpoints, EarlyStopping, TimeLeft, best_position, learning_curve
from essay_scoring.errors import InputError
from essay_scoring.examples import Examples, Fit, predict_outputs
from essay_scoring.models import load_scorer
from essay_scoring.packing import can_pack, packed
from essay_scoring.runtime import on_main_process
from modeling_aes import BertForEssayScoring, micro_batches

logger = logging.getLogger(__name__)


@dataclasses.dataclass
class RandomBatches:
    """The same batches of indices in every process. Unlike a sharded loader, it never repeats an essay to fill one."""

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
    """`batch_size` is the whole batch, however many processes share it.

    `validate` turns the outputs for the validation essays into figures. `start_outputs`, if given, are those of
    the model as it is now, and make it a candidate for the best model.
    """

    def __init__(
        self,
        model: BertForEssayScoring,
        args: TrainingArguments,
        train: Examples,
        validation: Examples,
        validate: Callable[[Sequence[float]], dict[str, float]],
        batch_size: int,
        precision: str,
        plain_adam: bool = False,
        patience: int = 0,
        start_outputs: Sequence[float] | None = None,
    ) -> None:
        self.scorer, self.validation, self.validate, self.precision = model, validation, validate, precision
        seed = args.seed if args.data_seed is None else args.data_seed
        self.batches = RandomBatches(train, batch_size, seed, args.dataloader_drop_last)
        if not len(self.batches):
            raise InputError(f"--dataloader_drop_last leaves no batch of {batch_size} in {len(train)} essays.")
        self.start = {"epoch": 0.0, "step": 0, **self._validation_figures(start_outputs)} if start_outputs else None
        self.outputs_by_step: dict[int, list[float]] = {}
        adam = {"lr": args.learning_rate, "betas": (args.adam_beta1, args.adam_beta2), "eps": args.adam_epsilon}
        super().__init__(
            model=model,
            args=args,
            train_dataset=train.essays,  # type: ignore[arg-type]
            eval_dataset=validation.essays,  # type: ignore[arg-type]
            optimizer_cls_and_kwargs=(torch.optim.Adam, adam) if plain_adam else None,
            callbacks=[Checkpoints(), EarlyStopping(patience, self.start), TimeLeft(len(validation) / batch_size)],
        )
        if args.logging_strategy != "steps":
            self.remove_callback(PrinterCallback)

    def get_train_dataloader(self) -> Any:
        return self.batches

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        return dataclasses.replace(dataloader, skip=num_batches)

    def get_total_train_batch_size(self, args: TrainingArguments) -> int:
        return self.batches.batch_size

    def training_step(self, model: torch.nn.Module, inputs: dict[str, Any], num_items_in_batch: Any = None) -> Any:
        """Leave the gradient of the whole batch's mean squared error, and return this process's share of it."""
        model.train()
        train, processes = self.batches.dataset, self.args.world_size
        batch = sorted(inputs["indices"], key=lambda i: -train.essays[i].tokens)
        share = batch[self.args.process_index :: processes]
        weight = processes / len(batch) if share else 0.0  # DDP averages over the processes
        share = share or batch[-1:]  # a process with no essay must still join that average
        packs = can_pack(self.scorer.encoder)
        groups = list(micro_batches([train.essays[i] for i in share], self.args.device, packs))
        total = torch.zeros((), device=self.args.device)
        with packed(self.scorer.encoder) if packs else nullcontext():
            for group in groups:
                with nullcontext() if group is groups[-1] else self.accelerator.no_sync(model):
                    total += self._backward(model, [share[i] for i in group], weight)
        return total

    def _backward(self, model: torch.nn.Module, indices: list[int], weight: float) -> torch.Tensor:
        train = self.batches.dataset
        inputs = self.scorer.collate([train.essays[i] for i in indices])
        labels = torch.tensor([train.labels[i] for i in indices], device=self.args.device)
        loss = model(**inputs, labels=labels, precision=self.precision).loss * len(indices) * weight
        if not loss.isfinite():
            raise FloatingPointError(f"Training diverged at step {self.state.global_step + 1}. Lower --learning_rate.")
        self.accelerator.backward(loss)
        return loss.detach()

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        essays = self.validation.essays
        outputs = predict_outputs(self.scorer, essays, self.precision, self.args.per_device_eval_batch_size)
        self.outputs_by_step[self.state.global_step] = outputs
        metrics = self._validation_figures(outputs)
        self.log(dict(metrics))
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def _validation_figures(self, outputs: Sequence[float]) -> dict[str, float]:
        return {f"eval_{name}": value for name, value in self.validate(outputs).items()}

    def train_and_keep_best(self) -> Fit:
        """Train, resuming if there is a checkpoint, and leave the best weights in the model."""
        start_weights = {name: x.cpu().clone() for name, x in self.scorer.state_dict().items()} if self.start else {}
        folder = Path(str(self.args.output_dir))
        checkpoint = on_main_process(lambda: _last_whole_checkpoint(folder))
        if checkpoint:
            logger.info(f"Resuming from {checkpoint}.")
            self.state = TrainerState.load_from_json(str(checkpoint / "trainer_state.json"))
        if not (checkpoint and _had_stopped(self.state)):
            self.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)
        self.accelerator.wait_for_everyone()
        self.accelerator.unwrap_model(self.scorer, keep_fp32_wrapper=False)

        curve = learning_curve(self.state, self.start)
        best = curve[best_position(curve, self.args)]
        weights = (
            load_scorer(str(folder / f"checkpoint-{best['step']}")).state_dict() if best["step"] else start_weights
        )
        self.scorer.eval().load_state_dict(weights)
        logger.info(f"Keeping epoch {best['epoch']:.3g}, with validation QWK {best['eval_qwk']:.4f}.")
        losses = {point["step"]: point["loss"] for point in self.state.log_history if "loss" in point}
        points = [{**point, "train_loss": losses.get(point["step"])} for point in curve]
        history = {"best_epoch": best["epoch"], "learning_curve": points}
        return Fit(history, validation_outputs=self.outputs_by_step.get(int(best["step"])))


def _had_stopped(state: Any) -> bool:
    return state.stateful_callbacks["TrainerControl"]["args"]["should_training_stop"]


def _last_whole_checkpoint(folder: Path) -> Path | None:
    """The Trainer writes its state last, so a checkpoint without a readable one was cut short, and is removed."""
    for checkpoint in sorted(folder.glob("checkpoint-*"), key=lambda path: -int(path.name.split("-")[1])):
        try:
            TrainerState.load_from_json(str(checkpoint / "trainer_state.json"))
            return checkpoint
        except (OSError, ValueError):
            shutil.rmtree(checkpoint)
    return None
