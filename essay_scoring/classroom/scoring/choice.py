"""Ranking a sheet of essays, and picking those to mark next."""

import logging
from contextlib import suppress
from typing import Any

import pandas as pd

from essay_scoring.classroom.choosing import ranked_submissions, spanning
from essay_scoring.classroom.intake import UnscoredEssays, read_unscored
from essay_scoring.classroom.register import pupils_of
from essay_scoring.classroom.scoring.tables import score_submissions
from essay_scoring.classroom.sheets import Sheet
from essay_scoring.data.cells import is_missing
from essay_scoring.data.columns import find_column
from essay_scoring.data.essay_inputs import as_source
from essay_scoring.data.rubric_files import read_rubric
from essay_scoring.data.settings import DataSettings, Source
from essay_scoring.data.splitting import TooFew
from essay_scoring.features.places import cache_root, caching_in
from essay_scoring.scorer import EssayScorer
from essay_scoring.training.recipe import Recipe

logger = logging.getLogger(__name__)

ADDED = ("rank", "mark_first")


def choose(essays: Source, count: int, recipe: Recipe | None = None, **settings: Any) -> pd.DataFrame:
    """The table with each essay's `rank`, and "yes" in `mark_first` for those to mark next. Any marks in it count."""
    data = DataSettings.of(as_source(essays), **settings)
    header, *rows = choice_sheet(read_unscored(data.data_file, data, [None]), count, data, recipe or Recipe.frozen())
    return pd.DataFrame(rows, columns=header)


def choice_sheet(essays: UnscoredEssays, count: int, data: DataSettings, recipe: Recipe) -> Sheet:
    """The table with a column for marks, each essay's rank, and `yes` beside those to mark. It is `data.data_file`."""
    table = essays.table
    rubric = None if data.rubric_file is None else read_rubric(data.rubric_file)
    if rubric:
        column = next(iter(rubric.columns_in(table) or []), None)
    else:
        column = None if table.unit == "file" else find_column(table, "score", data.score_column)
    marked = set() if column is None else {row for row, cell in enumerate(table.column(column)) if not is_missing(cell)}
    if marked:
        settings = {name: value for name, value in vars(data).items() if name != "data_file"}
        with suppress(TooFew), caching_in(cache_root()):  # with too few marks, length ranks them
            score_submissions(EssayScorer.train(data.data_file, recipe, **settings), essays.submissions)
    candidates = [essay for pupil in pupils_of(essays.submissions, None) for essay in pupil.candidates]
    ranked = [essay.row for essay in ranked_submissions(sorted(candidates, key=lambda essay: essay.row))]
    chosen, ranks = set(spanning(ranked, marked, count)), {row: rank for rank, row in enumerate(ranked, 1)}
    logger.info(
        f"Picked {len(chosen)} of {len(ranked)} essays, beside {len(marked)} already marked. A rank is no mark."
    )

    kept = [position for position, title in enumerate(table.columns) if title not in ADDED]
    for_marks = [criterion.title for criterion in rubric.criteria] if rubric else ["mark"]
    new_columns = for_marks if column is None else []
    sheet: Sheet = [[*(table.columns[position] for position in kept), *new_columns, *ADDED]]
    for row, cells in enumerate(table.rows):
        added = [*("" for _ in new_columns), ranks.get(row), "yes" if row in chosen else ""]
        sheet.append([*(cells[position] for position in kept), *added])
    return sheet
