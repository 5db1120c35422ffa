"""From the command line to checked arguments."""

import argparse
import dataclasses
import sys
from dataclasses import dataclass
from typing import Any

import torch
from transformers import HfArgumentParser, TrainingArguments

from essay_scoring import trainer_flags
from essay_scoring.arguments import (
    BATCH_SIZE,
    LORA_LEARNING_RATE,
    OPTIMIZER_SPELLINGS,
    OPTIMIZERS,
    RECIPES,
    DataArguments,
    ModelArguments,
    RunArguments,
)
from essay_scoring.errors import InputError
from essay_scoring.flag_checks import check_flags
from essay_scoring.models import ARCHITECTURE, saved_scorer_config, scorers_inside
from modeling_aes import EssayScoringConfig

STAGES = ("do_train", "do_eval", "do_predict")


@dataclass
class Arguments:
    model: ModelArguments
    data: DataArguments
    run: RunArguments
    training: TrainingArguments
    given: dict[str, Any]  # the flags that were typed, less the Hub token
    shaping: dict[str, Any]  # the TrainingArguments that change the model, defaults included
    batch_size: int  # over all processes and accumulation steps
    push_to_hub: bool  # kept from the Trainer, whose own upload would send the whole folder

    @property
    def only_uses_scorer(self) -> bool:
        """Whether the run scores or exports with a saved scorer, and reads no scored essays."""
        uses = self.run.predict_file or self.run.export_onnx
        return bool(uses) and not (self.training.do_train or self.training.do_eval)

    @property
    def split_seed(self) -> int:
        """Not `--seed`, so that runs with different seeds are tested on the same essays."""
        return 42 if self.training.data_seed is None else self.training.data_seed


def build_parser() -> HfArgumentParser:
    """A parser that returns only the flags that were typed, so that they can be laid over a recipe."""
    classes: Any = (ModelArguments, DataArguments, RunArguments, TrainingArguments)
    parser = HfArgumentParser(
        classes, description="Train, evaluate and run essay scorers.", usage="%(prog)s [flags]", allow_abbrev=False
    )
    for action in parser._actions:
        action.default = argparse.SUPPRESS
        if action.dest == "optim":
            action.choices = [*OPTIMIZERS, *OPTIMIZER_SPELLINGS]
        if action.dest in trainer_flags.REFUSED:
            action.help = argparse.SUPPRESS
    return parser


def parse_arguments(argv: list[str] | None = None) -> Arguments:
    given = vars(build_parser().parse_args(argv))
    check_flags(given)
    for name in _fields(given).keys() - trainer_flags.SHAPING - trainer_flags.STEERING:
        raise InputError(f"--{name} is refused: it is untested with this Trainer.")
    saved = _saved_scorer(given)
    recipe = given.get("recipe", ModelArguments.recipe)
    inherited = {name: getattr(saved, name) for name in ARCHITECTURE} if saved else {}
    values = {**RECIPES[recipe], **inherited, **given, **_stages(given, saved)}
    if given.get("bf16"):
        values["precision"] = "bf16"

    uses_trainer = values["do_train"] and recipe != "frozen"
    if uses_trainer:
        values = _with_trainer_defaults(values)
    else:
        _refuse_idle_flags(given, trains=values["do_train"], measures=values["do_eval"] or values["do_predict"])
    _check_ridge_flags(values, recipe)
    shaping = trainer_flags.SHAPING if uses_trainer else trainer_flags.WITHOUT_TRAINER
    training = _training_arguments(values if uses_trainer else {**_fields(given), **_stages(given, saved)})
    per_device = values.get("per_device_train_batch_size")
    batch_size = per_device * training.world_size if per_device else BATCH_SIZE
    return Arguments(
        model=ModelArguments(**_fields(values, ModelArguments)),
        data=DataArguments(**_fields(values, DataArguments)),
        run=RunArguments(**_fields(values, RunArguments)),
        training=training,
        given={name: value for name, value in given.items() if name != "hub_token"},
        shaping={"seed": training.seed, **{name: values[name] for name in sorted(shaping) if name in values}},
        batch_size=batch_size * values.get("gradient_accumulation_steps", 1),
        push_to_hub=given.get("push_to_hub", False),
    )


def _fields(values: dict[str, Any], cls: Any = TrainingArguments) -> dict[str, Any]:
    return {field.name: values[field.name] for field in dataclasses.fields(cls) if field.name in values}


def _saved_scorer(given: dict[str, Any]) -> EssayScoringConfig | None:
    if not (source := given.get("model_name_or_path")):
        return None
    if inside := scorers_inside(source):
        if "predict_file" not in given or any(given.get(name) for name in (*STAGES, "export_onnx")):
            raise InputError(f"{source} is a folder of scorers, which serves only --predict_file. Name one of them.")
        return next(iter(inside.values()))
    return saved_scorer_config(source)


def _stages(given: dict[str, Any], saved: EssayScoringConfig | None) -> dict[str, bool]:
    """Training always validates. With no --do_* flag, run every stage, or just score with a saved scorer."""
    stages = {name: given.get(name, False) for name in STAGES}
    if not any(stages.values()):
        default = not (saved and ("predict_file" in given or given.get("export_onnx")))
        stages = {name: given.get(name, default) for name in stages}
    if not stages["do_train"] and not saved:
        raise InputError("Without --do_train, --model_name_or_path must be a saved scorer.")
    return {**stages, "do_eval": stages["do_eval"] or stages["do_train"]}


def _refuse_idle_flags(given: dict[str, Any], trains: bool, measures: bool) -> None:
    """A flag that would be ignored is an error, since the user expects it to change the scores."""
    idle = (trainer_flags.SHAPING - trainer_flags.WITHOUT_TRAINER) | {
        "early_stopping_patience",
        "ranking_loss",
        "lora_rank",
    }
    reason = "--recipe frozen does not use the Trainer"
    if not trains:
        idle |= {field.name for field in dataclasses.fields(ModelArguments)} - {"model_name_or_path"}
        idle |= {"push_to_hub", "keep_weights", "score_range", "score_step", "trait_range"}
        if not measures:
            idle |= {"data_file", "dataset_name", "train_file", "rater_columns", "group_columns"}
            idle |= {"trait_columns", "trait_files"}
        reason = "this run only uses a saved scorer. Add --do_train to train it"
    for name in sorted(idle & given.keys()):
        raise InputError(f"--{name} would have no effect: {reason}.")


def _check_ridge_flags(values: dict[str, Any], recipe: str) -> None:
    for name in ("fit_on_validation", "tune_counts"):
        if values.get(name) and (recipe, values["head"]) != ("frozen", "ridge"):
            raise InputError(f"--{name} needs --recipe frozen with the ridge head, which leave-one-out can check.")
    if values.get("tune_counts") and not values["use_counts"]:
        raise InputError("--tune_counts needs --use_counts.")


def _with_trainer_defaults(values: dict[str, Any]) -> dict[str, Any]:
    optimizer = OPTIMIZER_SPELLINGS.get(values["optim"], values["optim"])
    metric = values.get("metric_for_best_model", "qwk").removeprefix("eval_")
    if metric not in trainer_flags.METRICS_FOR_BEST_MODEL:
        raise InputError(f"--metric_for_best_model must be one of {', '.join(trainer_flags.METRICS_FOR_BEST_MODEL)}.")
    if "optim_args" in values and optimizer != "sgd":
        raise InputError("--optim_args is for SGD. Adam takes --adam_beta1, --adam_beta2 and --adam_epsilon.")
    defaults = {
        **OPTIMIZERS[optimizer],
        **({"learning_rate": LORA_LEARNING_RATE} if "lora_rank" in values and optimizer != "sgd" else {}),
        "eval_strategy": "steps" if "eval_steps" in values else "epoch",
        "save_strategy": "steps" if "save_steps" in values else "epoch",
        "logging_strategy": "steps" if "logging_steps" in values else "epoch",
        "greater_is_better": trainer_flags.METRICS_FOR_BEST_MODEL[metric],
        "save_total_limit": 2,
        "ddp_find_unused_parameters": False,
        "disable_tqdm": not sys.stderr.isatty(),
    }
    values = {**defaults, **values, "optim": optimizer, "metric_for_best_model": metric}
    if optimizer == "sgd" and "momentum" not in values.get("optim_args", ""):
        values["optim_args"] = ",".join(filter(None, ["momentum=0.9", values.get("optim_args")]))
    return values


def _training_arguments(values: dict[str, Any]) -> TrainingArguments:
    settings = {"per_device_eval_batch_size": 1024, "use_cpu": not torch.accelerator.is_available(), **_fields(values)}
    # EssayTrainer does these jobs itself.
    settings |= {"bf16": False, "push_to_hub": False, "load_best_model_at_end": False, "gradient_accumulation_steps": 1}
    if settings.get("optim") != "sgd":
        settings["optim"] = "adamw_torch_fused"
    try:
        return TrainingArguments(**settings)
    except (ValueError, ImportError) as error:
        raise InputError(str(error)) from error
