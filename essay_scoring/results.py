"""What a run reports, and writing it to the run's folder."""

import dataclasses
import logging
import platform
from importlib.metadata import version
from typing import Any

import torch

from essay_scoring import __version__, asap
from essay_scoring.baseline import length_baseline
from essay_scoring.card import model_card
from essay_scoring.command_line import Arguments
from essay_scoring.corpus import Corpus
from essay_scoring.evaluation import figures, flag_figures, interval_figures, to_scores
from essay_scoring.examples import Examples
from essay_scoring.files import write_atomically
from essay_scoring.metrics import agreement
from essay_scoring.models import save_scorer
from essay_scoring.part_predictions import write_predictions
from essay_scoring.run_folder import PART_PREDICTIONS, RunFolder
from essay_scoring.splits import Split
from essay_scoring.traits import TraitRun
from modeling_aes import BertForEssayScoring

logger = logging.getLogger(__name__)

LIBRARIES = ("torch", "transformers", "datasets", "evaluate", "accelerate", "scikit-learn")
PREFIXES = {"validation": "eval", "test": "test"}
LOGGED = ("qwk", "qwk_uncalibrated", "qwk_length_only", "exact_agreement", "adjacent_agreement", "pearson", "rmse")
WEAK_QWK = 0.4


def measure(
    model: BertForEssayScoring,
    split: Split,
    examples: dict[str, Examples],
    outputs: dict[str, list[float]],
    traits: TraitRun,
) -> dict[str, Any]:
    """The figures of each part that was scored, and warnings about the model."""
    config = model.config
    results: dict[str, Any] = {"scale": dataclasses.asdict(split.scale), "interval_radius": config.interval_radius}
    for part, values in outputs.items():
        part_figures: dict[str, Any] = figures(config.scale, values, examples[part], split.marking_scale)
        baseline = agreement(examples[part].scores, *to_scores(*length_baseline(split, part)), split.marking_scale)
        part_figures["qwk_length_only"] = baseline["qwk"]
        if part == "test":  # the validation essays help to set the interval and the flags' limits
            part_figures |= interval_figures(config, values, examples[part]) | flag_figures(model, examples[part])
        results |= {f"{PREFIXES[part]}_{name}": value for name, value in part_figures.items()}
        logger.info(f"{part.capitalize()}: " + ", ".join(f"{name} {part_figures[name]:.4f}" for name in LOGGED))

    unfit = None
    scores = set(to_scores(config.scale, outputs.get("validation", []))[0])
    if collapsed := len(scores) == 1:
        unfit = (
            f"The model collapsed: it gives every validation essay the score {scores.pop():g}. Do not use it. "
            "Train for longer, or with a lower learning rate."
        )
    elif scores and results["eval_qwk"] < WEAK_QWK:
        unfit = f"The model is weak: its validation QWK is {results['eval_qwk']:.2f}. Do not mark with it."
    if unfit:
        logger.warning(unfit)
    warnings = [unfit] * bool(unfit) + split.warnings() + traits.warnings
    if trait_figures := traits.figures(PREFIXES):
        results["traits"] = trait_figures
    truncated = {name: part.truncated for name, part in examples.items()}
    results["repeated_texts"] = split.repeated_texts
    return {**results, "collapsed": collapsed, "unfit": unfit, "truncated": truncated, "warnings": warnings}


def provenance(args: Arguments, corpus: Corpus, split: Split, folder: RunFolder) -> dict[str, Any]:
    """What it takes to repeat the run."""
    return {
        "experiment": folder.experiment,
        "prompt": split.prompt,
        "fold": split.fold,
        "data": {
            "name": corpus.name,
            "kind": corpus.kind,
            "sha256": corpus.checksums,
            "unscored_rows": corpus.unscored_rows,
            "repeated_ids": corpus.repeated_ids,
            "notice": asap.SAMPLE_NOTICE if corpus.kind == "sample" else None,
        },
        "split": {
            "method": split.method,
            "sha256": split.sha256,
            "essays": {name: len(part) for name, part in split.parts.items()},
        },
        "seed": args.training.seed,
        "settings": folder.identity,
        "arguments": args.given,
        "device": args.training.device.type,
        "world_size": args.training.world_size,
        "threads": torch.get_num_threads(),
        "versions": {
            "essay-scoring": __version__,
            "python": platform.python_version(),
            **{name: version(name) for name in LIBRARIES},
        },
    }


def save_run(
    folder: RunFolder,
    model: BertForEssayScoring,
    tokenizer: Any,
    split: Split,
    outputs: dict[str, list[float]],
    traits: TraitRun,
    results: dict[str, Any],
) -> None:
    folder.clear()
    for name, values in outputs.items():
        scores = to_scores(model.config.scale, values)
        write_predictions(folder.path / PART_PREDICTIONS[name], split.parts[name], *scores, traits.columns(name))
    if folder.keeps_weights:
        model.config.trained_on = {**(model.config.trained_on or {}), "unfit": results["unfit"]}
        save_scorer(model, tokenizer, folder.path)
        write_atomically(folder.path / "README.md", model_card(model.config, results).encode())
    folder.finish(results)
    logger.info(f"The run is saved in {folder.path}")
