"""From the options that were typed to the library's settings."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from essay_scoring.cli.parser import RENAMED, ScriptArguments, typed_options
from essay_scoring.data.settings import DataSettings
from essay_scoring.errors import InputError
from essay_scoring.features.saved import ARCHITECTURE, saved_settings, scorers_inside
from essay_scoring.runs.settings import RunSettings, UploadSettings
from essay_scoring.settings import check_range
from essay_scoring.training.recipe import RECIPES, Recipe
from essay_scoring.training.trainer_settings import REFUSED, SHAPING, STEERING

STAGES = ("do_train", "do_eval", "do_predict")
EXCLUSIVE = [
    ("train_file", "fold"),
    ("summarize", "compare"),
    ("bf16", "fp16"),
    *(
        ("choose", other)
        for other in ("data_file", "train_file", "dataset_name", "explain", "roster_file", "pass_mark")
    ),
    *((first, other) for first in ("summarize", "compare") for other in ("predict_file", "export_onnx")),
]
RECIPE_FIELDS = {field.name for field in fields(Recipe) if field.metadata}
FOR_ANY_SCORER = {"encoder", "precision", "seed", "data_seed", "tf32", "question"}
FOR_SERVING = {
    "serve",
    "host",
    "port",
    "token",
    "model_name_or_path",
    "precision",
    "num_threads",
    "use_cpu",
    "log_level",
}
FOR_TRAINING = {"recipe", "push_to_hub", "keep_weights", "score_range", "score_step", "trait_range", "unseen_prompt"}
FOR_MARKED_ESSAYS = {
    "data_file",
    "dataset_name",
    "train_file",
    "rater_columns",
    "group_columns",
    "trait_columns",
    "trait_files",
    "grades",
}


@dataclass
class Arguments:
    script: ScriptArguments
    recipes: list[Recipe]  # one for each seed
    data: DataSettings
    output: RunSettings
    upload: UploadSettings
    few_marks: bool = False  # whether leave-one-out may take the place of a split

    @property
    def recipe(self) -> Recipe:
        return self.recipes[0]

    @property
    def only_uses_scorer(self) -> bool:
        """Whether the run scores or exports with a saved scorer, and reads no marked essays."""
        return (
            bool(self.output.predict_file or self.output.export_onnx)
            and "validation" not in self.output.measured_parts
            and not self.data.test_file
        )

    @property
    def named_fold(self) -> int | None:
        return int(self.data.fold) if "fold" in self.output.asked else None

    def output_for(self, recipe: Recipe) -> RunSettings:
        """Several seeds share a named folder."""
        if len(self.recipes) == 1 or not self.output.output_dir:
            return self.output
        return replace(self.output, output_dir=str(Path(self.output.output_dir, f"seed-{recipe.seed}")))


def parse_arguments(argv: list[str] | None = None) -> Arguments:
    given = typed_options(argv)
    _check_combinations(given)
    asked = {name: x[0] if name in ("prompt", "seed") and len(x) == 1 else x for name, x in given.items()}
    asked.pop("hub_token", None)
    given = {next((x for x in RENAMED if RENAMED[x] == name), name): value for name, value in given.items()}
    script, data = ScriptArguments(**_fields(given, ScriptArguments)), DataSettings(**_fields(given, DataSettings))

    saved = _saved_scorer(given)
    if saved and isinstance(saved.get("grades"), list) and not (data.grades or given.get("do_train")):
        data.grades = saved["grades"]
    output = RunSettings(**_fields(given | _stages(given, bool(saved)), RunSettings), asked=asked)
    if not output.do_train:
        _refuse_idle_options(given, measures=bool(output.measured_parts))
    changes = {name: saved[name] for name in ARCHITECTURE if saved}
    changes |= {name: value for name, value in given.items() if name in RECIPE_FIELDS | SHAPING | STEERING}
    changes |= {"precision": "bf16" if script.bf16 else "fp16"} if script.bf16 or script.fp16 else {}
    make = RECIPES[script.recipe] if output.do_train and not output.choose else Recipe.frozen
    if "recipe" not in given and (data.unseen_prompt or given.get("head_only") or script.serve):
        make = Recipe.frozen  # no other recipe can serve
    recipes = [make(**changes | {"seed": seed}) for seed in dict.fromkeys(given.get("seed", [Recipe.seed]))]
    same_method = not saved or bool((saved.get("trained_on") or {}).get("leave_one_out"))
    few_marks = output.do_train and recipes[0].suits_few_marks and "fold" not in given and same_method
    if not output.predict_file and not (output.do_train and data.data_file):
        output.refuse_options_for_a_pile()
    return Arguments(script, recipes, data, output, UploadSettings(**_fields(given, UploadSettings)), few_marks)


def _fields(given: dict[str, Any], cls: Any) -> dict[str, Any]:
    return {field.name: given[field.name] for field in fields(cls) if field.name in given}


def _check_combinations(given: dict[str, Any]) -> None:
    for name in given.keys() & REFUSED:
        raise InputError(f"--{name} is refused: {REFUSED[name]}.")
    check_range(given, "num_threads", zero=False)
    for name in sorted(given.keys() - FOR_SERVING if "serve" in given else given.keys() & {"host", "port", "token"}):
        raise InputError(f"--{name} {'has no effect with' if 'serve' in given else 'needs'} --serve.")
    for first, second in (pair for pair in EXCLUSIVE if all(map(given.get, pair))):
        raise InputError(f"--{first} and --{second} exclude each other.")
    for name in (x for x in ("bf16", "fp16") if given.get(x) and given.get("precision", x) != x):
        raise InputError(f"--{name} contradicts --precision {given['precision']}.")
    if "predict_file" in given and given.get("fold") == "all":
        raise InputError("--predict_file needs one model for each prompt. Give one --fold.")
    if given.get("seed", [])[1:] and (name := next(filter(given.get, ("predict_file", "hub_model_id")), "")):
        raise InputError(f"--{name} needs one model for each prompt. Give one --seed.")
    for name, verb in (("push_to_hub", "upload"), ("export_onnx", "export")):
        if given.get(name) and given.get("fold") == "all" and not given.get("keep_weights"):
            raise InputError(f"--fold all keeps no models to {verb}. Add --keep_weights, or give one --fold.")


def _saved_scorer(given: dict[str, Any]) -> dict[str, Any] | None:
    if not (source := given.get("encoder")):
        return None
    if inside := scorers_inside(source):
        if "predict_file" not in given or any(given.get(name) for name in (*STAGES, "export_onnx")):
            raise InputError(f"{source} is a folder of scorers, which serves only --predict_file. Name one of them.")
        return next(iter(inside.values()))
    return saved_settings(source)


def _stages(given: dict[str, Any], saved: bool) -> dict[str, bool]:
    """With no --do_* option, run every stage, or just score with a saved scorer."""
    default = not any(map(given.get, STAGES)) and not (saved and ("predict_file" in given or given.get("export_onnx")))
    if "test_file" in given and "train_file" not in given:
        if not saved or given.get("do_train"):
            raise InputError("--test_file needs --train_file, or a saved scorer as --model_name_or_path.")
        return {"do_train": False, "do_eval": False, "do_predict": True}
    if saved and given.get("choose"):
        raise InputError("--choose is for a pile that has no scorer yet. Give an encoder as --model_name_or_path.")
    stages = {name: given.get(name, default) for name in STAGES}
    if not stages["do_train"] and not saved:
        raise InputError("Without --do_train, --model_name_or_path must be a saved scorer.")
    return stages


def _refuse_idle_options(given: dict[str, Any], measures: bool) -> None:
    """An option that would be ignored is an error, since the user expects it to change the scores."""
    idle = ((RECIPE_FIELDS | SHAPING) - FOR_ANY_SCORER) | FOR_TRAINING | (set() if measures else FOR_MARKED_ESSAYS)
    for name in sorted(idle & given.keys()):
        raise InputError(
            f"--{name} would have no effect: this run only uses a saved scorer. Add --do_train to train it."
        )
