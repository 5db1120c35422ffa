import io
from pathlib import Path

import docx
import pytest
from documents import WRITERS, as_docx, as_pdf, unzipped, zipped
from docx.enum.style import WD_STYLE_TYPE
from docx.shared import RGBColor

from essay_scoring.data import content
from essay_scoring.data.formats import read_table, submissions
from essay_scoring.data.platforms import authors
from essay_scoring.errors import InputError

TEXT = "It\u2019s a caf\u00e9 idea, and 2 < 3 & so on.\nA second paragraph."


def read(name, data):
    Path(name).write_bytes(data)
    return read_table(name)


def with_body(xml, **parts):
    files = unzipped(as_docx("Before"))
    files["word/document.xml"] = files["word/document.xml"].replace(b"<w:sectPr", xml.encode() + b"<w:sectPr")
    return files | parts


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_words_as_one_essay(suffix):
    table = read(f"a.{suffix}", WRITERS[suffix](TEXT))
    assert [row[-1].replace("\u2019", "'").split() for row in table.rows] == [TEXT.replace("\u2019", "'").split()]
    assert not table.faults


def test_a_txt_file_is_a_table_only_if_it_has_a_header():
    assert len(read("a.txt", b"Essay\n\nDear Editor,\n\nWell, yes.\n\tIndented.\n").rows) == 1
    assert read("a.txt", b"Pupil\tWriting\nAnn\tYes.\nBo\tNo.\n").columns == ["Pupil", "Writing"]


def test_every_file_of_a_zip_gets_a_row_and_none_is_unpacked():
    files = {"../../out.txt": "Fine.", "scan.pdf": as_pdf("", picture=True), "half.pdf": as_pdf("Typed.", picture=True)}
    files |= {
        "cut.docx": as_docx("a")[:99],
        "locked.docx": b"\xd0\xcf\x11\xe0",
        "photo.jpg": "x",
        "z.txt": "a " * 200_000,
    }
    table = read("a.zip", zipped(files | {"__MACOSX/._a.txt": "x"}))
    faults = {table.places[row]: " ".join(fault) for row, fault in table.faults.items()}
    causes = {
        "scan.pdf": "scan",
        "cut.docx": "damaged",
        "locked.docx": "password",
        "photo.jpg": "format",
        "z.txt": "limit",
    }
    assert sorted(table.places) == sorted(files) and faults.pop("half.pdf") == "partly_read Not read: a picture."
    assert faults.keys() == causes.keys() and all(
        faults[x].startswith("unread") and causes[x] in faults[x] for x in causes
    )
    assert [path.name for path in Path().iterdir()] == ["a.zip"] and not Path("../../out.txt").exists()


def test_zips_that_are_refused(monkeypatch):
    with pytest.raises(InputError, match=r"zip with no essay file.*marks\.csv"):
        read("a.zip", zipped({"marks.csv": "essay"}))
    monkeypatch.setattr(submissions, "MAX_FILES", 2)
    with pytest.raises(InputError, match="more than 2 files"):
        read("a.zip", zipped({f"{i}.txt": "a" for i in range(3)}))
    monkeypatch.setattr(content, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to"):
        read("a.zip", zipped({"a.txt": "a" * 5000}))


def test_word_hides_text_by_inherited_style_and_by_colour():
    document = docx.Document()
    document.styles.add_style("Gone", WD_STYLE_TYPE.CHARACTER).font.hidden = True
    document.styles.add_style("Child", WD_STYLE_TYPE.CHARACTER).base_style = document.styles["Gone"]
    paragraph = document.add_paragraph("Seen")
    paragraph.add_run(" styled", "Child")
    paragraph.add_run(" again", "Child").font.hidden = False
    paragraph.add_run(" white").font.color.rgb = RGBColor(255, 255, 255)
    document.save(data := io.BytesIO())
    table = read("a.docx", data.getvalue())
    assert table.rows[0][-1] == "Seen again" and table.faults[0].cause == "Not read: white, tiny or hidden text."


def test_word_equations_embedded_parts_and_strict_files():
    maths = "<m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f>"
    files = with_body(
        f'<w:p><m:oMath>{maths}</m:oMath></w:p><w:altChunk r:id="x"/>', **{"word/c.html": b"<p>Inner</p>"}
    )
    links = (
        b'<Relationship Id="x" Type="a/aFChunk" Target="c.html"/><Relationship Id="y" Type="a/image" Target="../NULL"/>'
    )
    name = "word/_rels/document.xml.rels"
    files[name] = files[name].replace(b"</Relationships>", links + b"</Relationships>")
    strict = {
        x: y.replace(b"schemas.openxmlformats.org/wordprocessingml/2006", b"purl.oclc.org/ooxml/wordprocessingml")
        for x, y in files.items()
    }
    assert [read("a.docx", zipped(x)).rows[0][-1] for x in (files, strict)] == ["Before\n1/2\nInner"] * 2
    assert read("a.docx", zipped(with_body("<w:p><w:r><w:object/></w:r></w:p>"))).faults[0].flag == "partly_read"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["Ann Lee_71_assignsubmission_file_/my_1.docx"], ("Ann Lee", "Participant 71")),
        (["Participant_71_assignsubmission_onlinetext_onlinetext.html"], ("", "Participant 71")),
        (["leeann_LATE_4411_90210_Final draft.pdf"], ("leeann", "4411")),
        (["Ann Lee - Gardens.docx", "Gardens - Bo Ng.docx", "Cy Oz - Gardens.docx"], ("Ann Lee", "")),
        (["my essay - Ann Lee.docx", "b.docx"], ("", "")),
    ],
)
def test_platforms_name_the_pupil(files, expected):
    assert authors(files, [""] * len(files))[0] == expected


def test_blackboard_s_receipt_gives_the_name_and_only_what_was_typed():
    def receipt(name, username, typed):
        top = f"Name: {name} ({username})\nAssignment: Letter\nCurrent Grade: Needs Grading"
        return f"{top}\n\nSubmission Field:\n{typed}\n\nComments:\nIt is late.\n\nFiles:\nNone"

    ann, bo = (f"My_letter_{username}_attempt_2026-03-02-10-15-40" for username in ("a_lee", "bng"))
    files = {f"{ann}.txt": receipt("Ann Lee", "a_lee", "There is no student submission text data for this assignment.")}
    files |= {f"{ann}_mine.txt": "Attached.", f"{bo}.txt": receipt("Bo Ng", "bng", "Typed.\n\nTwice.")}
    assert [row[1:] for row in read("a.zip", zipped(files)).rows] == [
        ["Ann Lee", "a_lee", ""],
        ["Ann Lee", "a_lee", "Attached."],
        ["Bo Ng", "bng", "Typed.\n\nTwice."],
    ]
