"""A file's bytes: the limits on their size, archives, and text encodings."""

import codecs
import io
import logging
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from essay_scoring.errors import InputError

logger = logging.getLogger(__name__)

MAX_FILE_BYTES = 2**30  # on disk, and again once unpacked
LINE_END = r"\r+\n|\r|\n"  # str.splitlines would also break on characters found inside essays
# Windows-1252, with its five undefined bytes kept as control characters. ASAP holds one of them.
WINDOWS_1252 = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))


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
    except Exception as error:
        raise InputError(f"{path} is cut off, damaged, locked or not {kind} ({error}). Save it again.") from error


def check_unpacked_size(content: bytes, path: Path) -> None:
    """zipfile never unpacks more than the size that a member declares."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_size(sum(member.file_size for member in archive.infolist()), path, "unpacks to")


def unzip(content: bytes, path: Path, name: str) -> bytes:
    with parsing(path, "a zip file"), zipfile.ZipFile(io.BytesIO(content)) as archive:
        for member in archive.infolist():
            if Path(member.filename).name == name:
                check_size(member.file_size, path, "unpacks to")
                return archive.read(member)
    raise InputError(f"{path} holds no {name}. Unpack it: Kaggle's ASAP download is the only zip that is read.")


def decode(content: bytes, path: Path) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        try:
            text = content.decode("utf-16")
        except UnicodeDecodeError as error:
            raise InputError(f"{path} is cut off or damaged at byte {error.start}.") from error
    else:
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            # Windows-1252 decodes anything, and would garble a UTF-8 file that has a few bad bytes.
            lenient = content.decode("utf-8", "replace")
            bad = lenient.count("\ufffd")
            if content.startswith(codecs.BOM_UTF8) or len(re.findall(r"[^\x00-\x7f\ufffd]", lenient)) > bad:
                line = content.count(b"\n", 0, error.start) + 1
                raise InputError(f"{path}, line {line}: invalid UTF-8. It is cut off or mixes encodings.") from error
            logger.info(f"{path} is not UTF-8: reading it as Windows-1252.")
            text, _ = codecs.charmap_decode(content, "strict", WINDOWS_1252)  # type: ignore[arg-type]
    if "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as UTF-8 text, or a table as CSV (UTF-8) or xlsx.")
    return text
