"""Each system's mean test QWK with its interval, and its paired difference from the first, on the same essays."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from essay_scoring.data.cells import natural_order
from essay_scoring.errors import InputError, some
from essay_scoring.evaluation.statistics import holm, interval, kappa, p_value, resampled
from essay_scoring.runs.held_out import Predictions
from essay_scoring.runs.printing import Printed
from essay_scoring.runs.results import RunResult
from essay_scoring.runs.summary import systems_of

NOTE = (
    "Test QWK, averaged over seeds, folds and then prompts. The 95% intervals come from resampling the test essays of "
    "each run, in the same way for every system. They leave out the variation between seeds and between training "
    "sets. Each p-value is two-sided, with Holm's correction for the systems in its row."
)


@dataclass(eq=False)
class System:
    name: str
    results: list[RunResult]

    @cached_property
    def runs(self) -> dict[tuple[str, int], dict[int, Predictions]]:
        """By prompt and fold, then by seed."""
        if not (tested := [run for run in self.results if "test" in run.figures]):
            raise InputError(f"{self.name} holds no run that was tested.")
        if len(names := systems_of(tested)) > 1:
            raise InputError(f"{self.name} holds runs with different settings ({some(names, 3)}). Name one set.")
        runs: dict[tuple[str, int], dict[int, Predictions]] = defaultdict(dict)
        for run in sorted(tested, key=lambda run: (natural_order(run.prompt), run.fold, run.settings.get("seed", 0))):
            if (seed := run.settings.get("seed", 0)) in runs[run.prompt, run.fold]:
                raise InputError(f"{self.name} has two runs of prompt {run.prompt}, fold {run.fold}. Name one set.")
            runs[run.prompt, run.fold][seed] = run.predictions_for("test")
        if len({tuple(seeds) for seeds in runs.values()}) > 1:
            raise InputError(f"{self.name} does not have the same seeds for every prompt and fold. Finish its runs.")
        return runs

    def qwks(self, with_traits: bool = False) -> dict[str, np.ndarray]:
        """For each prompt and then their mean, a row for each seed: the QWK as measured, then for each resample."""
        by_prompt = defaultdict(list)
        for number, ((prompt, _), seeds) in enumerate(self.runs.items()):
            by_prompt[f"prompt {prompt}"].append([_resampled(x, with_traits, number) for x in seeds.values()])
        means = {prompt: np.mean(folds, 0) for prompt, folds in by_prompt.items()}
        return means | {"mean": np.mean(list(means.values()), 0)}

    @property
    def trait_marks(self) -> list[dict[str, str]]:
        firsts = (next(iter(seeds.values())) for seeds in self.runs.values())
        return [{name: str(pair[0].tolist()) for name, pair in scores.traits.items()} for scores in firsts]


def _resampled(scores: Predictions, with_traits: bool, seed: int) -> np.ndarray:
    pairs = [np.array([scores.human, scores.predicted]), *(scores.traits.values() if with_traits else [])]
    return np.mean([resampled(kappa, *pair, seed=seed) for pair in pairs if not np.isnan(pair[0]).all()], 0)


def _check_same_essays(first: System, second: System) -> None:
    problem = f"{first.name} and {second.name} were not tested on the same essays"
    if alone := sorted(first.runs.keys() ^ second.runs.keys()):
        raise InputError(f"{problem}: only one set has {some(f'prompt {x} fold {fold}' for x, fold in alone)}.")
    for key, seeds in first.runs.items():
        ours, theirs = (next(iter(runs.values())) for runs in (seeds, second.runs[key]))
        if ours.ids != theirs.ids or not np.array_equal(ours.human, theirs.human):
            raise InputError(f"{problem}: their ids or human scores differ.")
    files = ({x.data["sha256"].get("test") or x.data["sha256"].get("data") for x in y.results} for y in (first, second))
    if next(files) != next(files):
        raise InputError(f"{problem}: they come from different files.")


def _narrow_to_shared_essays(systems: Sequence[System]) -> None:
    """Leave-one-out tests every essay, so beside a run with a test part it counts on that part alone."""
    whole = [system for system in systems if all(run.split["method"] == "leave-one-out" for run in system.results)]
    for other in [system for system in systems if system not in whole][:1]:
        for key, seeds in (pair for system in whole for pair in system.runs.items() if pair[0] in other.runs):
            wanted = set(next(iter(other.runs[key].values())).ids)
            seeds |= {seed: scores.only([key in wanted for key in scores.ids]) for seed, scores in seeds.items()}


def compare_systems(systems: Sequence[System]) -> pd.DataFrame:
    """A row for each system in each scope. A scope is a prompt, the mean, or the mean with traits."""
    _narrow_to_shared_essays(systems)
    for other in systems[1:]:
        _check_same_essays(systems[0], other)
    columns = [system.qwks() for system in systems]
    if any(systems[0].trait_marks) and all(system.trait_marks == systems[0].trait_marks for system in systems):
        for column, system in zip(columns, systems, strict=True):
            column["mean with traits"] = system.qwks(with_traits=True)["mean"]
    rows = []
    for scope in columns[0]:
        means = [column[scope].mean(0) for column in columns]
        p_values = holm([p_value(values - means[0]) for values in means[1:]]) if systems[1:] else []
        for position, (system, values) in enumerate(zip(systems, means, strict=True)):
            seeds = columns[position][scope][:, 0]
            row = {"scope": scope, "system": system.name, **_estimate("qwk", values), "seeds": len(seeds)}
            row["seed_sd"] = seeds.std(ddof=1) if len(seeds) > 1 else np.nan
            if position:
                row |= _estimate("difference", values - means[0]) | {"p_value": p_values[position - 1]}
                row["verdict"] = verdict(values[0] - means[0][0], p_values[position - 1])
            rows.append(row)
    return pd.DataFrame(rows)


def _estimate(name: str, values: np.ndarray) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), (values[0], *interval(values)), strict=True))


def verdict(difference: float, p: float) -> str:
    return "within noise" if p >= 0.05 else "higher" if difference > 0 else "lower"


def with_interval(row: pd.Series, name: str = "qwk") -> str:
    sign = "+" * (name != "qwk")
    return f"{row[name]:{sign}.4f} ({row[f'{name}_low']:{sign}.4f} to {row[f'{name}_high']:{sign}.4f})"


def printed_comparison(table: pd.DataFrame) -> Printed:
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
    return Printed([header, *rows], notes=[NOTE])
