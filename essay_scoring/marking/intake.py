"""From a table, however it was read, to the submissions in it."""

import logging
from dataclasses import dataclass

from essay_scoring.data.cells import identifier, repeats
from essay_scoring.data.columns import find_column, name_columns, named_columns, require_column
from essay_scoring.data.formats import read_table
from essay_scoring.data.marks import Marks, pass_score
from essay_scoring.data.platforms import name_parts
from essay_scoring.data.rows import essay_texts
from essay_scoring.data.scales import exact_thirds
from essay_scoring.data.settings import DataSettings, Source
from essay_scoring.data.tables import Table
from essay_scoring.errors import InputError, some
from essay_scoring.marking.assignment import Assignment
from essay_scoring.marking.class_list import ClassList
from essay_scoring.marking.records import Author, Submission
from essay_scoring.marking.routing import route
from essay_scoring.marking.scheme import MarkScheme

logger = logging.getLogger(__name__)


@dataclass
class Columns:
    """The position of each column that a teacher may choose."""

    text: int | None = None
    name: int | None = None
    id: int | None = None
    score: int | None = None


@dataclass
class UnscoredEssays:
    """A table of essays, before it is known which marks their scorers give."""

    table: Table
    submissions: list[Submission]
    rows_by_prompt: dict[str | None, list[int]]  # None is the prompt of a scorer that covers them all
    class_list: ClassList | None = None

    def for_prompt(self, prompt: str | None) -> list[Submission]:
        return [self.submissions[row] for row in self.rows_by_prompt.get(prompt, [])]

    @property
    def has_teacher_marks(self) -> bool:
        return any(submission.teacher_mark is not None for submission in self.submissions)

    def assignment(self, scheme: MarkScheme, pass_mark: str | float | None = None) -> Assignment:
        return Assignment(self.submissions, scheme, self.class_list, pass_score(pass_mark, scheme.grades))


def read_unscored(
    source: Source, data: DataSettings, prompts: list[str | None], beside_marks: bool = False
) -> UnscoredEssays:
    """Read essays for scorers of these prompts. `beside_marks`, a named column may be the marked essays' alone."""
    table = read_table(source, data.encoding).of_pupils()

    def named(name: str | None) -> str | None:
        return name if name and (not beside_marks or named_columns(table, name)) else None

    columns = Columns(require_column(table, "text", named(data.text_column)))
    columns.id = find_column(table, "id", named(data.id_column))
    repeated = [] if columns.id is None else repeats(map(identifier, table.column(columns.id)))
    if repeated:
        logger.warning(f"{table.name}: {len(repeated)} ids occur more than once: {some(repeated)}.")
    prompt_column = None if prompts == [None] else find_column(table, "prompt", named(data.prompt_column))
    routes = route(table, prompt_column, prompts, bool(data.named_prompts or data.unseen_prompt))
    return UnscoredEssays(table, submissions_in(table, columns), routes)


def guessed_columns(table: Table) -> Columns:
    """Each is left open where it is in doubt."""

    def guess(role: str) -> int | None:
        try:
            return find_column(table, role, None)
        except InputError:
            return None

    names = name_columns(table)
    return Columns(guess("text"), names[0] if len(names) == 1 else None, guess("id"), guess("score"))


def submissions_in(table: Table, columns: Columns) -> list[Submission]:
    if columns.text is None:
        raise InputError("Choose the column that holds the essays.")
    usual_names, submissions = name_columns(table), []
    for row, text in enumerate(essay_texts(table, columns.text)):
        author = _author(table, row, columns, usual_names)
        submissions.append(Submission(row, author, text, table.where(row), table.faults.get(row)))
    return submissions


def _author(table: Table, row: int, columns: Columns, usual_names: list[int]) -> Author:
    cells = table.rows[row]
    by_title = dict(zip(table.columns, cells, strict=True))
    file = by_title.get("file", "")
    name = "" if columns.name is None else cells[columns.name].strip()
    name = name or " ".join(cells[position].strip() for position in usual_names).strip()
    key = identifier(by_title.get("student_id", "") if file or columns.id is None else cells[columns.id])
    hints = (*name_parts(file), *file.split("/")[:-1]) if file else ()
    return Author(name or key or file or f"{table.unit} {table.places[row]}", key, name, hints)


def marked_submissions_in(table: Table, columns: Columns, scheme: MarkScheme) -> list[Submission]:
    """With the marks that the teacher has already given, which must be on her scheme."""
    submissions = submissions_in(table, columns)
    if columns.score is None:
        return submissions
    cells = table.column(columns.score)
    marks = Marks(scheme.grades) if scheme.grades else Marks.of(cells)
    if isinstance(marks.grades, list) and not scheme.grades:
        raise InputError("That column holds grades, and you said that your marks are numbers.")
    rows = [row for row, cell in enumerate(cells) if not marks.lacks(cell)]
    for row, score in zip(rows, exact_thirds([marks.score(table, row, columns.score) for row in rows]), strict=True):
        if score not in scheme.scale:
            raise InputError(f"{table.where(row)}: {score:g} is not one of your marks, {scheme}.")
        submissions[row].teacher_mark = score
    return submissions
