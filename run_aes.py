#!/usr/bin/env python
"""Train, evaluate and run essay scorers.

accelerate launch run_aes.py --pooling ahs-max-wlcc --prompt 1
"""

from essay_scoring.launch import answer_early

if __name__ == "__main__":
    answer_early()  # --help and mistyped flags do not wait for the imports below

import copy
import logging
import sys
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from accelerate import PartialState
from transformers import set_seed

from essay_scoring.calibration import calibrate, fit_interval
from essay_scoring.command_line import Arguments, parse_arguments
from essay_scoring.comparison import comparison
from essay_scoring.corpus import Corpus, load_corpus
from essay_scoring.errors import InputError
from essay_scoring.evaluation import candidate_figures
from essay_scoring.examples import Examples, Fit, encode_part, predict_outputs
from essay_scoring.frozen import FrozenEncoder, counts_of
from essay_scoring.hub import push_model
from essay_scoring.lora import adapters
from essay_scoring.models import load_tokenizer
from essay_scoring.onnx_export import check_onnx_installed, export_onnx
from essay_scoring.prediction import read_new_essays, score_new_essays
from essay_scoring.progress import Progress
from essay_scoring.report import write_reports
from essay_scoring.results import measure, provenance, save_run
from essay_scoring.routing import scorers_by_prompt
from essay_scoring.run_folder import ONNX, RUNS, RunFolder, experiment_settings, slug
from essay_scoring.run_model import starting_model
from essay_scoring.runtime import on_main_process, resolve_precision, set_up
from essay_scoring.screening import fit_screen
from essay_scoring.splits import Split, make_splits
from essay_scoring.summary import find_results, summary
from essay_scoring.trainer import EssayTrainer
from essay_scoring.traits import TraitRun
from modeling_aes import BertForEssayScoring, EncodedEssay

logger = logging.getLogger("essay_scoring")


def fit(model: BertForEssayScoring, train: Examples, validation: Examples, args: Arguments, folder: RunFolder) -> Fit:
    """Train by the recipe. The test essays never come here."""
    recipe, precision = args.model.recipe, folder.identity["precision"]
    if model.count_features:
        model.count_features.standardizer.fit(counts_of(train.essays, model.device))

    # `frozen` and `finetune` first fit the head on the encoder as it is.
    start_outputs = None
    if recipe != "paper":
        frozen = FrozenEncoder(model, precision)
        ridge = frozen.fit_head(train, validation, args.model.tune_counts)
        if recipe == "frozen":
            return Fit({"ridge_penalty": ridge.penalty}, ridge.leave_one_out) if ridge else Fit()
        start_outputs = frozen.outputs(validation.essays)

    # `paper` and `finetune` train the encoder and the head together.
    training_args = copy.copy(args.training)
    training_args.output_dir = str(folder.checkpoints)
    with adapters(model.encoder, args.model.lora_rank) if args.model.lora_rank else nullcontext():
        trainer = EssayTrainer(
            model=model,
            args=training_args,
            train=train,
            validation=validation,
            validate=partial(candidate_figures, model.config, validation, args.model.calibrate),
            batch_size=args.batch_size,
            precision=precision,
            plain_adam=args.shaping["optim"] == "adam",
            patience=args.model.early_stopping_patience,
            start_outputs=start_outputs,
            ranking_loss=args.model.ranking_loss,
        )
        return trainer.train_and_keep_best()


def run(
    args: Arguments, corpus: Corpus, split: Split, folder: RunFolder, tokenizer: Any, encoded: dict[str, EncodedEssay]
) -> dict[str, Any]:
    """One prompt and fold: from text to tokens, a trained model, scores, figures and the saved run."""
    training, started = args.training, time.monotonic()
    for warning in split.warnings():
        logger.warning(warning)
    set_seed(training.seed)
    model = starting_model(args, corpus, split).to(training.device)  # type: ignore[arg-type]
    examples = {name: encode_part(name, part, model, tokenizer, encoded) for name, part in split.parts.items()}
    validation, joined = examples["validation"], args.model.fit_on_validation
    train = examples["train"] + validation if joined else examples["train"]

    with folder.claimed():
        fitted = fit(model, train, validation, args, folder) if training.do_train else Fit()

        # A saved model's figures are those of the precision that it will score in.
        default_precision = "auto" if training.do_train and not folder.keeps_weights else "fp32"
        precision = resolve_precision(args.run.precision or default_precision, training.device)
        predict: Any = partial(predict_outputs, model, precision=precision, batch_size=training.eval_batch_size)
        frozen = training.do_train and args.model.recipe == "frozen"
        encoder = FrozenEncoder(model, precision, cached=frozen)
        if frozen:
            predict = encoder.outputs

        outputs = {}
        if joined and fitted.leave_one_out:
            outputs["validation"] = fitted.leave_one_out[-len(validation) :]
        elif training.do_eval:
            known = fitted.validation_outputs if precision == folder.identity["precision"] else None
            outputs["validation"] = known or predict(validation.essays)
        if training.do_train:
            held_out, part = (
                (fitted.leave_one_out, train) if fitted.leave_one_out else (outputs["validation"], validation)
            )
            if args.model.calibrate:
                calibrate(model.config, held_out, part.labels)
            fit_interval(model.config, held_out, part.scores)
            fit_screen(model, examples["train"].essays + validation.essays, tokenizer)
        if training.do_predict and "test" in examples:
            outputs["test"] = predict(examples["test"].essays)

        traits = TraitRun(encoder, corpus.trait_names, examples)
        if training.do_train:
            traits.fit(args, encoder_trained=not frozen)
        traits.predict(outputs.keys())

        results = {
            **measure(model, split, examples, outputs, traits),
            **fitted.history,
            **provenance(args, corpus, split, folder),
            "scoring_precision": precision,
            "seconds": round(time.monotonic() - started, 1),
        }
        on_main_process(lambda: save_run(folder, model, tokenizer, split, outputs, traits, results))
    return results


def _work(split: Split, args: Arguments) -> float:
    """A run's rough cost. With `frozen`, folds after the first find their essays in the cache."""
    characters = sum(map(len, split.parts["train"]["text"][:]))
    return characters / 100 if args.model.recipe == "frozen" and split.fold else characters


def run_all(args: Arguments) -> list[dict[str, Any]]:
    """Every prompt and fold asked for. The data and the folders are all checked before the first run starts."""
    corpus = load_corpus(args.data)
    splits = make_splits(corpus, args.data, args.split_seed)
    new_essays = read_new_essays(args, [split.prompt for split in splits]) if args.run.predict_file else None
    settings = experiment_settings(args, corpus)
    folders = [RunFolder(args, corpus, settings, split) for split in splits]
    done = on_main_process(lambda: [bool(folder.finished_results()) for folder in folders])
    work = [0 if skip else _work(split, args) for split, skip in zip(splits, done, strict=True)]
    progress = Progress("All runs", sum(work))

    finished, tokenizer = [], load_tokenizer(args.model.model_name_or_path)
    encoded: dict[str, EncodedEssay] = {}  # a prompt's folds share their essays
    for number, (split, folder) in enumerate(zip(splits, folders, strict=True), 1):
        logger.info(f"Run {number} of {len(splits)}: prompt {split.prompt}, fold {split.fold}, in {folder.path}")
        if results := on_main_process(folder.finished_results):
            logger.info("It is already finished.")
        if split.fold == splits[0].fold:
            encoded.clear()
        finished.append(results or run(args, corpus, split, folder, tokenizer, encoded))
        progress(work[number - 1])
        on_main_process(partial(write_reports, args, corpus, splits, folders, finished))
        if args.run.export_onnx:
            source = str(folder.path) if folder.keeps_weights else args.model.model_name_or_path
            on_main_process(partial(export_onnx, source, folder.path / ONNX))
        if args.push_to_hub:
            name = args.training.hub_model_id or folder.experiment[:60].rstrip("-")
            if len(splits) > 1 or not args.training.hub_model_id:
                name += f"-prompt-{slug(split.prompt)}-fold-{split.fold}"
            on_main_process(partial(push_model, folder.path, name, args.training))
    if new_essays:
        sources = [str(folder.path) if folder.keeps_weights else args.model.model_name_or_path for folder in folders]
        destination = folders[0].parent if args.data.prompt == "all" else folders[0].path
        score_new_essays(args, new_essays, dict(zip(new_essays.rows_by_prompt, sources, strict=True)), destination)
    return finished


def use_scorer(args: Arguments) -> None:
    """Score new essays with a saved scorer, or export it."""
    if args.run.predict_file:
        scorers = scorers_by_prompt(args)
        score_new_essays(args, read_new_essays(args, list(scorers)), scorers)
    if args.run.export_onnx:
        source = args.model.model_name_or_path
        parent = args.given.get("output_dir") or (source if Path(source).is_dir() else RUNS / slug(source))
        on_main_process(partial(export_onnx, source, Path(parent) / ONNX))


def main(argv: list[str] | None = None) -> int:
    try:
        args = parse_arguments(argv)
        set_up(args.training, args.run.num_threads)
        if args.run.export_onnx:
            check_onnx_installed()
        if args.only_uses_scorer:
            use_scorer(args)
        elif folders := args.run.compare:
            on_main_process(lambda: print(comparison([Path(folder) for folder in folders])))
        else:
            results = find_results(Path(args.run.summarize)).values() if args.run.summarize else run_all(args)
            on_main_process(lambda: print(summary(results)))
    except (InputError, FloatingPointError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Stopped. Repeat the command to resume.", file=sys.stderr)
        return 130
    PartialState().destroy_process_group()
    return 0


if __name__ == "__main__":
    sys.exit(main())
