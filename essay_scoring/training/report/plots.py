"""The report's plots. They hold no essay and no name."""

import base64
import io
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from essay_scoring.reading.scale import Grades, format_score
from essay_scoring.training.report.evidence import Evidence

HUMAN, MACHINE = "#d98e04", "#1f6fb2"
MOST_BANDS = 13  # a longer scale is drawn in bands of several scores
MOST_POINTS = 1000
LENGTH_BANDS = 6


def _axes(across: str, up: str) -> Any:
    figure = Figure(figsize=(4.8, 3.8))
    axes = figure.add_axes((0.16, 0.17, 0.79, 0.8), xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def svg_bytes(figure: Figure) -> bytes:
    svg = io.BytesIO()
    # A fixed salt and no date make the same run give the same bytes.
    with rc_context({"svg.hashsalt": "report", "svg.fonttype": "none"}):
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return svg.getvalue()


def data_uri(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg_bytes(figure)).decode()


def confusion_counts(evidence: Evidence, grades: Grades = None) -> tuple[np.ndarray, list[str]]:
    """Essays by human band (rows) and model band (columns), and the bands' labels."""
    scale = evidence.scale
    size = -(-len(scale.scores) // MOST_BANDS)
    bands = [scale.scores[start : start + size] for start in range(0, len(scale.scores), size)]
    positions = (
        np.rint((np.array([evidence.human, evidence.predicted]) - scale.score_min) / scale.score_step).astype(int)
        // size
    )
    counts = np.zeros((len(bands), len(bands)), int)
    np.add.at(counts, tuple(positions.clip(0, len(bands) - 1)), 1)
    ends = (
        [format_score(score, grades).replace("$", r"\$") for score in sorted({band[0], band[-1]})] for band in bands
    )
    return counts, list(map("\u2013".join, ends))


def _label_bands(axes: Any, labels: list[str]) -> None:
    slanted = sum(map(len, labels)) > 40
    axes.set_xticks(range(len(labels)), labels, rotation=45 if slanted else 0, fontsize=8 if slanted else 10)


def confusion(evidence: Evidence, grades: Grades) -> Figure:
    counts, labels = confusion_counts(evidence, grades)
    axes = _axes("The model's score", "People's score")
    axes.imshow(counts, cmap="Blues", origin="lower", aspect="auto", interpolation="none")
    _label_bands(axes, labels)
    axes.set_yticks(range(len(labels)), labels)
    for row, column in zip(*counts.nonzero(), strict=True):
        colour = "white" if counts[row, column] > counts.max() / 2 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, fontsize=9)
    return axes.figure


def distributions(evidence: Evidence, grades: Grades) -> Figure:
    counts, labels = confusion_counts(evidence, grades)
    axes, places = _axes("Score", "Essays"), np.arange(len(labels))
    axes.bar(places - 0.2, counts.sum(1), 0.4, color=HUMAN, label="People")
    axes.bar(places + 0.2, counts.sum(0), 0.4, color=MACHINE, label="The model")
    _label_bands(axes, labels)
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.margins(y=0.15)
    axes.legend(frameon=False, loc="upper center", ncols=2)
    return axes.figure


def error_by_length(evidence: Evidence) -> Figure:
    order = np.argsort(evidence.words, kind="stable")
    words, errors = evidence.words[order], (evidence.continuous - evidence.human)[order]
    shown = np.linspace(0, len(words) - 1, min(len(words), MOST_POINTS)).astype(int)
    bands = np.array_split(np.arange(len(words)), max(1, min(LENGTH_BANDS, len(words) // 10)))
    axes = _axes("Words in the essay", "The model's score minus people's")
    axes.axhline(0, color="grey", linewidth=1)
    axes.plot(words[shown], errors[shown], ".", color=MACHINE, alpha=0.35)
    axes.plot([words[band].mean() for band in bands], [errors[band].mean() for band in bands], "o-", color="black")
    return axes.figure


def learning_curves(curves: list[list[dict[str, float]]]) -> Figure:
    axes = _axes("Passes through the training essays", "QWK on the validation essays")
    for curve in curves:
        axes.plot([point["epoch"] for point in curve], [point["eval_qwk"] for point in curve], "o-", color=MACHINE)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return axes.figure


def all_figures(evidence: Evidence, grades: Grades, curves: list[list[dict[str, float]]]) -> dict[str, Figure]:
    figures = {
        "confusion": confusion(evidence, grades),
        "distributions": distributions(evidence, grades),
        "error_by_length": error_by_length(evidence),
    }
    if curves:
        figures["learning_curve"] = learning_curves(curves)
    return figures
