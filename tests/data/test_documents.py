"""Each reader gives what the pupil saw on the page, and no file can stop the class."""

from pathlib import Path

import odfdo
import pytest
from documents import WRITERS, as_docx, as_odt, pdf_of, unzipped, zipped

from essay_scoring.data import documents
from essay_scoring.data.documents.capped import Cap
from essay_scoring.data.formats import read_table
from essay_scoring.errors import InputError
from essay_scoring.reading.housekeeping import housekeeping
from essay_scoring.reading.legibility import HIDDEN_TEXT
from essay_scoring.reading.older_scorers import without_tags


def read(name, content):
    text, not_read = documents.read_document(content, Path(name), None)
    return " ".join(text.split()), not_read


def odt_of(body, styles=""):
    files = unzipped(as_odt("@"))
    content = files["content.xml"].decode().replace("<text:p>@</text:p>", body)
    automatic = f"<office:automatic-styles>{styles}</office:automatic-styles><office:body>"
    return zipped(files | {"content.xml": content.replace("<office:body>", automatic)})


def docx_of(body):
    files = unzipped(as_docx(""))
    return zipped(files | {"word/document.xml": files["word/document.xml"].replace(b"<w:p/>", body.encode())})


@pytest.mark.parametrize("real", ["docx", "odt", "pdf", "rtf"])
@pytest.mark.parametrize("name", ["a.txt", "a.docx", "a.pdf", "a.doc", "a"])
def test_a_file_is_read_by_its_content(real, name):
    assert read(name, WRITERS[real]("Gardens help us."))[0] == "Gardens help us."


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (r"We {\deleted was}{\revised were} here\deleted  gone\deleted0 .", "We were here."),
        (r"One \b\v two {\i three} \v0 four {\v five\plain six}", "One four six"),
        (r'See {\field{\*\fldinst{HYPERLINK "https://example.org"}}{\fldrslt{\ul this page}}}.', "See this page."),
        (r"Left\cell right\cell\row", "Left right"),
        (r"A \{ brace \\v and caf\'e9", r"A { brace \v and café"),
    ],
)
def test_rtf(source, expected):
    left_out = {HIDDEN_TEXT} if source.startswith("One") else set()
    assert read("a.rtf", rf"{{\rtf1\ansi {source}}}".encode()) == (expected, left_out)


def test_odt_text_boxes_alt_text_and_hidden_text():
    box = "<draw:frame><draw:text-box><text:p>Box one</text:p><text:p>two</text:p></draw:text-box></draw:frame>"
    picture = "<draw:frame><draw:image/><svg:title>A cat</svg:title><svg:desc>On a mat</svg:desc></draw:frame>"
    body = f"<text:p>Top {box}line</text:p><text:p>End{picture}<text:span text:style-name='B'> no</text:span>.</text:p>"
    body += "<text:section text:display='none'><text:p>Never</text:p></text:section>"
    styles = "<style:style style:name='A'><style:text-properties text:display='none'/></style:style>"
    styles += "<style:style style:name='B' style:parent-style-name='A'/>"
    assert read("a.odt", odt_of(body, styles)) == ("Top line Box one two End.", {"a picture", HIDDEN_TEXT})


def test_word_placeholders_and_emoji():
    def control(text, properties):
        content = f"<w:sdtContent><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:sdtContent>"
        return f"<w:sdt><w:sdtPr>{properties}</w:sdtPr>{content}</w:sdt>"

    emoji = "<w:p><w:r><s:symEx xmlns:s='s' s:char='1F331'/></w:r></w:p>"
    body = control("Click here.", "<w:showingPlcHdr/>") + control("Typed.", "") + emoji
    assert read("a.docx", docx_of(body)) == ("Typed. \U0001f331", set())


def test_a_page_from_google_docs_has_no_comments_or_footnotes():
    def note(kind, text):
        return f"<div><p><a href='#{kind}_ref1'>[a]</a>{text}</p><p>A reply.</p></div>"

    essay = "<p>Mine<sup><a href='#cmnt1'>[a]</a></sup><a href='#ftnt1'>[1]</a><del> old</del>.<img alt='A cat'></p>"
    page = f"<body><div>{essay}{note('ftnt', 'Page 3.')}{note('cmnt', 'Say more.')}</div></body>"
    assert read("a.html", page.encode()) == ("Mine.", {"footnotes", "a picture"})


def test_pdf_heads_feet_and_hyphens():
    pages = [
        ["Gardens", "A well-", "known and beau-", "tiful idea is a", "Page 1 of 3"],
        ["Ng 2", "garden in the play-", "ground, or an alter-", "Page 2 of 3"],
        ["Ng 3", "native. We have 3", "Page 3 of 3"],
    ]
    expected = "Gardens A well-known and beautiful idea is a garden in the playground, or an alternative. We have 3"
    assert read("a.pdf", pdf_of(pages)) == (expected, set())


def test_what_is_typed_into_a_pdf_or_onto_it():
    def annotation(height, entries):
        return f"<</Type/Annot/Rect[72 {height} 500 {height + 40}]{entries}>>"

    fields = [annotation(y, f"/Subtype/Widget/FT/Tx/T(f{y})/V({text})") for y, text in ((400, "Two."), (500, "One."))]
    assert read("a.pdf", pdf_of([["Answer below."]], fields)) == ("Answer below. One. Two.", set())
    typed = [annotation(400, "/Subtype/FreeText/Contents(Gardens help us all.)")]
    assert read("a.pdf", pdf_of([["Answer."]], typed)) == ("Answer. Gardens help us all.", set())
    essay = "This is a whole essay, with a comment on it."
    assert read("a.pdf", pdf_of([[essay]], typed)) == (essay, {"text typed on top of the page"})


def test_merged_ods_cells():
    table = odfdo.Table("Marks")
    table.set_values([["class", "essay"], ["8A", "a"], [None, "b"], [None, "c"]])
    table.set_span("A2:A3")
    (book := odfdo.Document("spreadsheet")).body.clear()
    book.body.append(table)
    book.save("a.ods")
    assert read_table("a.ods").rows == [["8A", "a"], ["8A", "b"], ["", "c"]]


def test_a_greedy_or_slow_file_stops_no_other(monkeypatch):
    files = {"1.odt": odt_of("<text:p>a<text:s text:c='1500000000'/></text:p>"), "2.docx": as_docx("Read.")}
    Path("a.zip").write_bytes(zipped(files))
    table = read_table("a.zip")
    assert "memory" in table.faults[0].cause and table.rows[1][-1] == "Read."
    with monkeypatch.context() as patch, pytest.raises(InputError, match="longer to read"):
        patch.setattr(documents, "CAP", Cap(seconds=0.2))
        read("a.docx", docx_of("<w:p/>" * 1_000_000))
    assert read("a.docx", as_docx("Read."))[0] == "Read."


def test_no_module_is_imported_from_the_class_s_folder(monkeypatch):
    Path("psutil.py").write_text("raise SystemExit")
    monkeypatch.setattr(documents.capped, "_reader", None)
    assert read("a.docx", as_docx("Read."))[0] == "Read."


@pytest.mark.parametrize(
    "text",
    [
        "A name goes in <title> at the top. The rest is mine.",
        "It goes between <title> and its partner </title> at the top.",
        "We learnt tags.\n<script> is one. The rest is mine.",
        "An arrow: <!-- like so. The rest is mine.",
    ],
)
def test_a_tag_that_a_pupil_writes_about_hides_nothing(text):
    assert without_tags(text).text == text


@pytest.mark.parametrize(
    ("text", "left_out"),
    [
        ("Question: why garden? I think it calms us.\nMore.", []),
        ("Question: why garden? The answer is simple.\nMore.", []),
        ("Question: why garden? Give two reasons.\nMore.", ["Question: why garden? Give two reasons."]),
        ("Mine.\nSource: a survey, 2024.\nIn the end we all need a garden.", ["Source: a survey, 2024."]),
        ("Mine.\nReferences\nNg, B. (2020). Why we\nall need a garden of our own.", None),
    ],
)
def test_a_pupil_s_own_sentences_are_not_housekeeping(text, left_out):
    found = [text[start:end] for start, end, _ in housekeeping(text)]
    assert found == left_out if left_out is not None else "\n".join(found) == text.removeprefix("Mine.\n")
