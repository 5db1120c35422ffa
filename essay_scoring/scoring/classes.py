"""Learning from a teacher's marks on an assignment."""

from pathlib import Path
from typing import Any

from essay_scoring.data.splitting import FEWEST_MARKS
from essay_scoring.errors import InputError
from essay_scoring.marking.assignment import Assignment
from essay_scoring.marking.records import Score, Submission
from essay_scoring.marking.scheme import MarkScheme
from essay_scoring.scorer import EssayScorer
from essay_scoring.training.learner import read_ahead
from essay_scoring.training.recipe import Recipe


def marked_essays(assignment: Assignment) -> list[dict[str, Any]]:
    """The rows to learn from. A mark for an essay with no text teaches nothing."""
    rows = []
    for row, mark in assignment.lesson.marks.items():
        essay = assignment.submissions[row]
        if essay.text.strip() and "empty" not in essay.flags:
            written = assignment.scheme.format(mark) if assignment.scheme.is_graded else mark
            rows.append({"id": row, "essay": essay.text, "score": written})
    return rows


def _texts_on_time(assignment: Assignment) -> list[str]:
    return [assignment.submissions[row].text for row in assignment.lesson.essays]


def _question(assignment: Assignment) -> str | None:
    return f"{assignment.question}\n" if assignment.question else None  # with a line end, it is no file's name


def read_class_ahead(assignment: Assignment, recipe: Recipe) -> None:
    read_ahead(recipe.but(question=_question(assignment)), _texts_on_time(assignment))


def train_on_class(assignment: Assignment, recipe: Recipe) -> EssayScorer | None:
    """None while there are too few marks, or all are alike."""
    marked, scheme = marked_essays(assignment), assignment.scheme
    if len(marked) < FEWEST_MARKS or len({row["score"] for row in marked}) < 2:
        return None
    settings: dict[str, Any] = {"grades": scheme.grades}
    if not scheme.grades:
        settings = {
            "score_range": [scheme.scale.score_min, scheme.scale.score_max],
            "score_step": scheme.scale.score_step,
        }
    recipe = recipe.but(question=_question(assignment))
    return EssayScorer.train(marked, recipe, _texts_on_time(assignment), text_column="essay", **settings)


def load_for_class(assignment: Assignment, folder: Path, precision: str | None) -> EssayScorer:
    scorer = EssayScorer.load(folder, precision, question=_question(assignment))
    if MarkScheme.of_config(scorer.model.config) != assignment.scheme:
        raise InputError(f"The saved scorer {folder.name} now gives other marks. Start a new assignment.")
    return scorer


def explained_score(scorer: EssayScorer, assignment: Assignment, submission: Submission) -> Score:
    """Its explanation names the most similar marked essays by their rows."""
    marked, step = marked_essays(assignment) or None, assignment.scheme.scale.score_step
    if marked:
        fields = scorer.explain(submission.text, marked, text_column="essay", score_step=step)
    else:
        fields = scorer.explain(submission.text)
    for name in ("same_mark", "next_mark"):
        similar = fields["explanation"].get(name)
        fields["explanation"][name] = int(similar["id"]) if similar else None
    return Score(fields, scorer.is_unfit)
