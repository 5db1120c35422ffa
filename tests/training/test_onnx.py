import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import FROZEN, SAMPLE, close_to, make_encoder, mixed_texts, scorer

from essay_scoring.features.encoders import load_scorer, load_tokenizer, save_scorer
from essay_scoring.training.export import onnx_export

TEXTS = [*mixed_texts(), "[SEP] Café’s\r\n  end ", "people use computers " * 200]  # noqa: RUF001
WITHOUT_TORCH = """
import runpy, sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "essay_scoring", "modeling_aes"]))
sys.argv = ["onnx_scorer.py", "essay.txt"]
runpy.run_path("out/onnx/onnx_scorer.py", run_name="__main__")
"""


def expected_scores(folder):
    scores = load_scorer(folder).score(TEXTS, load_tokenizer(folder))
    return close_to(scores)


def exported(folder):
    return runpy.run_path(f"{folder}/onnx/onnx_scorer.py")["OnnxScorer"]()


def test_a_run_s_export_gives_its_scores_without_torch(run):
    run(FROZEN, "--export_onnx --trait_columns domain1_score --output_dir out --data_file", SAMPLE)
    onnx, expected = exported("out"), expected_scores("out")
    assert list(map(onnx.score, TEXTS)) == expected == onnx.score(TEXTS)
    assert "predicted_domain1_score" in onnx.score("good") and onnx.score(" ") is None
    Path("essay.txt").write_text(TEXTS[0])
    printed = subprocess.run([sys.executable, "-I", "-c", WITHOUT_TORCH], capture_output=True, text=True, check=True)
    assert json.loads(printed.stdout.removeprefix("essay.txt")) == expected[0]


@pytest.mark.parametrize(
    ("model_type", "pooling", "head", "settings"),
    [
        ("bert", "ahs-max-wlcc", "double", {"clean_text": True, "whole_essay": False}),
        ("roberta", "gl2-att-cc", "lstm", {"use_counts": True}),
        ("distilbert", "2lhs-conv", "linear", {}),
        ("modernbert", "ahs-mm-mean-hs", "ridge", {}),
    ],
)
def test_every_kind_of_scorer_exports(run, tmp_path, model_type, pooling, head, settings):
    model, tokenizer = scorer(make_encoder(tmp_path / "encoder", model_type, 5), pooling, head, **settings)
    if head == "ridge":  # untrained, it would put every score at an end of the scale
        model.head.load_state_dict({"weight": model.head.weight / 4, "bias": torch.tensor([0.5])})
    save_scorer(model, tokenizer, Path("out"))
    run("--export_onnx", model="out")
    scores = list(map(exported("out").score, TEXTS))
    assert scores == expected_scores("out")
    assert len({score["continuous_score"] for score in scores}) == len(TEXTS)


def test_an_export_that_scores_differently_is_not_written(run, saved, monkeypatch):
    forward = onnx_export._OneEssay.forward
    monkeypatch.setattr(onnx_export._OneEssay, "forward", lambda self, *inputs: forward(self, *inputs) + 0.001)
    run("--export_onnx --output_dir out", model=saved, error="does not give its scores")
    assert not Path("out").exists()


def test_a_replaced_run_s_export_is_moved_aside(run, saved, caplog):
    shutil.copytree(saved, "out")
    run("--export_onnx", model="out")
    run(FROZEN, "--pooling lhs-mean --overwrite_output_dir --output_dir out")
    assert not Path("out/onnx").exists() and Path("out/onnx-replaced/scorer.onnx").exists()
    assert "moved to out/onnx-replaced" in caplog.text


def test_weights_past_the_graph_s_limit_go_in_a_file_beside_it(run, saved, monkeypatch):
    monkeypatch.setattr(onnx_export, "LARGEST_GRAPH_BYTES", 0)
    run("--export_onnx --output_dir out", model=saved)
    assert Path("out/onnx/scorer.weights").stat().st_size > 100_000
    assert exported("out").score(TEXTS) == expected_scores(str(saved))
