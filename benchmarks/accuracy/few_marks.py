"""A new question from a few marks. Of a pile of 300 essays, some are marked, and the rest test it.

python -m benchmarks.accuracy.few_marks --plot docs/images/learning-curve.svg

No other mark is used for anything. The scale is the official one, or `--score_range`.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import Dataset, DatasetDict, concatenate_datasets

from benchmarks.plots import line_plot
from benchmarks.study import Study, command, own_flags
from essay_scoring.classroom.choosing import ranked_by_length, spanning
from essay_scoring.data.splits import LeaveOneOutSplit, Split
from essay_scoring.evaluation.figures import interval_figures, to_scores
from essay_scoring.evaluation.statistics import kappa
from essay_scoring.runs.tables import markdown_table
from essay_scoring.training import steps
from essay_scoring.training.baseline import length_baseline
from essay_scoring.training.calibration import fit_interval
from essay_scoring.training.few_marks import fit_on_few_marks

SIZES, PILE = (10, 25, 50, 100), 300
TITLES = {
    "qwk": "Marks drawn at random",
    "later": "The same, on the prompt's essays outside the pile",
    "length": "Length alone, with the same marks",
    "coverage": "Share of marks inside the 90% interval",
    "flattery": "Leave-one-out QWK less the test's",
    "chosen qwk": "Marks picked by --choose",
    "chosen flattery": "Their leave-one-out QWK less the test's",
    "error": "Mean error, as a share of the scale",
    "forecast": "Forecast of that error after 25 more",
    "refit": "A refit's time, over that of encoding five essays",
}


def _few(split: Split, pile: Dataset, count: int) -> Split:
    parts = DatasetDict(dict.fromkeys(split.parts, pile.select(range(count))))
    return LeaveOneOutSplit(**vars(split) | {"parts": parts}, unmarked=tuple(pile["text"][count:]))


def trials(study: Study, split: Split, draws: int) -> Iterator[dict[str, float]]:
    """The product trains once, and then its head is fitted again for each draw, on the same reading of the pile."""
    essays = concatenate_datasets(list(split.parts.values())).shuffle(study.args.recipe.seed, keep_in_memory=True)
    size, learner = min(PILE, len(essays) * 4 // 5), study.learner(study.args.recipe)
    pile, test = essays.select(range(size)), essays.select(range(size, len(essays)))
    steps.train(learner, _few(split, pile, size // 3))
    started = time.perf_counter()
    trained = steps.train(learner, _few(split, pile, size // 3 + 1))
    refit, model, scale = time.perf_counter() - started, trained.model, split.scale
    read, texts, marks = model.encode(pile["text"][:], trained.tokenizer), pile["text"][:], np.array(pile["score"][:])
    started = time.perf_counter()
    model.pooled(read[:20], trained.extractor.precision)
    refit /= (time.perf_counter() - started) / 4
    pooled, features, outside = (
        trained.extractor.pooled(read),
        trained.extractor.head_inputs(read),
        np.array(test["score"][:]),
    )
    tested, ranked = (
        trained.extractor.head_inputs(model.encode(test["text"][:], trained.tokenizer)),
        ranked_by_length(texts),
    )

    def measured(marked: list[int]) -> dict[str, float]:
        rest = sorted(set(range(size)) - set(marked))
        order = [*marked, *rest]
        essays, labels = [read[i] for i in order], scale.to_unit(marks[marked])
        damage = learner.damage_fit(trained.extractor, trained.tokenizer, [texts[i] for i in order], essays, labels)
        held_out, history = fit_on_few_marks(model, essays, pooled[order], labels, True, damage=damage)
        fit_interval(model.config, held_out, marks[marked].tolist())
        later, human = to_scores(model.config.scale, model.head(tested)[:, 0].tolist())[0], marks[rest]
        predicted, continuous = map(np.array, to_scores(model.config.scale, model.head(features[rest])[:, 0].tolist()))
        qwk, error = (
            float(kappa(human, predicted)),
            np.abs(continuous - human).mean() / (scale.score_max - scale.score_min),
        )
        own = float(kappa(marks[marked], np.array(to_scores(model.config.scale, held_out)[0])))
        coverage = interval_figures(
            [model.config.scale.interval(x, model.config.interval_radius) for x in continuous], human.tolist()
        )["interval_coverage"]
        forecast = error * history["error_after_more_marks"]["25"]
        return {
            "qwk": qwk,
            "later": float(kappa(outside, np.array(later))),
            "coverage": coverage,
            "flattery": own - qwk,
            "error": error,
            "forecast": forecast,
        }

    rng = np.random.default_rng(study.args.recipe.seed)
    for count in (count for count in SIZES for _ in range(draws) if count <= size * 2 / 3):
        marked = rng.permutation(size)[:count].tolist()
        rest = sorted(set(range(size)) - set(marked))
        baseline = length_baseline(
            replace(split, parts=DatasetDict(train=pile.select(marked), test=pile.select(rest))), "test"
        )
        # Picking has no chance in it, so each draw picks from another four fifths of the pile.
        chosen = measured(spanning([row for row in ranked if rng.random() < 0.8], [], count))
        found = measured(marked) | {f"chosen {name}": value for name, value in chosen.items()}
        yield found | {
            "marks": count,
            "length": float(kappa(marks[rest], np.array(to_scores(*baseline)[0]))),
            "refit": refit,
        }


def main(argv: list[str]) -> None:
    parser = own_flags(__doc__)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--plot", type=Path)
    own, rest = parser.parse_known_args(argv)
    study, rows = Study([*rest, "--fold", "0"], own.prompts), defaultdict[str, list](list)
    for split in study.splits:
        rows[split.prompt] += trials(study, split, own.draws)
    means = {prompt: pd.DataFrame(found).groupby("marks").mean() for prompt, found in rows.items()}
    mean = pd.concat(means.values()).groupby("marks").mean()
    lines = [[title, *(f"{x:.3f}" for x in mean[name])] for name, title in TITLES.items()]
    lines += [
        [f"Prompt {prompt}", *(f"{x:.3f}" for x in table.qwk.reindex(mean.index))] for prompt, table in means.items()
    ]
    print(markdown_table([["Mean test QWK, by marks", *map(str, mean.index)], *lines]))
    if own.plot:
        curves = {TITLES[name]: mean[name].to_dict() for name in ("chosen qwk", "qwk", "length")}
        line_plot(own.plot, curves, "Essays marked", "Mean test QWK", True, ticks=list(mean.index))


if __name__ == "__main__":
    command(main)
