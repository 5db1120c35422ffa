import json
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from helpers import FP32, FROZEN, PAPER, contents_of, predictions_of, read_rows, results_of, sample_rows, write_rows
from sklearn.metrics import cohen_kappa_score

from essay_scoring.summary import summary


@pytest.fixture
def two_prompts():
    rows = [
        {"id": row["essay_id"], "prompt": "ab"[i % 2], "essay": row["essay"], "score": int(row["domain1_score"])}
        for i, row in enumerate(sample_rows())
    ]
    write_rows("marks.csv", [{**row, "score": row["score"] + 100 * (row["prompt"] == "b")} for row in rows])
    return f"{FROZEN} --data_file marks.csv --score_step 1"


def test_all_skips_a_shell_loops_runs_and_averages_by_prompt(run, two_prompts):
    run(two_prompts, "--prompt a --fold 1")
    looped = contents_of("runs")
    table = run(two_prompts, "--prompt all --fold all")
    assert looped.items() <= contents_of("runs").items()
    assert len(list(Path("runs").rglob("model.safetensors"))) == 1
    assert run("--summarize runs") == table

    means = []
    for prompt in "ab":
        kappas = []
        for path in Path("runs").glob(f"*/prompt-{prompt}/fold-*/test_predictions.csv"):
            human, ours = ([int(row[name]) for row in read_rows(path)] for name in ("human_score", "predicted_score"))
            kappas.append(cohen_kappa_score(human, ours, labels=range(120), weights="quadratic"))
        assert len(kappas) == 5
        means.append(np.mean(kappas))
    assert " | ".join(f"{value:.4f}" for value in (*means, np.mean(means))) in " ".join(table.split())


def test_the_table_shows_published_rows_and_no_partial_mean(saved):
    result = {**results_of(saved), "data": {"kind": "asap", "name": "asap"}, "prompt": "4", "test_qwk": 0.5}
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in summary([result]).splitlines()]
    assert [result["experiment"], "-", "-", "-", "0.5000", "-", "-", "-", "-", "-"] in rows
    assert any(row[:2] == ["published: ahs-max-wlcc", "0.8338"] and row[-1] == "0.7875" for row in rows)


def test_other_settings_get_another_folder(run):
    for flags in ("", "--seed 1", "--pooling lhs-cls", "--no_calibrate", "--fold 1", "--log_level warning"):
        run(FROZEN, flags)
    assert len(list(Path("runs").rglob("all_results.json"))) == 5


def test_another_run_is_never_overwritten_unasked(run):
    run(FROZEN, "--output_dir out")
    Path("out/notes.txt").write_text("mine")
    before = contents_of("out")
    run(FROZEN, "--output_dir out --pooling lhs-mean", error="holds another run, which differs in pooling")
    run(FROZEN, "--output_dir out --pooling gl9-cc --overwrite_output_dir", error="Valid forms")
    run(PAPER, "--output_dir out --learning_rate 1e30 --overwrite_output_dir", error="diverged")
    assert contents_of("out") == before

    run(FROZEN, "--output_dir out --pooling lhs-mean --overwrite_output_dir")
    assert results_of("out")["settings"]["pooling"] == "lhs-mean"
    assert Path("out/notes.txt").read_text() == "mine"


def test_a_folder_of_other_files_is_refused(run):
    Path("project").mkdir()
    Path("project/README.md").write_text("mine")
    run(FROZEN, "--output_dir project --overwrite_output_dir", error="holds no run")
    run(FROZEN, "--output_dir project/README.md", error="is a file")
    assert contents_of("project") == {Path("project/README.md"): b"mine"}


def test_a_folder_in_use_is_refused(run):
    Path("out").mkdir()
    with FileLock("out/.lock"):
        run(FROZEN, "--output_dir out", error="Another run is working")


def test_results_of_a_later_format_are_refused(run):
    run(FROZEN, "--output_dir out")
    Path("out/all_results.json").write_text(json.dumps({**results_of("out"), "format_version": 2}))
    run("--summarize out", error="format version 2")
    run("--summarize nowhere", error="not a folder")


def test_a_saved_scorer_is_evaluated_on_its_own_split_only(run, saved):
    before = contents_of(saved)
    run("--do_predict --output_dir again", model=saved)
    assert predictions_of("again") == pytest.approx(predictions_of(saved), abs=1e-4)
    run("--do_predict --fold 1", model=saved, error="has seen some")
    run("--fold 1", model=saved, error="has seen some")
    run("--overwrite_output_dir --output_dir", saved, model=saved, error="holds the model that this run reads")
    assert contents_of(saved) == before


def test_training_goes_on_from_a_saved_scorer(run, saved):
    run(FP32, "--num_train_epochs 1 --output_dir out", model=saved)
    results = results_of("out")
    assert (results["settings"]["pooling"], results["settings"]["head"]) == ("ahs-mm-cc", "ridge")
    assert results["learning_curve"][0]["eval_loss"] == pytest.approx(results_of(saved)["eval_loss"], rel=1e-3)
