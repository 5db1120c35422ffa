"""Tables of figures as Markdown, CSV or LaTeX."""

import re
from dataclasses import dataclass, field

from essay_scoring.data.formats.delimited import delimited_bytes

LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}


def markdown_table(rows: list[list[str]]) -> str:
    rows = [[cell.replace("|", r"\|") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [[cell.ljust(width) for cell, width in zip(row, widths, strict=True)] for row in rows]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


@dataclass
class PrintedTable:
    rows: list[list[str]]  # the header first
    title: str = ""
    notes: list[str] = field(default_factory=list)

    def markdown(self) -> str:
        return "\n\n".join(filter(None, [self.title, markdown_table(self.rows), "\n".join(self.notes)]))

    def csv(self) -> str:
        return "\n".join(delimited_bytes(self.rows, ",").decode("utf-8-sig").splitlines())

    def latex(self) -> str:
        def line(row: list[str]) -> str:
            cells = (re.sub(r"[\\~^&%$#_{}]", lambda x: LATEX.get(x[0], "\\" + x[0]), cell.strip()) for cell in row)
            return " & ".join(cells) + r" \\"

        remarks = [f"% {' '.join(text.split())}" for text in (self.title, *self.notes) if text]
        header, *body = map(line, self.rows)
        opening = rf"\begin{{tabular}}{{l{'r' * (len(self.rows[0]) - 1)}}}"
        return "\n".join([*remarks, opening, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}"])
