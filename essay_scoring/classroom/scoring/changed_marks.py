"""Which marks would change if one scorer took the place of another."""

from essay_scoring.classroom.intake import UnscoredEssays
from essay_scoring.classroom.records import Score
from essay_scoring.classroom.scheme import MarkScheme
from essay_scoring.runs.tables import PrintedTable
from essay_scoring.scorer import load_by_recipe, score_texts
from essay_scoring.training.recipe import Recipe


def changed_marks(sources: list[str], essays: UnscoredEssays, recipe: Recipe) -> PrintedTable:
    """The old scorer comes first. The largest change is listed first."""
    submissions = [essay for prompt in essays.rows_by_prompt for essay in essays.for_prompt(prompt)]
    scores = []
    for source in sources:
        scorer = load_by_recipe(source, recipe)
        scores.append([Score(fields) for fields in score_texts(scorer, [essay.text for essay in submissions])])
    scheme = MarkScheme.of_config(scorer.model.config)

    def written(score: Score) -> str:
        return "" if score.predicted is None else scheme.format(score.predicted)

    changes = []
    for essay, old, new in zip(submissions, *scores, strict=True):
        if old.predicted != new.predicted:
            rise = 0 if old.predicted is None or new.predicted is None else new.predicted - old.predicted
            changes.append((rise, [essay.signed.label, essay.where, written(old), written(new)]))
    changes.sort(key=lambda change: -abs(change[0]))
    up, down = (sum(sign * rise > 0 for rise, _ in changes) for sign in (1, -1))
    summary = f"{len(changes):,} of {len(submissions):,} marks would change: {up:,} up and {down:,} down."
    return PrintedTable([["essay", "where", "old", "new"], *(row for _, row in changes)], notes=[summary])
