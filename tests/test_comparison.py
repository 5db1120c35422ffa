import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import FROZEN, read_rows, results_of, write_rows
from scipy.stats import bootstrap
from sklearn.metrics import cohen_kappa_score

from essay_scoring.comparison import weighted_kappas
from essay_scoring.report.statistics import kappa


def test_weighted_kappas_match_scikit_learn():
    rng = np.random.default_rng(0)
    human, predicted, weights = rng.integers(5, size=40), rng.integers(1, 5, size=40), rng.integers(3, size=(4, 40))
    expected = [
        cohen_kappa_score(human[3:], predicted[3:], labels=range(5), weights="quadratic", sample_weight=row[3:])
        for row in weights
    ]
    assert weighted_kappas(np.r_[[np.nan] * 3, human[3:]] / 2, predicted / 2, weights) == pytest.approx(expected)
    assert weighted_kappas(np.ones(3), np.ones(3), np.ones((1, 3))) == [0]


def test_the_paired_interval_matches_scipy_s(run):
    run(FROZEN, "--fold all --output_dir a")
    run(FROZEN, "--fold all --pooling lhs-max --no_calibrate --output_dir b")
    rng, values, resampled = np.random.default_rng(1), [], []
    for fold in range(5):
        folders = [f"{name}/prompt-1/fold-{fold}" for name in "ab"]
        values.append([results_of(folder)["test_qwk"] for folder in folders])
        first, second = (read_rows(f"{folder}/test_predictions.csv") for folder in folders)
        columns = [
            (x["human_score"], x["predicted_score"], y["predicted_score"]) for x, y in zip(first, second, strict=True)
        ]
        gain = bootstrap(
            np.array(columns, float).T,
            lambda human, a, b, axis: kappa(human, b) - kappa(human, a),
            **{"paired": True, "method": "percentile", "rng": rng},
        )
        resampled.append(gain.bootstrap_distribution)
    (row,) = (line for line in run("--compare a b").splitlines() if line.startswith("| mean"))
    numbers, means = list(map(float, re.findall(r"[+-]?\d\.\d+", row))), np.mean(values, 0)
    assert numbers[::3] == pytest.approx([*means, means[1] - means[0]], abs=1e-4)
    low, high = np.quantile(np.mean(resampled, 0), [0.025, 0.975])
    assert numbers[-2:] == pytest.approx([low, high], abs=(high - low) / 15)
    assert "+0.0000 (+0.0000 to +0.0000) | within noise" in run("--compare a a")


def test_runs_on_different_essays_are_refused(run, own_split):
    run(FROZEN, "--output_dir runs/zero")
    for flags, message in (("--fold 1", "only one set has"), ("--data_seed 1", "their ids or human scores differ")):
        run(FROZEN, flags, "--overwrite_output_dir --output_dir runs/other")
        run("--compare runs/zero runs/other", error=message)
    run("--compare runs runs/zero", error="runs with different settings")
    run("--compare runs/zero nowhere", error="nowhere is not a folder")

    run(FROZEN, own_split, "--output_dir a")
    write_rows("test.csv", [{**row, "essay": row["essay"][::-1]} for row in read_rows("test.csv")])
    run(FROZEN, own_split, "--output_dir b")
    run("--compare a b", error="they come from different files")
    shutil.copytree("a", "cut")
    write_rows(Path("cut/test_predictions.csv"), read_rows("a/test_predictions.csv")[:-1])
    run("--compare cut", error="a row for each test essay")
