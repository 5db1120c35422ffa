import datetime
import io
import random
from pathlib import Path

import odfdo
import openpyxl
import pytest
import xlwt
from documents import unzipped, zipped
from helpers import write_rows

from essay_scoring.classroom.intake import read_unscored
from essay_scoring.data.corpus import choose_prompts, choose_scale, load_corpus
from essay_scoring.data.formats import read_table
from essay_scoring.data.settings import DataSettings
from essay_scoring.data.splitting import make_splits
from essay_scoring.errors import InputError
from essay_scoring.reading.scale import format_score

WHOLE = [1, 2, 3, 4, 5] * 12


def load(marks, title="score", others=None, **settings):
    rows = [{"essay": f"Essay number {i}.", title: mark} for i, mark in enumerate(marks)]
    write_rows("a.csv", [row | {x: y[i] for x, y in (others or {}).items()} for i, row in enumerate(rows)])
    corpus = load_corpus(data := DataSettings(data_file="a.csv", **settings))
    return corpus, str(choose_scale(corpus, corpus.essays, data))


@pytest.mark.parametrize(
    ("marks", "settings"),
    [
        (["U", "C", "B-", "B", "B+", "A", "A*"], {}),
        (["F", "D", "C"], {}),
        (["A2", "B1", "B1+", "B2"], {}),
        (["Level 2", "Level 3", "Level 10"], {}),
        (["7/20", "14/20", "14.5/20"], {}),
        (["5%", "70%", "100%"], {}),
        (["Fail", "Pass", "Merit"], {"grades": ["Fail", "Pass", "Merit"]}),
    ],
)
def test_marks_keep_their_order_and_spelling(marks, settings):
    corpus, _ = load([*marks * 3, "Absent", "\u2013", "--"], **settings)
    scores = corpus.essays["score"][: len(marks)]
    assert scores == sorted(set(scores)) and [format_score(x, corpus.grades) for x in scores] == marks
    assert corpus.unscored_rows == 3


def test_a_grade_that_nobody_got_keeps_its_place():
    assert load(["a", "C", "C", "A", "A"])[0].grades == ["C", "B", "A"]


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        (["3/5", "4/5", "3-May"], "line 4.*Excel"),
        (["3/20", "4/20", "4/10"], "line 4.*N/20"),
        (["A", "B", "Z"], "line 4.*one of B, A"),
        (["Pass", "Merit"], "line 2.*`grades`"),
    ],
)
def test_marks_that_cannot_be_read(marks, message):
    with pytest.raises(InputError, match=message):
        load(marks)


@pytest.mark.parametrize(
    ("stray", "settings"), [(3.3, {}), (3.3, {"score_range": [1, 5]}), (44, {}), (-9, {}), (2.5, {})]
)
def test_a_stray_mark_is_named_and_changes_no_scale(stray, settings):
    corpus, scale = load([*WHOLE[:7], stray, *WHOLE[7:]], **settings)
    assert scale == "1 to 5 in steps of 1" and len(corpus.essays) == 60
    assert corpus.strays[0].startswith(f"a.csv, line 9: the mark {stray} is left out")


def test_ordinary_marks_have_no_strays():
    rng = random.Random(0)
    for count, top in [(10, 20), (30, 6), (30, 100), (200, 40)] * 15:
        marks = [min(max(round(rng.gauss(0.6, 0.15) * top), 0), top) for _ in range(count)]
        assert not load(marks)[0].strays, marks
    assert not load([*WHOLE, 2.5], score_step=0.5)[0].strays


def test_thirds_and_the_mean_of_two_markers():
    assert load([1, 1.33, 1.667, 2, 2.3333333, 3] * 5)[1] == "1 to 3 in thirds"
    corpus, scale = load(["A", "C", "B"], "Marker 1", {"Marker 2": ["B", "C", ""]})
    assert (corpus.essays["score"][:], scale) == ([2.5, 1, 2], "1 to 3 in steps of 0.5")
    assert format_score(2.5, corpus.grades) == "B/A" and corpus.columns["score"] == "Marker 1 and Marker 2"


def test_a_lettered_overall_grade_is_not_passed_over():
    assert load([1, 2], "Grammar score", {"Overall grade": "AB"})[0].columns["score"] == "Overall grade"
    with pytest.raises(InputError, match="'Grammar score', 'Grade'"):
        load([1, 2], "Grammar score", {"Grade": "AB"})


def test_prompts_on_different_scales_are_not_pooled_and_a_small_one_is_skipped(caplog):
    corpus, _ = load(WHOLE + [4 * x for x in WHOLE] + [1, 2], others={"prompt": "a" * 60 + "b" * 60 + "cc"})
    with pytest.raises(InputError, match="prompt a run from 1 to 5"):
        choose_prompts(corpus, DataSettings(pool_prompts=True))
    assert [split.prompt for split in make_splits(corpus, DataSettings(prompt="all"), 0)] == ["a", "b"]
    assert "Prompt c is skipped" in caplog.text


def test_further_headers_summaries_and_the_question_are_no_essays():
    question = "Say in your own words why the town should or should not keep its pool open all through the winter."
    rows = ["EndDate,Question text,Pupil answer", "End Date,Question text,Tell us", '"{""ImportId"":""a""}",,']
    Path("a.csv").write_text("\n".join([*rows, f"1,{question},Yes.", f"2,{question},No.", "2.5,Class average,"]))
    assert [x.text for x in read_unscored("a.csv", DataSettings(), [None]).submissions] == ["Yes.", "No."]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("mac_roman", "It\u2019s a \u201ccaf\u00e9\u201d idea, and we don\u2019t mind it at all."),
        ("cp1251", "Школьный огород научит детей терпению."),
        ("gbk", "学校的花园会教会我们耐心。我支持这个计划。"),
    ],
)
def test_encodings(encoding, text):
    Path("a.tsv").write_bytes(f"id\tessay\n1\t{text}\n".encode(encoding))
    assert read_table("a.tsv").rows == read_table("a.tsv", encoding).rows == [["1", text]]
    with pytest.raises(InputError, match="line 2: invalid UTF-8"):
        read_table("a.tsv", "utf-8")


def test_a_workbook_reads_as_it_shows():
    sheet = (book := openpyxl.Workbook()).active
    for row in ([], [None, "id", "class", "essay", "score"], [None, 123, "8A", "a", 0.7], [None, 7, None, "b", 0.55]):
        sheet.append(row)
    sheet.merge_cells("C3:C4")
    sheet["B3"].number_format, sheet["E3"].number_format, sheet["E4"].number_format = "000000", "0%", "0.0%"
    book.save(data := io.BytesIO())
    files = unzipped(data.getvalue())
    files["xl/styles.xml"] = files["xl/styles.xml"].replace(b"</fills>", b"<fill/></fills>")
    Path("a.xlsx").write_bytes(zipped(files))
    assert read_table("a.xlsx").rows == [["000123", "8A", "a", "70%"], ["7", "8A", "b", "55%"]]
    sheet["E4"], sheet["E4"].number_format = datetime.date(2026, 5, 3), "d-mmm"
    book.save("a.xlsx")
    with pytest.raises(InputError, match=r"row 4.*Excel"):
        load_corpus(DataSettings(data_file="a.xlsx"))
    sheet["XFD1000000"] = 1
    book.save("a.xlsx")
    with pytest.raises(InputError, match="limit"):
        read_table("a.xlsx")


def test_xls_and_ods():
    rows, old, table = [["essay", "score"], ["NA", 2.5]], xlwt.Workbook(), odfdo.Table("Marks")
    sheet = old.add_sheet("Marks")
    for row, column in ((0, 0), (0, 1), (1, 0), (1, 1)):
        sheet.write(row, column, rows[row][column])
    old.save("a.xls")
    table.set_values(rows)
    (book := odfdo.Document("spreadsheet")).body.clear()
    book.body.append(table)
    book.save("a.ods")
    assert read_table("a.xls").rows == read_table("a.ods").rows == [["NA", "2.5"]]
