"""A class list: the people on it, and the column that their marks go into."""

from functools import cached_property

from essay_scoring.classroom.ids import PLAIN, id_columns, id_in
from essay_scoring.classroom.mark_columns import (
    CANVAS_IDENTITY,
    MarkColumn,
    assignment_columns,
    classroom_headings,
    column_at,
    platform_of,
    usual_columns,
)
from essay_scoring.classroom.matching import Matcher
from essay_scoring.classroom.records import Author
from essay_scoring.data.columns import name_columns, named_columns
from essay_scoring.data.headers import bare
from essay_scoring.data.tables import Table
from essay_scoring.errors import InputError, some
from essay_scoring.files import digest

NEW_COLUMN = "Essay mark"
WHOLE_NAMES = ("name", "fullname", "student", "studentname", "pupil")
CANVAS_TEST_STUDENT = "Student, Test"


class ClassList:
    def __init__(self, table: Table) -> None:
        self.table, self.platform = table, platform_of(table)
        self._headings = classroom_headings(table)
        self._names, self._kinds = self._name_columns(), self._id_kinds()
        if not (self._names or self._kinds):
            raise InputError(
                f"{table.name} has no column of names or ids. It has {some(table.columns, 30)}. "
                "Its first row must name its columns, as in Name or Email."
            )
        self.people = {row: person for row in range(len(table.rows)) if (person := self._person(row))}

    def _name_columns(self) -> list[int]:
        table, names = self.table, name_columns(self.table)
        if self.platform == "Moodle" and not names:
            # In another language the name is still the second column. Anonymous marking has the status there.
            is_status = len(table.columns) < 2 or bare(table.columns[1]).startswith(("stat", "estad"))
            return [] if is_status or 2 * len(set(table.column(1))) <= len(table.rows) else [1]
        whole = [column for column in names if bare(table.columns[column]) in WHOLE_NAMES]
        return whole[:1] if len(names) > 2 and whole else names

    def _id_kinds(self) -> dict[int, str]:
        kinds = id_columns(self.table)
        if self.platform == "Canvas":
            return {column: "canvas" if kind == PLAIN else kind for column, kind in kinds.items()}
        return kinds | {0: "moodle"} if self.platform == "Moodle" else kinds

    def _person(self, row: int) -> Author | None:
        """Return the row's person, or None for a further header, a summary, or a row that names nobody."""
        cells = self.table.rows[row]
        name = " ".join(cells[column].strip() for column in self._names).strip()
        ids = frozenset(filter(None, (id_in(cells[column], kind) for column, kind in self._kinds.items())))
        is_heading = self.platform == "Canvas" and name in ("Points Possible", CANVAS_TEST_STUDENT)
        if is_heading or row in self._headings or not (name or ids) or not self.table.is_pupils(row):
            return None
        return Author(name or next(filter(None, (cells[column].strip() for column in sorted(self._kinds)))), name, ids)

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.people)

    @cached_property
    def checksum(self) -> str:
        return digest([self.table.columns, self.table.rows])

    def describe(self, row: int) -> str:
        """A name, with enough beside it to tell namesakes apart."""
        person = self.people[row]
        if len(self.matcher.named(person.name)) < 2:
            return person.label
        ids = filter(None, (self.table.rows[row][column].strip() for column in self._kinds))
        return f"{person.label} ({next(ids, f'{self.table.unit} {self.table.places[row]}')})"

    @property
    def columns_to_offer(self) -> list[str]:
        """The titles of those that could take the marks."""
        table = self.table
        if self.platform == "Moodle":
            positions = usual_columns(table, self.platform, list(self.people))
        elif self.platform:
            positions = assignment_columns(table)
        else:
            positions = [column for column in range(len(table.columns)) if column not in (*self._names, *self._kinds)]
        return [table.columns[position] for position in positions if table.columns[position]]

    @property
    def can_add_column(self) -> bool:
        """Moodle reads only its own."""
        is_moodles = self.platform == "Moodle" and bool(self.columns_to_offer)
        return not is_moodles and not named_columns(self.table, NEW_COLUMN)

    def mark_column(self, wanted: str | None = None) -> MarkColumn:
        """Return the column that is wanted, or else the usual one, or else a new one."""
        table, title = self.table, wanted or NEW_COLUMN
        positions = [] if wanted else usual_columns(table, self.platform, list(self.people))
        # Canvas would take a new column Essay 1 for its own Essay 1 (555), so that name means that column.
        columns = (column_at(table, position) for position in range(len(table.columns)))
        twins = (position for position, column in enumerate(columns) if bare(column.name) == bare(title))
        positions = positions or named_columns(table, title) or list(twins)
        if len(positions) > 1:
            titles = some(repr(table.columns[position]) for position in positions)
            raise InputError(f"{table.name}: the marks could go in any of {titles}.", "Choose with `grade_column`.")
        if not positions:
            return MarkColumn(title, title)
        is_calculated = self.platform in ("Canvas", "Blackboard") and self._is_calculated(positions[0])
        if positions[0] in (*self._names, *self._kinds) or is_calculated:
            cause = f"{table.name}: the column {table.columns[positions[0]]!r} cannot take marks."
            raise InputError(cause, "Choose another `grade_column`.")
        return column_at(table, positions[0])

    @property
    def feedback_columns(self) -> list[str]:
        """List the columns that could take words. Canvas and Google Classroom import no comments."""
        table, taken = self.table, {*self._names, *self._kinds}
        if self.platform in ("Canvas", "Google Classroom"):
            return []
        marks = self.columns_to_offer if self.platform else []
        with_blanks = [column for column in range(len(table.columns)) if not all(map(str.strip, table.column(column)))]
        titles = [table.columns[column] for column in with_blanks if column not in taken]
        return [title for title in titles if title and title not in marks]

    def feedback_column(self, title: str) -> int:
        positions = named_columns(self.table, title)
        if len(positions) != 1 or self.table.columns[positions[0]] not in self.feedback_columns:
            others = some(map(repr, self.feedback_columns)) or "none"
            raise InputError(f"{self.table.name} has no column {title!r} with room for feedback. It has {others}.")
        return positions[0]

    def columns_to_return(self, marks: int | None) -> list[int]:
        """Canvas takes every column that it is given as a change, and would undo marks entered since the download."""
        columns = list(enumerate(self.table.columns))
        if self.platform != "Canvas":
            return [position for position, _ in columns]
        return [i for i, title in columns if i == marks or i in self._names or bare(title) in CANVAS_IDENTITY]

    def _is_calculated(self, position: int) -> bool:
        is_read_only = any("read only" in cells[position] for cells in self.table.rows[:3])
        return is_read_only or ("|" in self.table.columns[position] and position not in assignment_columns(self.table))
