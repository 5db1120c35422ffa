"""Where scores go. All is checked before the long work, and with no need for torch."""

from pathlib import Path

from essay_scoring.classroom.intake import UnscoredEssays
from essay_scoring.data import asap
from essay_scoring.data.formats import WRITABLE, split_sheet
from essay_scoring.data.formats.workbook import check_fits_workbook
from essay_scoring.data.settings import DataSettings
from essay_scoring.data.unscored import check_no_clash
from essay_scoring.errors import InputError
from essay_scoring.files import check_not_open, check_writable
from essay_scoring.runs.scoring_settings import (
    ALL_SHEETS,
    FEEDBACK,
    GRADEBOOK,
    OFFERS,
    PREDICTIONS,
    TO_CHECK,
    TO_TEACH,
    ScoringSettings,
)
from essay_scoring.training.run_result import HELD_OUT, IDENTITY

SCORE_COLUMNS = ("predicted_score", "continuous_score", "score_low", "score_high", "flags")


def beside(scores_file: Path, name: str) -> Path:
    """Where the essays to check, the gradebook or the pupils' pages go."""
    return scores_file.with_name(name if scores_file.name == PREDICTIONS else f"{scores_file.stem}_{name}")


def check_destination(
    path: Path,
    essays: UnscoredEssays,
    scorer: str,
    data: DataSettings,
    scoring: ScoringSettings,
    in_a_run: bool = False,
) -> None:
    """Only the run that has just made a model may write its scores in that model's folder."""
    if not (essays.has_teacher_marks or scoring.choose):
        check_no_clash(essays.table, SCORE_COLUMNS)
    if path.suffix.lower() not in WRITABLE or path.is_dir():
        raise InputError(f"{path} must be a file whose name ends in {' or '.join(WRITABLE)}.")
    _check_overwrites_no_input(path, data, scoring)
    if path.name in HELD_OUT.values():
        raise InputError(f"{path.name} is the name of a run's own file.", hint="Choose another `predictions_file`.")
    in_saved_model = (path.parent / IDENTITY).exists() and (path.parent / "config.json").exists()
    if path.resolve().is_relative_to(Path(scorer).resolve()) or (in_saved_model and not in_a_run):
        raise InputError(f"{path} is in a model's folder, which may be shared or uploaded. Put the scores elsewhere.")
    if path.suffix.lower() == ".xlsx":
        check_fits_workbook(essays.table)
    check_writable(path)
    check_not_open([path, beside(path, TO_CHECK), beside(path, GRADEBOOK)])


def _check_overwrites_no_input(path: Path, data: DataSettings, scoring: ScoringSettings) -> None:
    outputs = [path, *(beside(path, name) for name in (TO_CHECK, GRADEBOOK, FEEDBACK, ALL_SHEETS, TO_TEACH, OFFERS))]
    inputs = [scoring.predict_file, scoring.roster_file, data.data_file, data.train_file, data.validation_file]
    inputs += [scoring.answers_file, scoring.convert_marks, scoring.comments_file, scoring.reading_file]
    inputs += [data.test_file, *asap.DEFAULT_FILES, asap.sample_file()]
    hint = "Choose another `predictions_file`."
    for source in filter(None, inputs):
        file, _ = split_sheet(str(source))
        if file.exists() and any(output.exists() and output.samefile(file) for output in outputs):
            raise InputError(f"The scores would overwrite the input {file}.", hint)
    if data.dataset_name and path.resolve().is_relative_to(Path(data.dataset_name).resolve()):
        raise InputError(f"{path} is inside the data set {data.dataset_name}.", hint)
