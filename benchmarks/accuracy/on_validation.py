"""Which of some finished sets of runs does best on the validation essays, as --compare says for the test essays.

python -m benchmarks.accuracy.on_validation runs/base runs/large

Each published fold's test part is another fold's validation part. So the last line gives the test figure that no
test essay has affected, for which each fold takes the system with the best QWK on its own validation essays.
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pandas as pd

from benchmarks.study import command
from essay_scoring.errors import InputError
from essay_scoring.runs.comparison import compare_systems, with_interval
from essay_scoring.runs.systems import Place, System, line_up
from essay_scoring.runs.tables import markdown_table
from essay_scoring.training.run_result import RunResult


def by_place(system: System) -> dict[Place, RunResult]:
    runs = {(run.prompt, run.fold): run for run in system.results}
    if len(runs) != len(system.results) or not runs:
        raise InputError(f"{system.name} must be a folder of runs with one seed.")
    return runs


def on_validation_essays(system: System) -> System:
    runs = {place: {0: run.predictions_for("validation")} for place, run in by_place(system).items()}
    return replace(system, runs=runs)


def best_in_each_fold(systems: list[System]) -> dict[Place, System]:
    runs = {system: by_place(system) for system in systems}
    return {
        place: max(systems, key=lambda system: runs[system][place].figures["validation"]["qwk"])
        for place in systems[0].runs
    }


def means_of(systems: list[System]) -> list[pd.Series]:
    """Give each system's mean over the prompts, of the overall score alone."""
    return [row for _, row in compare_systems(systems).iterrows() if row.scope == "mean"]


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    systems = [System.of(folder) for folder in parser.parse_args(argv).folders]
    line_up(systems)
    means = means_of([on_validation_essays(system) for system in systems])
    rows = [["System", "mean validation QWK", "against the first", ""]]
    for position, mean in enumerate(means):
        paired = [with_interval(mean, "difference"), mean.verdict] if position else ["", ""]
        rows.append([mean.system, with_interval(mean), *paired])
    print(markdown_table(rows))

    best = best_in_each_fold(systems)
    chosen = System("chosen", {place: system.runs[place] for place, system in best.items()})
    wins = ", ".join(f"{system.name} in {count}" for system, count in Counter(best.values()).most_common())
    (tested,) = means_of([chosen])
    print(f"\nChosen inside each fold ({wins}), the mean test QWK is {with_interval(tested)}.")


if __name__ == "__main__":
    command(main)
