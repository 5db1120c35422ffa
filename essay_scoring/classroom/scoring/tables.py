"""Scoring a class's submissions, and giving its sheets as tables."""

from collections.abc import Sequence

import pandas as pd

from essay_scoring.classroom.intake import GradebookRequest, read_unscored
from essay_scoring.classroom.records import Score, Submission
from essay_scoring.classroom.scheme import MarkScheme
from essay_scoring.classroom.sheets import gradebook_sheet, score_sheet, to_check_sheet
from essay_scoring.data.settings import DataSettings, Source
from essay_scoring.data.splits import prompt_of
from essay_scoring.scorer import EssayScorer, score_texts


def score_submissions(scorer: EssayScorer, submissions: Sequence[Submission]) -> None:
    scores = score_texts(scorer, [submission.text for submission in submissions])
    for submission, fields in zip(submissions, scores, strict=True):
        submission.score = Score(fields, scorer.is_unfit)


def gradebook_tables(
    scorer: EssayScorer, essays: Source, data: DataSettings, request: GradebookRequest
) -> dict[str, pd.DataFrame]:
    config = scorer.model.config
    prompt = prompt_of(config.trained_on or {})
    unscored = read_unscored(essays, data, [prompt])
    unscored.prepare(MarkScheme.of_config(config), request)
    score_submissions(scorer, unscored.for_prompt(prompt))
    assignment = unscored.scored()
    sheets = {
        "scores": score_sheet(assignment, unscored.table, config.score_fields),
        "to_check": to_check_sheet(assignment),
        "class_list": gradebook_sheet(assignment),
    }
    return {name: pd.DataFrame(rows, columns=header) for name, (header, *rows) in sheets.items()}
