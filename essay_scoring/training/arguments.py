"""The Trainer's arguments, from a recipe."""

import logging
from dataclasses import dataclass

import torch
from transformers import TrainingArguments
from transformers.integrations import get_reporting_integration_callbacks

from essay_scoring.errors import InputError
from essay_scoring.features.runtime import resolve_precision
from essay_scoring.training.recipe import BATCH_SIZE, Recipe

logger = logging.getLogger(__name__)


@dataclass
class EssayTrainingArguments(TrainingArguments):
    """These are the stock arguments, and those that `EssayTrainer` adds."""

    batch_size: int = BATCH_SIZE  # the whole batch, however many processes share it
    most_essays_at_once: int | None = None  # in a micro-batch
    precision: str = "fp32"  # of the encoder
    encoder_dropout: bool = True
    loss_scale: float = 1.0  # multiplies the gradient, and not the loss that is logged

    def __post_init__(self) -> None:
        # EssayTrainer weighs each micro-batch and each process itself.
        self.gradient_accumulation_steps, self.average_tokens_across_devices = 1, False
        super().__post_init__()


def training_arguments(recipe: Recipe) -> EssayTrainingArguments:
    on_cpu = not torch.accelerator.is_available()
    settings = {"per_device_eval_batch_size": 1024, "use_cpu": on_cpu, **recipe.trainer_settings}
    settings["load_best_model_at_end"] = False  # `Tuning` does that, whatever the strategies for saving and validating
    if settings.get("optim") != "sgd":
        settings["optim"] = "adamw_torch_fused"
    # On a GPU this scales the loss, without which fp16's gradients would underflow.
    settings["fp16"] = recipe.precision == "fp16" and recipe.trains_encoder and not settings["use_cpu"]
    try:
        args = EssayTrainingArguments(seed=recipe.seed, data_seed=recipe.data_seed, **settings)
        for tracker in get_reporting_integration_callbacks(args.report_to):
            tracker()  # it fails here if its package is missing
    except (ValueError, ImportError, RuntimeError) as error:
        raise InputError(str(error)) from error
    if args.n_gpu > 1:
        logger.warning("Using one GPU. For several, start the script with accelerate launch.")
        args._n_gpu = 1  # DataParallel would split micro-batches again and misweigh their losses
    args.batch_size = recipe.batch_size(args.world_size)
    args.most_essays_at_once = recipe.trainer.get("per_device_train_batch_size")
    args.precision = resolve_precision(recipe.precision or "auto", args.device)
    args.encoder_dropout = not recipe.fits_head_first
    return args
