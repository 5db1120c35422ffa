"""Whether marks are earned, with 30 marks and with all. It takes run_aes.py's flags.

python -m benchmarks.validity --fold 0

Every test essay counts as an honest one. Some of the first fold's are then damaged and padded. The tricks need data
with several prompts, and the check of shuffling needs a trait such as Organisation or Cohesion.
"""

import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random

import pandas as pd
from datasets import DatasetDict
from scipy.stats import binomtest

from benchmarks.study import Study, own_flags
from benchmarks.validity import trials
from essay_scoring.data.splits import LeaveOneOutSplit, Split
from essay_scoring.features.places import caching_in
from essay_scoring.runs.tables import markdown_table
from essay_scoring.scorer import EssayScorer
from essay_scoring.training import steps
from essay_scoring.training.learner import Trained

FEW, FEWEST_IN_A_GROUP, MOST_STEPS = 30, 30, 7
THIRDS = ("least sure", "middle", "surest")


def with_few_marks(split: Split) -> Split:
    """And with no other essay to learn the subject from."""
    marked = split.parts["train"].shuffle(0, keep_in_memory=True).select(range(min(FEW, len(split.parts["train"]))))
    return LeaveOneOutSplit(**vars(split) | {"parts": DatasetDict(dict.fromkeys(split.parts, marked))})


def shares(rows: pd.DataFrame, by: str, columns: list[str]) -> str:
    """A column for each measure and number of marks."""
    means = rows.groupby([by, "marks"], sort=False)[columns].mean().unstack(sort=False)
    header = [by, *(f"{measure}, {marks} marks" for measure, marks in means.columns)]
    return markdown_table([header, *([str(name), *(f"{x:.1%}" for x in row)] for name, row in means.iterrows())])


def with_interval(values: pd.Series) -> str:
    likely = binomtest(int(values.sum()), len(values)).proportion_ci(method="wilson")
    return f"{values.mean():.1%} ({likely.low:.1%} to {likely.high:.1%})"


def groups(honest: pd.DataFrame, names: list[str]) -> str:
    rows = [["Group", "marks", "essays", "flagged", "lose a sentence of their own"]]
    for name in names:
        for (value, marks), own in honest.groupby([name, "marks"]):
            if len(own) >= FEWEST_IN_A_GROUP:
                rows.append(
                    [f"{name} {value}", str(marks), str(len(own)), *(with_interval(own[x]) for x in rows[0][3:])]
                )
    return markdown_table(rows)


def thirds(honest: pd.DataFrame) -> str:
    """Divide by thirds of each scorer's own essays, so that an easy prompt does not pass for a sure essay."""
    own = honest[honest.steps <= MOST_STEPS] if (honest.steps <= MOST_STEPS).any() else honest
    ranks = own.groupby(["marks", "prompt", "fold"]).confidence.rank(method="first", pct=True)
    ranked = own.assign(third=pd.cut(ranks, [0, 1 / 3, 2 / 3, 1], labels=THIRDS)).sort_values(["marks", "third"])
    return shares(ranked, "third", ["confidence", "agrees"])


def _seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def costs(study: Study, split: Split, trained: Trained, texts: list[str]) -> str:
    """Against the same encoder, with no damaged copies and reading every word. No feature is in a cache."""
    recipe = study.args.recipe
    seconds: list[tuple[float, float]] = []
    for changed in (recipe, recipe.but(damaged_copies=False, answer_only=False)):
        with tempfile.TemporaryDirectory() as folder, caching_in(Path(folder)):
            training = _seconds(partial(steps.train, study.learner(changed), with_few_marks(split)))
        model = steps.train(study.learner(changed), split).model if seconds else trained.model
        scorer = EssayScorer(model, trained.tokenizer, trained.extractor.precision, backend=recipe.backend)
        seconds.append((training, _seconds(partial(scorer.score, texts))))
    training, scoring = (ours / plain for ours, plain in zip(*seconds, strict=True))
    return (
        f"Training on {FEW} marks takes {training:.2f} times as long for these safeguards, and scoring {scoring:.2f}."
    )


def main(argv: list[str]) -> None:
    parser = own_flags(__doc__)
    parser.add_argument("--scored", type=int, default=40, help="Essays of each prompt that are damaged and padded.")
    parser.add_argument("--twins", nargs="+", default=[], help="Prompts on nearly the same subject.")
    own, rest = parser.parse_known_args(argv)
    study, found = Study(rest), defaultdict[str, list](list)
    learner, names = study.learner(study.args.recipe), study.corpus.group_names
    firsts = {x.prompt: x.parts["test"]["text"][:] for x in study.splits if x.fold == study.splits[0].fold}
    for split in (split for split in study.splits if not own.prompts or split.prompt in own.prompts):
        twins = [prompt for prompt in own.twins if prompt != split.prompt and split.prompt in own.twins]
        others = [text for prompt in firsts if prompt not in (split.prompt, *twins) for text in firsts[prompt]]
        texts = Random(0).sample(firsts[split.prompt], min(own.scored, len(firsts[split.prompt])))
        for marks, part in ((FEW, with_few_marks(split)), ("all", split)):
            trained, place = (
                steps.train(learner, part),
                {"marks": str(marks), "prompt": split.prompt, "fold": split.fold},
            )
            found["honest"] += (row | place for row in trials.honest(trained, split.parts["test"], names))
            if split.fold == study.splits[0].fold:
                found["damaged"] += (row | place for row in trials.damaged(trained, texts))
            if split.fold == study.splits[0].fold and others:
                borrowed = [text for prompt in twins for text in firsts[prompt]]
                found["gamed"] += (row | place for row in trials.gamed(trained, texts, others, borrowed))
        found["cost"] = found["cost"] or [costs(study, split, trained, texts)]

    honest = pd.DataFrame(found["honest"])
    measures = ["inside their interval", "lose a sentence of their own", "lose anything", "referred", "flagged"]
    tables = [shares(pd.concat([honest, honest.assign(prompt="every essay")]), "prompt", measures), thirds(honest)]
    tables.append(shares(pd.DataFrame(found["damaged"]), "check", ["passed"]))
    if found["gamed"]:
        tables.append(shares(pd.DataFrame(found["gamed"]), "trick", ["gain a mark unreferred", "go to a person"]))
    if names:
        tables.append(groups(honest, names))
    print(*tables, *found["cost"], sep="\n\n")
