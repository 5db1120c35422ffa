"""The text of the question that the essays answer."""

import os
from pathlib import Path

from essay_scoring.errors import InputError

FEWEST_WORDS = 4


def read_question(question: str | os.PathLike) -> str:
    """Take the question itself, or read the file that holds it. A text with a line end never names a file."""
    if "\n" not in str(question) and os.path.isfile(question):
        from essay_scoring.data.content import read_bytes  # the readers are slow to import
        from essay_scoring.data.documents import read_document

        return read_document(read_bytes(Path(question)), Path(question), None)[0]
    if len(str(question).split()) < FEWEST_WORDS:
        raise InputError(f"`question` takes the whole question, or a file that holds it. There is no file {question}.")
    return str(question)
