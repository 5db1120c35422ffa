from itertools import cycle
from pathlib import Path

import pytest
from documents import WRITERS, zipped
from helpers import FP32, FROZEN, SAMPLE, close_to, contents_of, read_rows, sample_rows, write_rows
from transformers import pipeline

from essay_scoring import EssayScorer
from essay_scoring.data.formats import write_table
from essay_scoring.training.export.onnx_scorer import OnnxScorer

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
    assert "Doubled" in reasons["Flo Su"] and "Unmatched" in reasons["'=stranger"] and "=stranger" in reasons["Ann Lee"]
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
    expected = EssayScorer.load("out").score(texts)
    assert OnnxScorer("out/onnx").score(texts) == close_to(expected)
    assert all(x["left_out"] and x["predicted_grade"] for x in expected)


def test_the_script_asks_before_the_long_work_and_takes_answers(run, saved):
    texts = [row["essay"] for row in sample_rows()[:3]]
    Path("in.zip").write_bytes(zipped({"Ann Lee.txt": texts[0], "Ann Lee (1).txt": "Sorry!", "Bo Ngg.txt": texts[1]}))
    write_rows("list.csv", [{"Name": name, "Mark (out of 24)": ""} for name in NAMES[:2]])
    flags = "--predict_file in.zip --roster_file list.csv --output_dir out"
    run(FROZEN, flags, "--data_file", SAMPLE, error="--convert_marks")
    assert not Path("out").exists()

    run(flags, "--convert_marks proportion", model=saved)
    expected = [str(2 * score["predicted_score"]) for score in EssayScorer.load(saved).score(texts[:2])]
    assert [row["Mark (out of 24)"] for row in read_rows("out/gradebook.csv")] == [expected[0], ""]
    assert [row["flags"] == "set_aside" for row in read_rows("out/predictions.csv")] == [True, False, False]
    to_check = read_rows("out/to_check.csv")
    write_rows("answers.csv", [row | {"answer": "Bo Ng" if "Unmatched" in row["reason"] else ""} for row in to_check])
    run(flags, "--convert_marks proportion --answers_file answers.csv", model=saved)
    assert [row["Mark (out of 24)"] for row in read_rows("out/gradebook.csv")] == expected


def test_a_sheet_that_is_open_in_excel_costs_no_other_file(run, monkeypatch):
    rows = [{"name": f"P{i}", "essay": x["essay"], "mark": x["domain1_score"]} for i, x in enumerate(sample_rows())]
    write_rows("list.csv", [{"name": row["name"]} for row in rows[:20]])
    flags = "--data_file a.csv --roster_file list.csv --score_range 2 12 --output_dir out"
    write_rows("a.csv", [*rows[:15], *(row | {"mark": ""} for row in rows[15:20])])
    run(FROZEN, flags)
    write_rows("a.csv", [*rows[:16], *(row | {"mark": ""} for row in rows[16:20])])
    before, replace = contents_of("out"), Path.replace

    for locked in ("gradebook.csv", "test_predictions.csv"):

        def as_on_windows(path, target, locked=locked):
            if locked in (path.name, Path(target).name) and path.parent.name != ".partial":
                raise PermissionError(13, "The file is being used by another process")
            return replace(path, target)

        monkeypatch.setattr(Path, "replace", as_on_windows)
        run(FROZEN, flags, error=f"{locked} is open in another program")
        assert contents_of("out") == before


def test_the_script_says_which_marks_a_new_one_moved(run, caplog):
    rows = [{"name": f"P{i}", "essay": x["essay"], "mark": x["domain1_score"]} for i, x in enumerate(sample_rows())]
    marks = []
    for extra in ("", "2"):
        write_rows("a.csv", [*rows[:8], rows[8] | {"mark": extra}, *(row | {"mark": ""} for row in rows[9:24])])
        run(FROZEN, "--data_file a.csv --score_range 2 12 --output_dir out")
        marks.append({row["name"]: row["predicted_score"] for row in read_rows("out/predictions.csv")})
    moves = [f"{name} from {marks[0][name]} to {mark}" for name, mark in marks[1].items() if mark != marks[0][name]]
    assert f"{len(moves)} marks have moved since the last run: {', '.join(moves)}." in caplog.text
