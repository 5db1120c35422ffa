#!/usr/bin/env python
"""Train, evaluate and run essay scorers.

accelerate launch run_aes.py --pooling ahs-max-wlcc --prompt 1
python run_aes.py arguments.json

Imports stand where they are needed, so that help and a fault in an option or a file never wait for torch.
"""

import sys

from essay_scoring.cli import commands
from essay_scoring.cli.arguments import Arguments
from essay_scoring.cli.console import exit_status, show, start_process


def train_and_evaluate(args: Arguments) -> None:
    from essay_scoring.data.corpus import load_corpus
    from essay_scoring.data.splitting import make_splits
    from essay_scoring.runs.pile import pile_beside, with_unmarked

    # Read the marked essays into a Dataset, and divide each prompt's into training, validation and test parts.
    corpus = load_corpus(args.data)
    splits = make_splits(corpus, args.data, args.recipe.split_seed, args.few_marks and corpus.kind == "other")
    pile = pile_beside(corpus, splits, args.recipe.encoder, args.data, args.output)
    splits = with_unmarked(splits, pile)
    start_process(args)

    from essay_scoring.features.encoders import Encoder
    from essay_scoring.runs.experiment import Experiment
    from essay_scoring.runs.summary import summary

    # The encoder loads once, for every seed, prompt and fold.
    encoder = Encoder(args.recipe.encoder)
    experiments = [
        Experiment(corpus, splits, recipe, args.data, args.output_for(recipe), args.upload, encoder)
        for recipe in args.recipes
    ]
    for experiment in experiments:
        for run in experiment:
            # A finished run is skipped, so repeating a command resumes it.
            if not run.result:
                with experiment.working_on(run):
                    # Fit BertForEssayScoring by the recipe, and calibrate it. The test essays never come here.
                    trained = experiment.train(run)
                    # QWK and the other figures, on the validation and test essays.
                    result = experiment.evaluate(run, trained)
                    # The model, its card, its predictions and all_results.json.
                    experiment.save(run, trained, result)
            experiment.publish(run)

    # Score the essays that have no mark.
    if pile:
        experiments[0].score(pile)
    show(summary(result for experiment in experiments for result in experiment.results), args)


def run(args: Arguments) -> None:
    if args.script.serve:
        commands.serve(args)
    elif args.script.summarize or args.script.compare:
        commands.print_tables(args)
    elif args.output.choose:
        commands.choose(args)
    elif args.only_uses_scorer:
        if args.output.predict_file:
            commands.score_file(args)
        if args.output.export_onnx:
            commands.export(args)
    else:
        train_and_evaluate(args)


def main(argv: list[str] | None = None) -> int:
    """Return 0, or 2 after an error message, or 130 after Ctrl-C."""
    return exit_status(run, argv)


if __name__ == "__main__":
    sys.exit(main())
