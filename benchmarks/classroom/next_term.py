"""What an earlier assignment on another question adds, with 0, 5 and 10 new marks.

python -m benchmarks.classroom.next_term source_based.parquet

Each prompt starts from a scorer that learnt from 40 marks on the prompt before it. The essays with no mark test it.
"""

import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.classroom.essays import agreement, class_flags, classes_in, recipe_of
from benchmarks.study import command
from essay_scoring import EssayScorer
from essay_scoring.classroom.learning import on_another_question
from essay_scoring.features.places import cache_root, caching_in
from essay_scoring.runs.tables import markdown_table

EARLIER_MARKS, NEW_MARKS = 40, (5, 10)


def main(argv: list[str]) -> None:
    parser = class_flags(__doc__, size=150)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--score_step", type=float, default=1)
    args = parser.parse_args(argv)
    recipe, classes = recipe_of(args).but(head_only=True), [essays for _, essays in classes_in(args)]
    settings = {"score_range": args.score_range, "score_step": args.score_step}
    figures = defaultdict[int, list](list)  # by the number of new marks: afresh, and from the earlier scorer
    with caching_in(cache_root()), tempfile.TemporaryDirectory() as folder:
        for place, essays in enumerate(classes):
            before, earlier = classes[place - 1], Path(folder, str(place))
            marked = before.head(EARLIER_MARKS)[["text", "score"]]
            EssayScorer.train(marked, recipe, before.text, **settings).save(earlier)
            as_it_is = on_another_question(earlier, list(essays.text), recipe)
            figures[0].append((np.nan, agreement(as_it_is.score(essays.text), essays.score)))
            for count in NEW_MARKS:
                for seed in range(args.draws):
                    marked = essays.sample(count, random_state=seed)[["text", "score"]]
                    if marked.score.nunique() == 1:
                        continue
                    tested, starts = essays.drop(marked.index), (recipe, recipe.but(encoder=earlier))
                    scorers = [EssayScorer.train(marked, start, tested.text, **settings) for start in starts]
                    figures[count].append(tuple(agreement(one.score(tested.text), tested.score) for one in scorers))

    rows = [["New marks", "QWK afresh", "From the earlier one", "Gain", "Its standard error", "Trials"]]
    for count, pairs in figures.items():
        afresh, informed = np.array(pairs).T
        gains = informed - afresh
        cells = afresh.mean(), informed.mean(), gains.mean(), gains.std() / len(gains) ** 0.5
        rows.append([str(count), *("" if np.isnan(cell) else f"{cell:.3f}" for cell in cells), str(len(pairs))])
    print(markdown_table(rows))


if __name__ == "__main__":
    command(main)
