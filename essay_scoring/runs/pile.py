"""A pile of essays to score: reading it, and checking that its scores have somewhere to go."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from essay_scoring.data import asap
from essay_scoring.data.cells import identifier, repeats
from essay_scoring.data.columns import find_column, named_columns, require_column
from essay_scoring.data.corpus import essay_texts
from essay_scoring.data.formats import WRITABLE, read_table, split_sheet
from essay_scoring.data.formats.workbook import check_fits_workbook
from essay_scoring.data.settings import DataSettings, Source
from essay_scoring.data.splits import Split, prompt_of
from essay_scoring.data.tables import Table
from essay_scoring.errors import InputError, some
from essay_scoring.files import check_writable
from essay_scoring.runs.routing import route
from essay_scoring.runs.settings import HELD_OUT, IDENTITY, PREDICTIONS, RUNS, RunSettings

logger = logging.getLogger(__name__)


@dataclass
class Pile:
    table: Table
    texts: list[str]
    rows_by_prompt: dict[str | None, list[int]]


def read_pile(source: Source, data: DataSettings, prompts: list[str | None], beside_marks: bool = False) -> Pile:
    """Read essays for scorers of these prompts. `beside_marks`, a named column may be the marked essays' alone."""
    table = read_table(source)

    def named(name: str | None) -> str | None:
        return name if name and (not beside_marks or named_columns(table, name)) else None

    texts = essay_texts(table, require_column(table, "text", named(data.text_column)))
    key = find_column(table, "id", named(data.id_column))
    if key is not None and (repeated := repeats(map(identifier, table.column(key)))):
        logger.warning(f"{table.name}: {len(repeated)} ids occur more than once: {some(repeated)}.")
    column = None if prompts == [None] else find_column(table, "prompt", named(data.prompt_column))
    return Pile(table, texts, route(table, column, prompts, bool(data.named_prompts)))


def check_no_clash(table: Table, fields: Sequence[str]) -> None:
    if clashes := [name for name in fields if name in table.columns]:
        raise InputError(f"{table.name} already has the column {clashes[0]}. Rename or remove it.")


def check_destination(path: Path, pile: Pile, scorer: str, data: DataSettings, output: RunSettings) -> None:
    check_no_clash(pile.table, ["predicted_score", "continuous_score", "score_low", "score_high", "flags"])
    if path.suffix.lower() not in WRITABLE or path.is_dir():
        raise InputError(f"{path} must be a file whose name ends in {' or '.join(WRITABLE)}.")
    inputs = [output.predict_file, data.data_file, data.train_file, data.validation_file, data.test_file]
    for name, _ in (split_sheet(str(name)) for name in [*inputs, *asap.DEFAULT_FILES, asap.sample_file()] if name):
        if path.exists() and name.exists() and path.samefile(name):
            raise InputError(f"The scores would overwrite the input {name}. Choose another `predictions_file`.")
    if data.dataset_name and path.resolve().is_relative_to(Path(data.dataset_name).resolve()):
        raise InputError(f"{path} is inside the data set {data.dataset_name}. Choose another `predictions_file`.")
    if path.name in HELD_OUT.values():
        raise InputError(f"{path.name} is the name of a run's own file. Choose another `predictions_file`.")
    in_saved_model = (path.parent / IDENTITY).exists() and (path.parent / "config.json").exists()
    in_source = path.resolve().is_relative_to(Path(scorer).resolve())
    if in_source or (not output.measured_parts and in_saved_model):
        raise InputError(f"{path} is in a model's folder, which may be shared or uploaded. Put the scores elsewhere.")
    if path.suffix.lower() == ".xlsx":
        check_fits_workbook(pile.table)
    check_writable(path)


def pile_beside(splits: list[Split], encoder: str, data: DataSettings, output: RunSettings) -> Pile | None:
    """What a run is to score once it has trained on these splits."""
    if not output.predict_file:
        return None
    pile = read_pile(output.predict_file, data, [prompt_of(split.place) for split in splits], beside_marks=True)
    destination = output.predictions_file or Path(output.output_dir or RUNS, PREDICTIONS)
    check_destination(Path(destination), pile, encoder, data, output)
    return pile
