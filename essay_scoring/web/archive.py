"""A whole assignment as one file, to open on another machine."""

import io
import json
import tempfile
import zipfile
from pathlib import Path
from typing import IO

from essay_scoring.data.content import check_size, parsing
from essay_scoring.errors import InputError, SaveError
from essay_scoring.web.store import DATABASE, StoredAssignment

FORMAT_VERSION = 1
MANIFEST = "assignment.json"
EARLIER_FILES = ("config.json", "model.safetensors")  # and never any code


def exported(stored: StoredAssignment) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(MANIFEST, json.dumps({"format_version": FORMAT_VERSION}))
        with tempfile.TemporaryDirectory(dir=stored.folder) as folder:
            stored.copy_to(Path(folder, DATABASE))
            archive.write(Path(folder, DATABASE), DATABASE)
        for name in EARLIER_FILES if stored.earlier_scorer.is_dir() else ():
            archive.write(stored.earlier_scorer / name, f"earlier/{name}")
    return content.getvalue()


def unpack(name: str, content: IO[bytes], stored: StoredAssignment) -> None:
    """Into a draft. Only the members that we know are read, so no name in the file becomes a path."""
    with parsing(Path(name), "an exported assignment"), zipfile.ZipFile(content) as archive:
        version = json.loads(archive.read(MANIFEST))["format_version"]
        if version > FORMAT_VERSION:
            raise InputError(f"{name} has format version {version}. Upgrade essay-scoring to open it.")
        check_size(sum(member.file_size for member in archive.infolist()), name, "unpacks to")
        (stored.folder / DATABASE).write_bytes(archive.read(DATABASE))
        if f"earlier/{EARLIER_FILES[0]}" in archive.namelist():
            stored.earlier_scorer.mkdir()
            for file in EARLIER_FILES:
                (stored.earlier_scorer / file).write_bytes(archive.read(f"earlier/{file}"))
        try:
            for read in (stored.load, stored.upload, stored.state, stored.details):
                read()
        except SaveError as error:
            raise ValueError("its marks cannot be read") from error
    stored.set_to_save_as(None)
