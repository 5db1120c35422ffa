from itertools import cycle
from pathlib import Path

import pytest
from documents import WRITERS, zipped
from helpers import FP32, FROZEN, read_rows, sample_rows, write_rows
from transformers import pipeline

from essay_scoring import EssayScorer
from essay_scoring.data.formats import write_table
from essay_scoring.export.onnx_scorer import OnnxScorer
from essay_scoring.marking.copying import near_copies

NAMES = ["Ann Lee", "Bo Ng", "Cy Oz", "Di Po", "Ed Ra", "Flo Su"]


@pytest.fixture
def lettered():
    rows = sample_rows()
    marked = [
        [f"Pupil {i}", row["essay"], "EDCBA"[(int(row["domain1_score"]) - 1) * 5 // 12]]
        for i, row in enumerate(rows[:80])
    ]
    write_table(Path("marked.xlsx"), ["Name", "Essay", "Grade"], marked)
    return [row["essay"] for row in rows[80:]]


def test_a_workbook_a_zip_and_a_class_list_give_a_gradebook(run, lettered):
    def file(number, name, suffix):
        return f"{name}_{number}_assignsubmission_file/essay.{suffix}"

    formats = zip(NAMES, lettered, cycle(WRITERS))
    files = {file(i, name, suffix): WRITERS[suffix](text) for i, (name, text, suffix) in enumerate(formats)}
    files |= {file(5, "Flo Su", "rtf"): WRITERS["rtf"](lettered[9]), file(6, "Gus Ty", "docx"): b"bad"}
    Path("in.zip").write_bytes(zipped(files | {"=stranger.txt": lettered[0]}))
    pupils = enumerate([*NAMES, "Gus Ty", "Hal Uy"])
    write_rows(
        "list.csv",
        [
            {"Identifier": f"Participant {i}", "Full name": x, "Grade": "", "Last modified (grade)": "-"}
            for i, x in pupils
        ],
    )
    run(
        FROZEN,
        FP32,
        "--data_file marked.xlsx --predict_file in.zip --roster_file list.csv --pass_mark c --output_dir out",
    )

    expected = pipeline("essay-scoring", model="out", trust_remote_code=True)(lettered[:5])
    book, scores = read_rows("out/gradebook.csv"), read_rows("out/predictions.csv")
    assert [row["Grade"] for row in book] == [score["predicted_grade"] for score in expected] + [""] * 3
    assert [row | {"Grade": ""} for row in book] == read_rows("list.csv")
    assert len(scores) == 9 and scores[-1]["flags"] == "unread" and "damaged" in scores[-1]["cause"]

    checks = [(row["essay"], row["reason"]) for row in read_rows("out/to_check.csv")]
    assert [(name, reason.split(".")[0]) for name, reason in checks[:2]] == [
        ("Hal Uy", "Missing"),
        ("Gus Ty", "It could not be read"),
    ]
    reasons = dict(checks)
    assert (
        "Doubled" in reasons["Flo Su"]
        and "Unmatched" in reasons["'=stranger.txt"]
        and "=stranger" in reasons["Ann Lee"]
    )
    for name, score in zip(NAMES, expected, strict=False):
        assert ("pass mark" in reasons.get(name, "")) == (score["score_low"] < 3 <= score["score_high"])

    report = Path("out/report.html").read_text()
    assert "<b>Pupil " in report and "from <b>Grade</b>" in report and report.index("these marks") < report.index("QWK")
    tables = EssayScorer.load("out").gradebook(Path("in.zip"), "list.csv", "C")
    assert tables["class_list"]["Grade"].tolist() == [row["Grade"] for row in book]
    run("--predict_file in.zip --pass_mark Z", model="out", error="not one of this scorer's marks")
    run("--predict_file in.zip --roster_file out/gradebook.csv --output_dir out", model="out", error="overwrite")


def test_an_unfit_scorer_s_scores_say_so(run):
    rows = [{"essay": row["essay"], "score": i % 4} for i, row in enumerate(sample_rows())]
    write_rows("a.csv", [*rows[:60], *(row | {"score": ""} for row in rows[60:64])])
    run(FROZEN, "--data_file a.csv --output_dir out")
    assert ["unfit_scorer" in row["flags"] for row in read_rows("out/predictions.csv")] == [True] * 4
    assert sum("not to use" in row["reason"] for row in read_rows("out/to_check.csv")) == 4
    assert "Do not use these marks" in Path("out/report.html").read_text()


def test_a_small_prompt_stops_no_other(run):
    rows = [
        {"prompt": "ab"[i > 27], "essay": x["essay"], "score": x["domain1_score"]}
        for i, x in enumerate(sample_rows()[:30])
    ]
    write_rows("a.csv", rows)
    run(FROZEN, "--data_file a.csv --prompt all --predict_file a.csv --output_dir out")
    assert [row["flags"] == "other_prompt" for row in read_rows("out/predictions.csv")] == [False] * 28 + [True] * 2


def test_onnx_gives_the_grade_and_leaves_out_the_same_passages(run, lettered):
    run(FROZEN, FP32, "--data_file marked.xlsx --output_dir out --export_onnx")
    texts = [f"Name: Ann\n<p>{lettered[0]}</p>", lettered[1] + f" {lettered[1]}"]
    expected = [
        x | {"continuous_score": pytest.approx(x["continuous_score"], abs=1e-3)}
        for x in EssayScorer.load("out").score(texts)
    ]
    assert OnnxScorer("out/onnx").score(texts) == expected and all(
        x["left_out"] and x["predicted_grade"] for x in expected
    )


def test_near_copies():
    texts = [row["essay"] for row in sample_rows()]
    edited = " ".join("changed" if i % 25 == 0 else word for i, word in enumerate(texts[3].upper().split()))
    assert near_copies([*texts, edited, "Yes.", "Yes."]) == {100: 3, 3: 100}
