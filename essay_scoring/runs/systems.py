"""A system to compare: its test predictions, from our runs or from anyone's table, lined up with the others'."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from essay_scoring.data.cells import natural_order
from essay_scoring.data.formats import read_table
from essay_scoring.data.headers import bare
from essay_scoring.data.splits import POOLED
from essay_scoring.data.tables import cell_text
from essay_scoring.errors import InputError, some
from essay_scoring.evaluation.metrics import qwk
from essay_scoring.runs.summary import systems_of
from essay_scoring.training.predictions import SCORES, Predictions
from essay_scoring.training.run_result import RunResult, find_results

Place = tuple[str, int]  # a prompt and a fold

COLUMNS = {bare(title): title for title in ("id", "prompt", "fold", "seed", *SCORES)}  # in any case


@dataclass(eq=False)
class System:
    name: str
    runs: dict[Place, dict[int, Predictions]]  # by place, then by seed
    results: list[RunResult] = field(default_factory=list)  # what else is known of its runs, if they are ours
    has_folds: bool = True

    @classmethod
    def of(cls, source: str | os.PathLike | pd.DataFrame, name: str | None = None) -> "System":
        """Read a folder of runs, a table of `cross_validate`, or a table or file with a row for each essay."""
        if isinstance(source, pd.DataFrame):
            if "predictions" in source.columns:
                return cls._of_cross_validation(source, name)
            return cls._of_essays(source, name or "table")
        if Path(source).is_file():
            table = read_table(source)
            return cls._of_essays(pd.DataFrame(table.rows, columns=table.columns), name or str(source))
        return cls.of_results(name or str(source), find_results(Path(source)))

    @classmethod
    def of_results(cls, name: str, results: Sequence[RunResult]) -> "System":
        tested = [run for run in results if "test" in run.figures]
        runs = [(run.prompt, run.fold, run.settings.get("seed", 0), run.predictions_for("test")) for run in tested]
        return cls._of_runs(name, runs, tested)

    @classmethod
    def _of_cross_validation(cls, table: pd.DataFrame, name: str | None) -> "System":
        """The table's `predictions` count as they are now, whatever its `result` column holds."""
        results = list(table["result"]) if "result" in table.columns else []
        name = name or (results[0].experiment if results else "table")
        runs = [
            (
                str(row.get("prompt", POOLED)),
                row.get("fold", 0),
                row.get("seed", 0),
                Predictions.from_table(row["predictions"], name),
            )
            for row in table.to_dict("records")
        ]
        return cls._of_runs(name, runs, results)

    @classmethod
    def _of_essays(cls, table: pd.DataFrame, name: str) -> "System":
        table = table.rename(columns=lambda title: COLUMNS.get(bare(str(title)), title))
        predictions, rows = Predictions.from_table(table, name), defaultdict(list)
        folds, seeds = (_whole_numbers(table, column, name) for column in ("fold", "seed"))
        for row, prompt in enumerate(predictions.prompts):
            rows[prompt or POOLED, folds[row], seeds[row]].append(row)
        system = cls._of_runs(name, [(*key, predictions.select(own)) for key, own in rows.items()], [])
        system.has_folds = "fold" in table.columns
        return system

    @classmethod
    def _of_runs(cls, name: str, runs: list[tuple[str, int, int, Predictions]], results: list[RunResult]) -> "System":
        if not runs:
            raise InputError(f"{name} holds no run that was tested.")
        experiments = systems_of(results)
        if len(experiments) > 1:
            raise InputError(f"{name} holds runs with different settings ({some(experiments, 3)}). Name one set.")
        by_place: dict[Place, dict[int, Predictions]] = defaultdict(dict)
        for prompt, fold, seed, predictions in sorted(runs, key=lambda run: (natural_order(run[0]), *run[1:3])):
            if seed in by_place[prompt, fold]:
                raise InputError(f"{name} has two runs of prompt {prompt}, fold {fold}. Name one set.")
            _check_marks(predictions, name)
            by_place[prompt, fold][seed] = predictions
        if len({tuple(seeds) for seeds in by_place.values()}) > 1:
            raise InputError(f"{name} does not have the same seeds for every prompt and fold. Finish its runs.")
        return cls(name, dict(by_place), results)

    @property
    def tests_every_essay(self) -> bool:
        return bool(self.results) and all(run.is_leave_one_out for run in self.results)

    def essays_at(self, place: Place) -> Predictions:
        return next(iter(self.runs[place].values()))


def _whole_numbers(table: pd.DataFrame, column: str, name: str) -> list[int]:
    cells = [cell_text(cell) for cell in table[column]] if column in table.columns else ["0"] * len(table)
    if not all(cell.isdecimal() for cell in cells):
        raise InputError(f"{name}: each {column} must be a whole number.")
    return [int(cell) for cell in cells]


def _check_marks(predictions: Predictions, name: str) -> None:
    try:
        qwk(predictions.human, predictions.predicted)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def line_up(systems: Sequence[System]) -> None:
    """Give every system the same essays, in the same places and order, or say why that cannot be done."""
    held_out_first = sorted(systems, key=lambda system: (not system.has_folds, system.tests_every_essay))
    reference = held_out_first[0]
    for system in systems:
        problem = f"{reference.name} and {system.name} were not tested on the same essays"
        if reference.has_folds and not system.has_folds:
            _take_places_of(reference, system, problem)
        if alone := sorted(reference.runs.keys() ^ system.runs.keys()):
            raise InputError(f"{problem}: only one set has {some(f'prompt {x} fold {fold}' for x, fold in alone)}.")
        # Leave-one-out tests every essay, so beside a run with a test part it counts on that part alone.
        may_have_more = system.tests_every_essay and not reference.tests_every_essay
        for place, seeds in system.runs.items():
            for seed, predictions in seeds.items():
                seeds[seed] = _in_order_of(reference.essays_at(place), predictions, may_have_more, problem)
    files = {frozenset(map(_test_file, system.results)): system.name for system in systems if system.results}
    if len(files) > 1:
        raise InputError(
            f"{' and '.join(files.values())} were not tested on the same essays: they come from different files."
        )


def _test_file(result: RunResult) -> str:
    return result.data["sha256"].get("test") or result.data["sha256"].get("data")


def _take_places_of(reference: System, system: System, problem: str) -> None:
    """Divide a table that names no folds as the reference is divided, by id."""
    place_of = {}
    for place in reference.runs:
        essays = reference.essays_at(place)
        for key, prompt in zip(essays.ids, essays.prompts, strict=True):
            place_of[key, prompt] = place
    if not any(any(system.essays_at(place).prompts) for place in system.runs):
        place_of = {(key, ""): place for (key, _), place in place_of.items()}

    runs: dict[Place, dict[int, Predictions]] = {place: {} for place in reference.runs}
    for seed in next(iter(system.runs.values())):
        joined = Predictions.from_table(
            pd.concat(pd.DataFrame(x[seed].columns) for x in system.runs.values()), system.name
        )
        places = [place_of.get(essay) for essay in zip(joined.ids, joined.prompts, strict=True)]
        if None in places:
            raise InputError(f"{problem}: only {system.name} has the id {joined.ids[places.index(None)]}.")
        for place in runs:
            runs[place][seed] = joined.select([row for row, own in enumerate(places) if own == place])
    system.runs = runs


def _in_order_of(wanted: Predictions, predictions: Predictions, may_have_more: bool, problem: str) -> Predictions:
    if predictions.ids != wanted.ids:
        rows = {key: row for row, key in enumerate(predictions.ids)}
        if len(rows) < len(predictions.ids) or len(set(wanted.ids)) < len(wanted.ids):
            raise InputError(f"{problem}: their ids differ in order or number, and some of them repeat.")
        alone = set(wanted.ids) - rows.keys() if may_have_more else set(wanted.ids) ^ rows.keys()
        if alone:
            raise InputError(f"{problem}: their ids differ, in {some(sorted(alone))}.")
        predictions = predictions.select([rows[key] for key in wanted.ids])
    if not np.allclose(predictions.human, wanted.human):
        key = wanted.ids[int(np.argmax(~np.isclose(predictions.human, wanted.human)))]
        raise InputError(f"{problem}: their human scores differ, as for the id {key}.")
    return predictions
