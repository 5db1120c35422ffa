"""A page to print for each pupil. It shows no other pupil's name or text."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from essay_scoring.files import slug, write_atomically
from essay_scoring.marking.assignment import Assignment
from essay_scoring.marking.checks import is_accepted
from essay_scoring.marking.records import Score, Submission
from essay_scoring.model.explanation import LEFT_OUT
from essay_scoring.model.format2_typography import plain_text

FORMAT_VERSION = 1
PAGE_NAME = "[0-9][0-9][0-9][0-9]*-*.html"

_TEMPLATES = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)


@dataclass(frozen=True)
class Piece:
    text: str
    kind: str = ""  # raising, lowering or left_out
    label: str = ""


def shaded(text: str, score: Score | None = None) -> list[Piece]:
    """The essay in pieces, divided wherever the score has something to say of a passage."""
    passages = []
    if score:
        passages += [(x, "left_out", f"Left out: {LEFT_OUT[x['reason']]}") for x in score.left_out]
        passages += [(x, "raising", "Adds more than its length") for x in score.explanation.get("raising", [])]
        passages += [(x, "lowering", "Adds less than its length") for x in score.explanation.get("lowering", [])]
    edges = {0, len(text), *(passage[edge] for passage, _, _ in passages for edge in ("start", "end"))}
    pieces = []
    for start, end in pairwise(sorted(edges)):
        covering = [(kind, label) for passage, kind, label in passages if passage["start"] <= start < passage["end"]]
        kind, label = covering[0] if covering else ("", "")
        pieces.append(Piece(plain_text(text[start:end]).text, kind, label))
    return pieces


def _sheet(assignment: Assignment, submission: Submission) -> dict[str, Any]:
    score = submission.score or Score({})
    return {
        "name": assignment.name_of(submission),
        "mark": assignment.written_mark(submission),
        "is_own": submission.teacher_mark is not None,
        "likely": [assignment.scheme.format(end) for end in score.likely_range or ()],
        "needs_reading": bool(submission.flags or score.scorer_is_unfit) and not is_accepted(submission),
        "reasons": score.explanation.get("reasons", []),
        "pieces": shaded(submission.text, score),
    }


def feedback_page(assignment: Assignment, submissions: Iterable[Submission]) -> str:
    """Each essay that has a mark prints on sheets of its own."""
    sheets = [_sheet(assignment, submission) for submission in submissions if submission.mark]
    return _TEMPLATES.get_template("feedback.html.jinja").render(sheets=sheets, format_version=FORMAT_VERSION)


def write_feedback(assignment: Assignment, folder: Path) -> None:
    """A page for each mark that a scorer gave. An earlier run's pages go, since their marks may no longer hold."""
    written = set()
    for submission in assignment.essays:
        if submission.mark and submission.mark.given_by == "scorer":
            path = folder / f"{submission.row + 1:04}-{slug(submission.author.label)}.html"
            write_atomically(path, feedback_page(assignment, [submission]).encode())
            written.add(path)
    for path in set(folder.glob(PAGE_NAME)) - written:
        if b'name="essay-feedback-version"' in path.read_bytes():
            path.unlink()
