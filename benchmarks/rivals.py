"""The rivals in the paper's Table 8 that need no encoder, beside the frozen recipe.

python -m benchmarks.rivals

The other two are flags of run_aes.py: --ranking_loss and --lora_rank.
"""

from benchmarks import published
from benchmarks.ease import ease
from benchmarks.frozen_methods import FROZEN, Frozen
from benchmarks.string_kernel import Hisk
from benchmarks.study import Method, Study, command, own_flags
from essay_scoring.data import asap
from essay_scoring.runs.printing import markdown_table


def methods(study: Study) -> dict[str, Method]:
    return {"EASE-style": ease, "HISK": Hisk(), FROZEN: Frozen(study)}


def main(argv: list[str]) -> None:
    own, rest = own_flags(__doc__).parse_known_args(argv)
    study = Study(rest, own.prompts)
    study.run(rows := methods(study))
    print(study.table(rows, FROZEN, uncalibrated=lambda row: f"{study.figure(row, 'qwk_uncalibrated'):.3f}"))
    if study.corpus.kind == "asap":
        figures = [[name, *(f"{value:.3f}" for value in values)] for name, values in published.TABLE_8.items()]
        print("", markdown_table([["Published", *asap.SCALES, "mean"], *figures]), sep="\n")


if __name__ == "__main__":
    command(main)
