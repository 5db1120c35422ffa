"""A rubric: criteria, each with a descriptor for each of its marks. An essay's mark is the sum of its criteria."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from essay_scoring.data.cells import folded, parse_number, repeats
from essay_scoring.data.formats import read_table
from essay_scoring.data.formats.delimited import read_delimited
from essay_scoring.data.headers import CRITERION_NAMES
from essay_scoring.data.marks import is_highest_first, number_in
from essay_scoring.data.settings import Source
from essay_scoring.data.tables import Table
from essay_scoring.data.trait_marks import trait_name
from essay_scoring.errors import InputError, some
from essay_scoring.reading.scale import ScoreScale

FORMAT_VERSION = 1
BUILT_IN = Path(__file__).with_name("rubrics")
MOST_CRITERIA, HIGHEST_MARK = 12, 100
NUMBER = r"\d+(?:[.,]\d+)?"
BAND = re.compile(r"(\d+) ?(?:-|\u2013|to) ?(\d+)")  # of whole marks, which share a descriptor
NOT_LEVELS = {"weight", "weighting", "description", "comment", "comments", "notes", "score", "mark", "marks", "points"}


@dataclass(frozen=True)
class Level:
    mark: float
    name: str  # its column's title
    descriptor: str


@dataclass(frozen=True)
class Criterion:
    title: str
    levels: tuple[Level, ...]  # from the lowest

    @property
    def name(self) -> str:
        return trait_name(self.title)

    @property
    def scale(self) -> ScoreScale:
        return ScoreScale(self.levels[0].mark, self.levels[-1].mark, self.levels[1].mark - self.levels[0].mark)

    def level_at(self, mark: float) -> Level:
        return min(self.levels, key=lambda level: abs(level.mark - mark))

    def level_above(self, mark: float) -> Level | None:
        """The next that asks for something else."""
        reached = self.level_at(mark)
        return next((x for x in self.levels if x.mark > reached.mark and x.descriptor != reached.descriptor), None)

    def parse(self, cell: str) -> float:
        """A mark, or the name of a level that has only one."""
        number = parse_number(cell)
        named = [level.mark for level in self.levels if folded(cell) in map(folded, _names_of(level))]
        if number is None and len(named) == 1:
            return named[0]
        if number is None or number not in self.scale:
            marks = str(self.scale).removesuffix(" in steps of 1")
            raise InputError(f"\u201c{cell.strip()[:40]}\u201d is no mark for {self.title}, which takes {marks}.")
        return number


def _names_of(level: Level) -> tuple[str, str]:
    return level.name, re.sub(rf"[\W_]*{NUMBER}[\W_]*", " ", level.name).strip() or level.name


@dataclass(frozen=True)
class Rubric:
    criteria: tuple[Criterion, ...]

    @property
    def scale(self) -> ScoreScale:
        scales = [criterion.scale for criterion in self.criteria]
        low, high = sum(scale.score_min for scale in scales), sum(scale.score_max for scale in scales)
        return ScoreScale(low, high, scales[0].score_step)

    @property
    def shape(self) -> list[tuple[str, ScoreScale]]:
        """All but the wording."""
        return [(criterion.name, criterion.scale) for criterion in self.criteria]

    def columns_in(self, table: Table) -> list[int] | None:
        """A column for each criterion, or None if the table has none of them."""
        names = list(map(trait_name, table.columns))
        wrong = [criterion.title for criterion in self.criteria if names.count(criterion.name) != 1]
        if not any(criterion.name in names for criterion in self.criteria):
            return None
        if wrong:
            raise InputError(f"{table.name} needs one column for each criterion of the rubric: see {some(wrong)}.")
        return [names.index(criterion.name) for criterion in self.criteria]

    def parse(self, cells: Sequence[str]) -> tuple[float, ...]:
        if len(cells) != len(self.criteria):
            raise InputError(f"Give a mark for each of {some(criterion.title for criterion in self.criteria)}.")
        return tuple(criterion.parse(cell) for criterion, cell in zip(self.criteria, cells, strict=True))

    def sheet(self) -> list[list[str]]:
        """Return the rubric as `read_rubric` takes it."""
        levels = sorted((level for criterion in self.criteria for level in criterion.levels), key=lambda x: x.mark)
        titles = list(dict.fromkeys(level.name for level in levels))
        sheet = [["Criterion", *titles]]
        for criterion in self.criteria:
            descriptors = {level.name: level.descriptor for level in criterion.levels}
            sheet.append([criterion.title, *(descriptors.get(title, "") for title in titles)])
        return sheet

    def as_text(self) -> str:
        """Return the rubric as `typed_rubric` takes it."""
        return "\n".join(" | ".join(" ".join(cell.replace("|", "/").split()) for cell in row) for row in self.sheet())

    def record(self) -> dict[str, Any]:
        criteria = [
            {"title": criterion.title, "levels": [[x.mark, x.name, x.descriptor] for x in criterion.levels]}
            for criterion in self.criteria
        ]
        return {"format_version": FORMAT_VERSION, "criteria": criteria}

    @classmethod
    def from_record(cls, record: dict[str, Any] | None) -> "Rubric | None":
        if not record:
            return None
        criteria = record["criteria"]
        return cls(tuple(Criterion(x["title"], tuple(Level(*level) for level in x["levels"])) for x in criteria))


def built_in_rubrics() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.csv"))


def read_rubric(source: Source) -> Rubric:
    """Read a rubric from a sheet, or by the name of a built-in one."""
    if isinstance(source, Rubric):
        return source
    if isinstance(source, str) and not Path(source).suffix and not Path(source).is_file():
        if source not in built_in_rubrics():
            raise InputError(f"There is no rubric {source}. The built-in ones are {some(built_in_rubrics())}.")
        source = BUILT_IN / f"{source}.csv"
    return rubric_in(read_table(source))


def typed_rubric(text: str) -> Rubric:
    """A line for each criterion, with bars or tabs between its cells. The line that names the levels is optional."""
    if "\t" in text:  # pasted from a spreadsheet
        return rubric_in(read_delimited(text, Path("The rubric.tsv")))
    rows = [[cell.strip() for cell in line.strip().strip("|").split("|")] for line in text.splitlines() if line.strip()]
    width = max(map(len, rows), default=0)
    if width < 3:
        raise InputError("Type a line for each criterion: its name, then its levels from the lowest, parted by |.")
    rows = [row + [""] * (width - len(row)) for row in rows]
    has_header = folded(rows[0][0]) in CRITERION_NAMES or all(map(number_in, rows[0][1:]))
    header = rows.pop(0) if has_header else ["Criterion", *map(str, range(1, width))]
    return rubric_in(Table("The rubric", "line", header, rows, range(1 + has_header, len(rows) + 2)))


def _marks_of_levels(table: Table) -> list[list[float]]:
    """Return the marks for each column but the first."""
    titles, marks = table.columns[1:], []
    for title in titles:
        # In "Level 4 (16-20)" the marks are in the brackets.
        bracketed = re.search(r"\(([^()]*\d[^()]*)\)", title)
        text = bracketed[1] if bracketed else title
        band, numbers = BAND.search(text), re.findall(NUMBER, text)
        if folded(title) in NOT_LEVELS or (len(numbers) > 1 and not band):
            raise InputError(f"{table.name}: the column {title!r} is not one level. Remove it, or rename it.")
        if band:
            low, high = sorted(map(int, band.groups()))
            marks.append([float(mark) for mark in range(low, min(high, HIGHEST_MARK + 1) + 1)])
        else:
            marks.append([float(number.replace(",", ".")) for number in numbers])
    if all(marks):
        return marks
    places = [[float(place)] for place in range(1, len(titles) + 1)]
    if not any(marks) and (is_highest_first(titles) or is_highest_first(titles[::-1])):
        return places[::-1] if is_highest_first(titles) else places
    unnumbered = next(title for title, its_marks in zip(titles, marks, strict=True) if not its_marks)
    raise InputError(f"{table.name}: say which mark each level is worth, as in '{unnumbered} (3)'.")


def rubric_in(table: Table) -> Rubric:
    """A criterion may lack the levels at either end, and is then out of less."""
    marks, criteria = _marks_of_levels(table), []
    every_mark = sorted(mark for its_marks in marks for mark in its_marks)
    steps = {round(above - below, 6) for below, above in pairwise(every_mark)}
    if len(steps) != 1 or 0 in steps or every_mark[-1] > HIGHEST_MARK:
        listed = some(f"{mark:g}" for mark in every_mark)
        raise InputError(
            f"{table.name}: its levels' marks must rise in even steps to {HIGHEST_MARK} at most: {listed}."
        )
    for row, (title, *cells) in enumerate(table.rows):
        described = zip(table.columns[1:], marks, map(str.strip, cells), strict=True)
        levels = [Level(mark, name, text) for name, its_marks, text in described if text for mark in its_marks]
        levels.sort(key=lambda level: level.mark)
        if trait_name(title) in ("total", "total_mark", "total_marks") and not levels:
            continue
        if trait_name(title) in ("", "score", "grade"):
            raise InputError(f"{table.where(row)}: a criterion cannot be named {title!r}.")
        if len(levels) < 2 or {round(b.mark - a.mark, 6) for a, b in pairwise(levels)} != steps:
            raise InputError(f"{table.where(row)}: {title} needs descriptors for two or more levels, with no gap.")
        criteria.append(Criterion(title.strip(), tuple(levels)))
    twice = repeats(criterion.name for criterion in criteria)
    if twice or not 0 < len(criteria) <= MOST_CRITERIA:
        raise InputError(f"{table.name} must have from 1 to {MOST_CRITERIA} criteria, each with a name of its own.")
    return Rubric(tuple(criteria))
