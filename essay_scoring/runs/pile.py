"""A pile of essays to score: reading it, and checking that its scores have somewhere to go."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from essay_scoring.data import asap
from essay_scoring.data.cells import identifier, repeats
from essay_scoring.data.columns import find_column, name_columns, named_columns, require_column
from essay_scoring.data.corpus import Corpus
from essay_scoring.data.formats import WRITABLE, read_table, split_sheet
from essay_scoring.data.formats.workbook import check_fits_workbook
from essay_scoring.data.marks import pass_score
from essay_scoring.data.platforms import name_parts
from essay_scoring.data.roster import Author, Roster
from essay_scoring.data.rows import essay_texts
from essay_scoring.data.settings import DataSettings, Source
from essay_scoring.data.splits import Split, prompt_of
from essay_scoring.data.tables import Table
from essay_scoring.errors import InputError, some
from essay_scoring.files import check_writable
from essay_scoring.runs.routing import route
from essay_scoring.runs.settings import (
    FEEDBACK,
    GRADEBOOK,
    HELD_OUT,
    IDENTITY,
    PREDICTIONS,
    RUNS,
    TO_CHECK,
    RunSettings,
)

logger = logging.getLogger(__name__)


@dataclass
class Pile:
    table: Table
    texts: list[str]
    rows_by_prompt: dict[str | None, list[int]]
    authors: list[Author]
    own_marks: dict[int, float] = field(default_factory=dict)  # where the pile is a sheet with some marks
    roster: Roster | None = None


def read_pile(source: Source, data: DataSettings, prompts: list[str | None], beside_marks: bool = False) -> Pile:
    """Read essays for scorers of these prompts. `beside_marks`, a named column may be the marked essays' alone."""
    table = read_table(source, data.encoding).of_pupils()

    def named(name: str | None) -> str | None:
        return name if name and (not beside_marks or named_columns(table, name)) else None

    texts = essay_texts(table, require_column(table, "text", named(data.text_column)))
    key = find_column(table, "id", named(data.id_column))
    if key is not None and (repeated := repeats(map(identifier, table.column(key)))):
        logger.warning(f"{table.name}: {len(repeated)} ids occur more than once: {some(repeated)}.")
    column = None if prompts == [None] else find_column(table, "prompt", named(data.prompt_column))
    routes = route(table, column, prompts, bool(data.named_prompts or data.unseen_prompt))
    return Pile(table, texts, routes, authors_in(table, key))


def authors_in(table: Table, key: int | None) -> list[Author]:
    names, authors = name_columns(table), []
    for row, cells in enumerate(table.rows):
        titled = dict(zip(table.columns, cells, strict=True))
        name, file = " ".join(cells[i].strip() for i in names).strip(), titled.get("file", "")
        own = identifier(titled.get("student_id", "") if file or key is None else cells[key])
        hints = (*name_parts(file), *file.split("/")[:-1]) if file else ()
        authors.append(Author(name or own or file or f"{table.unit} {table.places[row]}", own, name, hints))
    return authors


def companions(path: Path) -> list[Path]:
    """Where the essays to check, the class list and the pupils' pages go, beside the scores."""
    prefix = f"{path.stem}_" * (path.name != PREDICTIONS)
    return [path.with_name(prefix + name) for name in (TO_CHECK, GRADEBOOK, FEEDBACK)]


def read_roster(data: DataSettings, output: RunSettings) -> Roster | None:
    return Roster(read_table(output.roster_file, data.encoding), output.grade_column) if output.roster_file else None


def check_no_clash(table: Table, fields: Sequence[str]) -> None:
    if clashes := [name for name in fields if name in table.columns]:
        raise InputError(f"{table.name} already has the column {clashes[0]}. Rename or remove it.")


def check_destination(path: Path, pile: Pile, scorer: str, data: DataSettings, output: RunSettings) -> None:
    if not (pile.own_marks or output.choose):
        check_no_clash(pile.table, ["predicted_score", "continuous_score", "score_low", "score_high", "flags"])
    if path.suffix.lower() not in WRITABLE or path.is_dir():
        raise InputError(f"{path} must be a file whose name ends in {' or '.join(WRITABLE)}.")
    inputs = [
        output.predict_file,
        output.roster_file,
        data.data_file,
        data.train_file,
        data.validation_file,
        data.test_file,
    ]
    for name, _ in (split_sheet(str(name)) for name in [*inputs, *asap.DEFAULT_FILES, asap.sample_file()] if name):
        if name.exists() and any(x.exists() and x.samefile(name) for x in (path, *companions(path))):
            raise InputError(f"The scores would overwrite the input {name}.", hint="Choose another `predictions_file`.")
    if data.dataset_name and path.resolve().is_relative_to(Path(data.dataset_name).resolve()):
        raise InputError(
            f"{path} is inside the data set {data.dataset_name}.", hint="Choose another `predictions_file`."
        )
    if path.name in HELD_OUT.values():
        raise InputError(f"{path.name} is the name of a run's own file.", hint="Choose another `predictions_file`.")
    in_saved_model = (path.parent / IDENTITY).exists() and (path.parent / "config.json").exists()
    in_source = path.resolve().is_relative_to(Path(scorer).resolve())
    if in_source or (not output.measured_parts and in_saved_model):
        raise InputError(f"{path} is in a model's folder, which may be shared or uploaded. Put the scores elsewhere.")
    if path.suffix.lower() == ".xlsx":
        check_fits_workbook(pile.table)
    check_writable(path)


def _blank_rows(corpus: Corpus, data: DataSettings, prompts: list[str | None]) -> Pile:
    """The marked sheet as a pile. A row for a prompt with no scorer gets no score."""
    pile = read_pile(data.data_file, data, [None])
    marks = dict(zip(corpus.essays["where"][:], corpus.essays["score"][:], strict=True))
    pile.own_marks = {row: marks[where] for row in range(len(pile.texts)) if (where := pile.table.where(row)) in marks}
    column = None if prompts == [None] else find_column(pile.table, "prompt", data.prompt_column)
    routes = route(pile.table, column, prompts, only_one_wanted=True)
    pile.rows_by_prompt = {prompt: [x for x in rows if x not in pile.own_marks] for prompt, rows in routes.items()}
    return pile


def pile_beside(
    corpus: Corpus, splits: list[Split], encoder: str, data: DataSettings, output: RunSettings
) -> Pile | None:
    """What a run is to score once it has trained on these splits: a file, or the sheet's own rows with no mark."""
    prompts = [prompt_of(split.place) for split in splits]
    if output.predict_file:
        skipped = data.prompt == ["all"] and None not in prompts and set(corpus.essays.unique("prompt")) - set(prompts)
        wanted = replace(data, prompt=[prompt for prompt in prompts if prompt]) if skipped else data
        pile = read_pile(output.predict_file, wanted, prompts, beside_marks=True)
    elif corpus.unmarked and data.data_file is not None and output.do_train and data.fold != "all":
        pile = _blank_rows(corpus, data, prompts)
    else:
        output.refuse_options_for_a_pile()
        return None
    pile.roster = read_roster(data, output)
    pass_score(output.pass_mark, corpus.grades)
    destination = output.predictions_file or Path(output.output_dir or RUNS, PREDICTIONS)
    check_destination(Path(destination), pile, encoder, data, output)
    return pile


def with_unmarked(splits: list[Split], pile: Pile | None) -> list[Split]:
    rows = pile.rows_by_prompt if pile else {}
    return [x.with_unmarked([pile.texts[row] for row in rows.get(prompt_of(x.place), []) if pile]) for x in splits]
