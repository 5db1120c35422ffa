"""A rubric as a grid, with a row for each criterion and a column for each level: reading it, and writing it."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from essay_scoring.data.cells import folded, parse_number, repeats
from essay_scoring.data.formats.delimited import as_typed, read_delimited
from essay_scoring.data.headers import CRITERION_NAMES, words_in
from essay_scoring.data.marks import has_usual_place, is_highest_first, number_in
from essay_scoring.data.rubric import NUMBER, POINTS, WEIGHT_IN_TITLE, Criterion, Level, Rubric
from essay_scoring.data.tables import Table
from essay_scoring.data.trait_marks import trait_name
from essay_scoring.errors import InputError, some

MOST_CRITERIA, HIGHEST_MARK = 12, 100
BAND = re.compile(r"(\d{1,6}) ?(?:-|\u2013|to) ?(\d{1,6})")  # of whole marks, which share a descriptor
RANK = re.compile(r"\d(?:st|nd|rd|th)\b|\b2:[12]\b")  # 1st is the best, so its number is no mark
AMOUNT = rf"[(\[]?({NUMBER}(?: ?(?:-|\u2013|to) ?\d+)?) ?{POINTS}[)\]]?"
POINTS_IN_CELL = re.compile(rf"^{AMOUNT}(?!\w)|(?<![\w.-]){AMOUNT}\.?$", re.IGNORECASE)
WEIGHT_WORDS = {"weight", "weights", "weighting", "multiplier", "worth"}
TOTAL_WORDS = {
    "points",
    "pts",
    "marks",
    "mark",
    "score",
    "max",
    "maximum",
    "possible",
    "available",
    "out",
    "of",
    "total",
}
NOTE_WORDS = {"note", "notes", "comment", "comments", "remarks", "guidance", "description", "feedback"}
# Beside levels whose order is known, a column at either end is one more only if its title has such a word.
LEVEL_WORDS = {"needs", "not", "no", "limited", "inadequate", "insufficient", "incomplete", "missing", "minimal"}
LEVEL_WORDS |= {"basic", "unacceptable", "fail", "below", "exemplary", "exceptional", "superior", "exceeds", "very"}
LINE_BREAK = " \u00b6 "  # in a rubric that is typed


def _marks_in(text: str) -> list[float] | None:
    """Return the marks that a title gives, or None if it has several numbers that are no band."""
    bracketed = re.search(r"\(([^()]*\d[^()]*)\)", text)  # in "Level 4 (16-20)" the marks are in the brackets
    text = bracketed[1] if bracketed else "" if RANK.search(text) else text
    if band := BAND.search(text):
        low, high = sorted(map(int, band.groups()))
        return [float(mark) for mark in range(low, min(high, HIGHEST_MARK + 1) + 1)] or [float(low)]
    numbers = [float(number.replace(",", ".")) for number in re.findall(NUMBER, text)]
    return None if numbers[1:] else numbers


def _kind_of(title: str, cells: list[str]) -> str:
    words = words_in(title)
    if words & WEIGHT_WORDS or (title.strip() == "%") or (words and words <= TOTAL_WORDS):
        # A column for the marker to fill in is blank, or has only what the mark is out of.
        return "weight" if any(re.search(r"\d", cell) for cell in cells) else "blank"
    if words & NOTE_WORDS and not _marks_in(title):
        return "notes"
    return "level"


def _marks_of_levels(name: str, titles: list[str]) -> list[list[float]]:
    marks = []
    for title in titles:
        if (its_marks := _marks_in(title)) is None:
            raise InputError(f"{name}: the column {title!r} is not one level. Remove it, or rename it.")
        marks.append(its_marks)
    if all(marks):
        return marks
    unsure = [title for title, its_marks in zip(titles, marks, strict=True) if not its_marks]
    if not any(marks) and (is_highest_first(titles) or is_highest_first(titles[::-1])):
        ends = titles[0], titles[-1]
        unsure = [title for title in ends if not (has_usual_place(title) or words_in(title) & LEVEL_WORDS)]
        if not unsure:
            places = [[float(place)] for place in range(1, len(titles) + 1)]
            return places[::-1] if is_highest_first(titles) else places
    raise InputError(
        f"{name}: say which mark each level is worth, as in '{unsure[0]} (3)'. "
        "If that column is no level, name it Notes."
    )


def _marks_in_cells(cells: list[str]) -> list[list[float]] | None:
    """Return the marks of a criterion whose every descriptor starts or ends with its own, as in "(5 points)"."""
    found = [POINTS_IN_CELL.search(cell if len(cell) < 80 else f"{cell[:40]} {cell[-40:]}") for cell in cells]
    if not any(found) or any(cell and not own for cell, own in zip(cells, found, strict=True)):
        return None
    return [_marks_in(own[1] or own[2]) or [] if own else [] for own in found]


def _weighted(table: Table, criteria: dict[int, Criterion], columns: list[int]) -> list[Criterion]:
    """A share or a number of points is what the criterion's top mark is worth. Any other weight multiplies its mark."""
    if columns[1:]:
        raise InputError(f"{table.name}: keep only one of the columns {some(repr(table.columns[i]) for i in columns)}.")
    weights: dict[int, tuple[str, float]] = {}
    for row, criterion in criteria.items():
        cell = table.rows[row][columns[0]].strip(" _") if columns else ""
        found, number = WEIGHT_IN_TITLE.search(f"a {cell[:40]}" if cell else criterion.title[-80:]), parse_number(cell)
        if found and found.lastgroup:
            weights[row] = found.lastgroup, float(found[found.lastgroup].replace(",", "."))
        elif number is not None:
            title = table.columns[columns[0]]
            weights[row] = (
                "share" if "%" in title else "plain" if words_in(title) & WEIGHT_WORDS - {"worth"} else "points",
                number,
            )
        if (cell and row not in weights) or weights.get(row, ("", 1))[1] <= 0:
            raise InputError(f"{table.where(row)}: write the weight of {criterion.title} as 40%, x2 or 10 points.")
    plain = [number for kind, number in weights.values() if kind == "plain"]
    whole = sum(number for kind, number in weights.values() if kind in ("plain", "share"))
    are_shares = any(kind == "share" for kind, _ in weights.values()) or (plain[1:] and round(whole, 1) in (1, 100))
    if are_shares and (unweighted := [x.title for row, x in criteria.items() if row not in weights]):
        raise InputError(
            f"{table.name}: some criteria have a share of the mark as their weight, and not {some(unweighted)}."
        )

    weighted = []
    for row, criterion in criteria.items():
        kind, number = weights.get(row, ("times", 1))
        if are_shares and kind in ("plain", "share") and round(whole, 1) == 1:
            number *= 100  # a spreadsheet keeps 40% as 0.4
        is_multiplier = kind == "times" or (kind == "plain" and not are_shares)
        weighted.append(
            replace(criterion, multiplier=number if is_multiplier else round(number, 6) / criterion.marks[-1])
        )
    return weighted


def rubric_in(table: Table) -> Rubric:
    """A criterion has only the levels that are described for it."""
    table = replace(
        table, columns=list(map(as_typed, table.columns)), rows=[list(map(as_typed, x)) for x in table.rows]
    )
    columns: dict[str, list[int]] = {"level": [], "weight": [], "notes": [], "blank": []}
    names = next((i for i, title in enumerate(table.columns) if folded(title) in CRITERION_NAMES), 0)
    for column in (column for column in range(len(table.columns)) if column != names):
        columns[_kind_of(table.columns[column], table.column(column))].append(column)
    titles, criteria = [table.columns[column] for column in columns["level"]], {}
    for row, cells in enumerate(table.rows):
        title, texts = cells[names].strip(), [cells[column].strip() for column in columns["level"]]
        if trait_name(title) in ("total", "total_mark", "total_marks", "total_points") and not any(texts):
            continue
        if trait_name(title) in ("", "score", "grade"):
            raise InputError(f"{table.where(row)}: a criterion cannot be named {title!r}.")
        marks = _marks_in_cells(texts) or _marks_of_levels(table.name, titles)
        described = zip(titles, marks, texts, strict=True)
        levels = sorted(
            (Level(x, name, text) for name, own, text in described if text for x in own), key=lambda x: x.mark
        )
        if len(levels) < 2:
            raise InputError(f"{table.where(row)}: {title} needs descriptors for two or more levels.")
        if len({level.mark for level in levels}) < len(levels) or levels[-1].mark > HIGHEST_MARK:
            listed = some(f"{level.mark:g}" for level in levels)
            raise InputError(f"{table.where(row)}: each level needs marks of its own, up to {HIGHEST_MARK}: {listed}.")
        notes = "\n".join(filter(None, (cells[column].strip() for column in columns["notes"])))
        criteria[row] = Criterion(title, tuple(levels), notes=notes)
    if repeats(criterion.name for criterion in criteria.values()) or not 0 < len(criteria) <= MOST_CRITERIA:
        raise InputError(f"{table.name} must have from 1 to {MOST_CRITERIA} criteria, each with a name of its own.")
    rubric = Rubric(tuple(_weighted(table, criteria, columns["weight"])))
    try:
        rubric.scale  # noqa: B018
    except InputError as error:
        raise InputError(f"{table.name}: its weights and points give too many different totals. Round them.") from error
    return rubric


def _grid(rubric: Rubric, numbered: bool) -> list[list[str]]:
    def title_of(level: Level, criterion: Criterion) -> str:
        own = [x.mark for x in criterion.levels if x.name == level.name]
        marks = f"{own[0]:g}-{own[-1]:g}" if own[1:] else f"{own[0]:g}"
        return f"{level.name} ({marks})" if numbered and _marks_in(level.name) != own else level.name

    levels = sorted(
        ((x.mark, title_of(x, criterion)) for criterion in rubric.criteria for x in criterion.levels),
        key=lambda x: x[0],
    )
    titles = list(dict.fromkeys(title for _, title in levels))
    has_notes = any(criterion.notes for criterion in rubric.criteria)
    sheet = [["Criterion", *titles, *["Points possible"] * rubric.is_weighted, *["Notes"] * has_notes]]
    for criterion in rubric.criteria:
        descriptors = {title_of(level, criterion): level.descriptor for level in criterion.levels}
        sheet.append([criterion.title, *(descriptors.get(title, "") for title in titles)])
        sheet[-1] += [f"{criterion.worth:g}"] * rubric.is_weighted + [criterion.notes] * has_notes
    return sheet


def rubric_sheet(rubric: Rubric) -> list[list[str]]:
    """Return the grid that reads as this rubric. The levels' titles gain their marks only if it needs them."""
    header, *rows = sheet = _grid(rubric, numbered=False)
    with suppress(InputError):
        if [x.marks for x in rubric_in(Table("", "row", header, rows, range(len(rows)))).criteria] == [
            x.marks for x in rubric.criteria
        ]:
            return sheet
    return _grid(rubric, numbered=True)


def as_text(rubric: Rubric) -> str:
    """Return the rubric as `typed_rubric` takes it."""
    rows = (
        [LINE_BREAK.join(cell.replace("|", "\\|").replace("\t", " ").splitlines()) for cell in row]
        for row in rubric_sheet(rubric)
    )
    return "\n".join(map(" | ".join, rows))


def typed_rubric(text: str) -> Rubric:
    """Read a line for each criterion, with bars or tabs between its cells. The levels' names are optional."""
    if "\t" in text:  # pasted from a spreadsheet
        return rubric_in(read_delimited(text, Path("The rubric.tsv")))
    lines = (re.split(r"(?<!\\)\|", line.strip().removeprefix("|")) for line in text.splitlines() if line.strip())
    rows = [[cell.strip().replace("\\|", "|").replace(LINE_BREAK, "\n") for cell in cells] for cells in lines]
    width = max((place + 1 for cells in rows for place, cell in enumerate(cells) if cell), default=0)
    if width < 3:
        raise InputError("Type a line for each criterion: its name, then its levels from the lowest, parted by |.")
    rows = [(row + [""] * width)[:width] for row in rows]
    has_header = folded(rows[0][0]) in CRITERION_NAMES or all(map(number_in, rows[0][1:]))
    header = rows.pop(0) if has_header else ["Criterion", *map(str, range(1, width))]
    return rubric_in(Table("The rubric", "line", header, rows, range(1 + has_header, len(rows) + 2)))
