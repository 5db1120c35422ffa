"""Answering --help and mistyped flags at once. Importing torch and transformers first would take seconds."""

import argparse
import dataclasses
import sys
import textwrap
import typing
from typing import Any

from essay_scoring import trainer_flags
from essay_scoring.arguments import DataArguments, ModelArguments, RunArguments
from essay_scoring.errors import InputError
from essay_scoring.flag_checks import NOT_NEGATIVE, POSITIVE, check_flags

GROUPS: dict[str, Any] = {"model": ModelArguments, "data": DataArguments, "run": RunArguments}
TRAINER_SWITCHES = ("bf16", "push_to_hub", "load_best_model_at_end")  # those whose value `check_flags` reads


def _spellings(name: str) -> list[str]:
    return list(dict.fromkeys([f"--{name}", f"--{name.replace('_', '-')}"]))


def boolean(word: str) -> bool:
    """The words that transformers accepts."""
    return ("no", "yes", "false", "true", "f", "t", "n", "y", "0", "1").index(word.lower()) % 2 == 1


def _value_options(annotation: Any) -> dict[str, Any]:
    kind = next(iter(typing.get_args(annotation)), annotation)  # X, from X | None
    if kind is bool:
        return {"type": boolean, "nargs": "?", "const": True, "metavar": "BOOL"}
    inner = typing.get_args(kind)
    return {"type": inner[0], "nargs": "+"} if inner else {"type": kind}


def quick_parser() -> argparse.ArgumentParser:
    """It accepts all that the full parser does, and leaves most values of the Trainer's flags for that one to check."""
    working = sorted(trainer_flags.SHAPING | trainer_flags.STEERING)
    listing = "These flags of transformers.TrainingArguments work as usual: " + ", ".join(f"--{x}" for x in working)
    parser = argparse.ArgumentParser(
        usage="%(prog)s [flags]",
        description="Train, evaluate and run essay scorers.",
        epilog=textwrap.fill(listing + ". Its other flags are refused, with the reason.", 100, break_on_hyphens=False),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    for title, fields in GROUPS.items():
        group, types = parser.add_argument_group(title), typing.get_type_hints(fields)
        for field in dataclasses.fields(fields):
            first, *others = _spellings(field.name)
            options: dict[str, Any] = {**_value_options(types[field.name]), **field.metadata}
            group.add_argument(first, **options)
            options["help"] = argparse.SUPPRESS
            for spelling in others:
                group.add_argument(spelling, **options)
            if field.default is True:
                off = f"Turn --{field.name} off."
                group.add_argument(*_spellings(f"no_{field.name}"), action="store_false", dest=field.name, help=off)
    for name in (*working, *trainer_flags.REFUSED):
        options = {"nargs": "*"}
        if name in TRAINER_SWITCHES:
            options = _value_options(bool)
        elif name in (*POSITIVE, *NOT_NEGATIVE):
            options = {"type": float}
        elif any(name == flag for flag, _ in trainer_flags.REFUSED_VALUES):
            options = {}
        parser.add_argument(*_spellings(name), help=argparse.SUPPRESS, **options)
        parser.add_argument(*_spellings(f"no_{name}"), action="store_true", help=argparse.SUPPRESS)
    return parser


def answer_early(argv: list[str] | None = None) -> None:
    """Exit if the command line asks for help or is plainly wrong."""
    try:
        check_flags(vars(quick_parser().parse_args(argv)))
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


def main() -> int:
    """The `run-aes` command."""
    answer_early()
    import run_aes

    return run_aes.main()
