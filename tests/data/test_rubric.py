from pathlib import Path

import docx
import openpyxl
import pytest
from helpers import close_to, page_client, sample_rows, write_rows

from essay_scoring import EssayScorer, InputError, Recipe, load_essays
from essay_scoring.data.formats.delimited import delimited_bytes
from essay_scoring.data.rubric import Rubric
from essay_scoring.data.rubric_files import built_in_rubrics, read_rubric
from essay_scoring.data.rubric_sheet import as_text, rubric_sheet, typed_rubric
from essay_scoring.reading.scale import ScoreScale


def rubric_of(text):
    Path("rubric.csv").write_text(text)
    return read_rubric("rubric.csv")


@pytest.mark.parametrize(
    "sheet",
    [
        "Criterion,1,2,3\nIdeas,low,middle,high\n",
        "Criterion,3 - Strong,2 - Fair,1 - Weak\nIdeas,high,middle,low\nTotal,,,\n",
        "Criterion,Level 7 (1),Level 8 (2),Level 9 (3)\nIdeas,low,middle,high\n",
        "Year 9 letters,,,\n,,,\nCriteria,1,2,3\nIdeas,low,middle,high\n",
        "Criterion,A,B,C\nIdeas,high,middle,low\n",
    ],
)
def test_levels_are_read_in_either_order(sheet):
    (criterion,) = rubric_of(sheet).criteria
    assert [(level.mark, level.descriptor) for level in criterion.levels] == [(1, "low"), (2, "middle"), (3, "high")]


def test_bands_share_a_descriptor_and_a_criterion_may_be_out_of_less():
    rubric = rubric_of("Criterion,1-2,3-4,5-6\nIdeas,low,middle,high\nSpelling,poor,good,\n")
    ideas, spelling = rubric.criteria
    assert rubric.scale == ScoreScale(2, 10, 1)
    assert (ideas.level_at(3).descriptor, ideas.level_above(3).descriptor) == ("middle", "high")
    assert spelling.level_above(3) is None
    with pytest.raises(InputError, match="no mark for Spelling, which takes 1 to 4"):
        rubric.parse(["6", "5"])


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("Criterion,1,2,2\nIdeas,a,b,c\n", "line 2: each level needs marks of its own"),
        ("Criterion,1,2,3\nIdeas,a,,\n", "line 2: Ideas needs descriptors"),
        ("Criterion,Good,Fair,Poor,Standard\nIdeas,a,b,c,d\n", r"'Standard \(3\)'. If that column is no level"),
        ("Criterion,3rd grade,4th grade\nIdeas,a,b\n", "which mark each level is worth"),
        ("Criterion,1,2\nIdeas (60%),a,b\nSpelling,a,b\n", "as their weight, and not Spelling"),
        ("Criterion,1,2\nIdeas,a,b\nideas,a,b\n", "a name of its own"),
        ("Criterion,Weight,1,2\nIdeas,2 or 3,a,b\n", "line 2: write the weight of Ideas as"),
        ("Criterion,Red,Blue\nIdeas,a,b\n", "which mark each level is worth"),
    ],
)
def test_a_rubric_that_is_in_doubt_is_refused(sheet, message):
    with pytest.raises(InputError, match=message):
        rubric_of(sheet)


@pytest.mark.parametrize("name", built_in_rubrics())
def test_a_rubric_survives_being_stored_typed_and_pasted(name):
    rubric = read_rubric(name)
    pasted = "\n".join(map("\t".join, rubric_sheet(rubric)))
    assert Rubric.from_record(rubric.record()) == typed_rubric(as_text(rubric)) == typed_rubric(pasted) == rubric


def downloaded_and_read(rubric):
    Path("again.csv").write_bytes(delimited_bytes(rubric_sheet(rubric), ","))
    return read_rubric("again.csv")


def marks_of(rubric):
    return [{level.descriptor: level.mark for level in criterion.levels} for criterion in rubric.criteria]


@pytest.mark.parametrize(
    ("sheet", "totals"),
    [
        ("Criterion,Weight (%),1,2\nIdeas,80,a,b\nStyle,20,a,b\n", [90, 60, 100]),
        ("Criterion,1,2,Weighting\nIdeas,a,b,0.8\nStyle,a,b,0.2\n", [90, 60, 100]),
        ("Criterion,1,2\nIdeas (80%),a,b\nStyle - 20%,a,b\n", [90, 60, 100]),
        ("Criterion,Weight,1,2\nIdeas,3,a,b\nStyle,1,a,b\n", [7, 5, 8]),
        ("Criterion,1,2\nIdeas x3,a,b\nStyle,a,b\n", [7, 5, 8]),
        ("Criterion,1,2,Points possible\nIdeas,a,b,20\nStyle,a,b,10\nTotal,,,30\n", [25, 20, 30]),
        ("Criterion,1,2,Score\nIdeas,a,b,__/2\nStyle,a,b,__/2\n", [3, 3, 4]),
        ("Criterion,1,2,Score\nIdeas,a,b,\nStyle,a,b,\n", [3, 3, 4]),
    ],
)
def test_weights_count(sheet, totals):
    rubric = rubric_of(sheet)
    rows = [{"essay": "An essay.", "Ideas": ideas, "Style": style} for ideas, style in ((2, 1), (1, 2), (2, 2))]
    assert load_essays(rows, rubric_file="rubric.csv")["score"][:] == totals
    assert (
        rubric.scale.score_max == totals[-1] and downloaded_and_read(rubric) == typed_rubric(as_text(rubric)) == rubric
    )


@pytest.mark.parametrize(
    ("sheet", "marks"),
    [
        ("Criterion,0,5,8\nIdeas,low,middle,high\n", (0, 5, 8)),
        ("Criterion,1st,2nd,3rd\nIdeas,high,middle,low\n", (1, 2, 3)),
        ("Criterion,2:2,2:1,1st\nIdeas,low,middle,high\n", (1, 2, 3)),
        ("Criterion,Good,Fair,Poor,Teacher's notes\nIdeas,high,middle,low,Look for a plan\n", (1, 2, 3)),
        ("Criterion,Good,Fair,Needs work\nIdeas,high,middle,low\n", (1, 2, 3)),
        ("Criterion,Excellent,Good,Fair,Poor\nIdeas,high,middle,low,\n", (2, 3, 4)),
    ],
)
def test_levels_as_teachers_have_them(sheet, marks):
    rubric = rubric_of(sheet)
    assert (
        marks_of(rubric)
        == marks_of(downloaded_and_read(rubric))
        == [dict(zip(("low", "middle", "high"), marks, strict=True))]
    )


def test_points_in_the_cells_count_and_only_a_level_s_points_are_a_mark():
    rubric = rubric_of("Criterion,Good,Poor\nIdeas,Clear (10 points),Vague (4 points)\nStyle,3 pts Neat,0 pts Messy\n")
    assert [criterion.marks for criterion in rubric.criteria] == [[4, 10], [0, 3]]
    with pytest.raises(InputError, match="no mark for Ideas, which takes 0, 5 or 8"):
        rubric_of("Criterion,0,5,8\nIdeas,a,b,c\n").parse(["6"])


def test_the_exports_of_canvas_and_classroom_and_a_table_in_word():
    expected = [{"weak": 0, "sound": 6, "strong": 10}, {"rough": 1, "neat": 2}]
    header = (
        "Rubric Name,Criteria Name,Criteria Description,Criteria Enable Range"
        + ",Rating Name,Rating Description,Rating Points" * 3
    )
    canvas = rubric_of(
        f"{header}\nR,Ideas,Why,false,A,strong,10,B,sound,6,C,weak,0\nR,Style,,false,A,neat,2,B,rough,1\n"
    )
    assert marks_of(canvas) == expected and canvas.criteria[0].notes == "Why" and downloaded_and_read(canvas) == canvas
    assert rubric_of(f"{header}\nR,Ideas,,true,A,strong,5,B,weak,2\n").criteria[0].marks == [2, 3, 4, 5]

    book = openpyxl.Workbook()
    ideas = [["Ideas"], ["Why"], [None, 10, 6, 0], [None, "A", "B", "C"], [None, "strong", "sound", "weak"]]
    for row in [["Do not edit"], ["v1.0-s"], *ideas, ["Style"], [], [None, 1, 2], [], [None, "rough", "neat"]]:
        book.active.append(row)
    book.save("classroom.xlsx")
    assert marks_of(read_rubric("classroom.xlsx")) == expected

    document = docx.Document()
    document.add_paragraph("How your essay is marked")
    document.save("prose.docx")
    rows = [
        ["", "High\n10 points", "6", "2", "1", "0"],
        ["Ideas", "strong", "sound", "", "", "weak"],
        ["Style", "", "", "neat", "rough", ""],
    ]
    table = document.add_table(3, 6)
    for row, cells in enumerate(rows):
        for column, text in enumerate(cells):
            table.cell(row, column).text = text
    document.save("table.docx")
    assert marks_of(read_rubric("table.docx")) == expected
    with pytest.raises(InputError, match=r"prose.docx has 0 tables.*paste"):
        read_rubric("prose.docx")


AWKWARD = 'Criterion,1,2,Notes\nIdeas,"- on topic\n- tidy",+ for | against,=see the plan\n'


def test_a_rubric_keeps_its_text_when_it_is_downloaded_or_retyped():
    rubric = rubric_of(AWKWARD)
    assert marks_of(rubric) == [{"- on topic\n- tidy": 1, "+ for | against": 2}]
    assert downloaded_and_read(rubric) == typed_rubric(as_text(rubric)) == rubric


def test_the_page_shows_the_rubric_as_read_and_keeps_it_through_a_change_of_title(small_encoder):
    client = page_client(".", Recipe.frozen(encoder=small_encoder))
    sheet = b"name,essay,Ideas,Style\nAnn,An essay.,2,\nBo,Another one.,1,2\n"
    rubric = AWKWARD.replace("Ideas", "Ideas x3").replace("- tidy", "-  tidy\t!") + "Style,a,b,\n"
    shown = client.post(
        "/assignments", files=[("files", ("a.csv", sheet)), ("rubric_file", ("r.csv", rubric.encode()))]
    )
    assert "6 of 8" in shown.text and "=see the plan" in shown.text and "A criterion is blank on line 2" in shown.text
    address = shown.url.path.removesuffix("/check")
    before = client.get(f"{address}/rubric.csv").content
    typed = as_text(rubric_of(rubric)).replace("\n", "\r\n")
    client.post(f"{address}/settings", data={"title": "New", "rubric_text": typed}).raise_for_status()
    assert client.get(f"{address}/rubric.csv").content == before


def test_a_scorer_gives_only_marks_that_a_weighted_rubric_has(small_encoder, caplog):
    rubric = rubric_of("Criterion,0,5,8\nIdeas (70%),a,b,c\nStyle (30%),a,b,c\n")
    rows = [
        {
            "essay": x["essay"],
            "Ideas": (0, 5, 8)[int(x["domain1_score"]) // 5],
            "Style": 5 + 3 * (len(x["essay"]) > 700),
        }
        for x in sample_rows()[:30]
    ]
    rows[3]["Style"] = ""
    write_rows("marks.csv", rows)
    scorer = EssayScorer.train("marks.csv", Recipe.frozen(encoder=small_encoder), rubric_file="rubric.csv")
    assert "a criterion is blank on line 5" in caplog.text
    scorer.save("saved")
    scores = EssayScorer.load("saved").score(texts := [row["essay"] for row in sample_rows()[30:50]])
    assert scores == close_to(scorer.score(texts)) and len({x["predicted_score"] for x in scores}) > 1
    for score in scores:
        ideas, style = (score[f"predicted_{criterion.name}"] for criterion in rubric.criteria)
        assert {ideas, style} <= {0, 5, 8} and score["predicted_score"] == pytest.approx((70 * ideas + 30 * style) / 8)
