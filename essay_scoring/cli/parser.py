"""The one parser. Its options are the fields of the library's settings, and those of TrainingArguments that work."""

import argparse
import json
import re
import sys
from dataclasses import dataclass, field, fields, make_dataclass
from pathlib import Path
from typing import Any

from transformers import HfArgumentParser

from essay_scoring.cli.help import TOPICS, USAGE, help_on
from essay_scoring.data.settings import DataSettings
from essay_scoring.errors import InputError
from essay_scoring.runs.scoring_settings import ScoringSettings
from essay_scoring.runs.settings import RunSettings
from essay_scoring.settings import setting
from essay_scoring.training.export.settings import UploadSettings
from essay_scoring.training.recipe import RECIPES, Recipe
from essay_scoring.training.trainer_settings import AFFECT_PROCESS, AFFECT_RESULTS, REFUSED
from essay_scoring.version import __version__
from essay_scoring.web.settings import ServerSettings

# The Trainer's options by type, since importing TrainingArguments takes seconds. A test holds them to its fields.
TRAINER_TYPES = {
    int: "per_device_train_batch_size per_device_eval_batch_size gradient_accumulation_steps max_steps local_rank "
    "save_total_limit ddp_bucket_cap_mb ddp_timeout",
    float: "num_train_epochs learning_rate warmup_steps max_grad_norm weight_decay adam_beta1 adam_beta2 adam_epsilon "
    "eval_steps logging_steps save_steps",
    bool: "greater_is_better dataloader_drop_last tf32 use_cpu full_determinism skip_memory_metrics disable_tqdm "
    "load_best_model_at_end activation_checkpointing gradient_checkpointing logging_first_step log_on_each_node "
    "logging_nan_inf_filter ddp_find_unused_parameters ddp_broadcast_buffers",
}
RENAMED = {"encoder": "model_name_or_path"}
# Where the command line takes another type than the library.
FILES = ("data_file", "train_file", "validation_file", "test_file", "rubric_file")
RETYPED = {"seed": list[int], **dict.fromkeys(FILES, str)}


@dataclass
class ScriptArguments:
    recipe: str = setting("finetune", "A named set of defaults. An explicit option always wins.", choices=list(RECIPES))
    bf16: bool = setting(False, "The same as `precision=bf16`.")
    fp16: bool = setting(False, "The same as `precision=fp16`, for a GPU that has no bf16.")
    summarize: list[str] | None = setting(None, "Print the table of the finished runs under these folders, and stop.")
    compare: list[str] | None = setting(
        None, "Compare each folder of runs, or file of predictions, with the first; or two scorers on `predict_file`."
    )
    table_format: str = setting("markdown", "How tables are printed.", choices=["markdown", "csv", "latex"])
    serve: str | None = setting(None, "Start the marking page and the scoring service, over this folder.")
    plugin: list[str] | None = setting(None, "Python files that register poolers, heads or losses of your own.")
    num_threads: int | None = setting(
        None, "CPU threads for each process. Default: OMP_NUM_THREADS, or its share of the cores."
    )


GROUPS = {
    "script": ScriptArguments,
    "model": Recipe,
    "data": DataSettings,
    "run": RunSettings,
    "scoring": ScoringSettings,
    "hub": UploadSettings,
    "serving": ServerSettings,
}
OWN_OPTIONS = {RENAMED.get(x.name, x.name) for cls in GROUPS.values() for x in fields(cls) if x.metadata}
OPTIONS = OWN_OPTIONS | AFFECT_RESULTS | AFFECT_PROCESS | REFUSED.keys()


def with_options(message: str) -> str:
    """Spell the settings that a message names as the options that set them."""

    def spell(found: re.Match[str]) -> str:
        name = RENAMED.get(found[1], found[1])
        if name not in OPTIONS:
            return found[0]
        if found[2] == "False":
            return f"--no_{name}"
        return f"--{name} {found[2]}" if found[2] else f"--{name}"

    return re.sub(r"`(\w+)(?:=([^`]*))?`", spell, message)


def _group(title: str, options: dict[str, tuple[Any, dict[str, Any]]]) -> type:
    """Every switch is declared as on, which gives it a --no_ form too."""
    declared = [
        (name, kind, field(default=True if kind in (bool, bool | None) else None, metadata=metadata))
        for name, (kind, metadata) in options.items()
    ]
    return make_dataclass(title, declared, namespace={"_argument_group_name": title})


def _options_of(settings: Any) -> dict[str, tuple[Any, dict[str, Any]]]:
    """The type and the help of each field that has a description."""
    options = {}
    for option in fields(settings):
        if option.metadata:
            kind = RETYPED.get(option.name, option.type)
            options[RENAMED.get(option.name, option.name)] = kind, dict(option.metadata)
    return options


class _Help(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, namespace: Any, topic: Any, option: str | None = None) -> None:
        groups = {
            title: {name: with_options(metadata["help"]) for name, (_, metadata) in _options_of(cls).items()}
            for title, cls in GROUPS.items()
        }
        print(help_on(topic, groups))
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    """Build a parser that returns only the options that were typed, so that they can be laid over a recipe."""
    groups: list[Any] = [_group(title, _options_of(cls)) for title, cls in GROUPS.items()]
    kinds = {name: kind for kind, names in TRAINER_TYPES.items() for name in names.split()}
    working, hidden = sorted(AFFECT_RESULTS | AFFECT_PROCESS), {"help": argparse.SUPPRESS}
    groups.append(_group("trainer", {name: (kinds.get(name, str), hidden) for name in working}))
    groups.append(_group("refused", {name: (str, hidden | {"nargs": "*"}) for name in REFUSED}))
    parser = HfArgumentParser(
        groups,
        usage=USAGE,
        add_help=False,
        allow_abbrev=False,
    )
    for name in REFUSED:
        parser.add_argument(f"--no_{name}", dest=name, action="store_false", help=argparse.SUPPRESS)
    for action in parser._actions:
        action.default = argparse.SUPPRESS
    parser.add_argument("-h", "--help", action=_Help, nargs="?", choices=TOPICS, default=argparse.SUPPRESS)
    parser.add_argument("--version", action="version", version=f"essay-scoring {__version__}")
    return parser


def _words_of(path: Path) -> list[str]:
    """A JSON file of arguments as a command line, so that its values are checked in the same way."""
    try:
        values = dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path} must hold one JSON object of arguments: {error}") from error
    words = []
    for name, value in values.items():
        if name not in OPTIONS:
            raise InputError(f"{path}: {name!r} is not an argument.")
        items = [x if isinstance(x, str) else json.dumps(x) for x in (value if isinstance(value, list) else [value])]
        if value is not None:
            words += [f"--{name}", *items] if isinstance(value, list) else [f"--{name}={items[0]}"]
    return words


def typed_options(argv: list[str] | None = None) -> dict[str, Any]:
    words = list(sys.argv[1:] if argv is None else argv)
    if words and words[0].lower().endswith(".json") and not words[0].startswith("-"):
        words[:1] = _words_of(Path(words[0]))
    return vars(build_parser().parse_args(words))
