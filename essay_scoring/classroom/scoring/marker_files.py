"""The script's sheets about markers: their severities, the essays to discuss, and a few for all to mark."""

import logging
from pathlib import Path

from essay_scoring.classroom.assignment import Assignment
from essay_scoring.classroom.given_marks import marks_of_sheet
from essay_scoring.classroom.moderation import about_marker, essays_for_all, to_discuss
from essay_scoring.classroom.records import Author, Submission
from essay_scoring.classroom.scoring.inputs import scheme_of
from essay_scoring.data.corpus import Corpus
from essay_scoring.data.formats import write_table
from essay_scoring.data.splits import Split
from essay_scoring.evaluation.severity import Severity

logger = logging.getLogger(__name__)

MARKERS, TO_DISCUSS, FOR_ALL = "markers.csv", "to_discuss.csv", "for_all_markers.csv"


def _marked_class(corpus: Corpus, split: Split) -> Assignment:
    essays = {essay["where"]: essay for part in split.parts.values() for essay in part}
    submissions = []
    for row, essay in enumerate(essays.values()):
        marks = marks_of_sheet(essay["marks"])
        author = Author(essay["name"] or essay["id"])
        submissions.append(Submission(row, author, essay["text"], essay["where"], history=marks))
    return Assignment(submissions, scheme_of(corpus, split))


def write_marker_sheets(corpus: Corpus, split: Split, markers: list[Severity], folder: Path) -> None:
    assignment, rows = _marked_class(corpus, split), []
    for marker in markers:
        figures = (round(figure, 2) + 0 for figure in (marker.severity, marker.low, marker.high))
        sentence = about_marker(marker, assignment.scheme)
        rows.append([marker.marker, *figures, marker.marks, marker.shared, marker.verdict, sentence])
        logger.log(logging.INFO if marker.verdict == "in line" else logging.WARNING, sentence)
    write_table(folder / MARKERS, ["marker", "severity", "low", "high", "marks", "shared", "verdict", "in_words"], rows)
    disagreements = [[one.essay.author.label, one.essay.where, one.marks] for one in to_discuss(assignment)]
    write_table(folder / TO_DISCUSS, ["essay", "where", "marks"], disagreements)
    for_all = [[essay.author.label, essay.where, essay.text] for essay in essays_for_all(assignment)]
    write_table(folder / FOR_ALL, ["essay", "where", "text"], for_all)
    logger.info(f"{MARKERS}, {TO_DISCUSS} and {FOR_ALL} are in {folder}")
