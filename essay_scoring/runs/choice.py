"""Ranking a pile, and picking the essays to mark next."""

import logging
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from essay_scoring.data.cells import is_missing
from essay_scoring.data.columns import find_column
from essay_scoring.data.corpus import load_corpus
from essay_scoring.data.formats import write_table
from essay_scoring.data.settings import DataSettings, Source
from essay_scoring.data.splitting import TooFew, training_split
from essay_scoring.model.format2_measures import surface_counts
from essay_scoring.model.format2_passages import PassageFinder, without
from essay_scoring.model.format2_typography import plain_text
from essay_scoring.runs.pile import Pile
from essay_scoring.training.choosing import spanning
from essay_scoring.training.learner import Learner
from essay_scoring.training.length_prior import length_ranks
from essay_scoring.training.recipe import Recipe

logger = logging.getLogger(__name__)

ADDED = ("rank", "mark_first")


def ranked_by_length(texts: list[str]) -> list[int]:
    """The essays that have any words, best first, as the prior has them before any mark."""
    finder, counts = PassageFinder(None, {}, [], lambda words: np.array([])), {}
    for row, text in enumerate(plain_text(text).text for text in texts):
        if (own := surface_counts(without(text, finder.find(text)[0])))[1]:
            counts[row] = own
    return (
        [list(counts)[i] for i in np.argsort(-length_ranks(np.array(list(counts.values()))), kind="stable")]
        if counts
        else []
    )


def _ranked_by_marks(pile: Pile, source: Source, data: DataSettings, recipe: Recipe) -> list[int]:
    data = replace(data, data_file=source)
    corpus = load_corpus(data)
    trained = Learner(recipe, corpus).train(training_split(corpus, data, recipe.split_seed, few_marks=True))
    essays = {row: x for row, x in enumerate(trained.model.encode(pile.texts, trained.tokenizer)) if x.windows}
    return [list(essays)[i] for i in np.argsort(-trained.extractor.outputs(list(essays.values()))[:, 0], kind="stable")]


def choice_sheet(pile: Pile, source: Source, count: int, data: DataSettings, recipe: Recipe) -> list[list]:
    """The pile with a column for marks, each essay's rank, and `yes` beside those to mark. The header is first."""
    table = pile.table
    kept = [i for i, title in enumerate(table.columns) if title not in ADDED]
    column = None if table.unit == "file" else find_column(table, "score", data.score_column)
    marked: Collection[int] = {
        row for row, cells in enumerate(table.rows) if column is not None and not is_missing(cells[column])
    }
    try:
        ranked = _ranked_by_marks(pile, source, data, recipe) if marked else ranked_by_length(pile.texts)
    except TooFew:
        ranked = ranked_by_length(pile.texts)
    chosen, ranks = set(spanning(ranked, marked, count)), {row: rank for rank, row in enumerate(ranked, 1)}
    logger.info(
        f"Picked {len(chosen)} of {len(ranked)} essays, beside {len(marked)} already marked. A rank is no mark."
    )
    blank = [""] * (column is None)
    rows = [
        [*(cells[i] for i in kept), *blank, ranks.get(row), "yes" * (row in chosen)]
        for row, cells in enumerate(table.rows)
    ]
    return [[*(table.columns[i] for i in kept), *["mark"] * len(blank), *ADDED], *rows]


def write_choice(sheet: list[list], path: Path) -> None:
    write_table(path, sheet[0], sheet[1:])
    logger.info(f"Wrote {path}. Fill in the marks beside `yes`, and give that file as `data_file`.")
