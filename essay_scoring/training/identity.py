"""All that decides a run's results. Two runs with the same identity are the same run, in every release."""

import json
from typing import Any

from essay_scoring.data.corpus import Corpus
from essay_scoring.data.folds import folds_checksum
from essay_scoring.data.settings import DataSettings
from essay_scoring.features.pooler_code import edited_poolers
from essay_scoring.features.saved import model_identity
from essay_scoring.files import digest, slug
from essay_scoring.model.configuration_aes import FORMAT_VERSION
from essay_scoring.training.learner import MODEL_SETTINGS, Learner
from essay_scoring.training.recipe import Recipe, tuning_of
from essay_scoring.training.schedule import planned_settings
from essay_scoring.training.trainer_settings import SHAPING

# A setting that is off is left out, so that adding one renames no run.
OPTIONAL = (
    "fit_on_validation",
    "tune_counts",
    "kernel_head",
    "ranking_loss",
    "lora_rank",
    "head_only",
    "tunes_from",
    "damaged_copies",
)
READING = (
    *("text_column", "score_column", "id_column", "prompt_column"),
    *("score_range", "score_step", "trait_range", "grades", "encoding", "unseen_prompt", "num_folds"),
    "marker_column",
)


def experiment_settings(learner: Learner, data: DataSettings, trains: bool = True) -> dict[str, Any]:
    """The identity of a run, but for its prompt and fold."""
    settings = recipe_settings(learner.recipe, learner, data, trains)
    tuning = tuning_of(learner.recipe) or learner.recipe
    if trains and tuning.trains_encoder and tuning.fits_head_first:
        settings["fresh_head"] = True
        planned = planned_settings(tuning)  # their values are in the results, as `schedule`
        settings = {name: value for name, value in settings.items() if name not in planned}
        if "num_train_epochs" in planned:
            settings["epochs_planned_for"] = "cpu" if learner.args.device.type == "cpu" else "gpu"
    return settings


def recipe_settings(recipe: Recipe, learner: Learner, data: DataSettings, trains: bool) -> dict[str, Any]:
    corpus = learner.corpus
    settings: dict[str, Any] = {"model_name_or_path": model_identity(recipe.encoder)}
    # The batch size stands for these two, so a run may resume on another number of processes.
    shaping = SHAPING - {"per_device_train_batch_size", "gradient_accumulation_steps"} if trains else {"tf32"}
    if trains:
        settings |= {
            "recipe": recipe.name,
            "model_format": FORMAT_VERSION,
            **{name: getattr(recipe, name) for name in (*MODEL_SETTINGS, "calibrate", "early_stopping_patience")},
            **{name: getattr(recipe, name) or None for name in OPTIONAL},
            "question_sha256": recipe.question and digest(recipe.question_text),
            "pooler_code": edited_poolers(recipe.pooling) or None,
            "batch_size": recipe.batch_size(learner.args.world_size) if recipe.trains_encoder else None,
        }
    settings |= {
        "seed": recipe.seed,
        "data_seed": recipe.data_seed,
        **{name: value for name, value in sorted(recipe.trainer_settings.items()) if name in shaping},
        "precision": learner.precision,
        **{name: getattr(data, name) for name in READING},
        "data_sha256": corpus.checksums,
        "traits_sha256": digest([corpus.trait_names, corpus.essays["traits"][:]]) if corpus.trait_names else None,
        "rubric_sha256": corpus.rubric and digest(corpus.rubric),
        "folds_sha256": folds_checksum(corpus, data),
    }
    return json.loads(json.dumps({name: value for name, value in settings.items() if value is not None}))


def experiment_name(settings: dict[str, Any], corpus: Corpus) -> str:
    words = [settings[name] for name in ("recipe", "pooling", "head")] if "recipe" in settings else ["evaluation"]
    return "-".join([slug(corpus.name), *map(slug, words), digest(settings)[:8]])
