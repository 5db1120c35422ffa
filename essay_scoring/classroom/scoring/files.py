"""Scoring a table of essays with saved scorers, and writing what a teacher takes away."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from datasets import Dataset

from essay_scoring.classroom.assignment import Assignment
from essay_scoring.classroom.checks import checks_of, holding_back, what_to_expect
from essay_scoring.classroom.feedback.pages import texts_for_gradebook
from essay_scoring.classroom.feedback.pupil_sheet import ClassFeedback
from essay_scoring.classroom.intake import UnscoredEssays
from essay_scoring.classroom.moderation import adjustment_for
from essay_scoring.classroom.records import Score, Submission
from essay_scoring.classroom.review import ANOTHER_SUBJECT, own_flags
from essay_scoring.classroom.scoring.destination import beside
from essay_scoring.classroom.scoring.feedback_files import write_feedback
from essay_scoring.classroom.scoring.tables import score_submissions
from essay_scoring.classroom.sheets import gradebook_bytes, score_sheet, to_check_sheet
from essay_scoring.classroom.tally import tally_of
from essay_scoring.data.formats import write_table
from essay_scoring.data.splits import HeldOutSplit, prompt_of
from essay_scoring.data.tables import Table
from essay_scoring.data.unscored import check_no_clash
from essay_scoring.errors import some
from essay_scoring.evaluation.severity import Severity
from essay_scoring.features.places import cache_root, caching_in
from essay_scoring.features.runtime import on_main_process
from essay_scoring.features.saved import saved_settings
from essay_scoring.files import check_not_open, write_atomically
from essay_scoring.runs.experiment import Experiment
from essay_scoring.runs.scoring_settings import GRADEBOOK, TO_CHECK, ScoringSettings
from essay_scoring.scorer import EssayScorer, explain_texts, load_by_recipe
from essay_scoring.training.recipe import Recipe
from modeling_aes import EssayScoringConfig

logger = logging.getLogger(__name__)

SIMILAR_COLUMNS = {"most_like": "same_mark", "most_like_above": "next_mark"}


@dataclass
class SavedScorer:
    """Where one is, and what the command that has just trained it knows."""

    source: str
    marked: Dataset | None = None  # its training essays
    has_read_them: bool = False  # whether the essays to score are in the feature cache
    markers: Sequence[Severity] = ()


def score_with_runs(essays: UnscoredEssays, experiment: Experiment, scoring: ScoringSettings) -> None:
    """Score each essay with the finished run for its prompt."""
    scorers = {}
    for run in experiment.runs:
        has_read_them = not isinstance(run.split, HeldOutSplit)
        saved = SavedScorer(experiment.scorer_of(run), run.split.parts.get("train"), has_read_them)
        saved.markers = run.result.markers if run.result else []
        scorers[prompt_of(run.split.place)] = saved
    score_to_files(essays, scorers, experiment.learner.recipe, scoring, experiment.scores_file(scoring))


def score_to_files(
    essays: UnscoredEssays,
    scorers: Mapping[str | None, SavedScorer],
    recipe: Recipe,
    scoring: ScoringSettings,
    destination: Path,
) -> None:
    """`scorers` are by prompt. Each is loaded in turn."""
    configs = [EssayScoringConfig.from_dict(saved_settings(saved.source) or {}) for saved in scorers.values()]
    fields = list(dict.fromkeys(name for config in configs for name in config.score_fields))
    if scoring.explain:
        fields.append("reasons")
        if any(saved.marked for saved in scorers.values()):
            fields += SIMILAR_COLUMNS
    if not essays.has_teacher_marks:
        check_no_clash(essays.table, fields)

    for prompt, saved in scorers.items():
        if submissions := essays.for_prompt(prompt):
            scorer = load_by_recipe(saved.source, recipe)
            _score(scorer, saved, submissions, essays.table, scoring.explain)
    assignment = essays.scored(_adjustments(essays, scorers) if scoring.adjust_markers else {})
    assignment.question = recipe.question_text
    _warn_of_flags(assignment, essays.table)
    on_main_process(lambda: _write(assignment, essays.table, fields, destination, scoring))


def _adjustments(essays: UnscoredEssays, scorers: Mapping[str | None, SavedScorer]) -> dict[str, float]:
    assert essays.assignment
    markers = [marker for saved in scorers.values() for marker in saved.markers]
    amounts = {marker.marker: adjustment_for(marker, essays.assignment.scheme) for marker in markers}
    adjusted = some(f"{marker}'s by {amount:+g}" for marker, amount in amounts.items() if amount)
    logger.warning(f"Marks are adjusted: {adjusted}." if adjusted else "No severity is sure, so no mark is adjusted.")
    return amounts


def _score(scorer: EssayScorer, saved: SavedScorer, submissions: list[Submission], table: Table, explain: bool) -> None:
    unmarked = [submission for submission in submissions if submission.teacher_mark is None]
    logger.info(f"Scoring {len(unmarked):,} essays with {saved.source}.")
    _warn_of_scorer(scorer, unmarked, table)
    if explain:
        scores = explain_texts(scorer, [submission.text for submission in unmarked], saved.marked)
        for submission, fields in zip(unmarked, scores, strict=True):
            submission.score = Score(fields | _explanation_cells(fields["explanation"]), scorer.is_unfit)
    else:
        with caching_in(cache_root()) if saved.has_read_them else nullcontext():
            score_submissions(scorer, unmarked)
    # The teacher's essays need no score, but the search for copies must know what is no part of their answers.
    for submission in submissions:
        if submission.teacher_mark is not None:
            (essay,) = scorer.model.encode([submission.text], scorer.tokenizer)
            submission.score = Score({"left_out": essay.left_out})


def _explanation_cells(explanation: dict[str, Any]) -> dict[str, str | None]:
    cells: dict[str, str | None] = {"reasons": " ".join(explanation["reasons"])}
    for column, name in SIMILAR_COLUMNS.items():
        essay = explanation.get(name)
        cells[column] = (essay["name"] or essay["id"]) if essay else None
    return cells


def _warn_of_scorer(scorer: EssayScorer, submissions: list[Submission], table: Table) -> None:
    model = scorer.model
    record = model.config.trained_on or {}
    if record.get("data_kind") == "sample":
        logger.warning("This model was trained on the model-written SAMPLE. Do not mark real essays with it.")
    if record.get("unfit"):
        logger.warning(record["unfit"])
    if model.config.whole_essay:
        return
    if cut := [x.row for x in submissions if model.encode([x.text], scorer.tokenizer)[0].truncated]:
        notice = f"{len(cut)} essays were cut to {model.config.window_size} tokens"
        logger.warning(f"{table.name}: {notice}, on {table.listing(cut)}.")


def _warn_of_flags(assignment: Assignment, table: Table) -> None:
    flags = own_flags(assignment)
    flagged = {essay.row: flags[essay.row] for essay in assignment.essays if essay.score and flags[essay.row]}
    if empty := [row for row, raised in flagged.items() if "empty" in raised]:
        logger.warning(f"{table.name}: {len(empty)} essays are empty and get no score, on {table.listing(empty)}.")
    if flagged:
        counts = Counter(flag for raised in flagged.values() for flag in raised).most_common()
        listed = some(f"{count} {flag}" for flag, count in counts)
        logger.warning(f"A person should read {len(flagged):,} flagged essays: {listed}.")
    expected = what_to_expect(assignment, checks_of(assignment))
    if expected:
        logger.log(logging.WARNING if expected == ANOTHER_SUBJECT else logging.INFO, expected)
    elif assignment.review_share and any(essay.score and not essay.marks for essay in assignment.essays):
        logger.warning("`review_share` lists nothing: this scorer gives no confidence. Train it again to get one.")


def _tell_of_class(assignment: Assignment, table: Table) -> None:
    tally = tally_of(assignment, table.left_out)
    logger.info(f"{table.name}: {tally}.")
    set_aside = [item.name for item in tally.left_out if item.row is not None]
    if set_aside:
        logger.warning(f"{len(set_aside)} submissions are set aside, as no pupil's essay: {some(set_aside)}.")
    if tally.missing:
        logger.warning(f"{len(tally.missing)} pupils have no submission: {some(item.name for item in tally.missing)}.")
    held_back = dict.fromkeys(assignment.name_of(assignment.submissions[row]) for row, _ in holding_back(assignment))
    if held_back:
        logger.warning(
            f"{len(held_back)} pupils' marks are held back: {some(held_back)}. The essays to check say why, and "
            "`answers_file` takes your answers."
        )


def _write(assignment: Assignment, table: Table, fields: list[str], path: Path, scoring: ScoringSettings) -> None:
    feedback = ClassFeedback(assignment)
    to_check, gradebook = beside(path, TO_CHECK), beside(path, GRADEBOOK)
    sheets = {path: score_sheet(assignment, table, fields), to_check: to_check_sheet(assignment)}
    has_book = assignment.class_list or assignment.scheme.rubric or assignment.markers
    book = gradebook_bytes(assignment, feedback=texts_for_gradebook(feedback)) if has_book else None
    check_not_open([*sheets, gradebook] if book else sheets)  # so that they never disagree
    _tell_of_class(assignment, table)
    for destination, (header, *rows) in sheets.items():
        write_table(destination, header, rows)
    waiting = len(sheets[to_check]) - 1
    logger.info(f"Wrote {len(sheets[path]) - 1:,} rows to {path}, and {waiting:,} to check to {to_check}")
    if book:
        write_atomically(gradebook, book)
        logger.info(f"Every pupil's mark is in {gradebook}")
        if waiting:
            logger.warning(f"Read {to_check} before you upload it: {waiting:,} of its rows wait on a check.")
    elif gradebook.exists():
        logger.warning(f"{gradebook} is from an earlier command, and may be out of date. Give `roster_file` again.")
    if scoring.feedback:
        write_feedback(feedback, path, scoring.passage_encoder)
