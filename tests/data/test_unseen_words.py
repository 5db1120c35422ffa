"""Words that a reader cannot see are not read, in any format, and the file says so. Those that she can see are read."""

import io
from pathlib import Path

import docx
import odfdo
import pytest
from documents import pdf_of
from docx.enum.text import WD_COLOR_INDEX
from docx.shared import Pt, RGBColor
from helpers import ROOT, sample_rows

from essay_scoring import EssayScorer
from essay_scoring.data.documents import read_document
from essay_scoring.reading.legibility import HIDDEN_TEXT
from essay_scoring.reading.markup import read_markup


def docx_with(ink=None, points=None, highlight=None, hidden=None):
    document = docx.Document()
    paragraph = document.add_paragraph("Seen ")
    font = paragraph.add_run("secret").font
    font.color.rgb, font.size = ink and RGBColor.from_string(ink), points and Pt(points)
    font.highlight_color, font.hidden = highlight, hidden
    document.save(content := io.BytesIO())
    return "a.docx", content.getvalue()


def odt_with(**properties):
    document, style = odfdo.Document("text"), odfdo.Style("text", name="Parent")
    style.set_properties({f"fo:{name.replace('_', '-')}": value for name, value in properties.items()}, area="text")
    document.insert_style(style)
    document.insert_style(odfdo.Style("text", name="Child", parent_style="Parent"), automatic=True)
    paragraph = odfdo.Paragraph("Seen secret")
    paragraph.set_span("Child", regex="secret")
    document.body.clear()
    document.body.append(paragraph)
    document.save(content := io.BytesIO())
    return "a.odt", content.getvalue()


def rtf_with(words):
    colours = r"{\colortbl;\red0\green0\blue0;\red250\green250\blue250;}"
    return "a.rtf", rf"{{\rtf1\ansi{colours}Seen {{{words} secret}}}}".encode()


def html_with(style, sheet=""):
    body = f"<div><p>Seen <span class='a b' style='{style}'>secret</span></p></div>"
    page = f"<html><style>{sheet}</style><body>{body}</body></html>"
    return "a.html", page.encode()


def pdf_with(operators, under=""):
    return "a.pdf", pdf_of([[f"Seen) Tj ET {under} BT /F 12 Tf 72 600 Td {operators} (secret"]])


STYLES = ["color:#FFF", "color: rgb(250, 250, 250)", "color:hsl(0,0%,99%)", "color:snow", "color:transparent"]
STYLES += ["font-size:2px", "font: 0.1em Arial", "opacity:0", "display:none", "visibility:hidden", "background:#000"]
STYLES += ["position:absolute;left:-9999px", "height:0;overflow:hidden"]
HIDDEN_IN_HTML = [*map(html_with, STYLES), html_with("", "p .b { color: white }"), html_with("", "span{display:none}")]
SHOWN_IN_HTML = [
    html_with("color:white;background-color:navy"),
    html_with("color:gray;font-size:8pt"),
    html_with("color:black", ".a{color:white}"),
    html_with("", "@media print { .a{display:none} } .c{display:none}"),
]
HIDDEN = [
    *(
        docx_with("FEFEFE"),
        docx_with(points=2),
        docx_with(hidden=True),
        docx_with("000000", None, WD_COLOR_INDEX.BLACK),
    ),
    *(odt_with(color="#fafafa"), odt_with(font_size="1pt")),
    *(rtf_with(r"\cf2"), rtf_with(r"\fs4"), rtf_with(r"\v"), rtf_with(r"\cf1\highlight1")),
    *(pdf_with("1 g"), pdf_with("0.97 g"), pdf_with("/F 1 Tf"), pdf_with("3 Tr"), pdf_with("0 900 Td")),
    pdf_with("1 g 0 100 Td"),  # on top of the words that show
    html_with("", "div > p span:last-child { color: white }"),
    *HIDDEN_IN_HTML,
]
SHOWN = [
    *(docx_with("808080", 8), docx_with("FFFFFF", None, WD_COLOR_INDEX.BLUE)),
    *(odt_with(color="#ff0000"), odt_with(color="#ffffff", background_color="#000080")),
    *(rtf_with(r"\cf2\highlight1"), rtf_with(r"\cf2\plain")),
    *(pdf_with("0.5 g"), pdf_with("1 g", under="0 g 50 580 200 50 re f")),
    *SHOWN_IN_HTML,
]


@pytest.mark.parametrize("number", range(len(HIDDEN) + len(SHOWN)))
def test_only_what_shows_is_read(number):
    name, content = [*HIDDEN, *SHOWN][number]
    text, not_read = read_document(content, Path(name), None)
    assert (text.split(), not_read) == (
        (["Seen"], {HIDDEN_TEXT}) if number < len(HIDDEN) else (["Seen", "secret"], set())
    )


def test_the_same_holds_for_html_in_a_cell_or_a_request(saved):
    for page in [*HIDDEN_IN_HTML, *SHOWN_IN_HTML]:
        plain, _, hides_words = read_markup(page[1].decode())
        assert ("secret" in plain.text, hides_words) == (page in SHOWN_IN_HTML, page in HIDDEN_IN_HTML), page
    short, long = sample_rows()[0]["essay"][:200], sample_rows()[1]["essay"]
    plain, padded = EssayScorer.load(saved).score([short, page := f'<p>{short}</p><p style="color:white">{long}</p>'])
    assert padded["continuous_score"] == pytest.approx(plain["continuous_score"], abs=1e-5)
    assert "hidden_text" in padded["flags"]
    assert not EssayScorer.load(ROOT / "tests/released/format-3/scorer").score(page)["left_out"]  # it keeps its marks


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (rb"\binfsxn1 Before {\pict\pngblip 89ab}after", "Before after"),
        (rb"Before {\pict\bin4 }}{\}after", "Before after"),
        (rb"{\fonttbl{\f0\fcharset78 Osaka;}}\f0 caf\'82\'a0", "caf\u3042"),
        (b"\x93It\x92s\x94 \x96 caf\xe9", "\u201cIt\u2019s\u201d \u2013 caf\xe9"),
        (b"\\ansicpg1251 \xe4\xe0", "\u0434\u0430"),
    ],
)
def test_rtf_as_its_writers_save_it(source, expected):
    assert read_document(rb"{\rtf1\ansi " + source + b"}", Path("a.rtf"), None)[0] == expected
