"""The table of finished runs, by prompt."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import Any

from essay_scoring import asap
from essay_scoring.cells import parse_number
from essay_scoring.errors import InputError
from essay_scoring.run_folder import IDENTITY, RESULTS, read_json

Runs = dict[str, dict[int, dict[str, Any]]]  # results by prompt, then by fold


def find_results(folder: Path) -> dict[Path, dict[str, Any]]:
    """The results of each finished run under the folder, by the run's own folder."""
    paths = sorted(folder.rglob(RESULTS))
    found = {path.parent: read_json(path) for path in paths if path.with_name(IDENTITY).exists()}
    if not found:
        raise InputError(f"{folder} holds no finished run." if folder.is_dir() else f"{folder} is not a folder.")
    return found


def summary(results: Iterable[dict[str, Any]]) -> str:
    """One Markdown table for each data set, with a row for each set of settings."""
    by_data: dict[tuple[str, str], dict[str, Runs]] = defaultdict(lambda: defaultdict(lambda: defaultdict(dict)))
    for run in results:
        by_data[run["data"]["kind"], run["data"]["name"]][run["experiment"]][run["prompt"]][run["fold"]] = run
    return "\n\n".join(_table(kind, name, experiments) for (kind, name), experiments in by_data.items())


def markdown_table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [[cell.ljust(width) for cell, width in zip(row, widths, strict=True)] for row in rows]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _table(kind: str, name: str, experiments: dict[str, Runs]) -> str:
    seen = {prompt for runs in experiments.values() for prompt in runs}
    prompts = sorted(seen | (asap.SCALES.keys() if kind == "asap" else set()), key=lambda p: (parse_number(p) or 0, p))
    rows = [["prompt", *prompts, "mean"]]
    notes = ["Test QWK, averaged over folds. The mean is over prompts, and needs them all."]
    for experiment, runs in experiments.items():
        every = [run for folds in runs.values() for run in folds.values()]
        tested = [[run for run in runs.get(prompt, {}).values() if "test_qwk" in run] for prompt in prompts]
        rows.append(_row(experiment, _each(tested, "test_qwk")))
        if any(run["settings"].get("calibrate") for run in every):
            rows.append(_row("  without calibration", _each(tested, "test_qwk_uncalibrated")))
        rows += _trait_rows(tested)
        rows.append(["  folds", *(",".join(map(str, sorted(run["fold"] for run in cell))) for cell in tested), ""])
        notes += [f"Collapsed: {experiment}, prompt {r['prompt']}, fold {r['fold']}." for r in every if r["collapsed"]]
    if any("traits" in run for runs in experiments.values() for folds in runs.values() for run in folds.values()):
        notes.append("A trait's mean is over its prompts. 'With traits' averages a prompt's traits and overall score.")
    if kind == "asap" and prompts == list(asap.SCALES):
        rows += [[label, *(f"{value:.4f}" for value in values)] for label, values in asap.PUBLISHED.items()]
        notes.append("The published rows come from their authors' own splits, so not from the same test essays.")
    if kind == "sample":
        notes.append(asap.SAMPLE_NOTICE)
    return "\n".join([f"Data: {name}", "", markdown_table(rows), "", *notes])


def _each(runs_by_prompt: list[list[dict[str, Any]]], figure: str) -> list[list[float]]:
    return [[run[figure] for run in runs] for runs in runs_by_prompt]


def _trait_rows(tested: list[list[dict[str, Any]]]) -> list[list[str]]:
    def traits(run: dict[str, Any]) -> dict[str, float]:
        return {name: figures["test_qwk"] for name, figures in run.get("traits", {}).items() if "test_qwk" in figures}

    names = dict.fromkeys(name for runs in tested for run in runs for name in traits(run))
    rows = [
        _row(f"  {name}", [[traits(run)[name] for run in runs if name in traits(run)] for runs in tested], gaps=True)
        for name in names
    ]
    together = [[fmean([run["test_qwk"], *traits(run).values()]) for run in runs] for runs in tested]
    return [*rows, _row("  with traits", together)] if names else []


def _row(label: str, values_by_prompt: list[list[float]], gaps: bool = False) -> list[str]:
    means = [fmean(values) if values else None for values in values_by_prompt]
    known = [mean for mean in means if mean is not None]
    overall = f"{fmean(known):.4f}" if gaps or len(known) == len(means) else "-"
    return [label, *("-" if mean is None else f"{mean:.4f}" for mean in means), overall]
