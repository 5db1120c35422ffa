"""`report.html`: the evidence for whether a model's scores may be used."""

import logging
from collections.abc import Sequence
from pathlib import Path

from essay_scoring.data.corpus import Corpus
from essay_scoring.data.splits import Split
from essay_scoring.files import write_atomically
from essay_scoring.runs.report.evidence import gather_evidence
from essay_scoring.runs.report.page import render
from essay_scoring.runs.results import RunResult

logger = logging.getLogger(__name__)


def write_report(path: Path, runs: Sequence[tuple[Split, RunResult]], corpus: Corpus) -> None:
    """The runs are folds of one prompt."""
    splits, results = zip(*runs, strict=True)
    write_atomically(path, render(gather_evidence(splits, results), results, corpus.group_names).encode())
    if len(results) == 1 and corpus.kind == "other" and (advice := results[0].details.get("advice")):
        drift = filter(None, [results[0].details.get("drift")])
        for sentence in (advice["use"], advice["distance"], advice["next_step"], *drift, *advice["notes"]):
            logger.info(sentence)
    logger.info(f"The report is {path}")
