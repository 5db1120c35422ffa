"""The table of finished runs, by prompt."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from statistics import fmean, stdev

from essay_scoring.data import asap
from essay_scoring.data.cells import natural_order
from essay_scoring.files import digest
from essay_scoring.runs.tables import PrintedTable
from essay_scoring.training.run_result import RunResult

Cells = list[list[RunResult]]  # the tested runs of each prompt


def systems_of(results: Iterable[RunResult]) -> dict[str, list[RunResult]]:
    """Runs that differ only in prompt, fold and seed are one system, named as the first of them is."""
    systems: dict[str, dict[tuple, RunResult]] = defaultdict(dict)
    for run in sorted(results, key=lambda run: run.settings.get("seed", 0)):
        shared = {name: value for name, value in run.settings.items() if name not in ("prompt", "fold", "seed")}
        systems[digest(shared)][run.prompt, run.fold, run.settings.get("seed")] = run
    return {next(iter(runs.values())).experiment: list(runs.values()) for runs in systems.values()}


def summary(results: Iterable[RunResult]) -> list[PrintedTable]:
    """Return one table for each data set, with a row for each system."""
    by_data = defaultdict(list)
    for run in results:
        by_data[run.data["kind"], run.data["name"]].append(run)
    return [_table(kind, name, runs) for (kind, name), runs in by_data.items()]


def _table(kind: str, name: str, results: list[RunResult]) -> PrintedTable:
    prompts = sorted({run.prompt for run in results} | set(asap.SCALES if kind == "asap" else ()), key=natural_order)
    rows = [["prompt", *prompts, "mean"]]
    notes = ["Test QWK, averaged over folds and any seeds. The mean is over prompts, and needs them all."]
    for system, runs in systems_of(results).items():
        tested = [[run for run in runs if run.prompt == prompt and "test" in run.figures] for prompt in prompts]
        rows += [_row(system, tested, lambda run: run.figures["test"]["qwk"]), *_seed_rows(tested)]
        if runs[0].settings.get("calibrate"):
            rows.append(_row("  without calibration", tested, lambda run: run.figures["test"]["qwk_uncalibrated"]))
        if any(run.details.get("kept", "tuned") != "tuned" for run in runs):
            tuned = [cell if all("test_qwk" in run.details.get("tuned", {}) for run in cell) else [] for cell in tested]
            rows.append(_row("  the tuned model, kept or not", tuned, lambda run: run.details["tuned"]["test_qwk"]))
        rows += _trait_rows(tested)
        rows.append(["  folds", *(",".join(map(str, sorted({run.fold for run in cell}))) for cell in tested), ""])
        notes += [f"Collapsed: {system}, prompt {run.prompt}, fold {run.fold}." for run in runs if run.collapsed]
    if any(run.traits for run in results):
        notes.append("A trait's mean is over its prompts. 'With traits' averages a prompt's traits and overall score.")
    if kind == "asap" and prompts == list(asap.SCALES):
        rows += [[label, *(f"{value:.4f}" for value in values)] for label, values in asap.PUBLISHED.items()]
        notes.append("The published rows come from their authors' own splits, so not from the same test essays.")
    if kind == "sample":
        notes.append(asap.SAMPLE_NOTICE)
    return PrintedTable(rows, f"Data: {name}", notes)


def _seed_rows(tested: Cells) -> list[list[str]]:
    """The standard deviation over seeds, where they all have the same folds."""
    seeds = sorted({run.settings.get("seed", 0) for cell in tested for run in cell})
    if len(seeds) < 2:
        return []
    means: list[list[float] | None] = []
    for cell in tested:
        own = [{x.fold: x.figures["test"]["qwk"] for x in cell if x.settings["seed"] == seed} for seed in seeds]
        means.append([fmean(x.values()) for x in own] if cell and all(x.keys() == own[0].keys() for x in own) else None)
    means.append(None if None in means else list(map(fmean, zip(*means, strict=True))))  # type: ignore[arg-type, misc]
    return [[f"  SD over {len(seeds)} seeds", *(f"{stdev(values):.4f}" if values else "-" for values in means)]]


def _trait_rows(tested: Cells) -> list[list[str]]:
    def traits(run: RunResult) -> dict[str, float]:
        return {name: figures["test_qwk"] for name, figures in run.traits.items() if "test_qwk" in figures}

    rows = []
    for name in dict.fromkeys(name for runs in tested for run in runs for name in traits(run)):
        scored = [[run for run in runs if name in traits(run)] for runs in tested]
        rows.append(_row(f"  {name}", scored, lambda run, name=name: traits(run)[name], gaps=True))  # type: ignore[misc]
    if rows:
        rows.append(
            _row("  with traits", tested, lambda run: fmean([run.figures["test"]["qwk"], *traits(run).values()]))
        )
    return rows


def _row(label: str, tested: Cells, figure: Callable[[RunResult], float], gaps: bool = False) -> list[str]:
    means = [fmean(map(figure, runs)) if runs else None for runs in tested]
    known = [mean for mean in means if mean is not None]
    overall = f"{fmean(known):.4f}" if gaps or len(known) == len(means) else "-"
    return [label, *("-" if mean is None else f"{mean:.4f}" for mean in means), overall]
