"""An essay scorer as a scikit-learn estimator."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from essay_scoring.data.essay_inputs import texts_in
from essay_scoring.data.scales import infer_scale
from essay_scoring.errors import InputError
from essay_scoring.evaluation.metrics import qwk
from essay_scoring.scorer import EssayScorer
from essay_scoring.training.recipe import Recipe

OF_THE_RECIPE = "recipe__"


class EssayRegressor(RegressorMixin, BaseEstimator):
    """Predicts marks from texts, by default with `Recipe.frozen()`. Its `score` is QWK, and `scorer_` its EssayScorer.

    A setting of the recipe is a parameter too, as in `recipe__pooling`.
    """

    def __init__(
        self, recipe: Recipe | None = None, score_range: Sequence[float] | None = None, score_step: float | None = None
    ) -> None:
        self.recipe = recipe
        self.score_range = score_range
        self.score_step = score_step

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array, tags.input_tags.one_d_array = True, False, True
        return tags

    def set_params(self, **params: Any) -> "EssayRegressor":
        changes = {name: params.pop(name) for name in list(params) if name.startswith(OF_THE_RECIPE)}
        super().set_params(**params)
        if changes:
            recipe = self.recipe or Recipe.frozen()
            self.recipe = recipe.but(**{name.removeprefix(OF_THE_RECIPE): value for name, value in changes.items()})
        return self

    def fit(self, X: Iterable[str], y: ArrayLike) -> "EssayRegressor":
        texts, marks = texts_in(X, {}), np.asarray(y)
        if marks.shape != (len(texts),) or marks.dtype.kind not in "iuf" or not np.isfinite(marks).all():
            raise InputError(f"y must hold one number for each of the {len(texts)} essays.")
        # With the scale given, a rare mark is kept, and not left out as a likely slip.
        bounds = None if self.score_range is None else list(self.score_range)
        scale = infer_scale(marks.tolist(), bounds, self.score_step)
        self.scorer_ = EssayScorer.train(
            pd.DataFrame({"essay": texts, "score": marks}),
            self.recipe,
            text_column="essay",
            score_range=[scale.score_min, scale.score_max],
            score_step=scale.score_step,
        )
        return self

    def predict(self, X: Iterable[str]) -> np.ndarray:
        """The nearest mark of the scale for each essay."""
        check_is_fitted(self)
        marks = [score["predicted_score"] for score in self.scorer_.score(texts_in(X, {}))]
        if None in marks:
            raise InputError(f"Essay {marks.index(None)} is empty, so it has no mark.")
        return np.array(marks)

    def score(self, X: Iterable[str], y: ArrayLike) -> float:
        return qwk(y, self.predict(X))
