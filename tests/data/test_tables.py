import csv
import io
import random
import zipfile
from pathlib import Path

import pytest

from essay_scoring.data import content
from essay_scoring.data.cells import parse_number
from essay_scoring.data.formats import read_table
from essay_scoring.errors import InputError

HEADER = ["id", "essay", "score"]
ROWS = [["1", "NA", "2"], ["2", 'She said "no", then;\nleft\tthe café\u2026', "3"], ["3", "null", "1"]]


def as_csv(rows, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    return text.getvalue()


def read(content, name="essays.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(Path(name))


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("above", [[], [["Year 8 essays"], []], [["Year 8 essays", "", ""], ["", "", ""]]])
def test_files_as_people_save_them(delimiter, encoding, above):
    table = read(as_csv([*above, HEADER, ROWS[0], [], *ROWS[1:], ["", "", ""]], delimiter=delimiter).encode(encoding))
    assert (table.columns, table.rows) == (HEADER, ROWS)


def test_whatever_the_csv_module_writes_is_read_back():
    rng = random.Random(0)
    for _ in range(300):
        essays = ["".join(rng.choices(["word", " ", ",", ";", '"', "\n", "\t", "|"], k=8)) for _ in range(3)]
        rows = [[str(i), f"x{essay}", "2"] for i, essay in enumerate(essays)]
        assert read(as_csv([HEADER, *rows], delimiter=rng.choice(",;\t"))).rows == rows


def test_one_column_of_essays_with_commas():
    rows = [["Well, yes"], ["No, never"], ["Good, I think"]]
    assert read(as_csv([["essay"], *rows])).rows == rows
    with pytest.raises(InputError, match="line 2"):
        read("essay\nWell, yes\nNo, never\nGood, I think\n")


def test_indented_paragraphs_are_not_taken_for_rows():
    rows = [["1", "First.\n\tSecond."], ["2", "Only."]]
    assert read(as_csv([["id", "essay"], *rows], delimiter="\t")).rows == rows


def test_asap_style_quotes_and_bytes_lose_no_row():
    table = read(b'id\tessay\tscore\r\n1\t"open\t1\n2\ta\x85b\x9d\t2\r\n3\t"say ""hi"""\t3\n4\tshut"\t0\n', "a.tsv")
    assert table.rows == [["1", '"open', "1"], ["2", "a\u2026b\x9d", "2"], ["3", 'say "hi"', "3"], ["4", 'shut"', "0"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('id,essay,score\n1,"open,1\n2,fine,2\n3,shut",3\n', "line 2: a quote .* joins the rows down to line 4"),
        ('id,essay,score\n1,fine,1\n2,"cut he', "line 3: a quote is not closed"),
        ("id\tessay\tscore\n1\tfine\t1\n2\tcut he", "line 3: 2 fields.*cut off"),
        ('id\tessay\n1\tfine\n2\t"cut he', "line 3: a quote is not closed"),
        ("id,essay,score\n1,a, b,1\n2,fine,2\n", "line 2: 4 fields"),
        ("id,essay,score\n", "no essays"),
        ("", "no essays"),
        (b"PK\x03\x04\x00\x00", "not an xlsx workbook"),
        ("id,essay\n1,é é\n2,é".encode()[:-1], "line 3: invalid UTF-8"),
    ],
)
def test_a_broken_file_is_named_with_its_line(content, message):
    with pytest.raises(InputError, match=f"essays.csv.*{message}"):
        read(content)


def test_zip_and_size_limit(monkeypatch):
    with zipfile.ZipFile("asap.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("asap-aes/training_set_rel3.tsv", "id\tessay\n1\t" + "a" * 5000)
    assert read_table(Path("asap.zip")).rows == [["1", "a" * 5000]]
    with pytest.raises(InputError, match="cut off"):
        read(Path("asap.zip").read_bytes()[:-30], "cut.zip")
    monkeypatch.setattr(content, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        read_table(Path("asap.zip"))


def test_numbers():
    assert [parse_number(cell) for cell in (" 3 ", "3,5", "-0.5", "\u22122", "4.0")] == [3, 3.5, -0.5, -2, 4]
    assert {parse_number(cell) for cell in ("nan", "inf", "1,000", "1_0", "B+", "")} == {None}
