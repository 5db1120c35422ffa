import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import FP32, FROZEN, close_to, make_encoder, page_client, read_rows, results_of, sample_rows, write_rows
from sklearn.linear_model import Ridge
from transformers import pipeline

from essay_scoring import EssayScorer, InputError, Recipe, choose, compare, load_essays
from essay_scoring.classroom.choosing import spanning
from essay_scoring.evaluation.advice import advise, drift
from essay_scoring.reading.scale import ScoreScale
from essay_scoring.training.ridge import few_marks


def sheet(marked, count=100, name="a.csv"):
    rows = [
        {"id": i, "essay": x["essay"], "score": x["domain1_score"] * (i < marked)}
        for i, x in enumerate(sample_rows()[:count])
    ]
    write_rows(name, rows)
    return rows


def simulated(slope, count=14):
    rng = np.random.default_rng(0)
    features, length = rng.normal(size=(count, 6)) / 3, rng.normal(size=count)
    return features, length, features[:, 0] + slope * length + rng.normal(size=count) / 5


def test_leave_one_out_is_what_refitting_gives():
    features, length, labels = simulated(0.5)
    gram = features @ features.T
    for i, held_out in enumerate(few_marks.fit_few(gram, length, labels).leave_one_out):
        rest = np.arange(len(labels)) != i
        fit = few_marks.fit_few(gram[rest][:, rest], length[rest], labels[rest])
        assert held_out == pytest.approx(gram[i, rest] @ fit.dual + fit.slope * length[i] + fit.intercept)


def test_with_one_penalty_and_no_prior_it_is_ridge(monkeypatch):
    for name, value in {
        "PENALTIES": [0.5],
        "LOG_PRIOR_OF_PENALTIES": [0],
        "LENGTH_SLOPES": [0] * 3,
        "SLOPE_VARIANCE": 0,
    }.items():
        monkeypatch.setattr(few_marks, name, np.array(value))
    features, length, labels = simulated(0.5)
    fit, ridge = few_marks.fit_few(features @ features.T, length, labels), Ridge(0.5).fit(features, labels)
    assert [*fit.dual @ features, fit.intercept] == pytest.approx([*ridge.coef_, ridge.intercept_])


def test_the_prior_yields_to_the_marks():
    features, length, labels = simulated(-0.5, 60)
    assert few_marks.fit_few(features @ features.T, length, labels).slope == pytest.approx(-0.5, abs=0.1)


def test_one_sheet_is_the_whole_input_and_the_scorer_keeps_learning(run, caplog):
    rows, command = sheet(10, 40), (FROZEN, FP32, "--data_file a.csv --score_range 2 12 --output_dir out")
    run(*command)
    assert results_of("out")["unmarked_essays"] == 30 and len(read_rows("out/test_predictions.csv")) == 10
    scored = read_rows("out/predictions.csv")
    expected = EssayScorer.load("out").score([row["essay"] for row in rows[10:]])
    assert [float(row["continuous_score"]) for row in scored] == pytest.approx(
        [x["continuous_score"] for x in expected], abs=1e-4
    )
    sheet(25, 40)
    caplog.clear()
    run(*command)
    assert len(read_rows("out/predictions.csv")) == 15 and "Encoding" not in caplog.text
    write_rows("a.csv", [{"essay": x["essay"], "score": x["domain1_score"]} for x in sample_rows()[60:]])
    run(*command, error="holds another run")


@pytest.mark.parametrize("folder", ["--output_dir out", ""])
def test_adding_essays_moves_none_between_the_parts(run, folder):
    def tested():
        newest = max(Path().rglob("test_predictions.csv"), key=lambda path: path.stat().st_mtime_ns)
        return {int(row["id"]) for row in read_rows(newest)}

    sheet(60)
    run(FROZEN, "--data_file a.csv --fold 0", folder)
    before = tested()
    sheet(90)
    run(FROZEN, "--data_file a.csv --fold 0", folder)
    assert {i for i in tested() if i < 60} == before < tested()


def test_leave_one_out_compares_with_a_split_run(run):
    sheet(100)
    run(FROZEN, "--data_file a.csv --output_dir whole")
    run(FROZEN, "--data_file a.csv --fold 0 --output_dir split")
    assert compare("whole", "split").qwk.iloc[-1] == pytest.approx(results_of("split")["test_qwk"])


def test_picks_span_the_ranking_and_fill_its_gaps():
    assert spanning(range(30), [], 3) == [4, 14, 24]
    assert spanning(range(40), [3, 16], 2) == [24, 34]
    assert spanning(range(3), [1], 9) == [0, 2]


def test_choosing_gives_a_sheet_to_fill_in_and_no_mark(run, small_encoder):
    rows = sample_rows()[:40]
    write_rows("a.csv", [{"essay": row["essay"]} for row in [*rows, {"essay": "<br>"}]])
    run("--predict_file a.csv --choose 8 --predictions_file b.csv")
    first = read_rows("b.csv")
    assert list(first[0]) == ["essay", "mark", "rank", "mark_first"] and first[-1]["rank"] == ""
    assert sorted(int(row["rank"]) for row in first if row["mark_first"]) == list(range(3, 40, 5))
    write_rows(
        "b.csv", [x | {"mark": y["domain1_score"] * bool(x["mark_first"])} for x, y in zip(first, rows, strict=False)]
    )
    again = choose("b.csv", 5, Recipe.frozen(encoder=small_encoder))
    assert again[again.mark_first == "yes"].mark.tolist() == [""] * 5
    assert again["rank"].tolist() != [int(row["rank"]) for row in first[:40]]


def test_a_saved_scorer_is_measured_on_every_essay_of_a_test_file(run):
    rows = sheet(60, 60)
    run(FROZEN, "--data_file a.csv --score_range 2 12 --output_dir out")
    write_rows(
        "new.csv", [{"essay": x["essay"], "score": 14 - int(x["domain1_score"])} for x in sample_rows()[len(rows) :]]
    )
    run("--test_file new.csv --output_dir check", model="out")
    assert len(read_rows("check/test_predictions.csv")) == 40 and "has drifted" in Path("check/report.html").read_text()
    run("--test_file a.csv", model="out", error="was trained on this file")
    run("--test_file a.csv", error="needs --train_file")


def test_a_scorer_is_measured_in_its_own_order_of_grades(small_encoder):
    rows = [{"essay": x["essay"], "score": "CBA"[int(x["domain1_score"]) // 5]} for x in sample_rows()]
    scorer, top = (
        EssayScorer.train(rows[:50], Recipe.frozen(encoder=small_encoder)),
        [x for x in rows[50:] if x["score"] != "C"],
    )
    agreed = [
        x["predicted_grade"] == y["score"] for x, y in zip(scorer.score([x["essay"] for x in top]), top, strict=True)
    ]
    assert scorer.evaluate(top)["exact_agreement"] == np.mean(agreed)
    with pytest.raises(InputError, match="C, B, A"):
        scorer.evaluate(load_essays(top))


def test_advice_in_plain_words():
    human, scale = np.array([2.0, 3, 4] * 20), ScoreScale(1, 6)
    predicted = np.r_[human[:54], human[54:] + 1]
    good = advise(human, predicted, human, scale)
    assert good.use.startswith("You can use") and "to 90%" in good.distance and not good.is_unfit
    assert "only from 2 to 4" in good.notes[0] and "counting the words" in good.notes[1]
    assert advise(human, human[::-1], human, scale).is_unfit
    assert "too few" in advise(human[:9], human[:9], human[:9], scale).use
    assert "no drift" in drift({"qwk": 0.9}, human, predicted, predicted)


def test_advice_asks_only_for_what_she_can_do():
    human, scale, later = np.linspace(40, 80, 21), ScoreScale(0, 100), {"10": 0.8, "25": 0.7, "50": 0.6}

    def said(predicted, unmarked):
        advice = advise(human, predicted, human, scale, None, later, unmarked=unmarked)
        return " ".join([advice.distance, advice.next_step, *advice.notes])

    off = human + np.resize([5, -5, 8], 21)
    assert "misses by 6.0 marks on average. After 10 more of your marks, that should be about 4.8" in said(off, 22)
    assert "After 25 more" in said(off, 200) and "After" not in said(off, 4) and "misses" not in said(human, 22)
    assert "ark more" not in said(off, 0)
    assert "within 6 marks of yours for 67%" in said(off, 22)  # half of the spread of hers, which is 12.1


def test_a_head_alone_scores_as_the_whole_and_refuses_another_encoder(run, small_encoder):
    texts = [row["essay"] for row in sheet(30, 40)[30:]]
    shutil.copytree(small_encoder, "encoder")
    run(FROZEN, FP32, "--data_file a.csv --output_dir whole")
    run(FP32, "--data_file a.csv --head_only --output_dir head", model="encoder")
    assert (
        not Path("head/tokenizer.json").exists() and b"encoder.layer" not in Path("head/model.safetensors").read_bytes()
    )
    expected = EssayScorer.load("whole").score(texts)
    EssayScorer.load("head").save("again")
    assert EssayScorer.load("again").score(texts) == close_to(expected)
    piped = pipeline("essay-scoring", model="head", trust_remote_code=True)(texts)
    assert piped == close_to(expected)
    make_encoder(Path("encoder"), "bert", 2, seed=1)
    with pytest.raises(InputError, match="differs from the one"):
        EssayScorer.load("head")


def test_an_unseen_prompt_uses_none_of_its_marks(run, small_encoder):
    rows = [
        {"prompt": "abc"[i % 3], "essay": x["essay"], "score": x["domain1_score"]} for i, x in enumerate(sample_rows())
    ]
    write_rows("a.csv", rows)
    write_rows("blank.csv", [row | {"score": ""} if row["prompt"] == "c" else row for row in rows])
    run(FP32, "--data_file a.csv --unseen_prompt c --score_range 2 12 --output_dir tested")
    run(FP32, "--data_file blank.csv --unseen_prompt c --score_range 2 12 --output_dir used")
    tested, used = (
        [float(x["continuous_score"]) for x in read_rows(y)]
        for y in ("tested/test_predictions.csv", "used/predictions.csv")
    )
    assert tested == pytest.approx(used, abs=1e-4) and results_of("tested")["test_pearson"] > 0.3
    assert "is a guess" in json.dumps(results_of("used")["warnings"])
    scorer = EssayScorer.train(
        "blank.csv", Recipe.frozen(encoder=small_encoder, precision="fp32"), unseen_prompt="c", score_range=[2, 12]
    )
    assert scorer.score(rows[2]["essay"])["continuous_score"] == pytest.approx(used[0], abs=1e-4)
    guessed = scorer.score(rows[2]["essay"])
    assert "guessed_level" in guessed["flags"] and guessed["confidence"] is None
    assert sum("may be too high or too low" in row["reason"] for row in read_rows("used/to_check.csv")) == len(used)
    scorer.save("served/guess")
    reply = page_client("served", Recipe.frozen()).post("/v1/scorers/guess/score", json={"essays": [rows[2]["essay"]]})
    assert "guessed_level" in [reason["kind"] for reason in reply.json()["scores"][0]["review_reasons"]]
    run("--data_file a.csv --unseen_prompt c", error="needs its --score_range")
