"""A researcher's own poolers, heads and losses, and edits to the model and the script."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import (
    FINETUNE,
    FP32,
    FROZEN,
    PAPER,
    ROOT,
    SAMPLE,
    predictions_of,
    read_rows,
    results_of,
    sample_rows,
    write_rows,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn
from transformers import pipeline

import modeling_aes
from essay_scoring import (
    EssayScorer,
    InputError,
    LayerPooler,
    Recipe,
    compare,
    cross_validate,
    register_head,
    register_loss,
    register_pooler,
)

PLUGIN = re.findall(r"```python\n(.*?)```", (ROOT / "docs/researchers/model.md").read_text(), re.S)[1]
OWN = "--plugin parts.py --pooling ahs-min-cc --head tanh"
TABLES = (modeling_aes.TOKEN_POOLERS, modeling_aes.LAYER_POOLERS, modeling_aes.HEADS, modeling_aes.LOSSES)
BUILT_IN = [dict(table) for table in TABLES]
TEXTS = {row["essay_id"]: row["essay"] for row in sample_rows()}


def forget_own_parts():
    for table, built_in in zip(TABLES, BUILT_IN, strict=True):
        table.clear()
        table.update(built_in)


@pytest.fixture(autouse=True)
def plugin(in_empty_folder):
    Path("parts.py").write_text(PLUGIN)
    yield
    forget_own_parts()


class Mixing(LayerPooler):
    def __init__(self, widths):
        super().__init__(widths)
        self.mix = nn.Linear(sum(widths), self.width)
        self.register_buffer("gain", torch.full((1,), 2.0), persistent=False)

    def forward(self, vectors):
        return self.mix(torch.cat(vectors, -1)) * self.gain


def continuous(score, keys):
    return dict(zip(keys, (x["continuous_score"] for x in score([TEXTS[key] for key in keys])), strict=True))


@pytest.mark.parametrize("recipe", [PAPER, f"{FROZEN} --no_calibrate"])
def test_a_plugin_s_parts_train_and_travel_with_the_scorer(run, recipe):
    for loss in ("mse", "mae"):
        run(recipe, FP32, OWN, f"--loss {loss} --output_dir {loss}")
    expected = predictions_of("mae")
    assert expected != pytest.approx(predictions_of("mse"), abs=1e-3)

    forget_own_parts()
    write_rows("new.csv", [{"id": key, "essay": TEXTS[key]} for key in expected])
    run("--predict_file new.csv", model="mae", error="--trust_remote_code")
    run("--predict_file new.csv --predictions_file out.csv --trust_remote_code", model="mae")
    assert {x["id"]: float(x["continuous_score"]) for x in read_rows("out.csv")} == pytest.approx(expected, abs=1e-4)
    alone = pipeline("essay-scoring", model="mae", trust_remote_code=True)
    assert continuous(alone, expected) == pytest.approx(expected, abs=1e-4)
    assert "tanh" not in modeling_aes.HEADS


def test_an_edited_plugin_makes_a_new_run_and_cannot_stand_in_for_the_old_one(run):
    run(PAPER, OWN, "--output_dir out")
    Path("parts.py").write_text(f"# A comment.\n{PLUGIN}")
    run(PAPER, OWN, "--output_dir out")
    Path("parts.py").write_text(PLUGIN.replace("amin", "amax"))
    run(PAPER, OWN, "--output_dir out", error="differs in model_code, script_code")
    with pytest.raises(InputError, match="other code for 'min'"):
        EssayScorer.load("out")
    expected = predictions_of("out")
    assert continuous(EssayScorer.load("out", trust_remote_code=True).score, expected) == pytest.approx(
        expected, abs=1e-4
    )


def test_a_fault_in_a_plugin_names_its_line(run):
    Path("parts.py").write_text("import torch\nraise KeyError('oops')\n")
    run(OWN, error="parts.py, line 2: KeyError")


def test_an_edit_to_the_model_s_loss_changes_the_training_and_makes_a_new_run(small_encoder):
    for name in ("run_aes.py", "modeling_aes.py"):
        shutil.copy(ROOT / name, name)
    Path("essay_scoring").symlink_to(ROOT / "essay_scoring")
    command = [
        sys.executable,
        "run_aes.py",
        *PAPER.split(),
        "--model_name_or_path",
        small_encoder,
        "--data_file",
        SAMPLE,
    ]
    subprocess.run(command, check=True)
    code = Path("modeling_aes.py").read_text()
    Path("modeling_aes.py").write_text(code.replace("(outputs - targets).square()", "(outputs - targets).abs()"))
    subprocess.run(command, check=True)
    first, second = map(predictions_of, Path("runs").glob("*/*/fold-0"))
    assert first != pytest.approx(second, abs=1e-3)


def test_a_pooler_with_weights_is_trained_or_refused(run, monkeypatch):
    register_pooler("mix", Mixing)
    run(FROZEN, "--pooling ahs-mean-mix", error="its pooler mix has weights to learn")
    monkeypatch.setattr("essay_scoring.training.tuning.best_position", lambda *_: 0)  # the frozen start, if it may be
    run(FINETUNE, FP32, "--pooling ahs-mean-mix --no_calibrate --output_dir out")
    assert results_of("out")["kept"] == "tuned"
    expected = predictions_of("out")
    assert continuous(EssayScorer.load("out").score, expected) == pytest.approx(expected, abs=1e-4)


def test_unsuitable_parts_are_refused_before_any_training(run):
    class Wide(nn.Linear):
        def __init__(self, width, hidden_size, dropout):
            super().__init__(width, 2)

    register_head("wide", Wide)
    run("--head wide", error="not one output for each")
    register_loss("each", nn.L1Loss(reduction="none"))
    run("--loss each", error="one number for the whole batch")
    with pytest.raises(InputError, match="nothing would train"):
        register_loss("learnt", nn.Bilinear(1, 1, 1))
    with pytest.raises(InputError, match="cannot be named"):
        register_loss("mse", nn.functional.l1_loss)


def test_an_edit_that_parts_forward_from_score_is_refused(run, monkeypatch):
    monkeypatch.setattr(modeling_aes, "_marks", lambda scale, outputs: 2 + 10 * outputs**2)
    run(PAPER, error="no longer gives the marks")


def test_an_earlier_release_s_scorer_brings_its_own_pooler():
    """Its own_poolers.py is as that release wrote one, and stands for the built-in `mm`."""
    shutil.copytree(ROOT / "tests/released/format-3/scorer", "old")
    expected = continuous(EssayScorer.load("old").score, list(TEXTS)[:3])
    Path("old/config.json").write_text(Path("old/config.json").read_text().replace("ahs-mm-cc", "ahs-own-cc"))
    Path("old/own_poolers.py").write_text(
        "from .poolers import MeanMaxPooler as MeanMaxPooler\n\nclass Own(MeanMaxPooler):\n    pass\n\n"
        "def register_own_poolers(token_poolers, layer_poolers):\n    token_poolers['own'] = Own\n"
    )
    assert continuous(EssayScorer.load("old", trust_remote_code=True).score, expected) == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize("recipe", ["paper", "finetune", "frozen"])
def test_the_script_and_the_api_give_the_same_scores(run, small_encoder, own_split, recipe):
    changes = {"pooling": "ahs-max-cc", "precision": "fp32"} | ({} if recipe == "frozen" else {"num_train_epochs": 2})
    run(f"--recipe {recipe}", own_split, *(f"--{name} {value}" for name, value in changes.items()), "--output_dir out")
    made = getattr(Recipe, recipe)(encoder=small_encoder, **changes)
    scorer = EssayScorer.train(None, made, train_file="train.csv", validation_file="validation.csv")
    expected = predictions_of("out")
    assert len(set(expected.values())) > 5 and continuous(scorer.score, expected) == pytest.approx(expected, abs=1e-4)


def test_training_and_scoring_import_nothing_of_the_classroom(small_encoder):
    code = f"""
import pathlib, sys
sys.path.insert(0, {str(ROOT)!r})
import run_aes
from essay_scoring import EssayScorer, Recipe
assert run_aes.main({[*PAPER.split(), "--model_name_or_path", str(small_encoder), "--output_dir", "out"]}) == 0
sample = pathlib.Path({str(SAMPLE)!r})
scorer = EssayScorer.train(sample, Recipe.frozen(encoder={str(small_encoder)!r}))
scorer.score(sample), scorer.explain("Good work."), scorer.evaluate(sample), scorer.save("again")
EssayScorer.load("out").score(["Good work."])
assert not [name for name in sys.modules if "classroom" in name]
scorer.gradebook(sample)
assert "essay_scoring.classroom.assignment" in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_report_to_works_from_python_and_logs_the_test_figures(small_encoder):
    folds = cross_validate(SAMPLE, Recipe.frozen(encoder=small_encoder, report_to="tensorboard"), num_folds=3)
    logs = [EventAccumulator(str(folder)).Reload() for folder in sorted(Path("runs/tensorboard").iterdir())]
    assert [log.Scalars("test/qwk")[0].value for log in logs] == pytest.approx(list(folds.qwk), abs=1e-6)


def test_compare_notes_a_collapsed_fold(small_encoder):
    folds = cross_validate(SAMPLE, Recipe.frozen(encoder=small_encoder), num_folds=3)
    tables = list(folds.predictions)
    broken = folds.assign(predictions=[tables[0], tables[1].assign(predicted_score=8), tables[2]])
    notes = compare(sound=folds, broken=broken).set_index(["scope", "system"]).note["mean"]
    assert "broken collapsed" in notes["broken"] and "prompt 1 fold 1," in notes["broken"] and notes.isna()["sound"]
