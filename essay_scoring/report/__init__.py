"""`report.html`: the evidence for whether a model's scores may be used."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from essay_scoring.command_line import Arguments
from essay_scoring.corpus import Corpus
from essay_scoring.files import write_atomically
from essay_scoring.report.evidence import gather_evidence
from essay_scoring.report.page import render
from essay_scoring.run_folder import REPORT, RunFolder
from essay_scoring.splits import Split

logger = logging.getLogger(__name__)


def write_reports(
    args: Arguments,
    corpus: Corpus,
    splits: Sequence[Split],
    folders: Sequence[RunFolder],
    finished: Sequence[dict[str, Any]],
) -> None:
    """Report on the last of the finished runs. After a prompt's last fold, report on all its folds together."""
    last = len(finished) - 1

    def write(path: Path, runs: list[int]) -> None:
        results = [finished[i] for i in runs]
        evidence = gather_evidence([splits[i] for i in runs], [folders[i].path for i in runs], results)
        write_atomically(path, render(evidence, results, corpus.group_names).encode())
        logger.info(f"The report is {path}")

    # The report's flags do not identify a run, so a finished run can get a fuller report without training again.
    path = folders[last].path / REPORT
    if not path.exists() or args.data.rater_columns or args.data.group_columns:
        write(path, [last])
    folds = [i for i, split in enumerate(splits) if split.prompt == splits[last].prompt]
    if len(folds) > 1 and folds[-1] == last:
        write(folders[last].path.parent / REPORT, folds)
