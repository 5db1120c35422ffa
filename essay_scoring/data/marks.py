"""Reading marks as teachers write them: numbers, "Level 3", "14/20", "70%", letters, CEFR levels or any given order."""

import logging
import re
from collections import Counter
from collections.abc import Iterable

from essay_scoring.data.cells import folded, is_missing, parse_number
from essay_scoring.data.tables import Table
from essay_scoring.errors import InputError, some
from essay_scoring.reading.scale import Grades

logger = logging.getLogger(__name__)

LADDERS = (("u", "g", "f", "e", "d", "c", "b", "a"), ("a1", "a2", "b1", "b2", "c1", "c2"))
WORD_LADDERS = (
    ("fail", "refer", "pass", "credit", "merit", "distinction"),
    ("poor", "unsatisfactory", "weak", "fair", "satisfactory", "good", "verygood", "excellent", "outstanding"),
    ("notyet", "beginning", "emerging", "developing", "secure", "proficient", "advanced", "exceeding", "mastery"),
    ("below", "workingtowards", "expected", "above", "greaterdepth"),
    ("low", "medium", "high"),
    ("fail", "6th", "5th", "4th", "3rd", "third", "2:2", "2nd", "second", "2:1", "1st", "first"),
    ("bronze", "silver", "gold", "platinum"),
)
SIGNS = ("-", "", "+", "*")
WORDED_NUMBER = re.compile(r"((?:[^\W\d_]+\.? ?)?)(\d+(?:[.,]\d+)?)( ?%| ?/ ?\d+| out of \d+| [^\W\d_]+|)")
DATE = re.compile(r"\d{4}-\d\d-\d\d.*|\d{1,2}/\d{1,2}/\d{2,4}|\d\d?-[A-Z][a-z]{2}|[A-Z][a-z]{2}-\d\d")


def _key(mark: str) -> str:
    return re.sub("[\u2010-\u2014\u2212]", "-", folded(mark)).replace(" ", "")


def _form(cell: str) -> str | None:
    found = WORDED_NUMBER.fullmatch(" ".join(cell.split()))
    return "{}" if parse_number(cell) is not None else f"{found[1]}{{}}{found[3]}" if found else None


def _ladder(cells: Counter[str]) -> list[str] | None:
    """The grades in use, in order, with any whole grade between them that nobody got."""
    spellings = {_key(cell): cell for cell, _ in reversed(cells.most_common())}
    for ladder in LADDERS:
        places = {rung + sign: (i, j) for i, rung in enumerate(ladder) for j, sign in enumerate(SIGNS)}
        if sum(count for cell, count in cells.items() if _key(cell) in places) > cells.total() / 2:
            used = {places[key]: spelling for key, spelling in spellings.items() if key in places}
            rungs = {i for i, _ in used if ladder[i] != "u"}
            for i in set(range(min(rungs, default=0), max(rungs, default=0))) - rungs:
                if ladder[i] != "e":  # many schools go from D to F
                    used[i, 1] = ladder[i] if used[max(used)].islower() else ladder[i].upper()
            return [used[place] for place in sorted(used)]
    return None


def is_highest_first(grades: list[str]) -> bool:
    """Whether most of these grades have a usual order, and are against it. Numbers have none: 1 may be the best."""
    keys = list(map(_key, grades))
    for ladder in (list(map(_key, _ladder(Counter(grades)) or [])), *WORD_LADDERS):
        places = [ladder.index(key) for key in keys if key in ladder]
        if 2 * len(places) > len(keys) and places == sorted(places, reverse=True) != sorted(places):
            return True
    return False


def has_usual_place(grade: str) -> bool:
    return any(_key(grade).rstrip("+-*") in ladder for ladder in (*LADDERS, *WORD_LADDERS))


def grades_between(first: str, last: str) -> list[str] | None:
    """Return the grades of a range such as A to E, from the lowest. A starred grade is one more above its letter."""
    for ladder in ((*LADDERS[0], "a*"), LADDERS[1]):
        if first != last and {_key(first), _key(last)} <= set(ladder):
            low, high = sorted(ladder.index(_key(end)) for end in (first, last))
            return [grade.upper() for grade in ladder[low : high + 1]]
    return None


def same_mark(first: str, second: str) -> bool:
    """Whatever their case and spacing, and whether a number is written 9, 9.00 or 9,00."""
    numbers = parse_number(first), parse_number(second)
    return _key(first) == _key(second) if None in numbers else numbers[0] == numbers[1]


def number_in(mark: str) -> float | None:
    """The 4 of "Level 4"."""
    found = WORDED_NUMBER.fullmatch(" ".join(mark.split()))
    return parse_number(found[2]) if found else None


def out_of(grades: Grades) -> float | None:
    """The 20 of marks that are written as 14/20, or the 100 of 70%."""
    found = re.fullmatch(r"\{\}(?: ?(%)|(?: ?/ ?| out of )(\d+))", grades) if isinstance(grades, str) else None
    if not found:
        return None
    return 100 if found[1] else float(found[2])


def grades_of(cells: Iterable[str], order: list[str] | None = None) -> Grades:
    """How marks are spelt: in the given order, or else as most of these cells are."""
    written = Counter(cell.strip() for cell in cells if not is_missing(cell))
    if order and len(set(map(_key, order))) < max(len(order), 2):
        raise InputError(f"`grades` takes each mark once, from the lowest to the highest, not {some(order)}.")
    if order and is_highest_first(order):
        logger.warning(f"`grades` goes from the lowest, so {order[0]} counts as the lowest mark. Is that meant?")
    order = order or _ladder(written)
    if order:
        return order
    form = Counter(filter(None, map(_form, written.elements()))).most_common(1)
    return form[0][0] if form and form[0][0] != "{}" else None


def mark_value(cell: str, grades: Grades) -> float | None:
    """A grade counts as its place in the order, from 1."""
    if isinstance(grades, list):
        return next((float(i) for i, grade in enumerate(grades, 1) if _key(grade) == _key(cell)), None)
    found = WORDED_NUMBER.fullmatch(" ".join(cell.split()))
    if grades and found and _key(f"{found[1]}{{}}{found[3]}") == _key(grades):
        return parse_number(found[2])
    return parse_number(cell)


def lacks_mark(cell: str, grades: Grades) -> bool:
    return is_missing(cell) and mark_value(cell, grades) is None


def mark_in(table: Table, row: int, column: int, grades: Grades) -> float:
    cell = table.rows[row][column].strip()
    value = mark_value(cell, grades)
    if value is not None:
        return value
    fault = f"{table.where(row)}: the score {cell[:40]!r}"
    if DATE.fullmatch(cell):
        raise InputError(
            f"{fault} is a date. Excel turns a mark such as 3/5 into one. Format the column as text and type it again."
        )
    known = f"one of {some(grades, 20)}" if isinstance(grades, list) else "a number"
    known = f"of the form {grades.replace('{}', 'N')}" if isinstance(grades, str) else known
    raise InputError(
        f"{fault} is not {known}, in {table.columns[column]!r}.",
        hint="Correct it, or list every mark from the lowest to the highest with `grades`.",
    )


def pass_score(pass_mark: str | float | None, grades: Grades) -> float | None:
    if pass_mark is None:
        return None
    score = mark_value(str(pass_mark), grades)
    if score is None:
        raise InputError(f"`pass_mark={pass_mark}` is not one of this scorer's marks.")
    return score
