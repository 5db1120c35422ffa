import csv
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import FROZEN, read_rows, results_of, write_rows
from scipy.stats import bootstrap
from sklearn.metrics import cohen_kappa_score

from essay_scoring import compare
from essay_scoring.evaluation.statistics import holm, kappa, p_value


def test_kappa_leaves_out_missing_marks():
    human, predicted = np.random.default_rng(0).integers(5, size=(2, 40))
    expected = cohen_kappa_score(human[3:], predicted[3:], labels=range(5), weights="quadratic")
    assert kappa(np.r_[[np.nan] * 3, human[3:]] / 2, predicted / 2) == pytest.approx(expected)


def test_p_values_by_hand():
    assert p_value(np.r_[1, -1, np.ones(98)]) == 2 * 2 / 100
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_a_table_of_several_systems_and_seeds(run):
    run(FROZEN, "--output_dir a_1")
    run(FROZEN, "--pooling lhs-cls --no_use_counts --output_dir b")
    printed = run(FROZEN, "--head double --no_calibrate --head_dropout 0.6 --seed 1 2 3 --output_dir c")
    qwks = [results_of(f"c/seed-{seed}")["test_qwk"] for seed in (1, 2, 3)]
    assert len(set(qwks)) > 1
    assert re.search(rf"SD over 3 seeds +\| {np.std(qwks, ddof=1):.4f}", printed) and f"{np.mean(qwks):.4f}" in printed
    assert run("--summarize a_1 b c").count("frozen") == 3

    header, *_, mean = csv.reader(run("--compare a_1 b c --table_format csv").splitlines())
    row = dict(zip(header, mean, strict=True))
    assert row["c"].startswith(f"{np.mean(qwks):.4f}") and row["c: SD over 3 seeds"] == f"{np.std(qwks, ddof=1):.4f}"
    alone = sorted(compare("a_1", other).p_value.iloc[-1] for other in "bc")
    assert min(float(x) for name, x in zip(header, mean, strict=True) if name == "p") == pytest.approx(
        min(2 * alone[0], 1), abs=1e-3
    )
    assert r"& a\_1 & b & b - a\_1 &" in run("--compare a_1 b --table_format latex")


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
    assert numbers[:9:3] == pytest.approx([*means, means[1] - means[0]], abs=1e-4)
    low, high = np.quantile(np.mean(resampled, 0), [0.025, 0.975])
    assert numbers[7:9] == pytest.approx([low, high], abs=(high - low) / 15)
    assert "+0.0000 (+0.0000 to +0.0000) | within noise | 1.000" in run("--compare a a")


def test_runs_on_different_essays_are_refused(run, own_split):
    run(FROZEN, "--output_dir runs/zero")
    for flags, message in (("--fold 1", "only one set has"), ("--data_seed 1", "their ids differ")):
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
