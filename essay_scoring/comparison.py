"""Mean test QWK with its interval, and the paired difference between two sets of runs on the same essays."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from essay_scoring.cells import parse_number
from essay_scoring.errors import InputError, some
from essay_scoring.part_predictions import Predictions, changed, read_predictions
from essay_scoring.report.statistics import CONFIDENCE, RESAMPLES
from essay_scoring.run_folder import PART_PREDICTIONS
from essay_scoring.summary import find_results, markdown_table

NOTE = (
    "Test QWK, averaged over folds and then prompts. The 95% intervals come from resampling the test essays of each "
    "run, in the same way for both sets. They leave out the variation between seeds and between training sets."
)


@dataclass
class TestedRun:
    folder: Path
    data_sha256: str
    predictions: Predictions


RunSet = dict[tuple[str, int], TestedRun]  # by prompt and fold


def load_runs(folder: Path) -> RunSet:
    runs: RunSet = {}
    found = {path: results for path, results in find_results(folder).items() if "test_qwk" in results}
    if not found:
        raise InputError(f"{folder} holds no run that was tested.")
    if len(names := {results["experiment"] for results in found.values()}) > 1:
        raise InputError(f"{folder} holds runs with different settings ({some(sorted(names), 3)}). Name one set.")
    for path, results in found.items():
        key, checksums = (results["prompt"], results["fold"]), results["data"]["sha256"]
        if key in runs:
            raise InputError(f"{runs[key].folder} and {path} are both prompt {key[0]}, fold {key[1]}. Name one set.")
        predictions = read_predictions(path / PART_PREDICTIONS["test"])
        if len(predictions.ids) != results["split"]["essays"]["test"]:
            raise changed(path / PART_PREDICTIONS["test"], "it does not have a row for each test essay")
        runs[key] = TestedRun(path, checksums.get("test") or checksums["data"], predictions)
    return dict(sorted(runs.items(), key=lambda item: (parse_number(item[0][0]) or 0, item[0])))


def check_same_essays(first: RunSet, second: RunSet) -> None:
    if alone := sorted(first.keys() ^ second.keys()):
        listing = some(f"prompt {prompt} fold {fold}" for prompt, fold in alone)
        raise InputError(f"The runs were not tested on the same essays: only one set has {listing}.")
    for key, one in first.items():
        ours, theirs = one.predictions, second[key].predictions
        same = ours.ids == theirs.ids and np.array_equal(ours.human, theirs.human)
        if not same or one.data_sha256 != second[key].data_sha256:
            cause = "they come from different files" if same else "their ids or human scores differ"
            raise InputError(f"{one.folder} and {second[key].folder} were not tested on the same essays: {cause}.")


def weighted_kappas(human: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """QWK for each row of `weights`, which says how often each essay counts. A NaN human score is left out."""
    known = ~np.isnan(human)
    human, predicted, weights = human[known], predicted[known], weights[:, known]
    moments = np.array([human, predicted, (human - predicted) ** 2, human**2 + predicted**2])
    ours, theirs, observed, squares = moments @ weights.T / np.maximum(weights.sum(1), 1)
    expected = squares - 2 * ours * theirs
    return np.where(expected > 1e-9, 1 - observed / np.maximum(expected, 1e-9), 0)


def resampled_qwks(runs: RunSet, with_traits: bool = False) -> dict[str, np.ndarray]:
    """Each prompt's mean QWK: first as measured, then for each resample. Sets on the same essays resample alike."""
    rng, by_prompt = np.random.default_rng(0), defaultdict(list)
    for (prompt, _), run in runs.items():
        scores, count = run.predictions, len(run.predictions.ids)
        draws = (np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(RESAMPLES))
        weights = np.array([np.ones(count), *draws])
        pairs = [np.array([scores.human, scores.predicted]), *(scores.traits.values() if with_traits else [])]
        kappas = [weighted_kappas(*pair, weights) for pair in pairs if not np.isnan(pair[0]).all()]  # type: ignore[call-arg]
        by_prompt[prompt].append(np.mean(kappas, 0))
    return {prompt: np.mean(folds, 0) for prompt, folds in by_prompt.items()}


def mean_of_prompts(by_prompt: dict[str, np.ndarray]) -> np.ndarray:
    return np.mean(list(by_prompt.values()), 0)


def interval(values: np.ndarray) -> tuple[float, float]:
    low, high = np.quantile(values[1:], [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)


def with_interval(values: np.ndarray, sign: str = "") -> str:
    low, high = interval(values)
    return f"{values[0]:{sign}.4f} ({low:{sign}.4f} to {high:{sign}.4f})"


def verdict(difference: np.ndarray) -> str:
    low, high = interval(difference)
    return "higher" if low > 0 else "lower" if high < 0 else "within noise"


def comparison(folders: Sequence[Path]) -> str:
    """The table for one or two folders of runs."""
    sets = [load_runs(folder) for folder in folders]
    check_same_essays(sets[0], sets[-1])
    columns = [resampled_qwks(runs) for runs in sets]
    rows = {f"prompt {prompt}": [column[prompt] for column in columns] for prompt in columns[0]}
    rows["mean"] = list(map(mean_of_prompts, columns))
    if _same_traits(sets[0], sets[-1]):
        rows["mean with traits"] = [mean_of_prompts(resampled_qwks(runs, with_traits=True)) for runs in sets]
    table = [["", *map(str, folders), *(["second - first", "the second is"] if sets[1:] else [])]]
    for label, values in rows.items():
        difference = values[-1] - values[0]
        paired = [with_interval(difference, "+"), verdict(difference)] if sets[1:] else []
        table.append([label, *map(with_interval, values), *paired])
    return f"{markdown_table(table)}\n\n{NOTE}"


def _same_traits(first: RunSet, second: RunSet) -> bool:
    pairs = [(run.predictions.traits, second[key].predictions.traits) for key, run in first.items()]
    return any(ours for ours, _ in pairs) and all(
        ours.keys() == theirs.keys() and all(np.array_equal(ours[x][0], theirs[x][0], equal_nan=True) for x in ours)
        for ours, theirs in pairs
    )
