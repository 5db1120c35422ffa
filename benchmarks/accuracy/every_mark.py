"""Learning from every mark that a training essay has: its official mark, its raters' own, and its traits'.

python -m benchmarks.accuracy.every_mark --recipe best --rater_columns rater1_domain1 rater2_domain1 \\
  --trait_files data/asap_plus_plus/*.csv

The head is fitted to a blend of them, which leave-one-out chooses inside each fold. It is still calibrated and tested
on the official mark. Published systems learn from that mark alone, so this figure cannot be set beside theirs.
Use --compare to set its folder beside a run of run_aes.py with the same options.
"""

import warnings
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
from sklearn.preprocessing import StandardScaler
from torch import Tensor

from benchmarks.frozen_methods import on_test_essays
from benchmarks.study import Scored, Study, command, logger, own_flags
from essay_scoring.data.splits import Split
from essay_scoring.errors import InputError
from essay_scoring.evaluation.statistics import correlation
from essay_scoring.training import steps
from essay_scoring.training.frozen import SPREAD_FLOOR
from essay_scoring.training.learner import Learner
from essay_scoring.training.ridge.fit import fit_ridges

EVERY_MARK = "every mark"
WEIGHTS = (0, 0.5, 1, 2)

Weights = tuple[float, float]  # of the raters' mean and of the traits' mean, where the official mark has 1


def standard_mean(marks: np.ndarray, official: np.ndarray) -> np.ndarray:
    """Average each essay's marks, in standard deviations. An essay that has none keeps its official mark."""
    marks = marks[:, ~np.isnan(marks).all(0)]
    if not marks.size:
        return official
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of an essay with none
        means = np.nanmean(StandardScaler().fit_transform(marks), 1, keepdims=True)
    means = StandardScaler().fit_transform(means)[:, 0]
    return np.where(np.isnan(means), official, means)


def blends(labels: np.ndarray, raters: np.ndarray, traits: np.ndarray) -> dict[Weights, np.ndarray]:
    """Give a target for each pair of weights, about the labels' own mean and spread."""
    official = (labels - labels.mean()) / labels.std()
    marks = [official, standard_mean(raters, official), standard_mean(traits, official)]
    return {
        (of_raters, of_traits): labels.mean() + labels.std() * np.average(marks, 0, [1, of_raters, of_traits])
        for of_raters, of_traits in product(WEIGHTS, WEIGHTS)
    }


def best_weights(features: Tensor, labels: np.ndarray, targets: dict[Weights, np.ndarray]) -> Weights:
    """Choose the target whose head best predicts the official marks of essays that are left out."""
    fits = dict(zip(targets, fit_ridges(features, list(targets.values())), strict=True))
    return max(fits, key=lambda weights: float(correlation(labels, np.array(fits[weights].leave_one_out))))


def from_every_mark(learner: Learner, split: Split) -> Scored:
    """Take the product's own steps, with another target for the head."""
    tokenizer, model = learner.encoder.tokenizer, learner.start(split)
    essays = steps.tokenize(learner, model, tokenizer, split)
    train, labels = essays.train, np.array(essays.train.labels)
    raters = [marks for part in ("train", "validation") for marks in split.parts[part]["raters"][:]][: len(train)]
    targets = blends(labels, np.array(raters, float), np.array(train.traits, float))

    extractor = learner.extractor(model, learner.precision, cached=True)
    model.standardizer.fit(extractor.pooled(train.essays), SPREAD_FLOOR)
    weights = best_weights(extractor.head_inputs(train.essays), labels, targets)
    logger.info(f"The raters have the weight {weights[0]}, and the traits {weights[1]}.")
    fit = steps.fit_frozen(learner, model, replace(essays, train=replace(train, labels=targets[weights].tolist())))
    essays.by_part = {name: replace(part, traits=[]) for name, part in essays.by_part.items()}
    return on_test_essays(steps.calibrate(learner, model, tokenizer, essays, fit), split)


def main(argv: list[str]) -> None:
    own, rest = own_flags(__doc__).parse_known_args(argv)
    study = Study(rest, own.prompts)
    if not study.args.recipe.is_ridge:
        raise InputError("This study needs `recipe=frozen` or `recipe=best`, with the ridge head.")
    learner = Learner(study.args.recipe, replace(study.corpus, trait_names=[]), saves=False)  # no trait needs a head
    label = ", ".join([EVERY_MARK, *(study.args.data.rater_columns or [])])  # a study's folder does not name these
    study.run({label: partial(from_every_mark, learner)})
    print(study.table([label], pearson=lambda row: f"{study.figure(row, 'pearson'):.3f}"))


if __name__ == "__main__":
    command(main)
