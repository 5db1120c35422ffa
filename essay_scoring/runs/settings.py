"""What a run does, and where it writes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from essay_scoring.errors import InputError
from essay_scoring.settings import check_range, setting

RUNS = Path("runs")
IDENTITY, RESULTS = "run.json", "all_results.json"
HELD_OUT = {"validation": "validation_predictions.csv", "test": "test_predictions.csv"}
PREDICTIONS, REPORT, ONNX = "predictions.csv", "report.html", "onnx"
TO_CHECK, GRADEBOOK, FEEDBACK, PARTS = "to_check.csv", "gradebook.csv", "feedback", "parts.json"


@dataclass
class RunSettings:
    output_dir: str | None = setting(None, "Default: a folder under runs/, named for the data and the settings.")
    overwrite_output_dir: bool = setting(False, "Replace the run that the folder holds.")
    keep_weights: bool = setting(False, "Save the models of `fold=all` too.")
    do_train: bool = setting(True, "Train. With no stage named, all three run.")
    do_eval: bool = setting(True, "Measure on the validation essays. Training always does.")
    do_predict: bool = setting(True, "Measure on the test essays.")
    predict_file: str | None = setting(None, "Essays to score: a table, a document, or a folder or zip of them.")
    predictions_file: str | None = setting(None, "Their scores: .csv, .tsv or .xlsx. Default: predictions.csv.")
    explain: bool = setting(False, "Give each essay's reasons, in the scores file and on a page of its own.")
    roster_file: str | None = setting(None, "A class list to fill in.")
    grade_column: str | None = setting(None, "The class list's column to fill. Default: its empty Grade, or a new one.")
    pass_mark: str | None = setting(None, "List the essays whose likely marks lie on both sides of this one.")
    choose: int | None = setting(None, "Rank `predict_file`, and pick this many essays to mark first.")
    export_onnx: bool = setting(False, "Write the scorer for ONNX Runtime too.")
    asked: dict[str, Any] = field(default_factory=dict)  # what the caller asked for, to be kept with the results

    def __post_init__(self) -> None:
        check_range(vars(self), "choose", zero=False)
        for name, needed in (("choose", "predict_file"), ("grade_column", "roster_file")):
            if getattr(self, name) and not getattr(self, needed):
                raise InputError(f"`{name}` needs `{needed}`.")

    def refuse_options_for_a_pile(self) -> None:
        for name in (x for x in ("predictions_file", "explain", "roster_file", "pass_mark") if getattr(self, x)):
            raise InputError(f"`{name}` needs `predict_file`, or essays with no mark in the sheet.")

    @property
    def measured_parts(self) -> list[str]:
        return ["validation"] * (self.do_eval or self.do_train) + ["test"] * self.do_predict


@dataclass
class UploadSettings:
    push_to_hub: bool = setting(False, "Upload the model and its card, and nothing that a student wrote.")
    hub_model_id: str | None = setting(None, "Default: the run's name.")
    hub_private_repo: bool | None = setting(None, "Upload only to a private repository.")
    hub_revision: str | None = setting(None, "The branch.")
    hub_token: str | None = setting(None, "Default: that of `hf auth login`.")
