"""A rubric, markers, comments and an earlier scorer, through the script and the library."""

import itertools
import random
from pathlib import Path
from statistics import fmean

import pytest
from helpers import FROZEN, read_rows, sample_rows, write_rows

from essay_scoring import EssayScorer, Recipe
from essay_scoring.reading.scale import Part, adding_up
from essay_scoring.training.export.onnx_scorer import OnnxScorer

CRITERIA = ["Ideas", "Organisation", "Accuracy"]
ROWS = sample_rows()


def by_rubric(number, is_marked=True):
    total = max(int(ROWS[number]["domain1_score"]), 3)
    marks = {title: (total + place) // 3 if is_marked else "" for place, title in enumerate(CRITERIA)}
    return {"name": f"Pupil {number}", "essay": ROWS[number]["essay"], **marks}


def test_criteria_are_moved_least_to_reach_their_sum():
    parts = [Part([1, 2, 3, 4])] * 3
    assert adding_up(8, [2.4, 2.3, 2.1], parts) == (8, [3, 3, 2])
    assert adding_up(12, [0.0, 9.0, 2.0], parts) == (12, [4, 4, 4])
    assert adding_up(6.5, [2, 2, 2], parts) == (7, [3, 2, 2])


def test_weighted_and_uneven_criteria_add_up_as_a_search_finds():
    parts, rng = [Part([0, 5, 8, 10], 2), Part([1, 2, 3], 7.5), Part([0, 1], 3)], random.Random(0)
    ways = list(itertools.product(*(part.marks for part in parts)))
    for _ in range(50):
        total, estimates = rng.uniform(7, 46), [rng.uniform(x.marks[0], x.marks[-1]) for x in parts]

        def faults(way, total=total, estimates=estimates):
            made = sum(part.weight * mark for part, mark in zip(parts, way, strict=True))
            each = zip(parts, way, estimates, strict=True)
            return abs(made - total), sum(x.weight * (a - b) ** 2 / (x.marks[-1] - x.marks[0]) for x, a, b in each)

        assert adding_up(total, estimates, parts)[1] == list(min(ways, key=faults))


def test_with_a_rubric_every_mark_is_the_sum_of_its_criteria(run):
    write_rows("a.csv", [by_rubric(number, number < 30) for number in range(60)])
    run(FROZEN, "--data_file a.csv --rubric_file argument --output_dir out --export_onnx --feedback --title Letters")
    book = read_rows("out/gradebook.csv")
    assert [int(row["mark"]) for row in book] == [sum(int(row[title]) for title in CRITERIA) for row in book]
    assert len(list(Path("out/feedback").iterdir())) == 60 and "weakest first" in Path("out/class.html").read_text()

    texts = [row["essay"] for row in ROWS[60:]]
    for scores in (EssayScorer.load("out").score(texts), OnnxScorer("out/onnx").score(texts)):
        sums = [sum(score[f"predicted_{title.lower()}"] for title in CRITERIA) for score in scores]
        assert sums == [score["predicted_score"] for score in scores] and len(set(sums)) > 2


def test_a_mark_that_does_not_fit_the_rubric_is_named(run):
    write_rows("a.csv", [by_rubric(number) | ({"Ideas": 5} if number == 3 else {}) for number in range(12)])
    assert "line 5" in run(FROZEN, "--data_file a.csv --rubric_file argument", error="no mark for Ideas")


def test_a_total_that_is_not_the_sum_is_named(run, caplog):
    write_rows("a.csv", [by_rubric(number) | {"total": 18 if number == 3 else ""} for number in range(12)])
    run(FROZEN, "--data_file a.csv --rubric_file argument")
    assert "'total' is not the sum of the criteria on line 5" in caplog.text


def test_a_harsh_marker_is_named_and_adjusted_only_when_asked(run):
    def row(number, marker):
        mark = int(ROWS[number]["domain1_score"]) + (0 if marker == "Harsh" else 4)
        return {"name": f"Pupil {number}", "essay": ROWS[number]["essay"], "by": marker, "mark": mark if marker else ""}

    rows = [row(number, ("Harsh", "Fair", "Just", "")[number % 4]) for number in range(60)]
    rows += [row(number, marker) for number in range(60, 68) for marker in ("Harsh", "Fair", "Just")]
    write_rows("a.csv", rows)
    flags = FROZEN, "--data_file a.csv --marker_column by --score_range 0 16 --output_dir out"

    run(*flags)
    markers = {row["marker"]: row for row in read_rows("out/markers.csv")}
    assert markers["Harsh"]["verdict"] == "harsh" and float(markers["Harsh"]["severity"]) == pytest.approx(4, abs=0.5)
    assert {row["essay"] for row in read_rows("out/to_discuss.csv")} == {f"Pupil {number}" for number in range(60, 68)}
    marks = {row["essay"]: int(row["mark"]) for row in read_rows("out/gradebook.csv")}
    assert len(marks) == 68 and marks["Pupil 0"] == rows[0]["mark"]
    assert marks["Pupil 60"] == rows[60]["mark"] + 3  # the mean is 2 2/3 above

    run(*flags, "--adjust_markers")
    adjusted = {row["essay"]: int(row["mark"]) for row in read_rows("out/gradebook.csv")}
    assert [adjusted[f"Pupil {number}"] - marks[f"Pupil {number}"] for number in range(4)] == [4, 0, 0, 0]


def test_comments_reach_the_sheets_the_offers_and_the_feedback_column(run, saved, small_encoder):
    shared = "My grandmother lives far away and we talk on the computer."
    write_rows("a.csv", [{"name": f"Pupil {i}", "essay": f"{ROWS[i]['essay']} {shared}"} for i in range(8)])
    write_rows("list.csv", [{"Name": f"Pupil {i}", "Grade": "", "Comments": "Mine" * (i == 2)} for i in range(8)])
    written = {"essay": "pupil  0", "where": "", "passage": shared, "comment": "=Good.", "kind": "praise", "use": ""}
    flags = "--predict_file a.csv --output_dir out --feedback --comments_file c.csv --passage_encoder", small_encoder
    flags += ("--roster_file list.csv --feedback_column Comments",)

    write_rows("c.csv", [written | {"passage": "not in it"}])
    run(*flags, model=saved, error="c.csv, line 2: The essay does not have the words")
    write_rows("c.csv", [written])
    run(*flags, model=saved)
    offers = read_rows("out/comment_offers.csv")
    assert len(offers) == 7 and all(row["passage"].endswith(shared) for row in offers)
    assert Path("out/feedback.html").read_text().count("<p>=Good.") == 1

    write_rows("c.csv", [written, *(row | {"use": "yes"} if row["essay"] == "Pupil 1" else row for row in offers)])
    run(*flags, model=saved)
    cells = [row["Comments"] for row in read_rows("out/gradebook.csv")]
    assert [cell.startswith("Strength: =Good.") for cell in cells[:4]] == [True, True, False, False]
    assert cells[2] == "Mine"


def test_an_earlier_scorer_is_a_prior_that_yields(small_encoder):
    recipe = Recipe.frozen(encoder=small_encoder, precision="fp32", damaged_copies=False)
    marked = [{"essay": row["essay"], "score": int(row["domain1_score"])} for row in ROWS]
    unmarked = [row["essay"] for row in ROWS[80:]]
    scale = {"score_range": [0, 24]}
    EssayScorer.train(marked[:40], recipe, **scale).save("alike")
    EssayScorer.train([row | {"score": row["score"] + 10} for row in marked[:40]], recipe, **scale).save("generous")

    def mean_score(start, rows):
        scorer = EssayScorer.train(rows, recipe.but(encoder=start), unmarked, **scale)
        return fmean(score["continuous_score"] for score in scorer.score(unmarked))

    a_little_high = [row | {"score": row["score"] + 2} for row in marked[40:46]]
    assert mean_score("alike", a_little_high) < mean_score(small_encoder, a_little_high) - 0.2
    assert mean_score("generous", marked[40:46]) == pytest.approx(mean_score(small_encoder, marked[40:46]), abs=0.3)
