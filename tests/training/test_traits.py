import re
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    FINETUNE,
    FP32,
    FROZEN,
    PAPER,
    SAMPLE,
    close_to,
    predictions_of,
    read_rows,
    results_of,
    sample_rows,
    write_rows,
)
from sklearn.metrics import cohen_kappa_score
from transformers import pipeline

from essay_scoring.data.corpus import load_corpus
from essay_scoring.data.settings import DataSettings
from essay_scoring.errors import InputError
from essay_scoring.features.encoders import load_scorer, load_tokenizer

TRAITS = "--trait_columns Word_Choice,effort"


@pytest.fixture
def with_traits(own_split):
    """Word choice runs in half points and has gaps. Effort runs in steps of 10."""
    for name in ("train.csv", "validation.csv", "test.csv"):
        rows = read_rows(name)
        for i, row in enumerate(rows):
            row["Word Choice"] = "" if i % 5 == 0 else int(row["score"]) / 2
            row["effort"] = (int(row["score"]) - 2) // 3 * 10
        write_rows(name, rows)
    return own_split


def column(folder, name, file="test_predictions.csv"):
    return [float(row[name] or "nan") for row in read_rows(f"{folder}/{file}")]


def test_a_trait_is_scored_as_a_model_for_it_alone_would_score_it(run, with_traits):
    with_traits += " --no_damaged_copies"  # which ask less of a trait than of the overall score
    printed = run(FROZEN, FP32, with_traits, TRAITS, "--output_dir all")
    run(FROZEN, FP32, with_traits, "--output_dir overall")
    run(FROZEN, FP32, with_traits, "--score_column effort --output_dir effort")
    assert predictions_of("all") == close_to(predictions_of("overall"))
    assert column("all", "predicted_effort") == column("effort", "predicted_score")

    human, predicted = (np.array(column("all", f"{who}_word_choice")) * 2 for who in ("human", "predicted"))
    known = ~np.isnan(human)
    kappa = cohen_kappa_score(human[known], predicted[known], labels=range(2, 13), weights="quadratic")
    results = results_of("all")
    figures = results["traits"]["word_choice"]
    assert (figures["test_qwk"], figures["test_essays"], figures["scale"]["step"]) == (pytest.approx(kappa), 13, 0.5)
    mean = (results["test_qwk"] + kappa + results_of("effort")["test_qwk"]) / 3
    assert re.search(rf"with traits +\| {mean:.4f}", printed)
    assert re.search(rf"mean with traits \| {mean:.4f}", run("--compare all"))
    assert re.search(rf"word choice</td><td>13</td>.*?{kappa:.3f}", Path("all/report.html").read_text(), re.S)
    assert f"`predicted_word_choice` | {figures['scale']['low']:g} to" in Path("all/README.md").read_text()


@pytest.mark.parametrize("recipe", [FROZEN, f"{FROZEN} --fit_on_validation", FINETUNE, PAPER])
def test_test_traits_move_nothing_and_every_way_of_scoring_agrees(run, with_traits, recipe):
    run(recipe, with_traits, TRAITS, "--output_dir true")
    rows = read_rows("test.csv")
    write_rows("test.csv", [{**row, "Word Choice": 9.25, "effort": ""} for row in rows])
    run(recipe, with_traits, TRAITS, "--output_dir false")
    write_rows("new.csv", [{"id": row["id"], "essay": row["essay"]} for row in rows] + [{"id": "x", "essay": ""}])
    run("--predict_file new.csv --output_dir scored", model="true")
    scorer = pipeline("essay-scoring", model="true", trust_remote_code=True)
    piped = scorer([row["essay"] for row in rows])
    for name in ("predicted_word_choice", "predicted_effort"):
        expected = column("true", name)
        assert len(set(expected)) > 1
        assert column("false", name) == [score[name] for score in piped] == expected
        assert column("scored", name, "predictions.csv") == pytest.approx([*expected, np.nan], nan_ok=True)


def test_a_saved_scorer_is_measured_on_its_traits_and_trains_on_without_them(run, with_traits, caplog):
    run(FROZEN, with_traits, TRAITS, "--output_dir first")
    run(with_traits, TRAITS, "--do_predict --output_dir again", model="first")
    qwks = [results_of(name)["traits"]["effort"]["test_qwk"] for name in ("first", "again")]
    assert qwks[0] == qwks[1]
    run(FROZEN, with_traits, "--output_dir further", model="first")
    assert "are not kept" in caplog.text
    assert "predicted_effort" not in load_scorer("further").score(["good"], load_tokenizer("further"))[0]
    write_rows("new.csv", [{"essay": "good", "predicted_effort": 1}])
    run("--predict_file new.csv", model="first", error="already has the column predicted_effort")


def test_trait_files_join_by_id(caplog):
    first, second, third = (row["essay_id"] for row in sample_rows()[:3])
    marks = [(third, 3), (first, 1), (first, 1), (second, 2), (second, 4), ("stranger", 5)]
    write_rows("a.csv", [{"Essay ID": key, "Content": score, "Remarks": "fine"} for key, score in marks])
    write_rows("b.csv", [{"EssayID": second, "Voice": "2,5", "content": "NA"}])
    corpus = load_corpus(DataSettings(data_file=str(SAMPLE), trait_files=["a.csv", "b.csv"]))
    assert corpus.trait_names == ["content", "voice"]
    np.testing.assert_equal(corpus.essays["traits"][:4], [[1, np.nan], [np.nan, 2.5], [3, np.nan], [np.nan] * 2])
    assert "leaving out 1 ids of no scored essay, on line 7" in caplog.text
    assert f"neither is used: {second}" in caplog.text
    assert "a.csv: leaving out the columns that hold no number: Remarks" in caplog.text
    write_rows("c.csv", [{"id": first, "Voice": "good"}])
    with pytest.raises(InputError, match="no column of trait scores"):
        load_corpus(DataSettings(data_file=str(SAMPLE), trait_files=["c.csv"]))


def test_asap_s_own_traits_sum_two_raters():
    rows = [
        {"essay_id": 1, "essay_set": prompt, "essay": "good", "domain1_score": 2}
        | {f"rater{rater}_trait{trait}": rater * trait for rater in (1, 2, 3) for trait in range(1, 7)}
        for prompt in (1, 7, 8)
    ]
    write_rows("asap.csv", rows)
    corpus = load_corpus(DataSettings(data_file="asap.csv", trait_columns=["Conventions", "Voice"]))
    np.testing.assert_equal(corpus.essays["traits"][:], [[np.nan] * 2, [12, np.nan], [18, 9]])


@pytest.mark.parametrize(
    ("cell", "flags", "message"),
    [
        ("good", TRAITS, "train.csv, line 2: the score 'good' is not a number, in 'effort'"),
        (41, f"{TRAITS} --trait_range 0 40", "train.csv, line 2: the effort score 41 is outside"),
        (20.0001, TRAITS, "The effort scores lie on no short, even scale"),
        (20, "--trait_columns efort", "No essay has a score for the trait efort"),
        (20, "--trait_columns score", "a trait cannot be named 'score'"),
        (20, "--trait_range 1 5", "needs --trait_columns"),
        (20, "--trait_files other.csv", "none of its ids"),
    ],
)
def test_bad_traits(run, with_traits, cell, flags, message):
    first, *rest = read_rows("train.csv")
    write_rows("train.csv", [{**first, "effort": cell}, *rest])
    write_rows("other.csv", [{"id": "x", "voice": 1}])
    run(FROZEN, with_traits, flags, error=message)


def test_a_trait_that_cannot_be_learnt_is_left_out_with_a_warning(run, with_traits):
    write_rows("train.csv", [{**row, "effort": 10} for row in read_rows("train.csv")])
    run(FROZEN, with_traits, TRAITS, "--output_dir out")
    assert list(results_of("out")["traits"]) == ["word_choice"]
    assert any("effort is left out" in warning for warning in results_of("out")["warnings"])
