"""The commands that train nothing. Each imports what it needs, so that a bad file is refused before torch loads."""

from pathlib import Path

from essay_scoring.cli.arguments import Arguments
from essay_scoring.cli.console import show, start_process
from essay_scoring.files import digest, slug
from essay_scoring.runs.settings import ONNX, PREDICTIONS, RUNS


def print_tables(args: Arguments) -> None:
    from essay_scoring.runs.comparison import System, compare_systems, printed_comparison
    from essay_scoring.runs.results import find_results
    from essay_scoring.runs.summary import summary

    if folders := args.script.compare:
        show([printed_comparison(compare_systems([System(x, find_results(Path(x))) for x in folders]))], args)
    else:
        show(summary(run for folder in args.script.summarize or [] for run in find_results(Path(folder))), args)


def score_file(args: Arguments) -> None:
    from essay_scoring.features.saved import model_identity
    from essay_scoring.runs.pile import check_destination, read_pile
    from essay_scoring.runs.routing import scorers_by_prompt

    source, data, output, precision = args.recipe.encoder, args.data, args.output, args.recipe.precision
    scorers = scorers_by_prompt(source, data.named_prompts, args.named_fold)
    pile = read_pile(output.predict_file, data, list(scorers))
    if not (destination := output.predictions_file):
        code = digest([list(map(model_identity, scorers.values())), pile.table.sha256, precision, vars(data)])[:8]
        folder = output.output_dir or RUNS / f"scores-{slug(Path(pile.table.name).stem)}-{code}"
        destination = str(Path(folder, PREDICTIONS))
    check_destination(Path(destination), pile, source, data, output)
    start_process(args)

    from essay_scoring.runs.scoring import score_pile

    score_pile(pile, scorers, precision, Path(destination))


def export(args: Arguments) -> None:
    from essay_scoring.features.runtime import on_main_process
    from essay_scoring.runs.onnx_export import export_onnx

    start_process(args)
    source = args.recipe.encoder
    parent = args.output.output_dir or (source if Path(source).is_dir() else RUNS / slug(source))
    on_main_process(lambda: export_onnx(source, Path(parent) / ONNX))
