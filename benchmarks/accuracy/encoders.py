"""The frozen recipe's QWK against essays a second, by encoder and depth, and the first encoders together.

python -m benchmarks.accuracy.encoders --prompts 4 --plot encoders.svg
"""

import time
from pathlib import Path

import torch

from benchmarks.frozen_methods import FROZEN, Frozen, Task
from benchmarks.plots import line_plot
from benchmarks.study import Method, Scored, Study, command, own_flags
from essay_scoring import EssayScorer
from essay_scoring.data.splits import Split

OTHERS = [
    "FacebookAI/roberta-base",
    "answerdotai/ModernBERT-base",
    "sentence-transformers/all-MiniLM-L6-v2",
    "google/bert_uncased_L-2_H-128_A-2",
]
TOGETHER = 3
TIMED_ESSAYS = 24


def depths(frozen: Frozen) -> list[int]:
    return sorted({max(frozen.depth // share, 1) for share in (4, 2, 1)}) if frozen.depth > 2 else [frozen.depth]


def together(encoders: list[Frozen]) -> Method:
    """The encoders share the weight that one has alone."""

    def fit(split: Split) -> Scored:
        task, counts = Task.of(split), encoders[0].counts_width
        features = [frozen.features(task) for frozen in encoders]
        return task.ridge(
            torch.cat([*(x[:, :-counts] / len(features) ** 0.5 for x in features), features[0][:, -counts:]], 1)
        )

    return fit


def essays_a_second(frozen: Frozen) -> float:
    study, learner = frozen.study, frozen.study.learner(frozen.recipe)
    essays = [text for split in study.splits for text in split.parts["train"]["text"][:]]
    texts = essays[:: max(len(essays) // TIMED_ESSAYS, 1)]
    scorer = EssayScorer(learner.start(study.splits[0]), learner.encoder.tokenizer, learner.precision)
    scorer.score(texts[:2])
    started = time.perf_counter()
    scorer.score(texts)
    return len(texts) / (time.perf_counter() - started)


def main(argv: list[str]) -> None:
    parser = own_flags(__doc__)
    parser.add_argument("--others", nargs="+", default=OTHERS, help="The encoders beside --model_name_or_path.")
    parser.add_argument("--plot", type=Path, help="Default: in the study's folder.")
    own, rest = parser.parse_known_args(argv)
    study = Study(rest, own.prompts)
    readers = [Frozen(study), *(Frozen(study, encoder=source) for source in own.others)]
    points = {f"{x.recipe.encoder}, {depth} layers": (x, depth) for x in readers for depth in depths(x)}
    rows = {
        label: Frozen(study, encoder=reader.recipe.encoder, pooling=f"gf{depth}-mm-cc")
        for label, (reader, depth) in points.items()
    }
    groups = {
        " + ".join(x.recipe.encoder for x in readers[:count]): readers[:count] for count in range(2, TOGETHER + 1)
    }
    study.run({**rows, **{label: together(group) for label, group in groups.items()}, FROZEN: readers[0]})

    speeds = {label: essays_a_second(frozen) for label, frozen in rows.items()}
    for label, group in groups.items():
        speeds[label] = 1 / sum(1 / speeds[f"{x.recipe.encoder}, {x.depth} layers"] for x in group)
    print(study.table([*rows, *groups], FROZEN, **{"essays a second": lambda label: f"{speeds[label]:.1f}"}))
    lines = {
        Path(reader.recipe.encoder).name: {
            speeds[label]: study.figure(label) for label in points if points[label][0] is reader
        }
        for reader in readers
    }
    notes = {Path(reader.recipe.encoder).name: list(map(str, depths(reader))) for reader in readers}
    path, up = own.plot or study.folder / "encoders.svg", f"Mean test QWK, prompts {', '.join(study.prompts)}"
    line_plot(path, lines, "Essays a second (each point's number is its layers)", up, True, notes=notes)


if __name__ == "__main__":
    command(main)
