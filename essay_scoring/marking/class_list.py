"""A class list, and which of its pupils an essay belongs to. A match is exact, or it is no match."""

import re
import unicodedata
from collections import defaultdict

from essay_scoring.data.cells import folded, identifier, is_missing
from essay_scoring.data.columns import name_columns, named_columns
from essay_scoring.data.headers import bare, words_in
from essay_scoring.data.tables import Table
from essay_scoring.errors import InputError, some
from essay_scoring.marking.records import Author

ID_WORDS = {"id", "identifier", "email", "username"}
GRADE_NAMES = ("grade", "mark", "score")
NEW_COLUMN = "Essay mark"


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub("[\u0300-\u036f'\u2019]", "", unicodedata.normalize("NFKD", name).casefold()))


def _spellings(name: str) -> set[str]:
    """Given name first or family name first, run together as Canvas has them."""
    words = _words(name)
    return {"".join(words[start:] + words[:start]) for start in range(len(words))}


class ClassList:
    def __init__(self, table: Table, grade_column: str | None = None) -> None:
        self.table, names = table, name_columns(table)
        ids = [i for i, title in enumerate(table.columns) if words_in(title) & ID_WORDS]
        if not names + ids:
            raise InputError(f"{table.name} has no column of names or ids. It has {some(table.columns, 30)}.")
        whole = [i for i in names if bare(table.columns[i]) in ("name", "fullname", "student", "studentname", "pupil")]
        names = whole[:1] if len(names) > 2 and whole else names
        self.names = {
            x: " ".join(table.rows[x][i] for i in names).strip() for x in range(len(table.rows)) if table.is_pupils(x)
        }
        self.labels = {x: name or next((table.rows[x][i] for i in ids), "") for x, name in self.names.items()}
        self.by_id, self.by_name = defaultdict(set), defaultdict(set)
        for row, name in self.names.items():
            for key in filter(None, (folded(identifier(table.rows[row][i])) for i in ids)):
                self.by_id[key].add(row)
            for spelling in _spellings(name):
                self.by_name[spelling].add(row)
        self.title, self.column = self._grade_column(grade_column)

    @property
    def is_platforms(self) -> bool:
        """Moodle's grading worksheet or Canvas's gradebook, which take 14 and not 14/20."""
        return any(bare(title) in ("identifier", "sisuserid", "sisloginid") for title in self.table.columns)

    def _grade_column(self, wanted: str | None) -> tuple[str, int | None]:
        """A Grade column with something in it may be the school year, unless the list is Moodle's."""
        table = self.table
        usual = [i for i, title in enumerate(table.columns) if bare(title) in GRADE_NAMES]
        free = [i for i in usual if self.is_platforms or all(is_missing(table.rows[row][i]) for row in self.names)]
        found = named_columns(table, wanted) if wanted else free or named_columns(table, NEW_COLUMN)
        if len(found) > 1:
            titles = some(repr(table.columns[i]) for i in found)
            raise InputError(
                f"{table.name}: the marks could go in any of {titles}.", hint="Choose with `grade_column`."
            )
        return (table.columns[found[0]], found[0]) if found else (wanted or NEW_COLUMN, None)

    def matches(self, author: Author) -> set[int]:
        """The rows that could be the author's. An id and a name that disagree give both their rows."""
        by_id, by_name = (
            self.by_id.get(folded(author.key), set()),
            self.by_name.get("".join(_words(author.name)), set()),
        )
        if by_id and author.name and all(self.names[row] for row in by_id):
            return by_id & by_name or (by_id | by_name if by_name else set())
        return (
            by_id
            or by_name
            or {
                row
                for hint in author.hints
                for row in self.by_id.get(folded(hint), set()) | self.by_name.get("".join(_words(hint)), set())
            }
        )
