"""What each row of a table of essays says of who wrote it."""

from collections import Counter
from itertools import pairwise
from pathlib import PurePosixPath

from essay_scoring.classroom.ids import CHOSEN, PERSONAL, PLAIN, id_columns, id_in
from essay_scoring.classroom.names import without_extras, words_of
from essay_scoring.classroom.records import Author, Id
from essay_scoring.data.cells import folded, identifier
from essay_scoring.data.columns import name_columns, prompt_columns
from essay_scoring.data.headers import bare
from essay_scoring.data.platforms import name_parts, origin_of
from essay_scoring.data.tables import Table

GROUP_NAMES = ("class", "form", "group", "section", "classname", "tutorgroup")
FEWEST_FOR_A_TITLE = 4  # files that share a word


def _counts_rows(cells: list[str]) -> bool:
    """Tell whether the cells only count the rows, as a form numbers its responses."""
    if not all(cell.isdecimal() and len(cell) < 20 for cell in cells):
        return False
    steps = {later - earlier for earlier, later in pairwise(map(int, cells))}
    return steps <= {1} or (min(steps) > 0 and int(cells[0]) < 100)


def _kinds(table: Table, id_column: int | None) -> dict[int, str]:
    """Return the kind of id in each column."""
    kinds = id_columns(table)
    has_personal = any(kind in PERSONAL for kind in kinds.values())
    if has_personal:
        return {
            column: kind for column, kind in kinds.items() if kind != PLAIN or not _counts_rows(table.column(column))
        }
    return kinds if id_column is None else kinds | {id_column: CHOSEN}


def _title_words(files: list[str]) -> set[str]:
    uses = Counter(word for file in files for word in set(words_of(PurePosixPath(file).stem)))
    return {word for word, count in uses.items() if count >= FEWEST_FOR_A_TITLE and 2 * count > len(files)}


def _hints_in(file: str, title_words: set[str]) -> list[str]:
    parts = [*name_parts(file), *file.split("/")[:-1]]
    return [*parts, *(without_extras(part) for part in parts), *(without_extras(part, title_words) for part in parts)]


def _without_suffix(file: str) -> str:
    suffix = PurePosixPath(file).suffix
    return file.removesuffix(suffix) if suffix[1:].isalpha() else file


def _worksheet_of(table: Table, row: int) -> str:
    """A row of several worksheets has a place such as "4 of 8A"."""
    return str(table.places[row]).partition(" of ")[2] if table.unit == "row" else ""


def authors_in(table: Table, name_column: int | None = None, id_column: int | None = None) -> list[Author]:
    """The columns are those that the user chose. Any other of names or ids is found by its title."""
    usual_names, tasks, kinds = name_columns(table), prompt_columns(table), _kinds(table, id_column)
    files = table.column(table.columns.index("file")) if "file" in table.columns else [""] * len(table.rows)
    title_words, groups = _title_words(files), [i for i, x in enumerate(table.columns) if bare(x) in GROUP_NAMES]
    # A column named only ID may hold any kind, unless it merely numbers the rows.
    of_any_kind = [column for column, kind in kinds.items() if kind == PLAIN and not _counts_rows(table.column(column))]
    labelling = list(kinds) if id_column is None else [id_column, *kinds]

    authors = []
    for row, (cells, file) in enumerate(zip(table.rows, files, strict=True)):
        name = "" if name_column is None else cells[name_column].strip()
        name = name or " ".join(cells[column].strip() for column in usual_names).strip()
        ids: set[Id | None] = {id_in(cells[column], kind) for column, kind in kinds.items()}
        hints = [identifier(cells[column]) for column in of_any_kind]
        origin = origin_of(file)
        if origin:  # the rest of such a name is the pupil's to choose, and is no evidence
            written = dict(zip(table.columns, cells, strict=True)).get("student_id")
            ids = {id_in(written if written and origin.kind == "username" else origin.id, origin.kind)}
        elif file:
            hints += _hints_in(file, title_words)
        key = next(filter(None, (identifier(cells[column]) for column in labelling)), "")
        authors.append(
            Author(
                label=name
                or (key if origin or not file else "")
                or _without_suffix(file)
                or f"{table.unit} {table.places[row]}",
                name=name,
                ids=frozenset(filter(None, ids)),
                hints=tuple(dict.fromkeys(filter(None, hints))),
                file=file,
                group=cells[groups[0]].strip() if groups else _worksheet_of(table, row),
                task=" ".join(folded(identifier(cells[column])) for column in tasks),
            )
        )
    return authors
