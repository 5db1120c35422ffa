"""The plots in the docs."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from essay_scoring.training.report.plots import svg_bytes


def line_plot(
    path: Path, lines: dict[str, dict[float, float]], across: str, up: str, logarithmic: bool = False, **marks: Any
) -> None:
    """Each line maps x to y. `marks` may have `ticks` for the x axis, and `notes` for each line's points."""
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.add_subplot(xlabel=across, ylabel=up, xscale="log" if logarithmic else "linear")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    for name, points in lines.items():
        (line,) = axes.plot(list(points), list(points.values()), marker="o", markersize=4, label=name)
        for point, note in zip(points.items(), marks.get("notes", {}).get(name, ()), strict=False):
            axes.annotate(note, point, (3, 4), textcoords="offset points", fontsize=8, color=line.get_color())
    if ticks := marks.get("ticks"):
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.minorticks_off()
    axes.legend(frameon=False, fontsize=9)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(svg_bytes(figure))
    print(f"The plot is {path}")
