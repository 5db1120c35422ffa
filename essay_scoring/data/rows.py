"""From tables to rows of an essay and its marks."""

import logging
import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from essay_scoring.data.cells import folded, identifier
from essay_scoring.data.columns import find_column, listed_columns, marker_columns, name_columns, require_column
from essay_scoring.data.marks import Marks
from essay_scoring.data.scales import exact_thirds, stray_marks
from essay_scoring.data.settings import DataSettings
from essay_scoring.data.tables import Table
from essay_scoring.errors import InputError
from essay_scoring.model.text import MAX_ESSAY_CHARACTERS

logger = logging.getLogger(__name__)

MAX_GROUPS = 100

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
    key: int | None
    prompt: int | None
    names: list[int]
    raters: list[int]
    groups: list[int]

    @classmethod
    def of(cls, table: Table, settings: DataSettings) -> "Layout":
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
        if markers := [] if settings.score_column else marker_columns(table, raters):
            logger.info(
                f"{table.name}: the score is the mean of {' and '.join(repr(table.columns[i]) for i in markers)}."
            )
        scores = markers or [require_column(table, "score", settings.score_column)]
        key, prompt = (find_column(table, role, getattr(settings, f"{role}_column")) for role in ("id", "prompt"))
        return cls(table, text, scores, key, prompt, name_columns(table), raters or markers, groups)

    @property
    def titles(self) -> dict[str, str]:
        roles: dict[str, list] = {"text": [self.text], "score": self.scores, "id": [self.key], "prompt": [self.prompt]}
        columns = self.table.columns
        return {role: " and ".join(columns[i] for i in used) for role, used in roles.items() if None not in used}

    def rows(self, marks: Marks, pool_prompts: bool) -> list[Row]:
        """A row with no mark has the score NaN."""
        table, rows = self.table, list[Row]()
        for row, (cells, text) in enumerate(zip(table.rows, essay_texts(table, self.text), strict=True)):
            given = [marks.score(table, row, i) for i in self.scores if not marks.lacks(cells[i])]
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
                    "score": round(fmean(given), 9) if given else math.nan,
                    "raters": [
                        marks.score(table, row, i) if given and not marks.lacks(cells[i]) else math.nan
                        for i in self.raters
                    ],
                    "groups": [identifier(cells[i]) for i in self.groups],
                    "where": table.where(row),
                    "row": row,
                }
            )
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
