"""How many marks of one scorer differ between back ends. It takes run_aes.py's flags.

python -m benchmarks.speed.same_marks --prompts 4 --fold 0

The scorer is fitted in fp32, and each back end and precision then scores its test essays.
"""

from collections import defaultdict
from itertools import combinations, product

import numpy as np

from benchmarks.study import Study, command, own_flags
from essay_scoring import EssayScorer
from essay_scoring.runs.tables import markdown_table
from essay_scoring.training import steps


def main(argv: list[str]) -> None:
    own, rest = own_flags(__doc__).parse_known_args(argv)
    study, marks = Study([*rest, "--precision", "fp32"], own.prompts), defaultdict[str, list](list)
    for split in study.splits:
        trained = steps.train(study.learner(study.args.recipe), split)
        for precision, backend in product(("fp32", "int8"), ("torch", "onnxruntime")):
            scores = EssayScorer(trained.model, trained.tokenizer, precision, backend=backend).score(
                split.parts["test"]["text"][:]
            )
            marks[f"{backend}, {precision}"] += [score["predicted_score"] for score in scores]
    rows = [[a, b, f"{np.not_equal(marks[a], marks[b]).sum()} of {len(marks[a])}"] for a, b in combinations(marks, 2)]
    print(markdown_table([["Between", "and", "marks that differ"], *rows]))


if __name__ == "__main__":
    command(main)
