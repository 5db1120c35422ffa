"""The report: the evidence for whether a scorer's marks may be used."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from essay_scoring.data.splits import Split
from essay_scoring.evaluation.raters import rater_agreement
from essay_scoring.files import write_atomically
from essay_scoring.training.report import plots
from essay_scoring.training.report.evidence import gather_evidence
from essay_scoring.training.report.page import render
from essay_scoring.training.report.verdicts import NO_RATERS, Verdict, compare_groups, verdicts
from essay_scoring.training.run_result import RunResult

NOT_JUDGED, SEEN_REMARK = "Not judged", "The scorer learnt from essays that are among these."


@dataclass
class Report:
    html: str = field(repr=False)  # one page that needs no other file; it quotes essays
    verdicts: pd.DataFrame  # a row for each standard
    plots: dict[str, Figure]  # matplotlib's, by name

    def save(self, path: str | os.PathLike) -> None:
        write_atomically(Path(path), self.html.encode())


def report_on(runs: Sequence[tuple[Split, RunResult]], group_names: list[str]) -> Report:
    """The runs are folds of one prompt."""
    splits, results = zip(*runs, strict=True)
    evidence = gather_evidence(splits, results)
    ratings, labels = np.array(evidence.essays["raters"][:], float), evidence.essays["groups"][:]
    raters = rater_agreement(ratings, evidence.human, evidence.continuous) if ratings.size else NO_RATERS
    groups = {name: compare_groups(evidence, [row[i] for row in labels]) for i, name in enumerate(group_names)}
    judged = verdicts(evidence, raters, groups)
    if any(result.details.get("seen_in_training") for result in results):
        judged = [replace(verdict, outcome=NOT_JUDGED, remark=SEEN_REMARK) for verdict in judged]
    curves = [result.details["learning_curve"] for result in results if "learning_curve" in result.details]
    figures = plots.all_figures(evidence, results[0].details.get("grades"), curves)
    return Report(render(evidence, results, raters, groups, judged, figures), _table_of(judged), figures)


def _table_of(judged: list[Verdict]) -> pd.DataFrame:
    rows = []
    for verdict in judged:
        estimate = vars(verdict.estimate) if verdict.estimate else {}
        wording = {"question": verdict.question, "standard": verdict.standard, "outcome": verdict.outcome}
        rows.append({**wording, **estimate, "remark": verdict.remark})
    return pd.DataFrame(rows)
