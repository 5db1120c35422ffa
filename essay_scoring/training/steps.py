"""The steps of a training, which `run_aes.py` shows one by one. `train` takes the same steps for the Python API."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from transformers import EvalPrediction, TrainerCallback

from essay_scoring.data.splits import HeldOutSplit, Split
from essay_scoring.evaluation.figures import figures
from essay_scoring.training.calibration import calibrated, fit_calibration, fit_interval
from essay_scoring.training.class_reading import encode_class
from essay_scoring.training.confidence_fit import fit_confidence
from essay_scoring.training.damage_fit import line_of_weak_head
from essay_scoring.training.examples import Examples, Fit, examples_of
from essay_scoring.training.frozen import fit_head
from essay_scoring.training.learner import Learner, Trained
from essay_scoring.training.mark_distribution import record_distribution
from essay_scoring.training.markers import allow_for_markers
from essay_scoring.training.trainer import EssayTrainer
from essay_scoring.training.trait_heads import TraitFit
from essay_scoring.training.tuning import FROZEN_START, Tuning
from essay_scoring.training.without_validation import fit_without_validation
from modeling_aes import BertForEssayScoring, RidgeHead


@dataclass
class Tokenized:
    """The training and validation essays, as the model reads them."""

    train: Examples  # with `fit_on_validation`, the validation essays follow
    validation: Examples
    by_part: dict[str, Examples]
    texts: list[str]  # of `train`
    markers: dict[str, Any]  # what the results are to say of each marker's severity


def tokenize(learner: Learner, model: BertForEssayScoring, tokenizer: Any, split: Split) -> Tokenized:
    """Learn the class's words, on which the flags depend, and turn each essay into windows of tokens."""
    parts = {name: split.parts[name] for name in ("train", "validation")}
    texts = [text for part in parts.values() for text in part["text"][:]]
    essays = iter(encode_class(model, texts, tokenizer, learner.recipe.question_text))
    by_part = {name: examples_of(part, list(islice(essays, len(part))), split.scale) for name, part in parts.items()}
    markers = allow_for_markers(learner, model, by_part, parts, split.scale)
    train, validation = by_part["train"], by_part["validation"]
    if learner.recipe.fit_on_validation:
        train += validation
    if model.count_features:
        model.count_features.fit(model.counts(train.essays))
    return Tokenized(train, validation, by_part, texts[: len(train)], markers)


def fit_frozen(learner: Learner, model: BertForEssayScoring, essays: Tokenized) -> Fit:
    """Read each essay once, and fit the head alone."""
    frozen = learner.extractor(model, learner.precision, cached=True)
    ridge = fit_head(frozen, essays.train, essays.validation, learner.recipe.tune_counts)
    return Fit({"ridge_penalty": ridge.penalty}, ridge.leave_one_out) if ridge else Fit()


def calibrate(learner: Learner, model: BertForEssayScoring, tokenizer: Any, essays: Tokenized, fit: Fit) -> Trained:
    """Teach the head what damage costs, fit the calibration, interval and confidence, and add any traits."""
    recipe, train, validation = learner.recipe, essays.train, essays.validation
    is_frozen = not recipe.trains_encoder or fit.history.get("kept") == FROZEN_START
    reading = learner.extractor(model, learner.precision, cached=is_frozen)
    damage = learner.damage_fit(reading, tokenizer, essays.texts, train.essays, train.labels)
    leave_one_out, outputs = fit.leave_one_out, fit.validation_outputs
    if damage and isinstance(model.head, RidgeHead):
        if leave_one_out:
            line = line_of_weak_head(leave_one_out, train.labels)
        else:
            line = line_of_weak_head(outputs or [], validation.labels)
        leave_one_out, outputs = damage.teach_head(train.labels, leave_one_out or [], line) or None, None

    extractor = learner.extractor(model, learner.scoring_precision, cached=is_frozen)
    if recipe.fit_on_validation and leave_one_out:
        outputs = leave_one_out[-len(validation) :]
    elif not outputs or learner.scoring_precision != learner.precision:
        outputs = extractor.outputs(validation.essays)[:, 0].tolist()
    held_out, held_out_part = (leave_one_out, train) if leave_one_out else (outputs, validation)
    if recipe.calibrate:
        fit_calibration(model.config, held_out, held_out_part.labels)
    fit_interval(model.config, held_out, held_out_part.scores)
    fit_confidence(model.config, held_out, held_out_part.scores)
    record_distribution(model.config, model.counts(train.essays).cpu().numpy(), train.labels)

    traits = TraitFit(extractor, learner.corpus.trait_names, essays.by_part, damage)
    traits.fit(recipe, learner.trait_range)
    history = fit.history | essays.markers | {"damage_checks": damage.checks() if damage else []}
    rows = {"validation": np.column_stack([outputs, *traits.validation_outputs])}
    return Trained(extractor, tokenizer, essays.by_part, rows, history, traits.warnings, leave_one_out, fit.tuned)


def validation_figures(split: Split, calibrates: bool, prediction: EvalPrediction) -> dict[str, float]:
    """Measure the model as it would be if it were saved now, and so with its calibration."""
    logits, marks = np.asarray(prediction.predictions).tolist(), np.asarray(prediction.label_ids).tolist()
    outputs, targets = split.scale.to_unit(logits), split.scale.to_unit(marks)
    scale = calibrated(split.scale, outputs, targets) if calibrates else split.scale
    return figures(scale, outputs, marks, split.marking_scale)


def train(
    learner: Learner, split: Split, checkpoints: Path | None = None, callbacks: Sequence[TrainerCallback] = ()
) -> Trained:
    """Return a calibrated scorer. The test essays play no part."""
    recipe, tokenizer, model = learner.recipe, learner.encoder.tokenizer, learner.start(split)
    if not isinstance(split, HeldOutSplit):
        return fit_without_validation(learner, model, tokenizer, split)
    essays = tokenize(learner, model, tokenizer, split)
    if not recipe.trains_encoder:
        return calibrate(learner, model, tokenizer, essays, fit_frozen(learner, model, essays))
    with Tuning(model, recipe, learner.args, essays.train, essays.validation, checkpoints, callbacks) as tuning:
        trainer = EssayTrainer(
            model=model,
            args=tuning.args,
            train_dataset=essays.train,
            eval_dataset=essays.validation,
            compute_metrics=partial(validation_figures, split, recipe.calibrate),
            optimizers=(tuning.optimizer, None),
            callbacks=tuning.callbacks,
        )
        if tuning.has_steps_left:
            trainer.train(resume_from_checkpoint=tuning.last_checkpoint)
        fit = tuning.keep_best(trainer)
    return calibrate(learner, model, tokenizer, essays, fit)
