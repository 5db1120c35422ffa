"""One essay's text, as the pupil saw it on the page. The readers here are quick to import, for `capped`'s sake."""

import io
import re
import zipfile
from collections.abc import Callable
from pathlib import Path

from essay_scoring.data.content import LINE_END, check_unpacked_size, decode, parsing
from essay_scoring.data.documents.capped import Cap, read_capped
from essay_scoring.data.documents.opendocument import read_odt
from essay_scoring.data.documents.pdf import read_pdf
from essay_scoring.data.documents.rtf import read_rtf
from essay_scoring.data.documents.web_page import read_web_page
from essay_scoring.data.documents.word import WordDocument
from essay_scoring.errors import InputError
from essay_scoring.reading.legibility import HIDDEN_TEXT

Read = tuple[str, set[str]]  # the text, and the kinds of thing that had to be left unread

CAP = Cap()
OLD_OFFICE = b"\xd0\xcf\x11\xe0"


def _text(content: bytes, path: Path, encoding: str | None) -> Read:
    return decode(content, path, encoding), set()


def _word(content: bytes, path: Path, encoding: str | None) -> Read:
    def embedded(name: str, part: bytes) -> str | None:
        reader = READERS.get(Path(name).suffix.lower())
        return reader(part, path, encoding)[0] if reader in (_text, read_web_page, read_rtf) else None

    check_unpacked_size(content, path)
    document = WordDocument(content, embedded)
    return document.text, document.not_read


READERS: dict[str, Callable[[bytes, Path, str | None], Read]] = {
    ".docx": _word,
    ".pdf": read_pdf,
    ".odt": read_odt,
    ".rtf": read_rtf,
    ".html": read_web_page,
    ".htm": read_web_page,
    ".txt": _text,
}


def _format_of(content: bytes, path: Path) -> str:
    """Return a file's format as a suffix. Pupils rename files, so the content counts before the name."""
    if content.lstrip().startswith(b"%PDF-"):
        return ".pdf"
    if content.lstrip().startswith(b"{\\rtf"):
        return ".rtf"
    if content.startswith(b"PK\x03\x04") and zipfile.is_zipfile(io.BytesIO(content)):
        if b"word/document" in content:
            return ".docx"
        if b"application/vnd.oasis.opendocument.text" in content[:200]:
            return ".odt"
    return path.suffix.lower()


def _read_as(suffix: str, content: bytes, path: Path, encoding: str | None) -> Read:
    with parsing(path, f"a {suffix} file"):
        return READERS[suffix](content, path, encoding)


def _tables_in_word(content: bytes, path: Path) -> list[list[list[str]]]:
    with parsing(path, "a .docx file"):
        check_unpacked_size(content, path)
        return WordDocument(content, lambda name, part: None).tables()


def read_word_tables(content: bytes, path: Path) -> list[list[list[str]]]:
    return read_capped(_tables_in_word, (content, path), path, CAP)


def read_document(content: bytes, path: Path, encoding: str | None) -> Read:
    suffix = _format_of(content, path)
    if suffix not in READERS:
        raise InputError(f"{path} is not in a format that is read. Ask for it as {', '.join(READERS)}.")
    if content.startswith(OLD_OFFICE):
        raise InputError(f"{path} has a password, or is in Word's old format. Save it as .docx with no password.")
    if suffix == ".txt":  # its size bounds its cost
        text, not_read = _text(content, path, encoding)
    elif content or READERS[suffix] is read_web_page:  # a platform saves a blank online text so
        text, not_read = read_capped(_read_as, (suffix, content, path, encoding), path, CAP)
    else:
        raise InputError(f"{path} is an empty file, of 0 bytes.")
    if not_read and not text.strip():
        guess = "" if HIDDEN_TEXT in not_read else " It may be a scan."
        raise InputError(f"{path} has no text to read, only {' and '.join(sorted(not_read))}.{guess}")
    return re.sub(LINE_END, "\n", text), not_read
