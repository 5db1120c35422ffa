"""Files in each format that pupils hand in, built from a text."""

import html
import io
import zipfile

import docx
import odfdo
from matplotlib import rc_context
from matplotlib.figure import Figure


def as_docx(text):
    document = docx.Document()
    for line in text.split("\n"):
        document.add_paragraph(line)
    document.save(content := io.BytesIO())
    return content.getvalue()


def as_odt(text):
    document = odfdo.Document("text")
    document.body.clear()
    for line in text.split("\n"):
        document.body.append(odfdo.Paragraph(line))
    document.save(content := io.BytesIO())
    return content.getvalue()


def as_pdf(text, picture=False):
    figure, words = Figure(figsize=(8, 11)), text.split()
    for line, start in enumerate(range(0, len(words), 12)):
        figure.text(0.05, 0.95 - line / 60, " ".join(words[start : start + 12]), size=8, parse_math=False)
    if picture:
        figure.figimage([[0, 1], [1, 0]])
    with rc_context({"pdf.fonttype": 42}):
        figure.savefig(content := io.BytesIO(), format="pdf")
    return content.getvalue()


def pdf_of(pages, annotations=()):
    """From each page's lines. The annotations go on the first. A reader rebuilds the missing table of offsets."""
    first = 4 + 2 * len(pages)
    listed = " ".join(f"{first + number} 0 R" for number in range(len(annotations)))
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        f"<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[{listed}]>>>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for number, lines in enumerate(pages):
        stream = f"BT /F 12 Tf 18 TL 72 700 Td {' '.join(f'({line}) Tj T*' for line in lines)} ET"
        objects.append(f"<</Type/Page/Parent 2 0 R/Contents {5 + 2 * number} 0 R/Annots[{'' if number else listed}]>>")
        objects.append(f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream")
    body = "".join(f"{number} 0 obj\n{text}\nendobj\n" for number, text in enumerate([*objects, *annotations], 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode()


def as_rtf(text):
    escaped = "".join(c if c.isascii() else f"\\u{ord(c)}?" for c in text).replace("\n", "\\par ")
    return ("{\\rtf1\\ansi " + escaped + "}").encode()


def as_html(text):
    body = "".join(f"<p class=a>{html.escape(line)}</p>\n" for line in text.split("\n"))
    return f"<html><title>T</title><style>p{{}}</style>{body}<!-- a remark -->".encode()


WRITERS = {"docx": as_docx, "odt": as_odt, "pdf": as_pdf, "rtf": as_rtf, "html": as_html, "txt": str.encode}


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in files.items():
            archive.writestr(name, member)
    return content.getvalue()


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
