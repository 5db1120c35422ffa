"""What researchers build on: the estimator, vectors, the metric, folds, callbacks, reports and comparisons."""

import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import FROZEN, ROOT, SAMPLE, close_to, read_rows, sample_rows, write_rows
from sklearn.base import clone
from sklearn.metrics import cohen_kappa_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from transformers import AutoModel, AutoTokenizer, TrainerCallback

import modeling_aes
from essay_scoring import (
    EssayRegressor,
    EssayScorer,
    InputError,
    Recipe,
    TokenPooler,
    compare,
    cross_validate,
    load_essays,
    qwk,
    register_pooler,
)

TEXTS = [row["essay"] for row in sample_rows()]
MARKS = [int(row["domain1_score"]) for row in sample_rows()]


def reference_qwk(human, predicted):
    return cohen_kappa_score(np.int_(human), np.int_(predicted), labels=range(13), weights="quadratic")


@pytest.fixture(scope="module")
def frozen(small_encoder):
    return Recipe.frozen(encoder=small_encoder, precision="fp32")


@pytest.fixture(scope="module")
def scorer(frozen):
    return EssayScorer.train(load_essays(SAMPLE).select(range(60)), frozen)


@pytest.fixture(scope="module")
def folds(frozen):
    return cross_validate(SAMPLE, frozen, num_folds=3)


def test_qwk_counts_a_score_that_nobody_got():
    assert qwk([1, 2, 4, 4], [1, 2, 2, 4]) == pytest.approx(reference_qwk([1, 2, 4, 4], [1, 2, 2, 4]))
    for human, predicted in (([1, 2], [1]), ([1, 2], [1, None]), ([1, 2, 3], [1.13792, 2.2113, 2.9]), ([], [])):
        with pytest.raises(InputError):
            qwk(human, predicted)


def test_the_estimator_works_in_scikit_learn(frozen):
    texts, marks, regressor = np.array(TEXTS[:60]), np.array(MARKS[:60]), EssayRegressor(frozen, score_range=(2, 12))
    fitted = clone(regressor).fit(texts[30:], marks[30:])
    expected = reference_qwk(marks[:30], fitted.predict(texts[:30]))
    assert cross_val_score(regressor, texts, marks, cv=KFold(2))[0] == pytest.approx(expected) and expected > 0.5

    pickled = pickle.dumps(fitted)
    assert list(pickle.loads(pickled).predict(pd.Series(TEXTS[60:70]))) == list(fitted.predict(TEXTS[60:70]))
    assert TEXTS[40][:40].encode() not in pickled

    grid = {"recipe__use_counts": [False, True]}
    search = GridSearchCV(regressor, grid, cv=KFold(2), error_score="raise").fit(texts, marks)
    without_counts, with_counts = search.cv_results_["split0_test_score"]
    assert without_counts != with_counts == pytest.approx(expected) and regressor.recipe is frozen


def test_embed_gives_the_pooled_vectors(scorer, small_encoder):
    text = "Computers help people learn."
    inputs = AutoTokenizer.from_pretrained(small_encoder)(text, return_tensors="pt")
    layers = AutoModel.from_pretrained(small_encoder)(**inputs, output_hidden_states=True).hidden_states[1:]
    expected = torch.cat([vector for layer in layers for vector in (layer[0].mean(0), layer[0].amax(0))])
    vectors = scorer.embed([text, ""])
    assert vectors[0] == pytest.approx(expected.detach().numpy(), abs=1e-5) and np.isnan(vectors[1]).all()


def test_a_table_in_any_shape_is_scored_by_its_essays(scorer):
    essays, expected = load_essays(SAMPLE), close_to(scorer.score(TEXTS[:3]))
    assert scorer.score({"text": TEXTS[0]}) == expected[0] == scorer.score(essays[0])
    for table in (essays[:3], essays.select(range(3)), [{"essay": text} for text in TEXTS[:3]], iter(TEXTS[:3])):
        assert scorer.score(table) == expected
    assert len(scorer.explain(pd.DataFrame({"essay": TEXTS[:3]}))) == len(scorer.embed(essays[:3])) == 3
    with pytest.raises(TypeError, match="not a table"):
        scorer.model.score(essays[:3], scorer.tokenizer)


def test_essays_that_were_learnt_from_get_no_verdict(scorer, run):
    rows = [{"essay": text.upper(), "score": mark} for text, mark in zip(TEXTS, MARKS, strict=True)]
    seen, mixed, fresh = (scorer.evaluate(rows[start:end]) for start, end in ((0, 60), (50, 100), (60, 100)))
    assert [figures["seen_in_training"] for figures in (seen, mixed, fresh)] == [60, 10, 0]
    assert seen["drift"] is None and mixed["drift"] == fresh["drift"] is not None
    assert set(scorer.report(rows[:60]).verdicts.outcome) == {"Not judged"}

    scorer.save("scorer")
    write_rows("seen.csv", rows[:60])
    run("--test_file seen.csv --output_dir out", model="scorer")
    report = Path("out/report.html").read_text()
    assert "learnt from 60 of these 60" in report and "You can use these marks" not in report


def test_a_scorer_with_no_digests_knows_its_own_file():
    released = ROOT / "tests/released/format-2"
    scorer = EssayScorer.load(released / "scorer")
    assert scorer.evaluate(released / "marks.csv")["drift"] is None
    assert scorer.evaluate(read_rows(released / "marks.csv")[:5])["seen_in_training"] is None


def test_each_essay_is_tested_once_in_any_number_of_folds(folds):
    assert sorted(len(table) for table in folds.predictions) == [33, 33, 34]
    assert sorted(pd.concat(list(folds.predictions)).id) == sorted(row["essay_id"] for row in sample_rows())
    with pytest.raises(InputError, match="3 or more"):
        cross_validate(SAMPLE, num_folds=2)


def test_callbacks_reach_the_trainer_and_two_layers_can_be_tuned(frozen):
    steps = []

    class Counting(TrainerCallback):
        def on_step_end(self, args, state, control, **kwargs):
            steps.append(state.global_step)

    EssayScorer.train(SAMPLE, Recipe.finetune(encoder=frozen.encoder, max_steps=2), callbacks=[Counting()])
    assert steps == [1, 2]
    with pytest.raises(InputError, match="would have no effect"):
        EssayScorer.train(SAMPLE, frozen, callbacks=[Counting()])


def test_a_pooler_that_is_wider_than_its_input_is_told_what_to_do(frozen, monkeypatch):
    class Ends(TokenPooler):
        def forward(self, states, mask):
            return torch.cat([states[:, 0, 0], states[:, 0, 1], states[:, 0, 2]], -1)

    monkeypatch.setitem(modeling_aes.TOKEN_POOLERS, "ends", Ends)
    register_pooler("ends", Ends)
    with pytest.raises(InputError, match="Add widening = 3"):
        EssayScorer.train(SAMPLE, frozen.but(pooling="lhs-ends"))
    Ends.widening = 3
    assert EssayScorer.train(SAMPLE, frozen.but(pooling="lhs-ends")).embed("Good work.").shape == (48,)


def test_compare_computes_from_the_table_that_it_is_given(folds):
    perfect = folds.assign(predictions=[table.assign(predicted_score=table.human_score) for table in folds.predictions])
    assert list(compare(folds, perfect=perfect).qwk[-2:]) == pytest.approx([folds.qwk.mean(), 1])


def test_anyone_s_predictions_are_lined_up_by_id(folds, run):
    theirs = pd.concat(list(folds.predictions))[["id", "human_score", "predicted_score"]].sample(frac=1, random_state=0)
    assert compare(ours=folds, theirs=theirs).difference.iloc[-1] == 0
    assert compare(theirs=theirs).qwk.iloc[-1] == pytest.approx(
        reference_qwk(theirs.human_score, theirs.predicted_score)
    )
    theirs.to_csv("a.csv", index=False)
    theirs.assign(predicted_score=theirs.human_score).iloc[::-1].to_csv("b.csv", index=False)
    assert "1.0000 (1.0000 to 1.0000)" in run("--compare a.csv b.csv")
    faults = {
        "ids differ": theirs[1:],
        "human scores differ": theirs.assign(human_score=theirs.human_score + 1),
        "no column predicted_score": theirs[["id", "human_score"]],
        "Round the predictions": theirs.assign(predicted_score=np.random.default_rng(0).random(100)),
    }
    for message, table in faults.items():
        with pytest.raises(InputError, match=message):
            compare(ours=folds, theirs=table)


def test_a_comparison_of_poolers_says_that_the_counts_hide_them(folds, frozen):
    other = cross_validate(SAMPLE, frozen.but(pooling="lhs-cls"), num_folds=3)
    assert "use_counts=False" in compare(folds, other).note.iloc[-1]
    assert "note" not in compare(folds, folds).columns


def test_a_test_set_does_not_depend_on_which_folder_was_changed_last(run):
    rows = [{"id": i, "essay": text, "score": mark} for i, (text, mark) in enumerate(zip(TEXTS, MARKS, strict=True))]
    for count in (60, 70):  # each is divided afresh, so their test parts differ
        write_rows("marks.csv", rows[:count])
        run(FROZEN, "--data_file marks.csv --fold 0 --overwrite_output_dir")
    earlier = sorted(Path("runs").glob("*/*/fold-0"), key=lambda path: (path / "parts.json").stat().st_size)
    expected = {row["id"] for row in read_rows(earlier[1] / "test_predictions.csv")}
    write_rows("marks.csv", rows[:80])
    for times in ((1, 2), (2, 1)):
        for folder, time in zip(earlier, times, strict=True):
            os.utime(folder, (time, time))
        run(FROZEN, "--data_file marks.csv --fold 0")
        (latest,) = set(Path("runs").glob("*/*/fold-0")) - set(earlier)
        assert {row["id"] for row in read_rows(latest / "test_predictions.csv") if int(row["id"]) < 70} == expected
        shutil.rmtree(latest)
