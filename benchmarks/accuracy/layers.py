"""QWK by layer: a ridge head on one frozen layer, with no counts.

python -m benchmarks.accuracy.layers --fold 0 --plot layers.svg
"""

from pathlib import Path

from benchmarks.frozen_methods import Frozen
from benchmarks.plots import line_plot
from benchmarks.study import Study, command, own_flags


def main(argv: list[str]) -> None:
    parser = own_flags(__doc__)
    parser.add_argument("--plot", type=Path, help="Default: in the study's folder.")
    own, rest = parser.parse_known_args(argv)
    study = Study(rest, own.prompts)
    depth = Frozen(study).depth
    layers = range(1, depth + 1)
    poolings = {token: {n: f"{depth + 1 - n}lhs-{token}" for n in layers} for token in ("cls", "mean", "max")}
    study.run(
        {name: Frozen(study, pooling=name, use_counts=False) for line in poolings.values() for name in line.values()}
    )
    lines = {token: {float(n): study.figure(name) for n, name in line.items()} for token, line in poolings.items()}
    for token, line in lines.items():
        print(f"{token}: " + " ".join(f"{value:.3f}" for value in line.values()))
    line_plot(own.plot or study.folder / "layers.svg", lines, "Layer", "Mean test QWK", ticks=list(layers))


if __name__ == "__main__":
    command(main)
