"""A run that an earlier release finished stays finished, although the same command now has other defaults."""

from typing import Any

from essay_scoring.data.settings import DataSettings
from essay_scoring.errors import InputError
from essay_scoring.features.saved import ARCHITECTURE
from essay_scoring.runs.settings import RunSettings
from essay_scoring.training.identity import experiment_settings, recipe_settings
from essay_scoring.training.learner import Learner
from essay_scoring.training.recipe import BATCH_SIZE, Recipe

EARLIER_DEFAULTS: dict[str, dict[str, Any]] = {
    "finetune": {
        "pooling": "ahs-max-wlcc",
        "head": "double",
        "head_dropout": 0.1,
        "use_counts": False,
        "early_stopping_patience": None,
        "num_train_epochs": 10,
        "warmup_steps": 0,
    },
    "best": {"kernel_head": True, "tunes_from": None},
}


def earlier_settings(learner: Learner, data: DataSettings, output: RunSettings) -> list[dict[str, Any]]:
    """The identities that the same command had in each earlier release, whose defaults differed."""
    recipe = _earlier_recipe(learner, output)
    second = _in_format_2(recipe_settings(recipe, learner, data, output.do_train))
    if "batch_size" in second and "per_device_train_batch_size" not in recipe.trainer:
        second["batch_size"] = BATCH_SIZE * recipe.trainer.get("gradient_accumulation_steps", 1)

    first = {name: value for name, value in second.items() if name not in ("model_format", "answer_only")}
    if "recipe" in second and recipe.early_stopping_patience is None:
        first["early_stopping_patience"] = 3
    if "metric_for_best_model" in second and "metric_for_best_model" not in recipe.trainer:
        first |= {"metric_for_best_model": "qwk", "greater_is_better": recipe.trainer.get("greater_is_better", True)}
    return [_in_format_2(experiment_settings(learner, data, output.do_train)), second, first]


def _in_format_2(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: 2 if name == "model_format" else x for name, x in settings.items() if name != "damaged_copies"}


def _earlier_recipe(learner: Learner, output: RunSettings) -> Recipe:
    recipe = learner.recipe
    given = {*output.asked, *(ARCHITECTURE if learner.encoder.saved else ())}
    defaults = {name: value for name, value in EARLIER_DEFAULTS.get(recipe.name, {}).items() if name not in given}
    try:
        return recipe.but(**defaults)
    except InputError:  # the earlier releases refused this command
        return recipe
