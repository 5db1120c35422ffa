#!/usr/bin/env python
"""Train, evaluate and run essay scorers. The model is in modeling_aes.py.

    accelerate launch run_aes.py --pooling ahs-max-wlcc --prompt 1
    python run_aes.py arguments.json

Copy this file and edit it freely: an edit to it, to the model or to a plugin makes a new run. Imports stand where they
are needed, so that help, the page, and a fault in an option or a file never wait for torch.
"""

import sys
from typing import TYPE_CHECKING

from essay_scoring import QWK_METRIC, cli

if TYPE_CHECKING:
    from essay_scoring.cli.commands import Train
    from essay_scoring.runs.experiment import Experiment, Run
    from essay_scoring.training.learner import Trained
    from essay_scoring.training.tracking import Trackers


def main(argv: list[str] | None = None) -> int:
    """Return 0, or 2 after an error message, or 130 after Ctrl-C."""
    # 1. Parse the arguments. Any command that trains and measures nothing, such as --serve, is carried out there.
    return cli.run(argv, train_and_evaluate)


def train_and_evaluate(command: "Train") -> None:
    from essay_scoring.cli.beside_training import EssaysToScore
    from essay_scoring.data.corpus import load_corpus
    from essay_scoring.data.splitting import make_splits

    # 2. Load the marked essays as a datasets.Dataset, which is `corpus.essays`.
    corpus = load_corpus(command.data)

    # 3. Split each prompt's essays, for each fold, into a DatasetDict of train, validation and test.
    splits = make_splits(corpus, command.data, command.recipe.split_seed, command.may_leave_one_out(corpus))
    to_score = EssaysToScore(command, corpus, splits)  # any that have no mark; a scorer with few marks reads them too
    splits = [to_score.added_to(split) for split in splits]

    cli.start_process(command.process)
    from essay_scoring.runs.experiment import Experiment
    from essay_scoring.runs.summary import summary

    scripts = [__file__, *command.process.plugins]
    experiments = [
        Experiment(corpus, splits, recipe, command.data, command.output_for(recipe), command.upload, scripts)
        for recipe in command.recipes  # one for each seed
    ]
    with to_score.scored_after(experiments):
        for experiment in experiments:
            carry_out(experiment)
    cli.show(summary(result for experiment in experiments for result in experiment.results), command.process)


def carry_out(experiment: "Experiment") -> None:
    """Make a run for each prompt and fold. A finished one is skipped, so repeating a command resumes it."""
    from essay_scoring.training.measuring import Measurement

    wanted = experiment.output
    for run in experiment:
        if not run.result:
            with experiment.working_on(run) as trackers:
                scorer = train(experiment, run, trackers) if wanted.do_train else experiment.saved_scorer(run)
                measurement = Measurement(scorer, experiment.corpus, run.split, experiment.settings)

                # 9. Evaluate on the validation essays.
                if wanted.do_train or wanted.do_eval:
                    measurement.add("validation")

                # 10. Predict the test essays, which until now have played no part.
                if wanted.do_predict:
                    measurement.add("test")

                # 11. Save the model, the tokenizer, the model card, the predictions and all_results.json.
                result = measurement.result()
                trackers.log_result(scorer.model, result)
                experiment.save(run, scorer, result)

        # 12. Push the model and its card to the Hub, and export it, if either was asked for.
        experiment.publish(run)


def train(experiment: "Experiment", run: "Run", trackers: "Trackers") -> "Trained":
    """Train and calibrate one scorer. `EssayScorer.train` takes the same steps."""
    import evaluate
    import numpy as np
    from transformers import AutoTokenizer, EvalPrediction, set_seed

    from essay_scoring.data.splits import HeldOutSplit
    from essay_scoring.evaluation.figures import figures, to_scores
    from essay_scoring.training.calibration import calibrated
    from essay_scoring.training.steps import calibrate, fit_frozen, tokenize
    from essay_scoring.training.trainer import EssayTrainer
    from essay_scoring.training.tuning import Tuning
    from essay_scoring.training.without_validation import fit_without_validation
    from modeling_aes import BertForEssayScoring

    learner, split = experiment.learner, run.split
    recipe, encoder = learner.recipe, learner.encoder
    set_seed(recipe.seed)

    with encoder.loading():  # a model that cannot be loaded gives a message
        # 4. Load the tokenizer.
        tokenizer = AutoTokenizer.from_pretrained(encoder.tokenizer_name, **encoder.tokenizer_options)

        # 5. Load the encoder, under a new pooling and head.
        model = BertForEssayScoring.from_pretrained(
            recipe.encoder,
            pooling=recipe.pooling,
            head=recipe.head,
            loss=recipe.loss_name,
            score_min=split.scale.score_min,
            score_max=split.scale.score_max,
            as_new_scorer=True,  # even if it starts from a saved one
            **learner.other_options(split),
            **encoder.options,  # the revision and the cache
        )
    learner.check_start(model, tokenizer, split)

    if not isinstance(split, HeldOutSplit):  # there are only a few marks, or none on this prompt
        return fit_without_validation(learner, model, tokenizer, split)
    essays = tokenize(learner, model, tokenizer, split)

    if not recipe.trains_encoder:
        # A frozen recipe needs no metric and no Trainer: it reads each essay once, and fits the head.
        fit = fit_frozen(learner, model, essays)
    else:
        # 6. Load the metric. Each validation judges the model as it would be if it were saved, and so calibrated.
        metric = evaluate.load(QWK_METRIC)

        def compute_metrics(prediction: EvalPrediction) -> dict[str, float]:
            logits, marks = np.asarray(prediction.predictions).tolist(), np.asarray(prediction.label_ids).tolist()
            outputs, targets = split.scale.to_unit(logits), split.scale.to_unit(marks)
            scale = calibrated(split.scale, outputs, targets) if recipe.calibrate else split.scale
            rounded, _ = to_scores(scale, outputs)
            qwk = metric.compute(predictions=rounded, references=marks, scale=split.marking_scale.scores)
            return figures(scale, outputs, marks, split.marking_scale) | qwk

        # 7. Train. `Tuning` plans the schedule and finds any checkpoint. For `finetune` it first fits the frozen start.
        checkpoints = run.folder.checkpoints
        with Tuning(model, recipe, learner.args, essays.train, essays.validation, checkpoints, [trackers]) as tuning:
            trainer = EssayTrainer(
                model=model,
                args=tuning.args,
                train_dataset=essays.train,
                eval_dataset=essays.validation,
                compute_metrics=compute_metrics,
                optimizers=(tuning.optimizer, None),
                callbacks=tuning.callbacks,
            )
            if tuning.has_steps_left:
                trainer.train(resume_from_checkpoint=tuning.last_checkpoint)
            fit = tuning.keep_best(trainer)

    # 8. Calibrate on held-out essays, which also set the interval and the confidence.
    return calibrate(learner, model, tokenizer, essays, fit)


if __name__ == "__main__":
    sys.exit(main())
