"""The faults in a command line that show without reading a file. Nothing slow is imported here."""

import math
from typing import Any

from essay_scoring import trainer_flags
from essay_scoring.arguments import HEAD_NAMES
from essay_scoring.errors import InputError

POSITIVE = (
    *("num_train_epochs", "learning_rate", "per_device_train_batch_size", "per_device_eval_batch_size"),
    *("gradient_accumulation_steps", "num_threads", "score_step", "max_steps", "lora_rank"),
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
    *((first, other) for first in ("summarize", "compare") for other in ("predict_file", "export_onnx")),
    ("summarize", "compare"),
]
UPPER_LIMITS = {
    "head_dropout": 1,
    "adam_beta1": 1,
    "adam_beta2": 1,
    "seed": 2**32,
    "data_seed": 2**32,
    "lora_rank": 1025,
}


def check_flags(given: dict[str, Any]) -> None:
    _check_values(given)
    _check_combinations(given)


def _check_values(given: dict[str, Any]) -> None:
    for name in given.keys() & trainer_flags.REFUSED:
        raise InputError(f"--{name} is refused: {trainer_flags.REFUSED[name]}.")
    for (name, value), reason in trainer_flags.REFUSED_VALUES.items():
        if given.get(name) == value:
            raise InputError(f"--{name} {value} is refused: {reason}.")
    for name in given.keys() & {*POSITIVE, *NOT_NEGATIVE}:
        limit = UPPER_LIMITS.get(name, math.inf)
        if not 0 <= given[name] < limit or (given[name] == 0 and name in POSITIVE):
            least = "above 0" if name in POSITIVE else "0 or more"
            raise InputError(
                f"--{name} must be {least}{f' and below {limit}' * (limit < math.inf)}, not {given[name]:g}."
            )
    if given.get("head", "double") not in HEAD_NAMES:
        raise InputError(f"--head {given['head']} is unknown. Choose from {', '.join(HEAD_NAMES)}.")
    if (fold := given.get("fold", "0")) != "all" and not fold.isdecimal():
        raise InputError(f"--fold must be a number from 0, or 'all', not {fold!r}.")
    for name in ("score_range", "trait_range"):
        bounds = given.get(name, [0, 1])
        if len(bounds) != 2 or not -math.inf < bounds[0] < bounds[1] < math.inf:
            raise InputError(f"--{name} takes the lowest score and then the highest, as in --{name} 1 6.")
    if len(given.get("compare", [])) > 2:
        raise InputError("--compare takes two folders of runs, or one for its intervals alone.")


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
    if "trait_range" in given and not given.keys() & {"trait_columns", "trait_files"}:
        raise InputError("--trait_range needs --trait_columns or --trait_files.")
    for name, verb in (("push_to_hub", "upload"), ("export_onnx", "export")):
        if given.get(name) and given.get("fold") == "all" and not given.get("keep_weights"):
            raise InputError(f"--fold all keeps no models to {verb}. Add --keep_weights, or give one --fold.")
