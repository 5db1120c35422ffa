"""From tables to rows of an essay and its marks."""

import logging
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from essay_scoring.data.cells import folded, identifier, parse_number
from essay_scoring.data.columns import (
    columns_of_markers_names,
    find_column,
    listed_columns,
    marker_columns,
    name_columns,
    require_column,
)
from essay_scoring.data.headers import words_in
from essay_scoring.data.marks import lacks_mark, mark_in
from essay_scoring.data.rubric import Rubric
from essay_scoring.data.scales import exact_thirds, infer_scale, stray_marks
from essay_scoring.data.settings import DataSettings
from essay_scoring.data.tables import Table
from essay_scoring.errors import InputError, some
from essay_scoring.reading.scale import Grades
from essay_scoring.reading.text import MAX_ESSAY_CHARACTERS

logger = logging.getLogger(__name__)

MAX_GROUPS = 100
FINAL_NAMES = ("agreed", "final", "moderated")  # in the column of markers

Row = dict[str, Any]


def essay_texts(table: Table, column: int) -> list[str]:
    texts = table.column(column)
    for row, text in enumerate(texts):
        if len(text) > MAX_ESSAY_CHARACTERS:
            raise InputError(
                f"{table.where(row)}: the essay has {len(text):,} characters, and the limit is "
                f"{MAX_ESSAY_CHARACTERS:,}. Shorten it or remove it."
            )
    return texts


@dataclass
class Layout:
    """The part that each of a table's columns plays."""

    table: Table
    text: int
    scores: list[int]  # the final mark, or those of markers whose mean stands for it
    key: int | None = None
    prompt: int | None = None
    names: list[int] = field(default_factory=list)
    raters: list[int] = field(default_factory=list)
    groups: list[int] = field(default_factory=list)
    rubric: Rubric | None = None  # with one, `scores` has a column for each criterion
    marker: int | None = None

    @classmethod
    def of(cls, table: Table, settings: DataSettings, rubric: Rubric | None = None) -> "Layout":
        text = require_column(table, "text", settings.text_column)
        raters = listed_columns(table, "rater_columns", settings.rater_columns or [])
        groups = listed_columns(table, "group_columns", settings.group_columns or [])
        if len(raters) == 1:
            raise InputError("`rater_columns` needs two columns or more, each with one marker's scores.")
        for column in groups:
            count = len({folded(identifier(cell)) for cell in table.column(column)})
            if count > MAX_GROUPS:
                name = table.columns[column]
                raise InputError(f"{table.name}: {name!r} has {count} values, and `group_columns` takes {MAX_GROUPS}.")
        markers = [] if settings.score_column or rubric else marker_columns(table, raters)
        if markers:
            titles = " and ".join(repr(table.columns[column]) for column in markers)
            logger.info(f"{table.name}: the score is the mean of {titles}.")
        if rubric:
            scores = rubric.columns_in(table) or []
            if not scores:
                titles = some(criterion.title for criterion in rubric.criteria)
                raise InputError(f"{table.name} needs a column for each criterion of the rubric: {titles}.")
        else:
            scores = markers or [require_column(table, "score", settings.score_column)]
        key, prompt = (find_column(table, role, getattr(settings, f"{role}_column")) for role in ("id", "prompt"))
        if prompt in scores:  # a criterion may be named Task
            prompt = None
        marker = find_column(table, "marker", settings.marker_column) if settings.marker_column else None
        for column in columns_of_markers_names(table) if marker is None else ():
            if len(set(filter(str.strip, table.column(column)))) > 1 and column not in (*scores, *groups):
                logger.warning(
                    f"{table.name}: to allow for a harsh marker, give {table.columns[column]!r} as `marker_column`."
                )
        names = [column for column in name_columns(table) if column != marker]
        return cls(table, text, scores, key, prompt, names, raters or markers, groups, rubric, marker)

    @property
    def titles(self) -> dict[str, str]:
        roles: dict[str, list] = {"text": [self.text], "score": self.scores, "id": [self.key], "prompt": [self.prompt]}
        roles["marker"], columns = [self.marker], self.table.columns
        return {role: " and ".join(columns[i] for i in used) for role, used in roles.items() if None not in used}

    def marks_in(self, row: int, grades: Grades) -> list[Row]:
        """What each marker gave: the `score`, and with a rubric its `criteria`. A final mark has no marker."""
        table, cells = self.table, self.table.rows[row]
        marker = "" if self.marker is None else " ".join(cells[self.marker].split())
        about = {"marker": "" if folded(marker) in FINAL_NAMES else marker, "criteria": [], "where": table.where(row)}
        if not self.rubric:
            given = [column for column in self.scores if not lacks_mark(cells[column], grades)]
            titled = {column: {"marker": table.columns[column]} for column in self.scores if self.scores[1:]}
            return [about | titled.get(column, {}) | {"score": mark_in(table, row, column, grades)} for column in given]
        if any(self.rubric.lacks_mark(place, cells[column]) for place, column in enumerate(self.scores)):
            return []
        try:
            criteria = self.rubric.parse([cells[column] for column in self.scores])
        except InputError as error:
            raise InputError(f"{table.where(row)}: {error}") from error
        return [about | {"score": self.rubric.total(criteria), "criteria": list(criteria)}]

    def _warn_of_totals(self, rows: list[Row]) -> None:
        for column, title in enumerate(self.table.columns):
            if column not in self.scores and words_in(title) & {"total", "overall"}:
                totals = zip(rows, map(parse_number, self.table.column(column)), strict=True)
                given = ((row, total) for row, total in totals if row["marks"] and total is not None)
                wrong = [row["row"] for row, total in given if abs(total - row["score"]) > 0.05]
                if wrong:
                    fault = f"{title!r} is not the sum of the criteria on {self.table.listing(wrong)}"
                    logger.warning(f"{self.table.name}: {fault}. The sum counts.")

    def rows(self, grades: Grades, pool_prompts: bool) -> list[Row]:
        """A row with no mark has the score NaN."""
        table, rows = self.table, list[Row]()
        for row, (cells, text) in enumerate(zip(table.rows, essay_texts(table, self.text), strict=True)):
            given = self.marks_in(row, grades)
            if given and self.prompt is not None and not cells[self.prompt].strip() and not pool_prompts:
                raise InputError(f"{table.where(row)}: the prompt is empty.", hint="Fill it in, or use `pool_prompts`.")
            has_id = self.key is not None and bool(cells[self.key].strip())
            rows.append(
                {
                    "id": identifier(cells[self.key or 0]) if has_id else f"essay-{row + 1}",
                    "has_id": has_id,
                    "name": " ".join(cells[i].strip() for i in self.names),
                    "prompt": "" if self.prompt is None else identifier(cells[self.prompt]),
                    "text": text,
                    "score": round(fmean(mark["score"] for mark in given), 9) if given else math.nan,
                    "marks": given,
                    "raters": [
                        mark_in(table, row, i, grades) if given and not lacks_mark(cells[i], grades) else math.nan
                        for i in self.raters
                    ],
                    "groups": [identifier(cells[i]) for i in self.groups],
                    "where": table.where(row),
                    "row": row,
                }
            )
        if self.rubric:
            if partly := self.rubric.partly_marked(table):
                logger.warning(
                    f"{table.name}: a criterion is blank on {table.listing(partly)}, so that is no mark yet."
                )
            self._warn_of_totals(rows)
        unmarked = [row["row"] for row in rows if math.isnan(row["score"])]
        if len(unmarked) == len(rows):
            raise InputError(f"{table.name}: the column {self.titles['score']!r} holds no scores.")
        if unmarked:
            logger.warning(
                f"{table.name}: {len(unmarked)} rows with no score are not learnt from, on {table.listing(unmarked)}."
            )
        return rows


def without_strays(rows: list[Row], settings: DataSettings, are_means: bool) -> tuple[list[Row], list[str]]:
    """The marked rows that lie on their prompt's scale, and a notice for each of the others."""
    by_prompt = defaultdict(list)
    for row, score in zip(rows, exact_thirds([row["score"] for row in rows]), strict=True):
        row["score"] = score
        by_prompt[None if settings.pool_prompts else row["prompt"]].append(row)
    everywhere, causes = Counter(row["score"] for row in rows), dict[str, str]()
    for own in by_prompt.values():
        between = not (settings.score_step or are_means)
        strays = stray_marks([row["score"] for row in own], everywhere, not settings.score_range, between)
        causes |= {row["where"]: strays[row["score"]] for row in own if row["score"] in strays}
    notices = [
        f"{x['where']}: the mark {x['score']:g} is left out, as {causes[x['where']]}."
        for x in rows
        if x["where"] in causes
    ]
    return [row for row in rows if row["where"] not in causes], notices


def counting_marks(marks: list[Row]) -> list[Row]:
    """A final mark wins over the markers' own."""
    return [mark for mark in marks if not mark["marker"]] or marks


def one_row_for_each_essay(rows: list[Row]) -> list[Row]:
    """Where each marker has a row of their own. A mean is taken to half a step, so that the scale stays short."""
    essays: dict[tuple, Row] = {}
    spellings: dict[str, str] = {}
    for row in rows:
        for mark in row["marks"]:
            mark["marker"] = spellings.setdefault(folded(mark["marker"]), mark["marker"])
        essay = essays.setdefault((row["part"], row["prompt"], row["name"], row["text"]), row)
        if essay is not row:
            essay["marks"] += row["marks"]
    marks = [mark["score"] for essay in essays.values() for mark in essay["marks"]]
    lowest, half_step = min(marks, default=0), infer_scale(marks or [0]).score_step / 2
    for essay in essays.values():
        if essay["marks"]:
            mean = fmean(mark["score"] for mark in counting_marks(essay["marks"]))
            essay["score"] = round(lowest + round((mean - lowest) / half_step) * half_step, 9)
    return list(essays.values())


def mean_criteria(marks: list[Row], rubric: Rubric) -> list[float]:
    by_marker = [mark["criteria"] for mark in counting_marks(marks)]
    half_steps = [criterion.scale.score_step / 2 for criterion in rubric.criteria]
    return [round(fmean(given) / half) * half for half, *given in zip(half_steps, *by_marker, strict=True)]
