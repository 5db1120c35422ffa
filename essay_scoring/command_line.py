"""From the command line to checked arguments."""

import argparse
import dataclasses
import math
import sys
from dataclasses import dataclass
from typing import Any

import torch
from transformers import HfArgumentParser, TrainingArguments

from essay_scoring import trainer_flags
from essay_scoring.arguments import BATCH_SIZE, OPTIMIZERS, RECIPES, DataArguments, ModelArguments, RunArguments
from essay_scoring.errors import InputError
from essay_scoring.models import ARCHITECTURE, saved_scorer_config, scorers_inside
from modeling_aes import HEADS, EssayScoringConfig

OPTIMIZER_SPELLINGS = {"adamw_torch": "adamw", "adamw_torch_fused": "adamw"}
STAGES = ("do_train", "do_eval", "do_predict")
POSITIVE = (
    *("num_train_epochs", "learning_rate", "per_device_train_batch_size", "per_device_eval_batch_size"),
    *("gradient_accumulation_steps", "num_threads", "score_step", "max_steps"),
)
NOT_NEGATIVE = (
    *("seed", "data_seed", "weight_decay", "max_grad_norm", "warmup_steps", "early_stopping_patience"),
    *("head_dropout", "adam_beta1", "adam_beta2", "adam_epsilon"),
)
NEEDS = {
    "validation_file": "train_file",
    "test_file": "train_file",
    "predictions_file": "predict_file",
    "dataset_config_name": "dataset_name",
}
EXCLUSIVE = [
    *(("train_file", other) for other in ("data_file", "dataset_name", "folds_dir", "fold")),
    ("data_file", "dataset_name"),
    ("prompt", "pool_prompts"),
]
UPPER_LIMITS = {"head_dropout": 1, "adam_beta1": 1, "adam_beta2": 1, "seed": 2**32, "data_seed": 2**32}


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
    def only_scores(self) -> bool:
        return bool(self.run.predict_file) and not (self.training.do_train or self.training.do_eval)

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
    _check_values(given)
    _check_combinations(given)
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


def _check_values(given: dict[str, Any]) -> None:
    for name in _fields(given).keys() - trainer_flags.SHAPING - trainer_flags.STEERING:
        raise InputError(f"--{name} is refused: {trainer_flags.REFUSED.get(name, 'it is untested with this Trainer')}.")
    for (name, value), reason in trainer_flags.REFUSED_VALUES.items():
        if given.get(name) == value:
            raise InputError(f"--{name} {value} is refused: {reason}.")
    for name in given.keys() & {*POSITIVE, *NOT_NEGATIVE}:
        limit = UPPER_LIMITS.get(name, math.inf)
        if not 0 <= given[name] < limit or (given[name] == 0 and name in POSITIVE):
            least = "above 0" if name in POSITIVE else "0 or more"
            raise InputError(
                f"--{name} must be {least}{f' and below {limit}' * (limit < math.inf)}, not {given[name]}."
            )
    if given.get("head", "double") not in HEADS:
        raise InputError(f"--head {given['head']} is unknown. Choose from {', '.join(HEADS)}.")
    if (fold := given.get("fold", "0")) != "all" and not fold.isdecimal():
        raise InputError(f"--fold must be a number from 0, or 'all', not {fold!r}.")
    bounds = given.get("score_range", [0, 1])
    if len(bounds) != 2 or not -math.inf < bounds[0] < bounds[1] < math.inf:
        raise InputError("--score_range takes the lowest score and then the highest, as in --score_range 1 6.")


def _check_combinations(given: dict[str, Any]) -> None:
    for name, needed in NEEDS.items():
        if name in given and needed not in given:
            raise InputError(f"--{name} needs --{needed}.")
    for pair in EXCLUSIVE:
        if all(given.get(name) for name in pair):
            raise InputError(f"--{pair[0]} and --{pair[1]} exclude each other.")
    if given.get("bf16") and given.get("precision", "bf16") != "bf16":
        raise InputError(f"--bf16 contradicts --precision {given['precision']}.")
    if "predict_file" in given and given.get("fold") == "all":
        raise InputError("--predict_file needs one model for each prompt. Give one --fold.")
    if given.get("push_to_hub") and given.get("fold") == "all" and not given.get("keep_weights"):
        raise InputError("--fold all keeps no models to upload. Add --keep_weights, or give one --fold.")


def _saved_scorer(given: dict[str, Any]) -> EssayScoringConfig | None:
    if not (source := given.get("model_name_or_path")):
        return None
    if inside := scorers_inside(source):
        if "predict_file" not in given or any(given.get(name) for name in STAGES):
            raise InputError(f"{source} is a folder of scorers, which serves only --predict_file. Name one of them.")
        return next(iter(inside.values()))
    return saved_scorer_config(source)


def _stages(given: dict[str, Any], saved: EssayScoringConfig | None) -> dict[str, bool]:
    """Training always validates. With no --do_* flag, run every stage, or just score with a saved scorer."""
    stages = {name: given.get(name, False) for name in STAGES}
    if not any(stages.values()):
        default = not (saved and "predict_file" in given)
        stages = {name: given.get(name, default) for name in stages}
    if not stages["do_train"] and not saved:
        raise InputError("Without --do_train, --model_name_or_path must be a saved scorer.")
    return {**stages, "do_eval": stages["do_eval"] or stages["do_train"]}


def _refuse_idle_flags(given: dict[str, Any], trains: bool, measures: bool) -> None:
    """A flag that would be ignored is an error, since the user expects it to change the scores."""
    idle = (trainer_flags.SHAPING - trainer_flags.WITHOUT_TRAINER) | {"early_stopping_patience"}
    reason = "--recipe frozen does not use the Trainer"
    if not trains:
        idle |= {field.name for field in dataclasses.fields(ModelArguments)} - {"model_name_or_path"}
        idle |= {"push_to_hub", "keep_weights", "score_range", "score_step"}
        if not measures:
            idle |= {"data_file", "dataset_name", "train_file", "rater_columns", "group_columns"}
        reason = "this run only uses a saved scorer. Add --do_train to train it"
    for name in sorted(idle & given.keys()):
        raise InputError(f"--{name} would have no effect: {reason}.")


def _with_trainer_defaults(values: dict[str, Any]) -> dict[str, Any]:
    optimizer = OPTIMIZER_SPELLINGS.get(values["optim"], values["optim"])
    metric = values.get("metric_for_best_model", "qwk").removeprefix("eval_")
    if metric not in trainer_flags.METRICS_FOR_BEST_MODEL:
        raise InputError(f"--metric_for_best_model must be one of {', '.join(trainer_flags.METRICS_FOR_BEST_MODEL)}.")
    if "optim_args" in values and optimizer != "sgd":
        raise InputError("--optim_args is for SGD. Adam takes --adam_beta1, --adam_beta2 and --adam_epsilon.")
    defaults = {
        **OPTIMIZERS[optimizer],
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
        settings["optim"] = "adamw_torch"
    try:
        return TrainingArguments(**settings)
    except (ValueError, ImportError) as error:
        raise InputError(str(error)) from error
