import datetime
import json
import zipfile
from pathlib import Path

import datasets
import docx
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from helpers import FROZEN, close_to, predictions_of, results_of, sample_rows, write_rows

from essay_scoring.data import content
from essay_scoring.data.corpus import load_corpus
from essay_scoring.data.formats import read_table
from essay_scoring.data.settings import DataSettings
from essay_scoring.errors import InputError

HEADER = ["id", "essay", "score"]
VALUES = [[1, "NA", 2.0], [2, 'She said "no";\nleft\tthe café\u2028now', 3.5], [3, "null", None]]
CELLS = [["1", "NA", "2"], ["2", VALUES[1][1], "3.5"], ["3", "null", ""]]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in VALUES]


def write_book(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


def write_json_lines(path, records):
    Path(path).write_text("\r\n\r\n".join(json.dumps(row, ensure_ascii=False) for row in records), "utf-8-sig")


WRITERS = {
    "a.xlsx": lambda path, records: write_book(path, Sheet=[list(records[0]), *(list(r.values()) for r in records)]),
    "a.jsonl": write_json_lines,
    "a.JSON": lambda path, records: Path(path).write_text(json.dumps(records, indent=2)),
    "a.parquet": lambda path, records: pq.write_table(pa.Table.from_pylist(records), path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_cells(name):
    WRITERS[name](name, RECORDS)
    table = read_table(name)
    assert (table.columns, table.rows) == (HEADER, CELLS)


@pytest.mark.parametrize("name", WRITERS)
def test_a_cut_off_file_is_named(name):
    WRITERS[name](name, RECORDS)
    Path(name).write_bytes(Path(name).read_bytes()[:-20])
    with pytest.raises(InputError, match=f"{name}.*(cut off|invalid JSON)"):
        read_table(name)


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet"])
def test_a_small_file_that_unpacks_past_the_limit(name, monkeypatch):
    WRITERS[name](name, [{"essay": "word " * 1000}] * 100)
    monkeypatch.setattr(content, "MAX_FILE_BYTES", 100_000)
    assert Path(name).stat().st_size < 20_000
    with pytest.raises(InputError, match="unpacks to"):
        read_table(name)


def test_a_workbook_as_people_keep_one():
    marks = [[None, "Year 8"], [None, "Marked", datetime.date(2024, 5, 1)], [], [None, *HEADER], [None, *VALUES[0]], []]
    write_book("a.xlsx", Notes=[["Read the second sheet."]], Marks=[*marks, [None, 2, "a_x000D_\nb"]], Empty=[])
    table = read_table("a.xlsx")
    assert (table.columns, table.rows) == (HEADER, [CELLS[0], ["2", "a\r\nb", ""]])
    assert table.where(1) == "a.xlsx#Marks, row 7"


def test_two_sheets_of_essays_need_a_choice():
    write_book("a.xlsx", Marked=[HEADER, VALUES[0]], New=[HEADER, VALUES[2]])
    with pytest.raises(InputError, match=r"'Marked', 'New'.*a\.xlsx#Marked"):
        read_table("a.xlsx")
    with pytest.raises(InputError, match="no sheet 'Old'"):
        read_table("a.xlsx#Old")
    new, marked = read_table("a.xlsx#new"), read_table("a.xlsx#Marked")
    assert new.rows == CELLS[2:] and new.sha256 != marked.sha256


def test_several_sheets_are_stacked_and_none_is_dropped_unsaid(caplog):
    first, second = [["Name", "Essay"], ["Ann", "a"]], [["essay", "Set", "name"], ["b", 2, "Bo"]]
    write_book("a.xlsx", A=first, B=second, C=[["Cy", "c"], ["Di", "d"]])
    table = read_table("a.xlsx#A#B")
    assert (table.columns, table.rows) == (["Name", "Essay", "Set"], [["Ann", "a", ""], ["Bo", "b", "2"]])
    assert table.where(1) == "a.xlsx, row 2 of B" and [item.what for item in table.left_out] == ["C"]
    write_book("a.xlsx", A=first, C=[["Cy", "c"], ["Di", "d"]])
    assert len(read_table("a.xlsx").rows) == 1 and "and not 'C'" in caplog.text


def test_a_workbook_that_understates_its_size_loses_no_row():
    book = openpyxl.Workbook()
    for row in (HEADER, *VALUES):
        book.active.append(row)
    book.save("whole.xlsx")
    with zipfile.ZipFile("whole.xlsx") as whole, zipfile.ZipFile("a.xlsx", "w") as changed:
        assert b'ref="A1:C4"' in whole.read("xl/worksheets/sheet1.xml")
        for name in whole.namelist():
            changed.writestr(name, whole.read(name).replace(b'ref="A1:C4"', b'ref="A1:B2"'))
    assert read_table("a.xlsx").rows == CELLS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"essay": "a"}\n\n{"essay": }', "line 3: invalid JSON"),
        ('{"essay": "a"}\n"b"', "line 2: expected an object"),
        ('{"essay": "a", "essay": "b"}', "line 1: .*a key occurs twice"),
        ('{"essay": "a\\ud83d"}', "line 1: .*half of a character"),
        ("", "no essays"),
    ],
)
def test_bad_json_lines(text, message):
    Path("a.jsonl").write_text(text)
    with pytest.raises(InputError, match=f"a.jsonl.*{message}"):
        read_table("a.jsonl")


def test_class_labels_and_float32_mean_what_they_show():
    features = datasets.Features({"score": datasets.ClassLabel(names=["1", "10", "2"]), "x": datasets.Value("float32")})
    datasets.Dataset.from_dict({"score": [2, 1, -1], "x": [3.1, 1, 2]}, features).to_parquet("a.parquet")
    assert read_table("a.parquet").rows == [["2", "3.1"], ["10", "1"], ["", "2"]]


def test_a_folder_of_documents():
    Path("in/8b").mkdir(parents=True)
    Path("in/essay10.TXT").write_bytes("café\r\nnoir".encode("cp1252"))
    Path("in/8b/z.txt").write_bytes("NA".encode("utf-16"))
    for clutter in ("~$essay2.docx", ".DS_Store"):
        Path("in", clutter).write_bytes(b"\0")
    document = docx.Document()
    paragraph = document.add_paragraph("It was ")
    for change in (
        "<w:del {}><w:r><w:delText>bad</w:delText></w:r></w:del>",
        "<w:ins {}><w:r><w:t>good</w:t></w:r></w:ins>",
    ):
        paragraph._p.append(parse_xml(change.format(nsdecls("w"))))
    paragraph.add_run("hidden padding").font.hidden = True
    document.add_table(1, 1).cell(0, 0).text = "In a table."
    document.save("in/essay2.docx")

    table = read_table("in")
    assert table.columns == ["file", "folder", "essay"]
    assert table.rows == [
        ["8b/z.txt", "8b", "NA"],
        ["essay2.docx", "", "It was good\nIn a table."],
        ["essay10.TXT", "", "café\nnoir"],
    ]


def test_every_source_trains_the_same_model(run):
    records = [{"essay": row["essay"], "score": int(row["domain1_score"])} for row in sample_rows()[:40]]
    records[0]["essay"] = "NA"
    Path("csv-set").mkdir()
    Path("parquet-set").mkdir()
    write_rows("csv-set/train.csv", records)
    WRITERS["a.parquet"]("parquet-set/train.parquet", records)
    WRITERS["a.xlsx"]("a.xlsx", records)
    datasets.Dataset.from_list(records).save_to_disk("saved-set")
    expected = load_corpus(DataSettings(data_file="csv-set/train.csv")).essays.remove_columns("where").to_list()
    assert [row["text"] for row in expected] == [row["essay"] for row in records]
    for name in ("csv-set", "parquet-set", "saved-set"):
        assert load_corpus(DataSettings(dataset_name=name)).essays.remove_columns("where").to_list() == expected
    run(FROZEN, "--dataset_name csv-set --output_dir first --fold 0")
    run(FROZEN, "--data_file a.xlsx --output_dir second --fold 0")
    assert predictions_of("first") == close_to(predictions_of("second"))


def test_a_data_sets_own_splits_are_kept(run, own_split, caplog):
    Path("set").mkdir()
    for name in ("train", "validation", "test"):
        Path(f"{name}.csv").rename(f"set/{name}.csv")
    run(FROZEN, "--dataset_name set --output_dir out")
    assert results_of("out")["split"]["essays"] == {"train": 65, "validation": 18, "test": 17}
    run(FROZEN, "--dataset_name set --fold all", error="comes with its own split")
    run(FROZEN, "--dataset_name set --predict_file set/test.csv --predictions_file set/train.csv", error="inside the")
    write_rows("set/test.csv", [{"id": "x", "essay": "Unmarked."}])
    assert set(load_corpus(DataSettings(dataset_name="set")).checksums) == {"train", "validation"}
    assert "scores are withheld" in caplog.text
    Path("empty").mkdir()
    run(FROZEN, "--dataset_name empty", error="Cannot load the data set empty")
