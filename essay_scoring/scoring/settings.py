"""What to score, and what to write beside the scores."""

from dataclasses import dataclass

from essay_scoring.errors import InputError
from essay_scoring.settings import check_range, setting

PREDICTIONS, TO_CHECK, GRADEBOOK, FEEDBACK = "predictions.csv", "to_check.csv", "gradebook.csv", "feedback"
NEEDS = {"choose": "predict_file", "grade_column": "roster_file", "convert_marks": "roster_file"}


@dataclass
class ScoringSettings:
    predict_file: str | None = setting(None, "Essays to score: a table, a document, or a folder or zip of them.")
    predictions_file: str | None = setting(None, "Their scores: .csv, .tsv or .xlsx. Default: predictions.csv.")
    explain: bool = setting(False, "Give each essay's reasons, in the scores file and on a page of its own.")
    roster_file: str | None = setting(None, "A class list to fill in.")
    grade_column: str | None = setting(None, "The class list's column to fill. Default: its empty Grade, or a new one.")
    convert_marks: str | None = setting(
        None, "Into a class list with another scale: proportion, as_is, or a file of your marks and the list's."
    )
    answers_file: str | None = setting(None, "A copy of to_check.csv, with your answers in a column named answer.")
    pass_mark: str | None = setting(None, "List the essays whose likely marks lie on both sides of this one.")
    choose: int | None = setting(None, "Rank `predict_file`, and pick this many essays to mark first.")

    def __post_init__(self) -> None:
        check_range(vars(self), "choose", zero=False)
        for name, needed in NEEDS.items():
            if getattr(self, name) and not getattr(self, needed):
                raise InputError(f"`{name}` needs `{needed}`.")

    @property
    def given_for_a_table(self) -> list[str]:
        """The settings in use that need a table of essays to score."""
        names = "predictions_file", "explain", "roster_file", "pass_mark", "answers_file"
        return [name for name in names if getattr(self, name)]

    def refuse_idle_settings(self) -> None:
        """For a run that has no essays to score."""
        if self.given_for_a_table:
            raise InputError(
                f"`{self.given_for_a_table[0]}` needs `predict_file`, or essays with no mark in the sheet."
            )
