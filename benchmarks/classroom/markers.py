"""Whether a planted severity is found, and what taking it out gives back.

python -m benchmarks.classroom.markers source_based.parquet

Three markers share 90 essays. The scale is widened downwards, so that the lowest mark can be lowered too. An essay
that all three mark gets a mark's worth of disagreement from each, one time in three.
"""

from typing import Any

import numpy as np
import pandas as pd

from benchmarks.classroom.essays import agreement, class_flags, classes_in, recipe_of
from benchmarks.study import command
from essay_scoring import EssayScorer, Recipe
from essay_scoring.features.places import cache_root, caching_in
from essay_scoring.runs.tables import markdown_table

MARKED, SHARED, NOISE = 90, 6, 1 / 3
MARKERS = np.array(["A", "B", "C"])


def marked_by_three(essays: pd.DataFrame, chance: np.random.Generator, has_weak_class: bool) -> pd.DataFrame:
    """A's class is a random third, or is mostly the weakest."""
    order = np.argsort(essays.score + chance.normal(0, essays.score.std() if has_weak_class else 1e6, len(essays)))
    essays = essays.iloc[order].copy()
    third = len(essays) // 3
    essays["marker"] = [*["A"] * third, *chance.permutation(np.resize(MARKERS[1:], len(essays) - third))]
    return essays


def with_shared(marked: pd.DataFrame, chance: np.random.Generator) -> pd.DataFrame:
    shared = marked.sample(SHARED, random_state=chance)
    again = pd.concat([shared.assign(marker=marker) for marker in MARKERS])
    again["score"] += chance.choice([-1, 0, 1], len(again), p=[NOISE / 2, 1 - NOISE, NOISE / 2])
    return pd.concat([marked.drop(shared.index), again])


def trial(essays: pd.DataFrame, recipe: Recipe, bounds: list[float], seed: int) -> dict[str, float]:
    chance = np.random.default_rng(seed)
    essays = essays.sample(frac=1, random_state=chance)
    pool, tested = essays.head(MARKED), essays.tail(-MARKED)

    def trained(marked: pd.DataFrame, harshness: float, **settings: Any) -> EssayScorer:
        marked = marked.assign(score=(marked.score - harshness * (marked.marker == "A")).clip(bounds[0] - 1, bounds[1]))
        rows = marked[["text", "score", "marker"]]
        return EssayScorer.train(rows, recipe, tested.text, score_range=[bounds[0] - 1, bounds[1]], **settings)

    def first_marker(scorer: EssayScorer) -> dict:
        return scorer.result.details["markers"][0] if scorer.result else {}

    fair, weak = (marked_by_three(pool, chance, has_weak_class) for has_weak_class in (False, True))
    scorers = {"no severity": trained(fair, 0), "ignored": trained(fair, 1)}
    scorers["taken out"] = trained(fair, 1, marker_column="marker")
    figures = {f"QWK, {name}": agreement(scorer.score(tested.text), tested.score) for name, scorer in scorers.items()}
    cases = {
        "harsh by 1": (scorers["taken out"], 1),
        f"harsh by 1, {SHARED} shared": (trained(with_shared(fair, chance), 1, marker_column="marker"), 1),
        "weak class": (trained(weak, 0, marker_column="marker"), 0),
        f"weak class, {SHARED} shared": (trained(with_shared(weak, chance), 0, marker_column="marker"), 0),
    }
    for case, (scorer, truth) in cases.items():
        marker = first_marker(scorer)
        figures[f"{case}: estimate"] = marker["severity"]
        figures[f"{case}: inside the interval"] = marker["low"] <= truth <= marker["high"]
        figures[f"{case}: called harsh"] = marker["verdict"] == "harsh"
        figures[f"{case}: cannot tell"] = marker["verdict"] == "cannot tell"
    return figures


def main(argv: list[str]) -> None:
    parser = class_flags(__doc__, size=150)
    parser.add_argument("--draws", type=int, default=10)
    args = parser.parse_args(argv)
    recipe, trials = recipe_of(args), list[dict[str, float]]()
    with caching_in(cache_root()):
        for _, essays in classes_in(args):
            seeds = range(len(trials), len(trials) + args.draws)
            trials += [trial(essays, recipe, args.score_range, seed) for seed in seeds]
    means = pd.DataFrame(trials).mean()
    lost, left = (means["QWK, no severity"] - means[f"QWK, {name}"] for name in ("ignored", "taken out"))
    rows = [[str(name), f"{value:.3f}"] for name, value in means.items()]
    rows.append(["Share of the lost QWK that comes back", f"{1 - left / lost:.2f}" if lost else "none was lost"])
    print(markdown_table([[f"Mean of {len(trials)} trials", ""], *rows]))


if __name__ == "__main__":
    command(main)
