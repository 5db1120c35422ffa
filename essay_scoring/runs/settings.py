"""What a run does, and where it writes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from essay_scoring.settings import setting

RUNS = Path("runs")
REPORT, PARTS = "report.html", "parts.json"


@dataclass
class RunSettings:
    output_dir: str | None = setting(None, "Default: a folder under runs/, named for the data and the settings.")
    overwrite_output_dir: bool = setting(False, "Replace the run that the folder holds.")
    keep_weights: bool = setting(False, "Save the models of `fold=all` too.")
    do_train: bool = setting(True, "Train. With no stage named, all three run.")
    do_eval: bool = setting(True, "Measure on the validation essays. Training always does.")
    do_predict: bool = setting(True, "Measure on the test essays.")
    export_onnx: bool = setting(False, "Write the scorer for ONNX Runtime too.")
    asked: dict[str, Any] = field(default_factory=dict)  # what the caller asked for, to be kept with the results

    @property
    def measured_parts(self) -> list[str]:
        parts = []
        if self.do_eval or self.do_train:
            parts.append("validation")
        if self.do_predict:
            parts.append("test")
        return parts
