"""The commands that train nothing. Each imports what it needs, so that a bad file is refused before torch loads."""

import logging
import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from essay_scoring.cli.arguments import Arguments
from essay_scoring.cli.console import show, start_process
from essay_scoring.errors import InputError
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


def _destination(args: Arguments, pile: Any, identity: object) -> Path:
    from essay_scoring.runs.pile import check_destination

    output, code = args.output, digest([identity, pile.table.sha256, args.recipe.precision, args.data.for_scoring])[:8]
    folder = output.output_dir or RUNS / f"scores-{slug(Path(pile.table.name).stem)}-{code}"
    destination = Path(output.predictions_file or Path(folder, PREDICTIONS))
    check_destination(destination, pile, args.recipe.encoder, args.data, output)
    return destination


def _score_shards(args: Arguments, scorers: list[str]) -> None:
    output, source = args.output, Path(args.output.predict_file or "")
    if not output.output_dir or Path(output.output_dir).resolve().is_relative_to(source.resolve()) or scorers[1:]:
        raise InputError("A folder of Parquet or JSON Lines files needs one scorer, and an --output_dir outside it.")
    for name in (x for x in ("predictions_file", "explain", "roster_file", "pass_mark") if getattr(output, x)):
        raise InputError(f"--{name} does not work with a folder of Parquet or JSON Lines files.")
    start_process(args)

    from essay_scoring.runs.streaming import score_shards
    from essay_scoring.scorer import EssayScorer

    scorer = EssayScorer.load(scorers[0], args.recipe.precision, question=args.recipe.question)
    score_shards(scorer.model, scorer.tokenizer, scorer.precision, source, args.data, Path(output.output_dir))


def score_file(args: Arguments) -> None:
    from essay_scoring.data.shards import shards_in
    from essay_scoring.features.saved import model_identity
    from essay_scoring.runs.pile import read_pile, read_roster
    from essay_scoring.runs.routing import scorers_by_prompt

    scorers = scorers_by_prompt(args.recipe.encoder, args.data.named_prompts, args.named_fold)
    if shards_in(Path(args.output.predict_file or "")):
        return _score_shards(args, list(scorers.values()))
    pile = read_pile(args.output.predict_file, args.data, list(scorers))
    pile.roster = read_roster(args.data, args.output)
    named = args.output.predictions_file or args.output.output_dir
    destination = _destination(args, pile, named or list(map(model_identity, scorers.values())))
    start_process(args)

    from essay_scoring.runs.scoring import Source, score_pile

    score_pile(pile, {prompt: Source(name) for prompt, name in scorers.items()}, args.recipe, args.output, destination)


def choose(args: Arguments) -> None:
    from essay_scoring.runs.pile import read_pile

    pile = read_pile(args.output.predict_file, args.data, [None])
    destination = _destination(args, pile, args.output.choose)
    start_process(args)

    from essay_scoring.features.runtime import on_main_process
    from essay_scoring.runs.choice import choice_sheet, write_choice

    sheet = choice_sheet(pile, args.output.predict_file, args.output.choose or 0, args.data, args.recipe)
    on_main_process(lambda: write_choice(sheet, destination))


def export(args: Arguments) -> None:
    from essay_scoring.features.runtime import on_main_process
    from essay_scoring.runs.onnx_export import export_onnx

    start_process(args)
    source = args.recipe.encoder
    parent = args.output.output_dir or (source if Path(source).is_dir() else RUNS / slug(source))
    on_main_process(lambda: export_onnx(source, Path(parent) / ONNX))


def serve(args: Arguments) -> None:
    if missing := [
        name for name in ("fastapi", "uvicorn", "python_multipart", "prometheus_client") if not find_spec(name)
    ]:
        raise InputError(f"--serve needs {', '.join(missing)}: pip install 'essay-scoring[serve]'")
    start_process(args)

    from essay_scoring.web import server

    def announce(address: str) -> None:
        print(f"Open {address}{'?token=YOUR_TOKEN' * bool(token)} in a browser. Ctrl-C stops it.", flush=True)

    script, token = args.script, args.script.token or os.environ.get("ESSAY_SCORING_TOKEN")
    if "log_level" not in args.recipe.trainer:  # each refit would log its steps
        logging.getLogger("essay_scoring.web").setLevel(logging.INFO)
        logging.getLogger("essay_scoring").setLevel(logging.ERROR)
    server.serve(Path(script.serve or ""), args.recipe, script.host, script.port, token, announce)
