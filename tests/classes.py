"""Classes built in memory, with a made-up score for each essay in place of a scorer."""

import csv
import io
from pathlib import Path

from documents import zipped

from essay_scoring.classroom.checks import checks_of
from essay_scoring.classroom.intake import GradebookRequest, read_unscored
from essay_scoring.classroom.records import Score
from essay_scoring.classroom.scheme import MarkScheme
from essay_scoring.classroom.sheets import gradebook_bytes
from essay_scoring.data.settings import DataSettings


def essay(mark, of=""):
    """Its first word is the mark that it gets, and no other essay has its words."""
    return f"{mark} " + " ".join(f"w{mark}{of}x{number}" for number in range(70))


def class_of(essays, roster=None, marks="0 to 12", **request):
    """`essays` is a sheet's text, or the files of a zip. `roster` is a class list's text."""
    source = Path("essays.csv" if isinstance(essays, str) else "essays.zip")
    source.write_bytes(essays.encode() if isinstance(essays, str) else zipped(essays))
    if roster:
        Path("roster.csv").write_bytes(roster.encode())
    unscored = read_unscored(source, DataSettings(encoding="utf-8"), [None])
    scheme = MarkScheme.from_description(marks) if isinstance(marks, str) else marks
    unscored.prepare(scheme, GradebookRequest(roster and "roster.csv", encoding="utf-8", **request))
    for submission in unscored.for_prompt(None):
        first = submission.text.partition(" ")[0]
        mark = float(first) if first.isdecimal() else None
        submission.score = Score({"predicted_score": mark, "score_low": mark, "score_high": mark})
    return unscored.scored()


def gradebook_of(assignment):
    return list(csv.reader(io.StringIO(gradebook_bytes(assignment).decode("utf-8-sig"), newline="")))


def filled(assignment, column=-1):
    return [row[column] for row in gradebook_of(assignment)[1:]]


def kinds_of_check(assignment):
    return {row: [check.kind for check in checks] for row, checks in checks_of(assignment).items()}
