"""The frozen recipe's QWK against essays a second, by encoder and depth, and the first encoders together.

python -m benchmarks.encoders --prompts 4 --plot docs/encoders.svg
"""

import time
from pathlib import Path

import torch

from benchmarks.frozen_methods import FROZEN, Reader, Task
from benchmarks.plots import line_plot
from benchmarks.study import Method, Scored, Study, command, own_flags
from essay_scoring.models import build_scorer, load_tokenizer
from essay_scoring.splits import Split

OTHERS = [
    "FacebookAI/roberta-base",
    "answerdotai/ModernBERT-base",
    "sentence-transformers/all-MiniLM-L6-v2",
    "google/bert_uncased_L-2_H-128_A-2",
]
TOGETHER = 3
TIMED_ESSAYS = 24


def depths(reader: Reader) -> list[int]:
    return sorted({max(reader.depth // share, 1) for share in (4, 2, 1)}) if reader.depth > 2 else [reader.depth]


def together(readers: list[Reader]) -> Method:
    """The encoders share the weight that one has alone."""

    def fit(split: Split) -> Scored:
        task = Task.of(split)
        blocks = [reader.features(task, counts=False) / len(readers) ** 0.5 for reader in readers]
        return task.ridge(torch.cat([*blocks, readers[0].features(task, None)], 1))

    return fit


def essays_a_second(study: Study, source: str, depth: int) -> float:
    essays = [text for split in study.splits for text in split.parts["train"]["text"][:]]
    texts, tokenizer = essays[:: max(len(essays) // TIMED_ESSAYS, 1)], load_tokenizer(source)
    model = build_scorer(source, pooling=f"gf{depth}-mm-cc", head="ridge", use_counts=True)
    model.to(study.args.training.device).score(texts[:2], tokenizer, study.settings["precision"])  # type: ignore[arg-type]
    started = time.perf_counter()
    model.score(texts, tokenizer, study.settings["precision"])
    return len(texts) / (time.perf_counter() - started)


def main(argv: list[str]) -> None:
    parser = own_flags(__doc__)
    parser.add_argument("--others", nargs="+", default=OTHERS, help="The encoders beside --model_name_or_path.")
    parser.add_argument("--plot", type=Path, help="Default: in the study's folder.")
    own, rest = parser.parse_known_args(argv)
    study = Study(rest, own.prompts)
    readers = [Reader(study), *(Reader(study, source) for source in own.others)]
    points = {f"{x.source}, {depth} layers": (x, depth) for x in readers for depth in depths(x)}
    rows = {label: reader.method(f"gf{depth}-mm-cc") for label, (reader, depth) in points.items()}
    groups = {" + ".join(x.source for x in readers[:count]): readers[:count] for count in range(2, TOGETHER + 1)}
    study.run(rows | {label: together(group) for label, group in groups.items()} | {FROZEN: readers[0].method()})

    speeds = {label: essays_a_second(study, reader.source, depth) for label, (reader, depth) in points.items()}
    for label, group in groups.items():
        speeds[label] = 1 / sum(1 / speeds[f"{x.source}, {x.depth} layers"] for x in group)
    print(study.table([*rows, *groups], FROZEN, **{"essays a second": lambda label: f"{speeds[label]:.1f}"}))
    lines = {
        Path(reader.source).name: {speeds[label]: study.figure(label) for label in points if points[label][0] is reader}
        for reader in readers
    }
    notes = {Path(reader.source).name: list(map(str, depths(reader))) for reader in readers}
    path, up = own.plot or study.folder / "encoders.svg", f"Mean test QWK, prompts {', '.join(study.prompts)}"
    line_plot(path, lines, "Essays a second (each point's number is its layers)", up, True, notes=notes)


if __name__ == "__main__":
    command(main)
