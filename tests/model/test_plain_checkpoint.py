"""The model as any transformers user would use it, with nothing else of ours."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import evaluate
import pytest
import torch
from datasets import Dataset
from helpers import ASAP, ROOT, SAMPLE, needs_asap, sample_rows
from transformers import AutoModel, AutoTokenizer, DataCollatorWithPadding, Trainer, TrainingArguments, pipeline

from essay_scoring import QWK_METRIC, EssayScorer
from modeling_aes import BertForEssayScoring, EssayScoringConfig

SCALE = {"score_min": 2, "score_max": 12}
TEXTS = ["Computers help people learn about nature.", "Good."]


def tokens(encoder):
    return AutoTokenizer.from_pretrained(encoder)(TEXTS, padding=True, truncation=True, return_tensors="pt")


def test_with_no_option_the_pooling_is_the_paper_s_best_that_fits(encoder, small_encoder):
    poolings = [BertForEssayScoring.from_pretrained(folder).config.pooling for folder in (encoder, small_encoder)]
    assert poolings == ["ahs-max-wlcc", "ahs-max-cc"]


def test_options_come_as_keywords_or_in_a_config_and_a_misspelt_one_is_an_error(small_encoder):
    config = EssayScoringConfig.from_pretrained(small_encoder, pooling="lhs-cls", **SCALE)
    model = BertForEssayScoring.from_pretrained(small_encoder, config=config, hidden_dropout_prob=0.3)
    assert (model.config.pooling, model.config.score_max) == ("lhs-cls", 12)
    assert model.encoder.embeddings.dropout.p == 0.3
    stock = AutoModel.from_pretrained(small_encoder)
    assert torch.equal(model.get_input_embeddings().weight, stock.get_input_embeddings().weight)
    with pytest.raises(TypeError, match="poling"):
        BertForEssayScoring.from_pretrained(small_encoder, poling="lhs-cls")


def test_a_saved_scorer_with_no_weights_for_its_encoder_is_refused(small_encoder):
    model = BertForEssayScoring.from_pretrained(small_encoder)
    model.save_pretrained("holed", state_dict={k: x for k, x in model.state_dict().items() if "layer.1." not in k})
    with pytest.raises(ValueError, match=r"no weights for encoder\.encoder\.layer\.1"):
        BertForEssayScoring.from_pretrained("holed")


def test_the_usual_output_options(small_encoder):
    model = BertForEssayScoring.from_pretrained(small_encoder, attn_implementation="eager", **SCALE)
    stock = AutoModel.from_pretrained(small_encoder, attn_implementation="eager")
    wanted = {**tokens(small_encoder), "output_hidden_states": True, "output_attentions": True}
    ours, theirs = model(**wanted), stock(**wanted)
    torch.testing.assert_close((ours.hidden_states, ours.attentions), (theirs.hidden_states, theirs.attentions))
    loss, logits = model(**tokens(small_encoder), labels=torch.tensor([3, 9]), return_dict=False)
    assert loss.item() == pytest.approx((((logits[0] - 3) ** 2 + (logits[1] - 9) ** 2) / 200).item())


@pytest.mark.parametrize("labels", [[3, 9], [0, float("nan")], [0, -100]])
def test_labels_off_the_scale_are_an_error(small_encoder, labels):
    with pytest.raises(ValueError, match="score_min and score_max"):
        BertForEssayScoring.from_pretrained(small_encoder)(**tokens(small_encoder), labels=labels)


def test_the_stock_trainer_searches_trains_and_saves_a_scorer(small_encoder):
    tokenizer, rows = AutoTokenizer.from_pretrained(small_encoder, model_max_length=64), sample_rows()[:48]
    texts, marks = [row["essay"] for row in rows], [int(row["domain1_score"]) for row in rows]
    essays = Dataset.from_dict({**tokenizer(texts, truncation=True), "label": marks})
    trainer = Trainer(
        model_init=lambda: BertForEssayScoring.from_pretrained(small_encoder, **SCALE),
        args=TrainingArguments("out", num_train_epochs=4, save_strategy="no", use_cpu=True, disable_tqdm=True),
        data_collator=DataCollatorWithPadding(tokenizer),
        train_dataset=essays,
        eval_dataset=essays,
    )
    rates = iter([1e-7, 3e-3])
    best = trainer.hyperparameter_search(
        lambda trial: {"learning_rate": trial.suggest_float("learning_rate", rate := next(rates), rate)},
        n_trials=2,
        backend="optuna",
    )
    assert best.hyperparameters == {"learning_rate": 3e-3}

    trainer.args.learning_rate = best.hyperparameters["learning_rate"]
    trainer.train()
    logits = trainer.predict(essays).predictions.tolist()
    trainer.save_model("scorer")
    for score in (EssayScorer.load("scorer").score, pipeline("essay-scoring", model="scorer", trust_remote_code=True)):
        assert [x["continuous_score"] for x in score(texts)] == pytest.approx(logits, abs=1e-3)


def test_the_metric_loads_with_no_network(monkeypatch):
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("It used the network."))
    metric = evaluate.load(QWK_METRIC)
    example = {"predictions": [1, 2, 2, 4], "references": [1, 2, 4, 4], "scale": [1, 2, 3, 4]}
    assert metric.compute(**example) == {"qwk": pytest.approx(0.68)}
    assert "scale" in metric.inputs_description and metric.keep_in_memory


def run_the_example(replacements):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/researchers/model.md").read_text(), re.S)[:1]
    assert len(code.splitlines()) <= 30
    for old, new in replacements.items():
        assert old in code
        code = code.replace(old, str(new))
    Path("example.py").write_text(code)
    process = subprocess.run(
        [sys.executable, "example.py"], capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(ROOT)}
    )
    assert process.returncode == 0, process.stderr
    qwk, mark = process.stdout.splitlines()[-2:]
    return float(qwk), json.loads(mark)


def test_the_example_in_the_docs_runs(small_encoder):
    _, mark = run_the_example(
        {
            "google/bert_uncased_L-2_H-128_A-2": small_encoder,
            "max_length=512": "max_length=64",
            '"data/training_set_rel3.tsv", prompt=4': repr(str(SAMPLE)),
            "train_size=400, test_size=200": "train_size=40, test_size=20",
            "0, 3": "2, 12",
        }
    )
    assert mark in range(2, 13)


@needs_asap
def test_the_example_in_the_docs_learns_prompt_4():
    qwk, _ = run_the_example({"data/training_set_rel3.tsv": ASAP})
    assert qwk > 0.5
