"""The two promises, for commit 362552d: its programs still run, and what it stored still opens."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, contents_of, read_rows, results_of, write_rows
from transformers import AutoModel, AutoTokenizer, pipeline

import modeling_aes
import run_aes
from essay_scoring.cli.parser import build_parser

RELEASED = ROOT / "tests/released/format-1"
EXPECTED = json.loads((RELEASED / "expected.json").read_text())


@pytest.fixture(autouse=True)
def stored(in_empty_folder):
    shutil.copytree(RELEASED, ".", dirs_exist_ok=True)


def assert_released_scores(scores):
    for score, expected in zip(scores, EXPECTED["scores"], strict=True):
        assert score["flags"] == expected["flags"]
        numbers = {name: value for name, value in expected.items() if name != "flags"}
        assert {name: score[name] for name in numbers} == pytest.approx(numbers, abs=1e-4)


def test_a_stored_scorer_gives_its_scores_through_today_s_code_and_its_own():
    model, tokenizer = (
        modeling_aes.BertForEssayScoring.from_pretrained("scorer"),
        AutoTokenizer.from_pretrained("scorer"),
    )
    assert type(AutoModel.from_pretrained("scorer")) is type(model)
    assert_released_scores(model.score(EXPECTED["texts"], tokenizer))
    assert_released_scores(pipeline("essay-scoring", model="scorer", trust_remote_code=True)(EXPECTED["texts"]))


def test_the_script_scores_with_a_stored_scorer(run):
    write_rows("new.csv", [{"id": i, "essay": text} for i, text in enumerate(EXPECTED["texts"])])
    run("--predict_file new.csv --predictions_file out.csv", model="scorer")
    names = EXPECTED["scores"][0].keys() - {"flags"}
    assert_released_scores(
        [
            {name: float(row[name]) if row[name] else None for name in names}
            | {"flags": [flag for flag in row["flags"].split(";") if flag]}
            for row in read_rows("out.csv")
        ]
    )


@pytest.mark.parametrize("command", EXPECTED["commands"])
def test_a_stored_run_is_never_overwritten_unasked(command):
    before = contents_of(".")
    assert run_aes.main(command.split()) == (2 if "--output_dir" in command else 0)
    assert before.items() <= contents_of(".").items()


def test_stored_runs_are_summarised_and_compared(run):
    (folder,) = Path("runs").glob("marks-frozen-*")
    mean = sum(results_of(fold)["test_qwk"] for fold in folder.glob("*/fold-*")) / 5
    assert f"{mean:.4f}" in run("--summarize runs")
    assert f"{mean:.4f} (" in run("--compare", folder, *Path("runs").glob("marks-paper-*"))
    assert f"{results_of('scorer')['traits']['effort']['test_qwk']:.4f}" in run("--summarize scorer")


def test_the_released_flags_parse():
    parser = build_parser()
    for flag, values in EXPECTED["flags"].items():
        assert len(vars(parser.parse_args([flag, *values.split()]))) == 1, flag
