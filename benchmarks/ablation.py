"""What each part of the frozen recipe adds.

python -m benchmarks.ablation
"""

from functools import partial

from benchmarks.frozen_methods import FROZEN, Reader
from benchmarks.study import Method, Study, command, own_flags
from essay_scoring.baseline import length_baseline


def methods(study: Study) -> dict[str, Method]:
    whole, cut = Reader(study), Reader(study, whole_essay=False)
    return {
        "length alone": partial(length_baseline, part="test"),
        "counts alone": whole.method(None),
        "lhs-cls": whole.method("lhs-cls", counts=False),
        "ahs-max-wlcc": whole.method("ahs-max-wlcc", counts=False),
        "ahs-mm-cc, first 510 tokens": cut.method(counts=False),
        "ahs-mm-cc": whole.method(counts=False),
        FROZEN: whole.method(),
    }


def main(argv: list[str]) -> None:
    own, rest = own_flags(__doc__).parse_known_args(argv)
    study = Study(rest, own.prompts)
    study.run(rows := methods(study))
    print(study.table(rows, FROZEN, uncalibrated=lambda row: f"{study.figure(row, 'test_qwk_uncalibrated'):.3f}"))


if __name__ == "__main__":
    command(main)
