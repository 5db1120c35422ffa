"""A page to print for each pupil. It shows no other pupil's name or text."""

from itertools import pairwise
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from essay_scoring.files import slug, write_atomically
from essay_scoring.model.explanation import LEFT_OUT
from essay_scoring.model.format2_typography import plain_text
from essay_scoring.model.scale import format_score
from essay_scoring.runs.gradebook import Gradebook

FORMAT_VERSION = 1
PAGE_NAME = "[0-9][0-9][0-9][0-9]*-*.html"

_TEMPLATES = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)


def shaded(text: str, score: dict[str, Any]) -> list[dict[str, str]]:
    """The essay in pieces, each with its kind: raising, lowering, left_out or none."""
    found = score.get("explanation") or {}
    spans = [(x, "left_out", f"Left out: {LEFT_OUT[x['reason']]}") for x in score.get("left_out") or []]
    spans += [(x, "raising", "Adds more than its length") for x in found.get("raising", [])]
    spans += [(x, "lowering", "Adds less than its length") for x in found.get("lowering", [])]
    pieces = []
    for start, end in pairwise(sorted({0, len(text), *(x[edge] for x, _, _ in spans for edge in ("start", "end"))})):
        kind, label = next(((kind, label) for x, kind, label in spans if x["start"] <= start < x["end"]), ("", ""))
        pieces.append({"text": plain_text(text[start:end]).text, "kind": kind, "label": label})
    return pieces


def _sheet(book: Gradebook, row: int) -> dict[str, Any]:
    score, is_own = book.scores.get(row, {}), row in book.own_marks
    likely = [
        format_score(score[end], book.grades) for end in ("score_low", "score_high") if score.get(end) is not None
    ]
    return {
        "name": book.pile.authors[row].label,
        "mark": book.mark_of(row),
        "is_own": is_own,
        "likely": [] if is_own else likely,
        "needs_reading": bool(score.get("flags") or row in book.unfit_rows) and not is_own,
        "reasons": (score.get("explanation") or {}).get("reasons", []),
        "pieces": shaded(book.pile.texts[row], score),
    }


def feedback_page(book: Gradebook, rows: list[int]) -> str:
    """Each essay prints on sheets of its own."""
    sheets = [_sheet(book, row) for row in rows]
    return _TEMPLATES.get_template("feedback.html.jinja").render(sheets=sheets, format_version=FORMAT_VERSION)


def write_feedback(book: Gradebook, folder: Path) -> None:
    """An earlier run's pages go, since they may show marks that no longer hold."""
    pages = {
        folder / f"{row + 1:04}-{slug(book.pile.authors[row].label)}.html": row
        for row in book.scores
        if book.mark_of(row)
    }
    for path, row in pages.items():
        write_atomically(path, feedback_page(book, [row]).encode())
    for path in set(folder.glob(PAGE_NAME)) - pages.keys():
        if b'name="essay-feedback-version"' in path.read_bytes():
            path.unlink()
