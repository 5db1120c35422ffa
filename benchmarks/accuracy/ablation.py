"""What each part of the frozen recipe adds.

python -m benchmarks.accuracy.ablation
"""

from functools import partial

from benchmarks.frozen_methods import FROZEN, Frozen, Task
from benchmarks.study import Method, Scored, Study, command, own_flags
from essay_scoring.data.splits import Split
from essay_scoring.reading.head_inputs import CountFeatures
from essay_scoring.training.baseline import length_baseline


def methods(study: Study) -> dict[str, Method]:
    frozen = Frozen(study)

    def counts_alone(split: Split) -> Scored:
        task = Task.of(split)
        return task.ridge(frozen.features(task)[:, -CountFeatures.width :])

    return {
        "length alone": partial(length_baseline, part="test"),
        "counts alone": counts_alone,
        "lhs-cls": Frozen(study, pooling="lhs-cls", use_counts=False),
        "ahs-max-wlcc": Frozen(study, pooling="ahs-max-wlcc", use_counts=False),
        "ahs-mm-cc, first 510 tokens": Frozen(study, whole_essay=False, use_counts=False),
        "ahs-mm-cc": Frozen(study, use_counts=False),
        FROZEN: frozen,
    }


def main(argv: list[str]) -> None:
    own, rest = own_flags(__doc__).parse_known_args(argv)
    study = Study(rest, own.prompts)
    rows = methods(study)
    study.run(rows)
    print(study.table(rows, FROZEN, uncalibrated=lambda row: f"{study.figure(row, 'qwk_uncalibrated'):.3f}"))


if __name__ == "__main__":
    command(main)
