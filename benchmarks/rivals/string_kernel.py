"""HISK (Cozma, Butnaru and Ionescu, 2018): an intersection kernel on character n-grams, with nu-SVR."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from sklearn.svm import NuSVR

from benchmarks.frozen_methods import Task
from benchmarks.study import Method, Scored
from essay_scoring.data.splits import Split
from essay_scoring.evaluation.statistics import correlation

COSTS = (0.3, 1, 10)  # with the published 1,000, our BOSWE overfits badly
LONGEST = 15  # characters
DENSE_SHARE = 0.05  # a feature in more of the essays than this is quicker to multiply as a dense column


def intersection_kernel(texts: Sequence[str], longest: int = LONGEST) -> np.ndarray:
    """Return, for each two texts, the sum over all n-grams of the smaller of their two counts."""
    characters = np.frombuffer("".join(texts).encode("utf-32-le", "replace"), np.uint32).astype(np.int64)
    lengths = np.array([len(text) for text in texts])
    kernel, starts = np.zeros((len(texts), len(texts))), np.arange(len(characters))
    essays, grams = np.repeat(np.arange(len(texts)), lengths), np.zeros_like(characters)
    for size in range(1, longest + 1):
        fits = starts + size <= lengths.cumsum()[essays]
        starts, essays = starts[fits], essays[fits]
        _, grams, uses = np.unique(grams[fits] << 21 | characters[starts + size - 1], False, True, True)
        # An n-gram that occurs once is in no other essay, and nor is any that extends it.
        starts, essays, grams = (column[uses[grams] > 1] for column in (starts, essays, grams))
        if len(grams):
            kernel += _shared_occurrences(essays, grams, len(texts))
    np.fill_diagonal(kernel, sum(np.maximum(lengths - size, 0) for size in range(longest)))
    return kernel


def _shared_occurrences(essays: np.ndarray, grams: np.ndarray, count: int) -> np.ndarray:
    """With a binary feature for "has a k-th occurrence of this n-gram", the smaller count is a dot product."""
    pairs = np.sort(grams * count + essays)
    _, firsts, repeats = np.unique(pairs, return_index=True, return_counts=True)
    occurrence = np.arange(len(pairs)) - np.repeat(firsts, repeats)
    _, columns, users = np.unique(pairs // count * repeats.max() + occurrence, False, True, True)
    features = sparse.csc_array((np.ones(len(pairs), np.float32), (pairs % count, columns)), (count, len(users)))
    dense = features[:, users > DENSE_SHARE * count].toarray()
    rest = features[:, (users > 1) & (users <= DENSE_SHARE * count)]
    return dense @ dense.T + (rest @ rest.T).toarray()


class Hisk:
    """The kernel uses no score, so a prompt's folds share it."""

    def __init__(self) -> None:
        self.rows: dict[str, int] = {}

    def __call__(self, task: Task) -> np.ndarray:
        if not self.rows.keys() >= set(task.texts):
            self.rows = {text: row for row, text in enumerate(dict.fromkeys(task.texts))}
            kernel = intersection_kernel([text.lower() for text in self.rows])
            self.kernel = kernel / np.sqrt(np.outer(kernel.diagonal(), kernel.diagonal()))
        rows = [self.rows[text] for text in task.texts]
        return self.kernel[np.ix_(rows, rows[: task.seen])]


def under_svr(*kernels: Callable[[Task], np.ndarray]) -> Method:
    """The sum of the kernels, with the published nu. The validation essays choose C."""

    def method(split: Split) -> Scored:
        task = Task.of(split)
        kernel, answers = np.sum([each(task) for each in kernels], 0), np.array(task.validation_labels)
        models = (NuSVR(kernel="precomputed", C=cost, nu=0.1).fit(kernel[: task.seen], task.labels) for cost in COSTS)
        trials = [model.predict(kernel[task.seen :]) for model in models]
        best = max(trials, key=lambda outputs: float(correlation(answers, outputs[: len(answers)])))
        return task.calibrated_on_validation(best.tolist())

    return method
