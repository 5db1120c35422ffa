import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors
from filelock import FileLock
from helpers import FP32, FROZEN, PAPER, contents_of, predictions_of, read_rows, results_of, sample_rows, write_rows
from sklearn.metrics import cohen_kappa_score
from transformers import PreTrainedModel

from essay_scoring import EssayScorer
from essay_scoring.runs.summary import summary
from essay_scoring.training import callbacks
from essay_scoring.training.run_result import RunResult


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
    result = replace(RunResult.read(saved), data={"kind": "asap", "name": "asap"}, prompt="4")
    result.figures["test"]["qwk"] = 0.5
    rows = summary([result])[0].rows
    assert [result.experiment, "-", "-", "-", "0.5000", "-", "-", "-", "-", "-"] in rows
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
    run(FP32, "--num_train_epochs 1 --no_damaged_copies --output_dir out", model=saved)
    results = results_of("out")
    assert (results["settings"]["pooling"], results["settings"]["head"]) == ("ahs-mm-cc", "ridge")
    # The start is the frozen recipe's scorer, but for the higher floor under its features' spread.
    run(FROZEN, FP32, "--no_damaged_copies --output_dir frozen")
    assert results["learning_curve"][0]["eval_loss"] == pytest.approx(results_of("frozen")["eval_loss"], rel=1e-2)


def test_a_result_reads_back_as_it_was_written(saved):
    assert RunResult.read(saved).record() == results_of(saved)


def test_a_prompt_named_pooled_is_one_prompt(run):
    rows = [
        {"prompt": ["pooled", "b"][i % 2], "essay": x["essay"], "score": x["domain1_score"]}
        for i, x in enumerate(sample_rows())
    ]
    write_rows("marks.csv", rows)
    run(FROZEN, "--data_file marks.csv --prompt pooled --output_dir out")
    assert {row["prompt"] for row in read_rows("out/validation_predictions.csv")} == {"pooled"}
    run("--predict_file marks.csv", model="out", error="the essay is for prompt 'b'")


def test_each_prompt_and_seed_gets_a_run(run, two_prompts):
    run(two_prompts, "--prompt b a --seed 1 2")
    places = {(x["prompt"], x["seed"]) for x in (results_of(x.parent) for x in Path("runs").rglob("all_results.json"))}
    assert places == {("a", 1), ("a", 2), ("b", 1), ("b", 2)}


def test_a_quick_trial_takes_the_first_essays_and_cuts_them(run, saved):
    limits = "--max_train_samples 20 --max_eval_samples 8 --max_predict_samples 5"
    run(FROZEN, limits, "--max_seq_length 16 --output_dir out")
    assert results_of("out")["split"]["essays"] == {"train": 20, "validation": 8, "test": 5}
    assert list(predictions_of("out")) == list(predictions_of(saved))[:5]
    scorer, long = EssayScorer.load("out"), max((row["essay"] for row in sample_rows()), key=len)
    assert [list(map(len, x.windows)) for x in scorer.model.encode([long], scorer.tokenizer)] == [[16]]
    run(FROZEN, "--output_dir out", error="max_train_samples")
    run("--do_predict --max_predict_samples 3 --output_dir few", model=saved)
    assert predictions_of("few") == pytest.approx(dict(list(predictions_of(saved).items())[:3]), abs=1e-4)


def test_a_killed_overwrite_resumes(run, monkeypatch, caplog):
    flags = f"{PAPER} --max_steps 2 --fold all --output_dir out --overwrite_output_dir"
    run(FROZEN, "--fold all --output_dir out")

    def interrupt(self, args, state, control, **kwargs):
        if "fold-1" in args.output_dir:
            raise OSError("power cut")

    with monkeypatch.context() as patch:
        patch.setattr(callbacks.Checkpoints, "on_save", interrupt)
        run(flags, error="power cut")
    assert results_of("out/prompt-1/fold-1")["settings"]["recipe"] == "frozen"
    caplog.clear()
    run(flags)
    assert caplog.text.count("already finished") == caplog.text.count("Resuming") == 1
    caplog.clear()
    run(flags, "--max_steps 1")
    run(flags, "--max_steps 1")
    assert "already finished" not in caplog.text


@pytest.mark.parametrize("recipe", [FROZEN, PAPER])
def test_a_full_disk_is_a_message_and_leaves_the_old_model(run, saved, monkeypatch, recipe):
    def fill_the_disk(self, folder, **kwargs):
        Path(folder, "model.safetensors").write_text("half")
        raise safetensors.SafetensorError("I/O error: No space left on device (os error 28)")

    before = contents_of(shutil.copytree(saved, "out"))
    monkeypatch.setattr(PreTrainedModel, "save_pretrained", fill_the_disk)
    run(recipe, "--output_dir out --overwrite_output_dir", error="No space left")
    assert before.items() <= contents_of("out").items() and not Path("out/.partial").exists()


def test_scores_that_cannot_be_written_are_refused_before_any_work(run, saved, caplog):
    write_rows("new.csv", [{"essay": "Computers are good."}])
    for recipe, model in (("", saved), (FROZEN, saved)):
        run(
            recipe and f"{recipe} --do_train",
            "--predict_file new.csv --predictions_file new.csv/out.csv",
            model=model,
            error="Cannot write",
        )
    assert "Scoring" not in caplog.text and not Path("runs").exists()
