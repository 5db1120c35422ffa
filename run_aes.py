#!/usr/bin/env python
"""Train, evaluate and run essay scorers.

accelerate launch run_aes.py --pooling ahs-max-wlcc --prompt 1
python run_aes.py arguments.json

Imports stand where they are needed, so that help and a fault in an option or a file never wait for torch.
"""

import sys

from essay_scoring.cli import actions
from essay_scoring.cli.commands import Choose, Command, Compare, CompareScorers, Serve, Summarize, Train, UseScorer
from essay_scoring.cli.console import exit_status, show, start_process


def train_and_evaluate(command: Train) -> None:
    from essay_scoring.data.corpus import load_corpus
    from essay_scoring.data.splitting import make_splits
    from essay_scoring.scoring.moved_marks import marks_in, warn_of_moves
    from essay_scoring.scoring.reading import essays_beside, with_unmarked

    # Read the marked essays into a Dataset, and divide each prompt's into training, validation and test parts.
    corpus = load_corpus(command.data)
    few_marks = command.few_marks and corpus.kind == "other"  # ASAP and its sample always have folds
    keeps_its_parts = command.held_out_of == corpus.sha256  # as a saved scorer that goes on with its own essays does
    splits = make_splits(corpus, command.data, command.recipe.split_seed, few_marks and not keeps_its_parts)

    # Read any essays that have no mark. A scorer with few marks learns from them too.
    unscored = essays_beside(corpus, splits, command.data, command.scoring, command.output.do_train)
    if unscored:
        actions.check_scores_can_be_written(command, unscored)
    splits = [with_unmarked(split, unscored) for split in splits]
    start_process(command.process)

    from essay_scoring.features.encoders import Encoder
    from essay_scoring.reporting.summary import summary
    from essay_scoring.runs.experiment import Experiment

    # The encoder loads once, for every seed, prompt and fold.
    encoder = Encoder(command.recipe.encoder)
    experiments = [
        Experiment(corpus, splits, recipe, command.data, command.output_for(recipe), command.upload, encoder)
        for recipe in command.recipes
    ]
    earlier_marks = marks_in(experiments[0].scores_file(command.scoring)) if unscored else {}
    for experiment in experiments:
        for run in experiment:
            # A finished run is skipped, so repeating a command resumes it.
            if not run.result:
                with experiment.working_on(run):
                    # Fit BertForEssayScoring by the recipe and calibrate it, without the test essays. Then measure
                    # QWK and the other figures on the validation and test essays.
                    scorer = experiment.train(run)
                    # The model, its card, its predictions and all_results.json.
                    experiment.save(run, scorer)
            experiment.publish(run)

    if unscored:
        experiments[0].score(unscored, command.scoring)
        warn_of_moves(unscored.scored(), earlier_marks)
    show(summary(result for experiment in experiments for result in experiment.results), command.process)


def run(command: Command) -> None:
    match command:
        case Train():
            train_and_evaluate(command)
        case UseScorer():
            actions.use_scorer(command)
        case Choose():
            actions.choose(command)
        case Summarize():
            actions.summarize(command)
        case Compare():
            actions.compare(command)
        case CompareScorers():
            actions.compare_scorers(command)
        case Serve():
            actions.serve(command)


def main(argv: list[str] | None = None) -> int:
    """Return 0, or 2 after an error message, or 130 after Ctrl-C."""
    return exit_status(run, argv)


if __name__ == "__main__":
    sys.exit(main())
