"""A file's bytes: the limits on their size, archives, and text encodings."""

import io
import logging
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import chardet

from essay_scoring.errors import InputError

logger = logging.getLogger(__name__)

MAX_FILE_BYTES = 2**30  # on disk, and again once unpacked
LINE_END = r"\r+\n|\r|\n"  # str.splitlines would also break on characters found inside essays
# What programs in use today save text as. Among all its encodings, chardet takes short texts for EBCDIC or Baltic.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "iso8859-1", "mac-roman", "koi8-r"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"),
    *("gb18030", "big5", "cp932", "euc-jp", "cp949"),
)
# As in browsers, ISO-8859-1 means Windows-1252 with its five undefined bytes kept. ASAP holds one of them.
WINDOWS_1252 = {byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(128, 160)}


def check_size(size: int, name: object, verb: str = "holds") -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{name} {verb} {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}. Split it.")


def read_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
    check_size(path.stat().st_size, path)
    return path.read_bytes()


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Name the file when a library cannot read it. Damage surfaces as almost any exception."""
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"{path} needs more memory than the limit.") from error
    except Exception as error:
        raise InputError(f"{path} is cut off, damaged, locked or not {kind} ({error}). Save it again.") from error


def check_unpacked_size(content: bytes, path: Path) -> int:
    """Give that size. zipfile never unpacks more than the size that a member declares."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
    check_size(size, path, "unpacks to")
    return size


def decode(content: bytes, path: Path, encoding: str | None = None) -> str:
    name = encoding or chardet.detect(content, max_bytes=len(content) + 1, include_encodings=ENCODINGS)["encoding"]
    try:
        text = content.decode(name or "ascii").removeprefix("\ufeff")
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        fault = f"{path}, line {line}: invalid {name.upper()}" if name else f"{path} is not a text file"
        raise InputError(f"{fault}.", hint="It is cut off, or needs another `encoding`.") from error
    if "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as UTF-8 text, or a table as CSV (UTF-8) or xlsx.")
    if not (encoding or str(name).lower().startswith(("utf", "ascii"))):
        logger.info(f"{path}: reading it as {name}. If its letters come out wrong, give `encoding`.")
    return text.translate(WINDOWS_1252) if name == "ISO-8859-1" else text
