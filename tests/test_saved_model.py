import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import FROZEN, contents_of, predictions_of, read_rows, results_of, sample_rows, write_rows
from huggingface_hub import ModelCard

from essay_scoring.models import load_scorer, load_tokenizer

STANDALONE = """
import json, sys
sys.modules.update(dict.fromkeys(["essay_scoring", "modeling_aes", "pipeline_aes"]))  # importing them now fails
from transformers import AutoModel, AutoTokenizer
{example}
texts = json.load(sys.stdin)
model = AutoModel.from_pretrained(".", trust_remote_code=True)
tokenizer = AutoTokenizer.from_pretrained(".", trust_remote_code=True)
print(json.dumps([model.score(texts, tokenizer), scorer(texts, batch_size=4), [scorer(text) for text in texts]]))
"""


def test_transformers_alone_gives_the_reported_scores_and_runs_the_cards_example(saved):
    expected = predictions_of(saved)
    texts = {row["essay_id"]: row["essay"] for row in sample_rows()}
    (example,) = re.findall(r"```python\n(.*?)```", (saved / "README.md").read_text(), re.S)
    process = subprocess.run(
        [sys.executable, "-I", "-c", STANDALONE.format(example=example)],
        input=json.dumps([texts[key] for key in expected]),
        cwd=saved,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    shown, scores = process.stdout.splitlines()
    assert "'predicted_score'" in shown
    rounded = [int(row["predicted_score"]) for row in read_rows(saved / "test_predictions.csv")]
    for way in json.loads(scores):
        assert [score["continuous_score"] for score in way] == pytest.approx(list(expected.values()), abs=1e-4)
        assert [score["predicted_score"] for score in way] == rounded


def test_the_card_has_the_figures_and_the_folder_no_essay_or_path(saved):
    card = ModelCard.load(saved / "README.md")
    figures = {(result.dataset_split, result.metric_type): result.metric_value for result in card.data.eval_results}
    assert figures["test", "qwk"] == round(results_of(saved)["test_qwk"], 4)
    assert figures["validation", "rmse"] == round(results_of(saved)["eval_rmse"], 4)
    assert str(saved.parent.parent) not in card.content + (saved / "config.json").read_text()
    everything = b"".join(contents_of(saved).values())
    assert not any(row["essay"][:40].encode() in everything for row in sample_rows())


def test_a_prompt_name_stays_text_in_the_card_and_the_path(run):
    prompt = "../<b>[x](y)"
    write_rows(
        "marks.csv", [{"prompt": prompt, "essay": r["essay"], "score": r["domain1_score"]} for r in sample_rows()]
    )
    run(FROZEN, "--data_file marks.csv")
    (path,) = Path("runs").glob("marks-*/prompt-*/fold-0/README.md")
    card = ModelCard.load(path)
    assert "<b>" not in card.text and "[x]" not in card.text
    assert prompt in card.data.eval_results[0].dataset_config


NEW = [
    {"name": "007", "essay": 'Computers are "good",\nI think.', "note": "-3"},
    {"name": "b", "essay": "", "note": "=1+1"},
    {"name": "é", "essay": "NA", "note": ""},
]


@pytest.mark.parametrize(("name", "delimiter"), [("new.csv", ","), ("new.tsv", "\t")])
def test_predict_file_keeps_the_users_table(run, saved, caplog, name, delimiter):
    write_rows(name, NEW, delimiter)
    before = contents_of(saved)
    run("--predict_file", name, model=saved)
    (path,) = Path("runs").glob("scores-new-*/predictions.csv")
    rows = read_rows(path)
    assert list(rows[0]) == ["name", "essay", "note", "predicted_score", "continuous_score"]
    assert [{key: row[key] for key in NEW[0]} for row in rows] == [NEW[0], {**NEW[1], "note": "'=1+1"}, NEW[2]]
    expected = load_scorer(str(saved)).score([NEW[0]["essay"], "NA"], load_tokenizer(str(saved)))
    for row, score in zip(rows[::2], expected, strict=True):
        assert float(row["continuous_score"]) == pytest.approx(score["continuous_score"], abs=1e-4)
    assert rows[1]["predicted_score"] == rows[1]["continuous_score"] == ""
    assert "1 essays are empty and get no score, on lines 4" in caplog.text
    assert contents_of(saved) == before


def test_scores_never_land_on_the_input_or_in_the_model(run, saved):
    write_rows("new.csv", NEW)
    run("--predict_file new.csv --predictions_file ./new.csv", model=saved, error="overwrite the input")
    run("--predict_file new.csv --predictions_file", saved / "x.csv", model=saved, error="model's folder")
    run("--predict_file new.csv --output_dir", saved, model=saved, error="model's folder")
    run("--predict_file new.csv --pooling lhs-cls", model=saved, error="would have no effect")
    run(FROZEN, "--predict_file absent.csv", error="absent.csv does not exist")
    assert read_rows("new.csv") == NEW and not Path("runs").exists()


def test_essays_for_another_prompt_get_no_score(run, saved):
    write_rows("new.csv", [{"essay_set": prompt, "essay": "Computers are good."} for prompt in ("1", "2", "1.0")])
    flags = "--predict_file new.csv --predictions_file out.csv"
    run(flags, model=saved, error="new.csv, line 3: the essay is for prompt '2'")
    run(flags, "--prompt 2", model=saved, error="This model scores prompt 1")
    run(flags, "--prompt 1", model=saved)
    assert [bool(row["predicted_score"]) for row in read_rows("out.csv")] == [True, False, True]


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:300])])
def test_a_damaged_model_is_an_error(run, saved, name, damage):
    write_rows("new.csv", NEW)
    damage(Path(shutil.copytree(saved, "copy")) / name)
    run("--predict_file new.csv", model="copy", error="Cannot load the model copy")
