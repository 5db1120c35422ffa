"""All the settings of a training."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from essay_scoring.data.question import read_question
from essay_scoring.errors import InputError
from essay_scoring.settings import BACKENDS, check_range, setting
from essay_scoring.training.trainer_settings import (
    AFFECT_PROCESS,
    AFFECT_RESULTS,
    METRICS_FOR_BEST_MODEL,
    REFUSED,
    REFUSED_VALUES,
)

BATCH_SIZE, TUNING_BATCH_SIZE = 32, 16  # the paper's and `finetune`'s, over all processes
FRAME_TOKENS = 2  # such as [CLS] and [SEP]
PAPER_WINDOW = 510
PRECISION_NAMES = ("auto", "fp32", "bf16", "fp16", "int8")

# SGD's rate would collapse a model under Adam, so each optimiser has its own.
OPTIMIZERS: dict[str, dict[str, Any]] = {
    "sgd": {"learning_rate": 0.03, "weight_decay": 0.0},
    "adam": {"learning_rate": 2e-5, "weight_decay": 0.0},
    "adamw": {"learning_rate": 2e-5, "weight_decay": 0.01},
}
LORA_LEARNING_RATE = 2e-4  # for Adam and AdamW: adapters start at zero, and barely move at the encoder's rate
OPTIMIZER_SPELLINGS = {"adamw_torch": "adamw", "adamw_torch_fused": "adamw"}
SCHEDULE = {"lr_scheduler_type": "linear", "warmup_steps": 0, "max_grad_norm": 1.0}
TUNING_SCHEDULE = {**SCHEDULE, "optim": "adamw", "warmup_steps": 0.1}


@dataclass(frozen=True)
class Recipe:
    """Make one with `frozen`, `best`, `finetune` or `paper`. They take the fields below, and TrainingArguments'."""

    name: str = "finetune"
    fits_head_first: bool = True  # on the encoder as it is
    trains_encoder: bool = True
    trainer: Mapping[str, Any] = field(default_factory=dict)  # fields of TrainingArguments

    encoder: str = setting("google-bert/bert-base-uncased", "An encoder, a saved scorer, or a folder of them.")
    pooling: str = setting("ahs-max-wlcc", "Such as lhs-cls, gl4-att-cc or ahs-max-wlcc. Default: the recipe's.")
    head: str = setting("double", "linear (or bert-finetune), double, lstm or ridge. Default: the recipe's.")
    head_dropout: float = setting(0.1, "Dropout in the head. Default: the recipe's.")
    clean_text: bool = setting(False, "Lower the case and remove special characters. Default: the recipe's.")
    whole_essay: bool = setting(True, "Read long essays in windows, not the first 510 tokens. Default: the recipe's.")
    answer_only: bool = setting(True, "Ignore formatting, and leave out what is no answer. Default: the recipe's.")
    question: str | None = setting(None, "The question, or a file that holds it. A copy of it is not scored.")
    use_counts: bool = setting(False, "Give the head surface counts too. Default: the recipe's.")
    calibrate: bool = setting(True, "Match the scores' mean and spread to people's. Default: the recipe's.")
    early_stopping_patience: int | None = setting(
        0, "Validations with no gain before training stops; 0 never stops it. Default: 0."
    )
    fit_on_validation: bool = setting(False, "Fit a frozen ridge head on the validation essays too.")
    tune_counts: bool = setting(False, "Choose the counts' kernel for a frozen ridge head, by leave-one-out.")
    kernel_head: bool = setting(False, "Let a frozen ridge head bend along the essays' main axes, by leave-one-out.")
    head_only: bool = setting(False, "Save a frozen scorer without its encoder, in under 1 MB.")
    ranking_loss: bool = setting(False, "The same as `loss=ranking`.")
    lora_rank: int | None = setting(None, "Train low-rank adapters of this rank, not the encoder's own weights.")
    precision: str | None = setting(
        None, "The encoder's: auto, fp32, bf16, fp16 or int8. Default: auto to train, fp32 to score."
    )
    seed: int = setting(42, "For the weights, dropout and batches. Default: 42.")
    data_seed: int | None = setting(None, "For the folds and the batches. `seed` never changes the folds.")

    damaged_copies: bool = setting(True, "Teach the head what misspelling and the like cost. Default: the recipe's.")
    backend: str = setting("auto", "What runs a frozen encoder: auto, torch or onnxruntime. Default: auto.")
    loss: str = setting("mse", "mse, ranking (R2BERT's) or one of your own. Default: mse.")
    frozen_start: bool = setting(True, "Let `recipe=finetune` keep its frozen start, where that validates better.")
    max_seq_length: int | None = setting(
        None, "Cut each essay to this many tokens or, with `whole_essay`, each window."
    )
    model_revision: str | None = setting(None, "The branch, tag or commit of a model on the Hub. Default: main.")
    cache_dir: str | None = setting(None, "Where downloads from the Hub are kept.")
    trust_remote_code: bool = setting(False, "Run the code of a tokenizer, or of a saved scorer's own poolers or head.")

    @classmethod
    def frozen(cls, **changes: Any) -> "Recipe":
        """Read each essay once, then fit a ridge head."""
        return cls("frozen", trains_encoder=False, pooling="ahs-mm-cc", head="ridge", use_counts=True).but(**changes)

    @classmethod
    def best(cls, **changes: Any) -> "Recipe":
        """Use the most accurate recipe that has been measured. What it holds may change from release to release."""
        choices = {"fit_on_validation": True, "tune_counts": True}
        return cls.frozen(name="best", encoder="FacebookAI/roberta-large", **choices).but(**changes)

    @classmethod
    def finetune(cls, **changes: Any) -> "Recipe":
        """Tune the encoder under a fresh head, and keep the frozen start unless validation favours the tuning."""
        model: dict[str, Any] = {"pooling": "ahs-mm-cc", "head": "ridge", "use_counts": True, "head_dropout": 0.0}
        return cls("finetune", trainer=dict(TUNING_SCHEDULE), **model).but(**changes)

    @classmethod
    def paper(cls, **changes: Any) -> "Recipe":
        """Follow Boquio and Naval (2024)."""
        trainer = {**SCHEDULE, "optim": "sgd", "num_train_epochs": 100}
        text: dict[str, Any] = {"clean_text": True, "whole_essay": False, "answer_only": False}
        text["damaged_copies"] = False
        return cls("paper", fits_head_first=False, trainer=trainer, calibrate=False, **text).but(**changes)

    def but(self, **changes: Any) -> "Recipe":
        """Return a copy with these settings changed."""
        if changes.get("max_seq_length"):  # as in transformers' examples, it cuts
            changes.setdefault("whole_essay", False)
        own = {field.name: changes.pop(field.name) for field in fields(self) if field.name in changes}
        return replace(self, **{"trainer": {**self.trainer, **changes}, **own})

    def __post_init__(self) -> None:
        object.__setattr__(self, "encoder", str(self.encoder))
        values = {**vars(self), **self.trainer}
        _check_values(values)
        for name in self.trainer:
            if name not in AFFECT_RESULTS | AFFECT_PROCESS:
                raise InputError(f"`{name}` is refused: {REFUSED.get(name, 'it is no setting of a recipe')}.")
        needs_trainer = [name for name in ("early_stopping_patience", "lora_rank") if values[name]]
        idle = [*sorted(self.trainer.keys() & AFFECT_RESULTS - {"tf32"}), *needs_trainer]
        if idle and not self.trains_encoder:
            raise InputError(f"`{idle[0]}` would have no effect: `recipe={self.name}` does not use the Trainer.")
        if self.ranking_loss and self.loss not in ("mse", "ranking"):
            raise InputError(f"`ranking_loss` contradicts `loss={self.loss}`.")
        if self.loss_name != "mse" and self.is_ridge:
            raise InputError(
                f"`loss={self.loss_name}` would have no effect: a frozen ridge head is fitted in closed form.",
                hint="Use another `head`, or `recipe=finetune`.",
            )
        if not self.frozen_start and not self.trains_encoder:
            raise InputError(f"`frozen_start=False` would have no effect: `recipe={self.name}` tunes nothing.")
        for name in ("fit_on_validation", "tune_counts", "kernel_head"):
            if values[name] and not self.is_ridge:
                raise InputError(f"`{name}` needs `recipe=frozen` with the ridge head, which leave-one-out can check.")
        if self.precision == "int8" and self.trains_encoder:
            raise InputError("`precision=int8` has no gradient.", hint="Use it with `recipe=frozen`, or to score.")
        if self.head_only and self.trains_encoder:
            raise InputError("`head_only` needs `recipe=frozen`, which leaves the encoder as it is.")
        if self.question and not self.answer_only:
            raise InputError("`question` needs `answer_only`.")
        if self.tune_counts and not self.use_counts:
            raise InputError("`tune_counts` needs `use_counts`.")

    @property
    def loss_name(self) -> str:
        return "ranking" if self.ranking_loss else self.loss

    @property
    def is_ridge(self) -> bool:
        return not self.trains_encoder and self.head == "ridge"

    @property
    def suits_few_marks(self) -> bool:
        """Whether it can fit on every mark, and be checked by leave-one-out."""
        return self.is_ridge and not (self.fit_on_validation or self.tune_counts or self.kernel_head)

    @property
    def question_text(self) -> str | None:
        return self.question and read_question(self.question)

    @property
    def window_size(self) -> int | None:
        """An essay's tokens in one window, or None for as many as the encoder can read."""
        if self.max_seq_length:
            return self.max_seq_length - FRAME_TOKENS
        return None if self.whole_essay else PAPER_WINDOW

    @property
    def split_seed(self) -> int:
        """The folds do not follow `seed`, so that runs with different seeds are tested on the same essays."""
        return 42 if self.data_seed is None else self.data_seed

    def batch_size(self, processes: int) -> int:
        """Return the batch over all processes and accumulation. With few steps, `finetune` plans a smaller one."""
        at_once = TUNING_BATCH_SIZE if self.fits_head_first else BATCH_SIZE
        if "per_device_train_batch_size" in self.trainer:
            at_once = self.trainer["per_device_train_batch_size"] * processes
        return at_once * self.trainer.get("gradient_accumulation_steps", 1)

    @property
    def trainer_settings(self) -> dict[str, Any]:
        """`trainer`, with the defaults that follow from it."""
        given = dict(self.trainer)
        if not self.trains_encoder:
            return given
        optimizer = given.get("optim", "adamw")
        optimizer = OPTIMIZER_SPELLINGS.get(optimizer, optimizer)
        # Tuning often gains less than rounding moves QWK, so a smooth measure chooses among its candidates.
        metric = given.get("metric_for_best_model", "rmse" if self.fits_head_first else "qwk").removeprefix("eval_")
        defaults = {
            **OPTIMIZERS[optimizer],
            **({"learning_rate": LORA_LEARNING_RATE} if self.lora_rank and optimizer != "sgd" else {}),
            **{
                f"{job}_strategy": "steps" if f"{job}_steps" in given else "epoch"
                for job in ("eval", "save", "logging")
            },
            "greater_is_better": METRICS_FOR_BEST_MODEL[metric],
            "save_total_limit": 2,
            "ddp_find_unused_parameters": False,
            "disable_tqdm": True,
        }
        if optimizer == "sgd" and "momentum" not in given.get("optim_args", ""):
            given["optim_args"] = ",".join(filter(None, ["momentum=0.9", given.get("optim_args")]))
        return {**defaults, **given, "optim": optimizer, "metric_for_best_model": metric}


RECIPES = {"paper": Recipe.paper, "finetune": Recipe.finetune, "frozen": Recipe.frozen, "best": Recipe.best}


def _check_values(values: dict[str, Any]) -> None:
    check_range(values, "num_train_epochs learning_rate max_steps gradient_accumulation_steps", zero=False)
    check_range(values, "per_device_train_batch_size per_device_eval_batch_size", zero=False)
    if values["max_seq_length"] is not None and values["max_seq_length"] <= FRAME_TOKENS:
        raise InputError(f"`max_seq_length` counts {FRAME_TOKENS} special tokens, so it must be larger.")
    check_range(values, "lora_rank", zero=False, below=1025)
    check_range(values, "weight_decay max_grad_norm warmup_steps early_stopping_patience adam_epsilon")
    check_range(values, "head_dropout adam_beta1 adam_beta2", below=1)
    check_range(values, "seed data_seed", below=2**32)
    for (name, value), reason in REFUSED_VALUES.items():
        if values.get(name) == value:
            raise InputError(f"`{name}={value}` is refused: {reason}.")
    choices = {
        "precision": PRECISION_NAMES,
        "backend": BACKENDS,
        "optim": (*OPTIMIZERS, *OPTIMIZER_SPELLINGS),
        "metric_for_best_model": METRICS_FOR_BEST_MODEL,
    }
    for name, known in choices.items():
        if values.get(name) is not None and values[name].removeprefix("eval_") not in known:
            raise InputError(f"`{name}={values[name]}` is unknown. Choose from {', '.join(known)}.")
    if "optim_args" in values and values.get("optim") != "sgd":
        raise InputError("`optim_args` is for SGD.", hint="Adam takes `adam_beta1`, `adam_beta2` and `adam_epsilon`.")
