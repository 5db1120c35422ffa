"""All that decides a run's results. Two runs with the same identity are the same run."""

import ast
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import modeling_aes
from essay_scoring import reading
from essay_scoring.data.corpus import Corpus
from essay_scoring.data.folds import folds_checksum
from essay_scoring.data.settings import SAMPLE_LIMITS, DataSettings
from essay_scoring.data.splits import Split
from essay_scoring.features.saved import model_identity
from essay_scoring.files import digest, slug
from essay_scoring.reading.part_source import functions_of, source_digest
from essay_scoring.reading.scores import FORMAT_VERSION
from essay_scoring.training.learner import READING_SETTINGS, Learner
from essay_scoring.training.recipe import Recipe
from essay_scoring.training.schedule import planned_settings
from essay_scoring.training.trainer_settings import AFFECT_RESULTS
from modeling_aes import registered_parts

ALWAYS = ("pooling", "head", *READING_SETTINGS, "calibrate", "early_stopping_patience")
# A setting that is off is left out, so that adding one renames no run.
OPTIONAL = (
    "fit_on_validation",
    "tune_counts",
    "kernel_head",
    "lora_rank",
    "head_only",
    "damaged_copies",
    "max_seq_length",
)
READING = (
    *("text_column", "score_column", "id_column", "prompt_column"),
    *("score_range", "score_step", "trait_range", "grades", "encoding", "unseen_prompt", "num_folds"),
    "marker_column",
    *SAMPLE_LIMITS.values(),
)


def _code_of(source: bytes) -> str:
    """Comments, docstrings and layout make no difference."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            node.body = node.body[1:] or [ast.Pass()]
    return digest(ast.unparse(tree))


def _files_digest(files: Iterable[str | Path]) -> str:
    return digest([_code_of(Path(file).read_bytes()) for file in files])[:8]


def _part_digest(part: Any) -> str:
    try:
        return source_digest(part)
    except OSError:  # it was typed at a prompt
        return digest(
            [(x.__code__.co_code.hex(), x.__code__.co_consts, x.__code__.co_names) for x in functions_of(part)]
        )


def _model_code(recipe: Recipe) -> str:
    """Digest the model's files as this process first read them, and the parts in use as they are now."""
    parts = [modeling_aes.LOSSES.get(recipe.loss_name)]
    with suppress(ValueError):  # an unknown name is reported when the model is built
        parts += [part for used in registered_parts(recipe.pooling, recipe.head).values() for part in used.values()]
    return digest([MODEL_FILES_DIGEST, *map(_part_digest, parts)])[:8]


MODEL_FILES_DIGEST = _files_digest([modeling_aes.__file__, *sorted(Path(reading.__file__).parent.glob("*.py"))])


def experiment_settings(
    learner: Learner, data: DataSettings, trains: bool = True, scripts: Sequence[str] = ()
) -> dict[str, Any]:
    """Return the identity of a run, but for its prompt and fold. `scripts` are the user's script and plugins."""
    recipe, settings = learner.recipe, _recipe_settings(learner, data, trains)
    settings["model_code"] = _model_code(recipe)
    if scripts:
        settings["script_code"] = _files_digest(scripts)
    if trains and recipe.trains_encoder and recipe.fits_head_first:
        planned = planned_settings(recipe)  # their values are in the results, as `schedule`
        settings = {name: value for name, value in settings.items() if name not in planned}
        if "num_train_epochs" in planned:
            settings["epochs_planned_for"] = "cpu" if learner.args.device.type == "cpu" else "gpu"
    return settings


def _recipe_settings(learner: Learner, data: DataSettings, trains: bool) -> dict[str, Any]:
    recipe, corpus = learner.recipe, learner.corpus
    settings: dict[str, Any] = {"model_name_or_path": model_identity(recipe.encoder)}
    # The batch size stands for these two, so a run may resume on another number of processes.
    affecting = AFFECT_RESULTS - {"per_device_train_batch_size", "gradient_accumulation_steps"} if trains else {"tf32"}
    if trains:
        settings |= {
            "recipe": recipe.name,
            "model_format": FORMAT_VERSION,
            **{name: getattr(recipe, name) for name in ALWAYS},
            **{name: getattr(recipe, name) or None for name in OPTIONAL},
            "question_sha256": recipe.question and digest(recipe.question_text),
            "loss": None if recipe.loss_name == "mse" else recipe.loss_name,
            "frozen_start": None if recipe.frozen_start else False,
            "batch_size": recipe.batch_size(learner.args.world_size) if recipe.trains_encoder else None,
        }
    settings |= {
        "model_revision": recipe.model_revision,
        "seed": recipe.seed,
        "data_seed": recipe.data_seed,
        **{name: value for name, value in sorted(recipe.trainer_settings.items()) if name in affecting},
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


def run_name(experiment: str, split: Split) -> str:
    return f"{experiment}-prompt-{slug(split.prompt)}-fold-{split.fold}"
