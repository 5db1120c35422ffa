"""The epochs, batch size and rate of a training, with `finetune`'s plan for those that were not given."""

import math
from dataclasses import dataclass

from torch import nn
from transformers import TrainingArguments

from essay_scoring.training.examples import Examples
from essay_scoring.training.recipe import TUNING_BATCH_SIZE, Recipe
from modeling_aes import BertForEssayScoring

EPOCHS, STEPS, SMALLEST_BATCH = 4, 256, 4
# In weights times tokens: about an hour on two cores. A count, unlike a timing, is the same when a run resumes.
CPU_WORK = 6e13
HEAD_RATE = 1e-3
SMALL_ENCODER_RATE, SMALL_ENCODER_SIZE = 1e-4, 6 * 384  # MiniLM's layers and width


@dataclass(frozen=True)
class Schedule:
    epochs: float
    batch_size: int  # over all processes
    learning_rate: float
    head_learning_rate: float | None  # for labels with a spread of 1; None if the head has no rate of its own


def planned_settings(recipe: Recipe) -> set[str]:
    """Name the settings that the user left open, in a tuning from a frozen start."""
    given, planned = recipe.trainer.keys(), set[str]()
    if not (recipe.trains_encoder and recipe.fits_head_first):
        return planned
    if not given & {"num_train_epochs", "max_steps"}:
        planned.add("num_train_epochs")
    if not given & {"per_device_train_batch_size", "gradient_accumulation_steps", "max_steps"}:
        planned.add("batch_size")
    if not ("learning_rate" in given or recipe.lora_rank or recipe.trainer.get("optim") == "sgd"):
        planned.add("learning_rate")
    return planned


def plan(recipe: Recipe, args: TrainingArguments, model: BertForEssayScoring, train: Examples) -> Schedule:
    planned = planned_settings(recipe)
    epochs = EPOCHS if args.max_steps > 0 else args.num_train_epochs
    if "num_train_epochs" in planned:
        epochs = _affordable_epochs(model.encoder, train) if args.device.type == "cpu" else EPOCHS

    # The gain depends on the number of steps, and on how far the head gets. So a run with few epochs or few essays
    # takes smaller batches, and moves its head more quickly.
    suited_batch_size = min(max(round(epochs * len(train) / STEPS), SMALLEST_BATCH), TUNING_BATCH_SIZE)
    head_rate = HEAD_RATE * math.sqrt(TUNING_BATCH_SIZE / suited_batch_size)
    batch_size = suited_batch_size if "batch_size" in planned else recipe.batch_size(args.world_size)
    if args.max_steps > 0:
        epochs = args.max_steps / math.ceil(len(train) / batch_size)

    rate = _encoder_rate(model, batch_size) if "learning_rate" in planned else args.learning_rate
    has_own_rate = recipe.fits_head_first and recipe.trainer_settings["optim"] != "sgd"
    return Schedule(epochs, batch_size, rate, head_rate if has_own_rate else None)


def _affordable_epochs(encoder: nn.Module, train: Examples) -> int:
    """Tuning pays once its rate has fallen to zero, so a CPU gets a schedule that it can finish."""
    embeddings = sum(module.weight.numel() for module in encoder.modules() if isinstance(module, nn.Embedding))
    weights = sum(parameter.numel() for parameter in encoder.parameters()) - embeddings
    tokens = sum(essay.tokens for essay in train.essays)
    return max(1, min(EPOCHS, int(CPU_WORK / (weights * tokens))))


def _encoder_rate(model: BertForEssayScoring, batch_size: int) -> float:
    """Adam's rate. It is lower for a larger encoder, which each step moves further, and for a noisier batch."""
    size = max(model.pooling.layers) * model.encoder.config.hidden_size
    share = min(1, SMALL_ENCODER_SIZE / size) * min(1, batch_size / TUNING_BATCH_SIZE)
    return round(SMALL_ENCODER_RATE * math.sqrt(share), 6)
