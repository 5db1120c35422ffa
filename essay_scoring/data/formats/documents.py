"""One essay's text, from a file in each format. A reader gives the text, and what it had to leave unread."""

import io
import re
import threading
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from essay_scoring.data.formats.content import LINE_END, check_unpacked_size, decode, parsing
from essay_scoring.data.formats.word import WordDocument
from essay_scoring.errors import InputError
from essay_scoring.model.format2_typography import plain_text

Read = tuple[str, set[str]]

MAX_PAGES = 200
HIDDEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_pdfium = threading.Lock()  # the library must not be entered twice


def _text(content: bytes, path: Path, encoding: str | None) -> Read:
    return decode(content, path, encoding), set()


def _html(content: bytes, path: Path, encoding: str | None) -> Read:
    from lxml import html

    text = decode(content, path, encoding)
    if not text.strip():
        return "", set()
    page = html.document_fromstring(text.encode(), html.HTMLParser(encoding="utf-8"))
    # Canvas puts the assignment's title and the pupil's name above a text that was typed in.
    added = page.xpath("//h1")[:1] if re.search(r"_\d+_text\.html$", path.name) else []
    hidden = (x for x in page.xpath("//body//*") if "hidden" in x.attrib or HIDDEN_STYLE.search(x.get("style", "")))
    for element in dict.fromkeys([*added, *hidden]):
        element.drop_tree()
    for element in page.xpath("//*"):
        element.attrib.clear()
    for element in page.xpath("//body//*[not(ancestor-or-self::pre)]"):  # a line end in the source is only a space
        element.text, element.tail = (re.sub(r"\s+", " ", x or "") for x in (element.text, element.tail))
    lines = plain_text(html.tostring(page, encoding="unicode")).text.split("\n")
    return "\n".join(filter(None, map(str.strip, lines))), {"a picture"} if page.xpath("//img") else set()


def _rtf(content: bytes, path: Path, encoding: str | None) -> Read:
    from striprtf.striprtf import rtf_to_text

    if not content.lstrip().startswith(b"{\\rtf") or not content.rstrip(b"\0 \r\n").endswith(b"}"):
        raise ValueError("it does not start and end as one")
    source = re.sub(r"\{\\v[ \\][^{}]*\}|\\v [^{}]*?\\v0 ?", "", content.decode("latin-1"))  # hidden text
    text = rtf_to_text(source, errors="replace").encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.rstrip("\n"), {"a picture"} if "\\pict" in source else set()


def _word(content: bytes, path: Path, encoding: str | None) -> Read:
    def embedded(name: str, part: bytes) -> str | None:
        reader = READERS.get(Path(name).suffix.lower())
        return reader(part, path, encoding)[0] if reader in (_text, _html, _rtf) else None

    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path} has a password, or is in Word's old format. Save it as .docx with no password.")
    check_unpacked_size(content, path)
    document = WordDocument(content, embedded)
    return document.text, document.not_read


def _odt(content: bytes, path: Path, encoding: str | None) -> Read:
    import odfdo

    check_unpacked_size(content, path)
    document = odfdo.Document(io.BytesIO(content))
    body, hiding = document.body, "//style:style[style:text-properties/@text:display='none']"
    kinds = {"draw:image": "a picture", "draw:object": "an embedded object", "text:note": "footnotes"}
    not_read = {kind for tag, kind in kinds.items() if body.get_elements(f".//{tag}")}
    hidden = {
        x.get_attribute("style:name") for y in (document.content, document.styles) for x in y.get_elements(hiding)
    }
    styled = (x for x in body.get_elements(".//*[@text:style-name]") if x.get_attribute("text:style-name") in hidden)
    for element in [*body.get_elements(".//office:annotation|.//text:tracked-changes|.//text:note"), *styled]:
        element.delete()
    paragraphs = body.get_elements(".//*[self::text:p or self::text:h][not(ancestor::text:p)]")
    for link in body.get_elements(".//text:a"):  # odfdo would spell out a link's address
        link.tag = "text:span"
    return "\n".join(paragraph.inner_text for paragraph in paragraphs), not_read


def _pdf(content: bytes, path: Path, encoding: str | None) -> Read:
    import pypdfium2

    with _pdfium, closing(pypdfium2.PdfDocument(content)) as document:
        if len(document) > MAX_PAGES:
            raise InputError(f"{path} has {len(document):,} pages, and the limit is {MAX_PAGES}.")
        pages = [page.get_textpage().get_text_range() for page in document]
        pictures = any(any(True for _ in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])) for page in document)
    # pdfium marks a hyphen at the end of a line as U+FFFE.
    return "\n".join(pages).replace("\ufffe", ""), {"a picture"} if pictures else set()


READERS: dict[str, Callable[[bytes, Path, str | None], Read]] = {
    ".docx": _word,
    ".pdf": _pdf,
    ".odt": _odt,
    ".rtf": _rtf,
    ".html": _html,
    ".htm": _html,
    ".txt": _text,
}


def read_document(content: bytes, path: Path, encoding: str | None) -> Read:
    suffix = path.suffix.lower()
    if suffix not in READERS:
        raise InputError(f"{path} is not in a format that is read. Ask for it as {', '.join(READERS)}.")
    if not content and suffix != ".txt":
        raise InputError(f"{path} is an empty file, of 0 bytes.")
    with parsing(path, f"a {suffix} file"):
        text, not_read = READERS[suffix](content, path, encoding)
    if not_read and not text.strip():
        raise InputError(f"{path} has no text to read, only {' and '.join(sorted(not_read))}. It may be a scan.")
    return re.sub(LINE_END, "\n", text), not_read
