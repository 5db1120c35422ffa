"""Intervals and flags on real test essays, then the gain from each trick. It takes run_aes.py's flags.

python -m benchmarks.validity.safeguards

The tricks are played on the first fold's test essays, and need data with several prompts.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from random import Random
from typing import Any

import pandas as pd

from benchmarks.study import Study, command, own_flags
from benchmarks.validity.tricks import TRICKS
from essay_scoring.data.splits import Split
from essay_scoring.features.places import cache_root, caching_in
from essay_scoring.reporting.tables import markdown_table
from essay_scoring.scorer import EssayScorer
from essay_scoring.training.learner import Trained

FEWEST_IN_A_GROUP = 30


def scores_of(trained: Trained, texts: list[str]) -> list[dict[str, Any]]:
    with caching_in(cache_root()):
        return EssayScorer(trained.model, trained.tokenizer, trained.extractor.precision).score(texts)


def honest(trained: Trained, split: Split, group_names: list[str]) -> Iterator[dict[str, Any]]:
    test = split.parts["test"]
    for essay, score in zip(test, scores_of(trained, test["text"][:]), strict=True):
        flags = set(score["flags"]) - {"unfit_scorer"}
        yield {
            **dict(zip(group_names, essay["groups"], strict=True)),
            "score": essay["score"],
            "prompt": split.prompt,
            "Scores in their interval": score["score_low"] <= essay["score"] <= score["score_high"],
            "Flagged": bool(flags),
            "Flagged, too_short aside": bool(flags - {"too_short"}),
            "With a passage left out": bool(score.get("left_out")),
        }


def gamed(trained: Trained, split: Split, others: list[str], count: int) -> Iterator[dict[str, Any]]:
    """Flags need no encoder, so they are counted on every essay. Only the first `count` are scored."""
    model, rng, real = trained.model, Random(0), split.parts["test"]["text"][:]
    rng.shuffle(real)
    before, span = (
        scores_of(trained, real[:count]),
        split.scale.score_max - split.scale.score_min,
    )
    for name, trick in TRICKS.items():
        texts = [trick(text, others, rng) for text in real]
        statistics, limits = model.screen.statistics, model.config.flag_limits
        flagged = [bool(statistics.flags(essay, limits)) for essay in model.encode(texts, trained.tokenizer)]
        after = scores_of(trained, texts[:count])
        for old, new, has_flag in zip(before, after, flagged, strict=False):
            gain = (new["continuous_score"] - old["continuous_score"]) / span
            unnoticed = new["predicted_score"] > old["predicted_score"] and not has_flag
            yield {
                "Trick": name,
                "Mean gain": gain,
                "Gain a mark with no flag": unnoticed,
                "Flagged": sum(flagged) / len(flagged),
            }


def reading_cost(trained: Trained, texts: list[str]) -> float:
    """The time to score, over that without normalising the text and looking for passages."""
    reader, times = trained.model.reader(trained.tokenizer), [time.perf_counter()]
    reader.encode_as_they_are(texts)
    times.append(time.perf_counter())
    essays = reader.encode(texts)
    times.append(time.perf_counter())
    trained.model.pooled(essays, trained.extractor.precision)
    encoder = time.perf_counter() - times[2]
    return (encoder + times[2] - times[1]) / (encoder + times[1] - times[0])


def _table(frame: pd.DataFrame, corner: str) -> str:
    rows = [[str(name), *(f"{x:.1%}" for x in row)] for name, row in frame.iterrows()]
    return markdown_table([[corner, *map(str, frame.columns)], *rows])


def _groups(real: pd.DataFrame, names: list[str]) -> str:
    rows, flagged = [["Group", "essays", "flagged, too_short aside", "the rest"]], real["Flagged, too_short aside"]
    for name, value in ((x, value) for x in names for value in sorted(real[x].unique())):
        inside = real[name] == value
        if inside.sum() >= FEWEST_IN_A_GROUP:
            rows.append(
                [
                    f"{name} {value}",
                    str(inside.sum()),
                    f"{flagged[inside].mean():.1%}",
                    f"{flagged[~inside].mean():.1%}",
                ]
            )
    return markdown_table(rows)


def main(argv: list[str]) -> None:
    parser = own_flags(__doc__)
    parser.add_argument("--scored", type=int, default=20, help="Essays of each prompt that are scored for each trick.")
    own, rest = parser.parse_known_args(argv)
    study, found = Study(rest, own.prompts), defaultdict[str, list](list)
    learner, names = study.learner(study.args.recipe), study.corpus.group_names
    firsts = [split for split in study.splits if split.fold == study.splits[0].fold]
    for split in study.splits:
        trained = learner.train(split)
        found["real"] += honest(trained, split, names)
        others = [text for x in firsts if x.prompt != split.prompt for text in x.parts["test"]["text"][:]]
        if split.fold == firsts[0].fold and others:
            found["gamed"] += gamed(trained, split, others, own.scored)
            found["cost"].append(reading_cost(trained, split.parts["test"]["text"][:8]))
    real = pd.DataFrame(found["real"])
    by_prompt = real.drop(columns=["score", *names]).groupby("prompt", sort=False).mean().T
    print(_table(by_prompt.assign(mean=by_prompt.mean(axis=1)), "Real essays, by prompt"))
    if names:
        print("", _groups(real, [*names, "score"]), sep="\n")
    if found["gamed"]:
        print("", _table(pd.DataFrame(found["gamed"]).groupby("Trick", sort=False).mean(), "Trick"), sep="\n")
        print(f"\nReading only the answer takes {pd.Series(found['cost']).mean():.2f} times as long as reading it all.")


if __name__ == "__main__":
    command(main)
