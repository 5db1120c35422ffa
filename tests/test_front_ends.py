"""The script, the API, the page and the service give the same marks, flags and checks for the same class."""

import shutil
from pathlib import Path

import pytest
from helpers import (
    FP32,
    FROZEN,
    close_to,
    downloaded_rows,
    page_client,
    pipeline_fields,
    read_rows,
    sample_rows,
    wait_until_idle,
    write_rows,
)

from essay_scoring import EssayScorer, Recipe

MARKED = 25


@pytest.fixture
def pupils():
    """A class with a copy, a doubled essay, a blank, a one-word answer and a name block."""
    rows = sample_rows()[:40]
    essays = [row["essay"] for row in rows]
    essays[30:35] = essays[3], f"{essays[31]} {essays[31]}", "", "Good.", f"Name: Ann\nClass: 8B\n{essays[34]}"
    marks = [row["domain1_score"] if number < MARKED else "" for number, row in enumerate(rows)]
    pupils = [{"name": f"Pupil {i}", "essay": essay, "mark": marks[i]} for i, essay in enumerate(essays)]
    write_rows("class.csv", pupils)
    write_rows("unmarked.csv", [{"name": pupil["name"], "essay": pupil["essay"]} for pupil in pupils])
    return pupils


def on_the_page(client, file, columns, **form):
    files = {"files": (file, Path(file).read_bytes())}
    address = client.post("/assignments", data={"pass_mark": "7", **form}, files=files).url.path.removesuffix("/check")
    client.post(f"{address}/check", data=columns).raise_for_status()
    wait_until_idle(client, address)
    rows = downloaded_rows(client, address)
    marks = {row["essay"]: row["mark"] for row in rows if row["marked_by"] != "teacher"}
    return marks, {row["essay"]: row["to_check"] for row in rows if row["to_check"]}


def from_the_script(folder):
    scores = read_rows(f"{folder}/predictions.csv")
    marks, flags = ({row["name"]: row[column] for row in scores} for column in ("predicted_score", "flags"))
    return marks, flags, {row["essay"]: row["reason"] for row in read_rows(f"{folder}/to_check.csv")}


def test_all_four_agree(run, pupils, small_encoder):
    recipe = Recipe.frozen(encoder=small_encoder, precision="fp32")
    Path("school").mkdir()
    client = page_client("school", recipe)
    names, texts = ([pupil[column] for pupil in pupils] for column in ("name", "essay"))

    # Each learns from the teacher's marks.
    run(FROZEN, FP32, "--data_file class.csv --score_range 2 12 --pass_mark 7 --output_dir trained")
    marks, flags, checks = from_the_script("trained")
    assert len(set(marks.values())) > 3 and "Pupil 3." in checks["Pupil 30"]
    assert {"empty", "repetitive", "too_short"} <= set(";".join(flags.values()).split(";"))
    assert on_the_page(client, "class.csv", {"name": 0, "text": 1, "score": 2}, marks="2 to 12") == (marks, checks)
    scores = EssayScorer.train("class.csv", recipe, score_range=(2, 12)).score(texts)
    assert [str(score["predicted_score"] or "") for score in scores[MARKED:]] == list(marks.values())
    assert [";".join(score["flags"]) for score in scores[MARKED:]] == list(flags.values())

    # Each scores the whole class with the saved scorer.
    shutil.copytree("trained", "school/year8")
    run("--predict_file unmarked.csv --pass_mark 7 --output_dir scored", model="trained")
    marks, flags, checks = from_the_script("scored")
    assert on_the_page(client, "unmarked.csv", {"name": 0, "text": 1}, scorer="year8") == (marks, checks)
    tables = EssayScorer.load("trained").gradebook(Path("unmarked.csv"), pass_mark=7)
    assert list(tables["class_list"]["mark"]) == [marks[name] for name in names]
    assert list(tables["scores"]["flags"]) == [flags[name] for name in names]
    assert list(zip(tables["to_check"]["essay"], tables["to_check"]["reason"], strict=True)) == list(checks.items())
    served = client.post("/v1/scorers/year8/score", json={"essays": texts}).json()["scores"]
    assert pipeline_fields(served) == close_to(scores)
