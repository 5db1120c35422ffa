"""What a training command does for a class: its essays with no mark, and its markers' sheets.

Only a command that has such work imports the classroom.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from essay_scoring.cli.commands import Train
from essay_scoring.data.corpus import Corpus
from essay_scoring.data.splits import Split, prompt_of
from essay_scoring.runs.scoring_settings import PREDICTIONS
from essay_scoring.runs.settings import RUNS

if TYPE_CHECKING:
    from essay_scoring.classroom.intake import UnscoredEssays
    from essay_scoring.runs.experiment import Experiment


class EssaysToScore:
    """These are a `predict_file`, or the marked sheet's own rows with no mark. They are checked before any training."""

    def __init__(self, command: Train, corpus: Corpus, splits: list[Split]) -> None:
        self.command, data, scoring = command, command.data, command.scoring
        self.essays: UnscoredEssays | None = None
        learns_from_a_sheet = data.data_file is not None and command.output.do_train and data.fold != "all"
        if not (scoring.predict_file or (learns_from_a_sheet and (corpus.unmarked or scoring.given_for_a_table))):
            scoring.refuse_idle_settings()
            return
        from essay_scoring.classroom.scoring.destination import check_destination
        from essay_scoring.classroom.scoring.inputs import essays_beside

        self.essays = essays_beside(corpus, splits, data, scoring)
        path = Path(scoring.predictions_file or Path(command.output.output_dir or RUNS, PREDICTIONS))
        check_destination(path, self.essays, command.recipe.encoder, data, scoring, in_a_run=True)

    def added_to(self, split: Split) -> Split:
        submissions = self.essays.for_prompt(prompt_of(split.place)) if self.essays else []
        return split.with_unmarked([submission.text for submission in submissions if not submission.marks])

    @contextmanager
    def scored_after(self, experiments: list["Experiment"]) -> Iterator[None]:
        """Score the essays once the runs inside this context are finished, and say which marks have moved."""
        if not self.essays:
            yield
            _write_marker_sheets(experiments)
            return
        from essay_scoring.classroom.scoring.files import score_with_runs
        from essay_scoring.classroom.scoring.moved_marks import marks_in, warn_of_moves

        earlier_marks = marks_in(experiments[0].scores_file(self.command.scoring))
        yield
        _write_marker_sheets(experiments)
        score_with_runs(self.essays, experiments[0], self.command.scoring)
        warn_of_moves(self.essays.scored(), earlier_marks)


def _write_marker_sheets(experiments: list["Experiment"]) -> None:
    corpus = experiments[0].corpus
    if not (corpus.has_markers and experiments[0].output.do_train):
        return
    from essay_scoring.classroom.scoring.marker_files import write_marker_sheets
    from essay_scoring.features.runtime import on_main_process

    for run in (run for experiment in experiments for run in experiment.runs):
        if run.result and run.result.figures:
            on_main_process(partial(write_marker_sheets, corpus, run.split, run.result.markers, run.folder.path))
