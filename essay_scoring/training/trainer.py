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
from accelerate.utils import gather_object
from safetensors.torch import load_file
from transformers import (
    GradientCheckpointingLayer,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainerState,
    TrainingArguments,
)
from transformers.integrations import get_reporting_integration_callbacks

from essay_scoring.errors import InputError, TrainingError
from essay_scoring.features.extractor import Extractor
from essay_scoring.features.runtime import on_main_process
from essay_scoring.files import writing
from essay_scoring.model.batching import micro_batches
from essay_scoring.model.modeling_aes import BertForEssayScoring
from essay_scoring.training.callbacks import Checkpoints, EarlyStopping, TimeLeft, best_position, learning_curve
from essay_scoring.training.examples import Examples, Fit
from essay_scoring.training.fresh_head import HeadSteps
from essay_scoring.training.packing import can_pack, packed
from essay_scoring.training.ranking import loss_and_slopes, regression_weight
from essay_scoring.training.recipe import Recipe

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


def training_arguments(recipe: Recipe) -> TrainingArguments:
    on_cpu = not torch.accelerator.is_available()
    settings = {"per_device_eval_batch_size": 1024, "use_cpu": on_cpu, **recipe.trainer_settings}
    # EssayTrainer does these jobs itself.
    settings |= {"load_best_model_at_end": False, "gradient_accumulation_steps": 1}
    if settings.get("optim") != "sgd":
        settings["optim"] = "adamw_torch_fused"
    # On a GPU this scales the loss, without which fp16's gradients would underflow.
    settings["fp16"] = recipe.precision == "fp16" and recipe.trains_encoder and not settings["use_cpu"]
    try:
        args = TrainingArguments(seed=recipe.seed, data_seed=recipe.data_seed, **settings)
        for tracker in get_reporting_integration_callbacks(args.report_to):
            tracker()  # it fails here if its package is missing
    except (ValueError, ImportError, RuntimeError) as error:
        raise InputError(str(error)) from error
    if args.n_gpu > 1:
        logger.warning("Using one GPU. For several, start the script with accelerate launch.")
        args._n_gpu = 1  # DataParallel would split micro-batches again and misweigh their losses
    return args


class EssayTrainer(Trainer):
    """`batch_size` is the whole batch, however many processes share it.

    `validate` turns the outputs for the validation essays into figures.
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
        patience: int | None = 0,
        ranking_loss: bool = False,
        most_essays: int | None = None,
        head_steps: HeadSteps | None = None,
        encoder_dropout: bool = True,
        callbacks: Sequence[TrainerCallback] = (),
    ) -> None:
        self.head_steps, self.encoder_dropout = head_steps, encoder_dropout
        self.ranking_loss, self.most_essays = ranking_loss, most_essays
        self.scorer, self.validation, self.validate, self.precision = model, validation, validate, precision
        seed = args.seed if args.data_seed is None else args.data_seed
        self.batches = RandomBatches(train, batch_size, seed, args.dataloader_drop_last)
        if not len(self.batches):
            raise InputError(f"`dataloader_drop_last` leaves no batch of {batch_size} in {len(train)} essays.")
        self.outputs_by_step: dict[int, list[float]] = {}
        adam = {"lr": args.learning_rate, "betas": (args.adam_beta1, args.adam_beta2), "eps": args.adam_epsilon}
        super().__init__(
            model=model,
            args=args,
            train_dataset=train.essays,  # type: ignore[arg-type]
            eval_dataset=validation.essays,  # type: ignore[arg-type]
            optimizer_cls_and_kwargs=(torch.optim.Adam, adam) if plain_adam else None,
            callbacks=[Checkpoints(), EarlyStopping(patience), TimeLeft(len(validation) / batch_size), *callbacks],
        )
        checkpointing = args.activation_checkpointing or args.gradient_checkpointing
        if checkpointing and not model.encoder.supports_gradient_checkpointing:
            raise InputError(f"{model.encoder.config.model_type} encoders have no `activation_checkpointing`.")
        if args.logging_strategy != "steps":
            self.remove_callback(PrinterCallback)

    def get_train_dataloader(self) -> Any:
        return self.batches

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        return dataclasses.replace(dataloader, skip=num_batches)

    def get_total_train_batch_size(self, args: TrainingArguments) -> int:
        return self.batches.batch_size

    def create_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        is_new = self.optimizer is None
        optimizer = super().create_optimizer(*args, **kwargs)
        if is_new and self.head_steps:
            head = set(self.scorer.head.parameters())
            for group in optimizer.param_groups:
                group["params"] = [weights for weights in group["params"] if weights not in head]
            own = {"params": list(self.scorer.head.parameters()), "lr": self.head_steps.learning_rate}
            optimizer.add_param_group({**own, "weight_decay": 0.0})
        return optimizer

    def training_step(self, model: torch.nn.Module, inputs: dict[str, Any], num_items_in_batch: Any = None) -> Any:
        """Leave the gradient of the whole batch's loss, and return this process's share of it."""
        model.train()
        if not self.encoder_dropout:
            _switch_off_dropout(self.scorer.encoder)
        train, processes = self.batches.dataset, self.args.world_size
        batch = sorted(inputs["indices"], key=lambda i: -train.essays[i].tokens)
        share = batch[self.args.process_index :: processes]
        weight = processes if share else 0  # DDP averages over the processes
        share = share or batch[-1:]  # a process with no essay must still join that average
        packs = can_pack(self.scorer.encoder)
        essays = [train.essays[i] for i in share]
        groups = [
            [share[i] for i in group]
            for group in micro_batches(essays, self.args.device, packs, True, self.most_essays)
        ]
        total = torch.zeros((), device=self.args.device)
        with packed(self.scorer.encoder) if packs else nullcontext():
            ranking = self._ranking(groups, counted=weight > 0) if self.ranking_loss else None
            for group in groups:
                with nullcontext() if group is groups[-1] else self.accelerator.no_sync(model):
                    outputs = self._outputs(model, group)
                    if ranking:
                        loss = outputs @ outputs.new_tensor([ranking[1][i] for i in group]) * weight
                    else:
                        errors = outputs - outputs.new_tensor([train.labels[i] for i in group])
                        loss = errors.square().sum() * weight / len(batch)
                    if not loss.isfinite():
                        raise self._diverged()
                    self.accelerator.backward(loss * self.head_steps.loss_scale if self.head_steps else loss)
                    total += loss.detach()
        return total.new_tensor(ranking[0]) if ranking else total

    def _diverged(self) -> TrainingError:
        return TrainingError(f"Training diverged at step {self.state.global_step + 1}.", hint="Lower `learning_rate`.")

    def _save_checkpoint(self, *args: Any, **kwargs: Any) -> None:
        with writing(Path(str(self.args.output_dir))):
            super()._save_checkpoint(*args, **kwargs)

    def _outputs(self, model: torch.nn.Module, indices: list[int]) -> torch.Tensor:
        inputs = self.scorer.collate([self.batches.dataset.essays[i] for i in indices])
        return model(**inputs, precision=self.precision).logits

    def _ranking(self, groups: list[list[int]], counted: bool) -> tuple[float, dict[int, float]]:
        """The whole batch's loss, and its slope along each essay's output, from a first pass.

        That pass records gradients, which it never uses: Apple's MPS has no attention dropout without them.
        """
        # Both passes start from one seed, so they draw the same dropout on any device.
        seed = int(torch.randint(2**62, ()))
        torch.manual_seed(seed)
        own = [pair for x in groups for pair in zip(x, self._outputs(self.scorer, x).tolist(), strict=True)]
        torch.manual_seed(seed)
        outputs = dict(gather_object(own if counted else []))
        epoch = self.state.global_step // len(self.batches) + 1
        weight = regression_weight(epoch, math.ceil(self.state.max_steps / len(self.batches)))
        loss, slopes = loss_and_slopes(
            list(outputs.values()), [self.batches.dataset.labels[i] for i in outputs], weight
        )
        return loss, dict(zip(outputs, slopes, strict=True))

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        extractor = Extractor(self.scorer, self.precision, at_once=self.args.per_device_eval_batch_size)
        outputs = extractor.outputs(self.validation.essays)[:, 0].tolist()
        if not np.isfinite(outputs).all():
            raise self._diverged()
        self.outputs_by_step[self.state.global_step] = outputs
        metrics = self._validation_figures(outputs)
        self.log(dict(metrics))
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def _validation_figures(self, outputs: Sequence[float]) -> dict[str, float]:
        return {f"eval_{name}": value for name, value in self.validate(outputs).items()}

    def train_and_keep_best(self) -> Fit:
        """Train, resuming if there is a checkpoint, and leave the best weights in the model."""
        folder = Path(str(self.args.output_dir))
        checkpoint = on_main_process(lambda: _last_whole_checkpoint(folder))
        if checkpoint:
            logger.info(f"Resuming from {checkpoint}.")
            self.state = TrainerState.load_from_json(str(checkpoint / "trainer_state.json"))
        if not (checkpoint and _had_stopped(self.state)):
            self.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)
        self.accelerator.wait_for_everyone()
        self.accelerator.unwrap_model(self.scorer, keep_fp32_wrapper=False)

        if not learning_curve(self.state):
            raise TrainingError("A callback stopped the training before its first validation, so no model was kept.")
        curve = learning_curve(self.state)
        best = curve[best_position(curve, self.args)]
        self.scorer.eval().load_state_dict(load_file(folder / f"checkpoint-{best['step']}/model.safetensors"))
        logger.info(f"The best epoch is {best['epoch']:.3g}, with validation QWK {best['eval_qwk']:.4f}.")
        losses = {point["step"]: point["loss"] for point in self.state.log_history if "loss" in point}
        points = [{**point, "train_loss": losses.get(point["step"])} for point in curve]
        history = {"best_epoch": best["epoch"], "learning_curve": points}
        return Fit(history, validation_outputs=self.outputs_by_step.get(int(best["step"])))


def _switch_off_dropout(encoder: torch.nn.Module) -> None:
    """Only evaluation mode reaches every family's dropout. A layer must stay in training mode to be checkpointed."""
    encoder.eval()
    for module in encoder.modules():
        if isinstance(module, GradientCheckpointingLayer):
            module.training = True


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
