"""Each prompt in turn, scored with none of its marks: run_aes.py --unseen_prompt, tested on all the prompt's essays.

python -m benchmarks.accuracy.unseen_prompt
"""

from statistics import fmean

from benchmarks import published
from benchmarks.study import command, finished, own_flags, started
from essay_scoring.data.cells import natural_order
from essay_scoring.data.corpus import load_corpus
from essay_scoring.runs.tables import markdown_table


def main(argv: list[str]) -> None:
    own, rest = own_flags(__doc__).parse_known_args(argv)
    rest = ["--recipe", "frozen", "--head_only", *rest]
    corpus = load_corpus(started(rest).data)
    prompts = own.prompts or sorted(corpus.essays.unique("prompt"), key=natural_order)
    tests = [finished(started([*rest, "--unseen_prompt", prompt])).results[0].figures["test"] for prompt in prompts]
    rows = [
        [name, *(f"{x[name]:.3f}" for x in tests), f"{fmean(x[name] for x in tests):.3f}"]
        for name in ("qwk", "pearson", "interval_coverage")
    ]
    print(markdown_table([["Unseen prompt", *prompts, "mean"], *rows]))
    if corpus.kind == "asap":
        print(f"\nPublished for PMAES, which also reads the unseen prompt's unscored essays: {published.PMAES}")


if __name__ == "__main__":
    command(main)
