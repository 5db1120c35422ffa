"""The paper's Tables 3 to 7, in its layout, with each published figure in brackets beside ours.

python -m benchmarks.accuracy.paper_tables 3 4 5 6 7

With a GPU, each cell is a full run of --recipe paper. Without one, or with --recipe frozen, each is its frozen
equivalent: --recipe frozen --no_use_counts with the cell's pooling and head. That has no SGD and no att or conv.
The default is fold 0, since the paper has one split.
"""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

import torch

from benchmarks import published
from benchmarks.frozen_methods import Frozen
from benchmarks.study import Study, command, finished, own_flags, started
from essay_scoring.data import asap
from essay_scoring.runs.tables import markdown_table

OPTIMIZER = "sgd 0.03"
HEADS = ("linear", "double", "lstm")
TOKEN_POOLERS = ("cls", "att", "mean", "max", "mm", "conv")


@dataclass(frozen=True)
class Cell:
    head: str
    pooling: str
    optimizer: str = OPTIMIZER
    prompt: str = "1"

    @property
    def flags(self) -> list[str]:
        optimizer, rate = self.optimizer.split()
        model = ["--recipe", "paper", "--head", self.head, "--pooling", self.pooling, "--prompt", self.prompt]
        return [*model, "--optim", optimizer, "--learning_rate", rate]

    @property
    def frozen_label(self) -> str | None:
        return None if {"att", "conv"} & set(self.pooling.split("-")) else f"{self.pooling}, {self.head} head"


@dataclass
class Layout:
    figures: published.Table
    columns: tuple[str, ...]
    cell: Callable[[str, str, str], Cell]  # from the row's head, the row's other name, and the column
    has_mean: bool = False


TABLES = {
    "3": Layout(published.TABLE_3, tuple(asap.SCALES), lambda head, row, x: Cell(head, "lhs-cls", row, x), True),
    "4": Layout(published.TABLE_4, tuple(f"lhs-{x}" for x in TOKEN_POOLERS), lambda head, row, x: Cell(head, x, row)),
    "5": Layout(
        published.TABLE_5, ("lhs", "2lhs", "3lhs", "4lhs"), lambda head, row, x: Cell(head, f"{x}-{row}"), True
    ),
    "6": Layout(published.TABLE_6, ("gl4", "gf8", "ahs"), lambda head, row, x: Cell(head, f"{x}-{row}")),
    "7": Layout(published.TABLE_7, tuple(asap.SCALES), lambda head, row, x: Cell(head, row, OPTIMIZER, x), True),
}


def cells_of(layout: Layout) -> dict[tuple[str, ...], list[Cell]]:
    return {(head, row): [layout.cell(head, row, x) for x in layout.columns] for head, row in layout.figures}


def paper_figures(cells: list[Cell], argv: list[str]) -> dict[Cell, float]:
    runs = {cell: finished(started([*argv, *cell.flags])).results for cell in cells}
    return {cell: fmean(run.figures["test"]["qwk"] for run in folds) for cell, folds in runs.items()}


def frozen_figures(cells: list[Cell], study: Study) -> dict[Cell, float]:
    labelled = {cell: cell.frozen_label for cell in cells if cell.frozen_label}
    for prompt in study.prompts:
        own = {label: cell for cell, label in labelled.items() if cell.prompt == prompt}
        study.run(
            {
                label: Frozen(study, pooling=cell.pooling, head=cell.head, use_counts=False)
                for label, cell in own.items()
            },
            [prompt],
        )
    return {cell: study.figure(label, prompt=cell.prompt) for cell, label in labelled.items()}


def render(layout: Layout, figures: dict[Cell, float], frozen: bool) -> str:
    rows = [["head", "", *layout.columns, *(["mean"] if layout.has_mean else [])]]
    for key, cells in cells_of(layout).items():
        # A frozen head has its own optimiser, so it stands beside the paper's chosen one alone.
        ours = [None if frozen and cell.optimizer != OPTIMIZER else figures.get(cell) for cell in cells]
        if layout.has_mean:
            ours.append(None if None in ours else fmean(ours))  # type: ignore[arg-type]
        shown = [["-" if value is None else f"{value:.4f}" for value in row] for row in (ours, layout.figures[key])]
        rows.append([*key, *(f"{mine} ({theirs})" for mine, theirs in zip(*shown, strict=True))])
    return markdown_table(rows)


def main(argv: list[str]) -> None:
    parser = own_flags(__doc__)
    parser.add_argument("tables", nargs="+", choices=TABLES)
    parser.add_argument("--heads", nargs="+", choices=HEADS, default=HEADS, help="Run only these heads' rows.")
    default = "paper" if torch.accelerator.is_available() else "frozen"
    parser.add_argument("--recipe", choices=["paper", "frozen"], default=default)
    own, rest = parser.parse_known_args(argv)
    frozen = own.recipe == "frozen"
    if not frozen and any(word.startswith("--output") for word in rest):
        parser.error("each cell of --recipe paper has its own folder under runs/, so --output_dir does not apply")
    study = Study(["--fold", "0", *rest], own.prompts) if frozen else None
    prompts = study.prompts if study else own.prompts or list(asap.SCALES)
    for number in own.tables:
        rows = cells_of(TABLES[number]).values()
        cells = [cell for row in rows for cell in row if cell.prompt in prompts and cell.head in own.heads]
        figures = frozen_figures(cells, study) if study else paper_figures(cells, rest)
        title = f"Table {number}. Test QWK of the {own.recipe} recipe, and in brackets as published for ASAP."
        print(title, render(TABLES[number], figures, frozen), sep="\n\n", end="\n\n")


if __name__ == "__main__":
    command(main)
