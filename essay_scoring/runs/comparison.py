"""Each system's mean test QWK with its interval, and its paired difference from the first, on the same essays."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from essay_scoring.errors import InputError, some
from essay_scoring.evaluation.statistics import holm, interval, kappa, p_value, resampled
from essay_scoring.runs.systems import System, line_up
from essay_scoring.runs.tables import PrintedTable
from essay_scoring.training.predictions import Predictions

logger = logging.getLogger(__name__)

NOTE = (
    "Test QWK, averaged over seeds, folds and then prompts. The 95% intervals come from resampling the test essays of "
    "each run, in the same way for every system. They leave out the variation between seeds and between training "
    "sets. Each p-value is two-sided, with Holm's correction for the systems in its row."
)


COUNTS_NOTE = (
    "The poolings differ, but the head also gets the surface counts, which hide much of a pooler's effect: even one "
    "that returns zeros can be within noise. To compare poolers, set `use_counts=False`."
)


def compare(*systems: str | os.PathLike | pd.DataFrame, **named: str | os.PathLike | pd.DataFrame) -> pd.DataFrame:
    """Each system beside the first. A system is a table from `cross_validate`, a folder of runs, or anyone's table
    or file of `id`, `human_score` and `predicted_score`."""
    listed = [System.of(system) for system in systems] + [System.of(system, name) for name, system in named.items()]
    if not listed:
        raise InputError("Give a system to compare.")
    return compare_systems(listed)


def _qwks(system: System, with_traits: bool = False) -> dict[str, np.ndarray]:
    """Give each prompt, and their mean, a row for each seed: the QWK as measured, then for each resample."""
    by_prompt = defaultdict(list)
    for number, ((prompt, _), seeds) in enumerate(system.runs.items()):
        by_prompt[f"prompt {prompt}"].append([_resampled(scores, with_traits, number) for scores in seeds.values()])
    means = {prompt: np.mean(folds, 0) for prompt, folds in by_prompt.items()}
    return means | {"mean": np.mean(list(means.values()), 0)}


def _resampled(scores: Predictions, with_traits: bool, seed: int) -> np.ndarray:
    pairs = [np.array([scores.human, scores.predicted]), *(scores.traits.values() if with_traits else [])]
    return np.mean([resampled(kappa, *pair, seed=seed) for pair in pairs if not np.isnan(pair[0]).all()], 0)


def _trait_marks(system: System) -> list[dict[str, str]]:
    """Return the traits' marks as text, in which a missing mark equals a missing mark."""
    runs = [system.essays_at(place) for place in system.runs]
    return [{name: str(human.tolist()) for name, (human, _) in run.traits.items()} for run in runs]


def _counts_hide_pooling(first: System, second: System) -> bool:
    if not (first.results and second.results):
        return False
    ours, theirs = first.results[0].settings, second.results[0].settings
    poolings_differ = ours.get("pooling") != theirs.get("pooling")
    return poolings_differ and bool(ours.get("use_counts") or theirs.get("use_counts"))


def _notes_on(system: System, first: System) -> list[str]:
    """A collapsed fold has a QWK of 0, which says that a training failed, and not how good its method is."""
    collapsed = {(run.prompt, run.fold) for run in system.results if run.collapsed}
    for place, seeds in system.runs.items():
        if any(len(set(scores.predicted)) == 1 < len(set(scores.human)) for scores in seeds.values()):
            collapsed.add(place)
    notes = []
    if collapsed:
        places = some(f"prompt {prompt} fold {fold}" for prompt, fold in sorted(collapsed))
        notes.append(f"{system.name} collapsed to one mark for every essay in {places}, which pulls its mean down.")
    if system is not first and _counts_hide_pooling(first, system):
        notes.append(COUNTS_NOTE)
    return notes


def compare_systems(systems: Sequence[System]) -> pd.DataFrame:
    """A row for each system in each scope. A scope is a prompt, the mean, or the mean with traits."""
    line_up(systems)
    columns, trait_marks = [_qwks(system) for system in systems], [_trait_marks(system) for system in systems]
    if any(trait_marks[0]) and all(marks == trait_marks[0] for marks in trait_marks):
        for column, system in zip(columns, systems, strict=True):
            column["mean with traits"] = _qwks(system, with_traits=True)["mean"]
    rows, notes = [], [_notes_on(system, systems[0]) for system in systems]
    for note in dict.fromkeys(note for own in notes for note in own):
        logger.warning(note)
    for scope in columns[0]:
        means = [column[scope].mean(0) for column in columns]
        p_values = holm([p_value(values - means[0]) for values in means[1:]]) if len(systems) > 1 else []
        for position, (system, values) in enumerate(zip(systems, means, strict=True)):
            seeds = columns[position][scope][:, 0]
            row = {"scope": scope, "system": system.name, **_estimate("qwk", values), "seeds": len(seeds)}
            row["seed_sd"] = seeds.std(ddof=1) if len(seeds) > 1 else np.nan
            if position:
                row |= _estimate("difference", values - means[0]) | {"p_value": p_values[position - 1]}
                row["verdict"] = verdict(values[0] - means[0][0], p_values[position - 1])
            if notes[position]:
                row["note"] = " ".join(notes[position])
            rows.append(row)
    return pd.DataFrame(rows)


def _estimate(name: str, values: np.ndarray) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), (values[0], *interval(values)), strict=True))


def verdict(difference: float, p: float) -> str:
    return "within noise" if p >= 0.05 else "higher" if difference > 0 else "lower"


def with_interval(row: pd.Series, name: str = "qwk") -> str:
    sign = "" if name == "qwk" else "+"
    return f"{row[name]:{sign}.4f} ({row[f'{name}_low']:{sign}.4f} to {row[f'{name}_high']:{sign}.4f})"


def printed_comparison(table: pd.DataFrame) -> PrintedTable:
    rows = []
    for scope, group in table.groupby("scope", sort=False):
        systems = [row for _, row in group.iterrows()]
        cells = [("", scope), *((x.system, with_interval(x)) for x in systems)]
        cells += [(f"{x.system}: SD over {x.seeds} seeds", f"{x.seed_sd:.4f}") for x in systems if x.seeds > 1]
        for x in systems[1:]:
            cells += [(f"{x.system} - {systems[0].system}", with_interval(x, "difference")), ("it is", x.verdict)]
            cells.append(("p", f"{x.p_value:.3f}"))
        header, values = map(list, zip(*cells, strict=True))
        rows.append(values)
    notes = table["note"].dropna().unique().tolist() if "note" in table.columns else []
    return PrintedTable([header, *rows], notes=[NOTE, *notes])
