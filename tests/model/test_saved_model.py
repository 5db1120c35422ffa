import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import FROZEN, contents_of, predictions_of, read_rows, results_of, sample_rows, write_rows
from huggingface_hub import ModelCard

from essay_scoring.features.encoders import load_scorer, load_tokenizer

ADDED = ["score_low", "score_high", "flags"]
STANDALONE = """
import json, sys
sys.modules.update(dict.fromkeys(["essay_scoring", "modeling_aes", "pipeline_aes"]))  # importing them now fails
from transformers import AutoModel, AutoTokenizer
{example}
texts = json.load(sys.stdin)
scorer.save_pretrained(sys.argv[1])
scorer = pipeline("essay-scoring", model=sys.argv[1], trust_remote_code=True)
model = AutoModel.from_pretrained(".", trust_remote_code=True)
tokenizer = AutoTokenizer.from_pretrained(".", trust_remote_code=True)
print(json.dumps([model.score(texts, tokenizer), scorer(texts, batch_size=4), [scorer(text) for text in texts]]))
"""


def test_transformers_alone_gives_the_reported_scores_and_runs_the_cards_example(saved):
    expected = predictions_of(saved)
    texts = {row["essay_id"]: row["essay"] for row in sample_rows()}
    (example,) = re.findall(r"```python\n(.*?)```", (saved / "README.md").read_text(), re.S)
    inputs = [*(texts[key] for key in expected), "Computers are good. " * 30, "zxqv wkpt", ""]
    ours = load_scorer(str(saved)).score(inputs, load_tokenizer(str(saved)))
    process = subprocess.run(
        [sys.executable, "-I", "-c", STANDALONE.format(example=example), Path("again").resolve()],
        input=json.dumps(inputs),
        cwd=saved,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    shown, scores = process.stdout.splitlines()
    assert "'predicted_score'" in shown
    rounded = [int(row["predicted_score"]) for row in read_rows(saved / "test_predictions.csv")]
    for way in json.loads(scores):
        assert [score["continuous_score"] for score in way[:-3]] == pytest.approx(list(expected.values()), abs=1e-4)
        assert [score["predicted_score"] for score in way[:-3]] == rounded
        assert [[score[name] for name in ADDED] for score in way] == [[score[name] for name in ADDED] for score in ours]
        assert all(score["flags"] for score in way[-3:])


def test_the_card_has_the_figures_and_the_folder_no_essay_or_path(saved):
    card = ModelCard.load(saved / "README.md")
    figures = {(result.dataset_split, result.metric_type): result.metric_value for result in card.data.eval_results}
    assert figures["test", "qwk"] == round(results_of(saved)["test_qwk"], 4)
    assert figures["validation", "rmse"] == round(results_of(saved)["eval_rmse"], 4)
    assert str(saved.parent.parent) not in card.content + (saved / "config.json").read_text()
    everything = b"".join(content for path, content in contents_of(saved).items() if path.name != "report.html")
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


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:300])])
def test_a_damaged_model_is_an_error(run, saved, name, damage):
    write_rows("new.csv", [{"essay": "Computers are good."}])
    damage(Path(shutil.copytree(saved, "copy")) / name)
    run("--predict_file new.csv", model="copy", error="Cannot load the model copy")
