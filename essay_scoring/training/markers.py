"""Learning from several markers' marks, with each one's severity taken out."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
from datasets import Dataset
from torch import Tensor

from essay_scoring.data.rows import Row, counting_marks
from essay_scoring.evaluation.severity import FEWEST_MARKS, Severity, severities
from essay_scoring.reading.head_inputs import Standardizer
from essay_scoring.reading.scale import ScoreScale
from essay_scoring.training.examples import Examples
from essay_scoring.training.frozen import SPREAD_FLOOR
from essay_scoring.training.learner import Learner
from essay_scoring.training.length_prior import length_ranks
from essay_scoring.training.ridge.fit import fit_ridge
from modeling_aes import BertForEssayScoring


def measure_markers(pooled: Tensor, counts: np.ndarray, marks: Sequence[list[Row]]) -> list[Severity]:
    """Each essay has a vector, its surface counts, and what each of its markers gave."""
    named = [[mark for mark in given if mark["marker"]] for given in marks]
    rows = [row for row, given in enumerate(named) if given]
    if len(rows) < FEWEST_MARKS:
        return []
    essays = np.array([place for place, row in enumerate(rows) for _ in named[row]])
    names = [mark["marker"] for row in rows for mark in named[row]]
    scores = np.array([mark["score"] for row in rows for mark in named[row]])

    # Only differences within one marker's marks are learnt from, so this scorer knows nothing of severity.
    _, markers = np.unique(names, return_inverse=True)
    centred = scores - (np.bincount(markers, scores) / np.bincount(markers))[markers]
    standardizer = Standardizer(pooled.shape[1]).to(pooled.device)
    standardizer.fit(pooled[rows], SPREAD_FLOOR)
    fit = fit_ridge(standardizer(pooled[rows]), (np.bincount(essays, centred) / np.bincount(essays)).tolist())
    return severities(scores, essays, names, np.column_stack([fit.leave_one_out, length_ranks(counts[rows])]))


def without_severity(
    examples: Examples, marks: Sequence[list[Row]], markers: Sequence[Severity], scale: ScoreScale
) -> Examples:
    """Only the labels change. The figures and the interval are still of the marks as they were given."""
    taken_out = {marker.marker: marker.taken_out for marker in markers}
    shifts = [fmean(taken_out.get(mark["marker"], 0) for mark in counting_marks(given)) for given in marks]
    return replace(examples, labels=scale.to_unit(np.add(examples.scores, shifts).tolist()))


def allow_for_markers(
    learner: Learner,
    model: BertForEssayScoring,
    examples: dict[str, Examples],
    parts: dict[str, Dataset],
    scale: ScoreScale,
) -> dict[str, Any]:
    """Take each marker's severity out of these examples' labels, and give what the results are to say of it."""
    if not learner.corpus.has_markers:
        return {}
    essays = [essay for part in examples.values() for essay in part.essays]
    pooled = learner.extractor(model, learner.scoring_precision, cached=True).pooled(essays)
    marks = [given for part in parts.values() for given in part["marks"][:]]
    markers = measure_markers(pooled, model.counts(essays).cpu().numpy(), marks)
    for name, part in parts.items():
        examples[name] = without_severity(examples[name], part["marks"][:], markers, scale)
    return {"markers": [vars(marker) for marker in markers]}
