import re
import runpy
import subprocess
import sys
from pathlib import Path

import datasets
import pandas as pd
import pytest
from helpers import FP32, FROZEN, ROOT, SAMPLE, close_to, mixed_texts, predictions_of, results_of, sample_rows
from sklearn.metrics import cohen_kappa_score

import modeling_aes
from essay_scoring import EssayScorer, InputError, Recipe, compare, cross_validate, load_essays, register_pooler

POOLER = """
import math
import torch as th
from essay_scoring import TokenPooler, register_pooler
from modeling_aes import MeanPooler

POWER = {power}

def raised(states):
    return states.abs() ** POWER / math.e

class Power(MeanPooler):
    def forward(self, states, mask):
        return th.log(super().forward(raised(states), mask))

register_pooler("power", Power)
"""


@pytest.fixture
def frozen(small_encoder):
    return Recipe.frozen(encoder=small_encoder, precision="fp32")


@pytest.fixture
def own_pooler():
    def register(power):
        Path(name := f"pooler_{power}.py").write_text(POOLER.format(power=power))
        return runpy.run_path(str(Path(name).resolve()))

    yield register
    modeling_aes.TOKEN_POOLERS.pop("power", None)


def continuous(scores):
    return [score["continuous_score"] for score in scores]


def test_the_api_page_runs_and_the_library_prints_nothing(small_encoder):
    code = "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/researchers/api.md").read_text(), re.S))
    code = code.replace("google/bert_uncased_L-2_H-128_A-2", str(small_encoder)).replace("print(", "str(")
    Path("page.py").write_text(f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{code}")
    Path("data").symlink_to(ROOT / "data")
    process = subprocess.run([sys.executable, "page.py"], capture_output=True, text=True)
    assert (process.returncode, process.stdout, process.stderr) == (0, "", "")
    assert Path("runs/year8/modeling_aes.py").exists()


def test_cross_validation_is_the_script_s(run, frozen):
    run(FROZEN, FP32, "--fold all --output_dir out --data_file", SAMPLE)
    table = cross_validate(load_essays(SAMPLE), frozen)
    assert list(table.fold) == [0, 1, 2, 3, 4]
    for row in table.itertuples():
        folder = f"out/prompt-1/fold-{row.fold}"
        assert dict(zip(row.predictions.id, row.predictions.continuous_score, strict=True)) == pytest.approx(
            predictions_of(folder), abs=1e-5
        )
        assert row.qwk == results_of(folder)["test_qwk"]
    assert compare("out", cross_validate(SAMPLE, frozen)).difference.iloc[-1] == 0


def test_every_kind_of_source_trains_the_same_scorer(frozen):
    frame = pd.DataFrame([{"essay": row["essay"], "mark": int(row["domain1_score"])} for row in sample_rows()])
    frame.to_csv("marks.csv", index=False)
    sources = ["marks.csv", frame, datasets.Dataset.from_pandas(frame), frame.to_dict("records"), load_essays(frame)]
    first, *others = (continuous(EssayScorer.train(source, frozen).score(mixed_texts())) for source in sources)
    assert len(set(first)) > 1 and all(other == pytest.approx(first, abs=1e-5) for other in others)


def test_evaluate_measures_every_essay(frozen):
    essays = load_essays(SAMPLE)
    scorer, fresh = EssayScorer.train(essays.select(range(70)), frozen), essays.select(range(70, 100))
    predicted = [score["predicted_score"] for score in scorer.score(fresh)]
    expected = cohen_kappa_score(list(map(int, fresh["score"])), predicted, labels=range(13), weights="quadratic")
    assert (scorer.evaluate(fresh)["essays"], scorer.evaluate(fresh)["qwk"]) == (30, pytest.approx(expected))


def test_saving_replaces_a_scorer_and_nothing_else(saved):
    scorer = EssayScorer.load(saved)
    for _ in range(2):
        scorer.save("copy")
    assert EssayScorer.load("copy").score("good") == close_to(scorer.score("good"))
    assert Path("copy/README.md").read_text() == (saved / "README.md").read_text()
    for folder in (".", saved):
        with pytest.raises(InputError, match="a folder of its own"):
            scorer.save(folder)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Recipe.frozen(learning_rate=1), "`learning_rate` would have no effect"),
        (lambda: Recipe.paper(poling="x"), "`poling` is refused"),
        (lambda: load_essays(SAMPLE, pooling="x"), "goes in the Recipe"),
        (lambda: load_essays(3), "not as int"),
        (lambda: load_essays(SAMPLE, score_range=(6, 1)), "lowest score and then the highest"),
        (lambda: load_essays(load_essays(SAMPLE), score_column="x"), "already read"),
        (lambda: EssayScorer.load("."), "no config.json"),
        (lambda: register_pooler("max", modeling_aes.MeanPooler), "cannot be named"),
    ],
)
def test_faults_are_typed(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_pooler_of_one_s_own_travels_with_its_scorer(frozen, own_pooler):
    own_pooler(2)
    scorer = EssayScorer.train(SAMPLE, frozen.but(pooling="ahs-power-cc"))
    scorer.save("out")
    expected = continuous(scorer.score(mixed_texts()))
    # It inherits the mean's `statistics`, and must not be given the mean from the cache.
    assert scorer.evaluate(SAMPLE)["pearson"] > 0.5
    del modeling_aes.TOKEN_POOLERS["power"]
    with pytest.raises(InputError, match="not registered here"):
        EssayScorer.load("out")
    EssayScorer.load("out", trust_remote_code=True).save("again")
    assert continuous(EssayScorer.load("again", trust_remote_code=True).score(mixed_texts())) == pytest.approx(expected)


def test_an_edited_pooler_makes_a_new_run(run, own_pooler, caplog, monkeypatch):
    for power in (1, 2, 2):
        own_pooler(power)
        run(FROZEN, "--pooling ahs-power-cc")
    first, second = map(predictions_of, Path("runs").glob("*/*/fold-0"))
    assert first != second and caplog.text.count("already finished") == 1

    run(FROZEN, "--pooling ahs-max-cc --output_dir out")
    monkeypatch.setattr(modeling_aes.MaxPooler, "forward", modeling_aes.ClsPooler.forward)
    run(FROZEN, "--pooling ahs-max-cc --output_dir out", error="differs in model_code")
