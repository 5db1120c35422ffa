"""The runs of every fold, with no folder."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from transformers import TrainerCallback

from essay_scoring.data.corpus import load_corpus
from essay_scoring.data.settings import DataSettings, Source
from essay_scoring.data.splitting import make_splits
from essay_scoring.scorer import train_scorer
from essay_scoring.training.identity import experiment_settings
from essay_scoring.training.learner import Learner
from essay_scoring.training.recipe import Recipe


def cross_validate(
    essays: Source, recipe: Recipe | None = None, *, callbacks: Sequence[TrainerCallback] = (), **settings: Any
) -> pd.DataFrame:
    """A row for each prompt and fold: its test figures, its `predictions` as a table, and its whole `result`."""
    data, recipe = DataSettings.of(essays, **{"fold": "all", **settings}), recipe or Recipe.frozen()
    corpus = load_corpus(data)
    if not data.prompt and not data.pool_prompts:
        data.prompt = ["all"]
    splits = make_splits(corpus, data, recipe.split_seed)
    learner = Learner(recipe, corpus, data.trait_range, saves=False)
    identity, rows = experiment_settings(learner, data), []
    for split in splits:
        result = train_scorer(learner, split, identity, ["validation", "test"], callbacks).result
        assert result
        predictions = pd.DataFrame(result.predictions["test"].columns)
        place = {"prompt": split.prompt, "fold": split.fold, "seed": recipe.seed}
        rows.append({**place, **result.figures["test"], "predictions": predictions, "result": result})
    return pd.DataFrame(rows)
