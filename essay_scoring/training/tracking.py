"""One run in each tracker of `report_to`, for each run of ours. It lasts until the test figures are logged."""

import copy
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments
from transformers.integrations import get_reporting_integration_callbacks

from essay_scoring.training.run_result import PREFIXES, RunResult
from modeling_aes import BertForEssayScoring

TENSORBOARD = "TENSORBOARD_LOGGING_DIR"


class Trackers(ExitStack, TrainerCallback):
    """As a callback, this passes the Trainer's logs on. It ends the trackers' runs only when its context ends."""

    def __init__(self, args: TrainingArguments, name: str, tensorboard_folder: Path) -> None:
        super().__init__()
        self.args, self.name, self.report_to = args, name, args.report_to or []
        self.state, self.trackers = TrainerState(is_world_process_zero=args.process_index == 0), list[Any]()
        logs = os.environ.get(TENSORBOARD)
        self.folder = Path(logs, name) if logs else tensorboard_folder

    def _begin(self, args: TrainingArguments, model: BertForEssayScoring) -> None:
        self.args, self.model = copy.copy(args), model
        self.args.run_name, kinds = self.name, get_reporting_integration_callbacks(self.report_to)
        for tracker in (kind() for kind in kinds):
            if hasattr(tracker, "logging_dir"):  # TensorBoard would write among the checkpoints
                tracker.logging_dir = str(self.folder)
            tracker.on_train_begin(self.args, self.state, TrainerControl(), model=model)
            self.trackers.append(tracker)
        self.callback(self._end)

    def _end(self) -> None:
        for tracker in self.trackers:
            tracker.on_train_end(self.args, self.state, TrainerControl(), model=self.model)
        if "wandb" in self.report_to and "wandb" in sys.modules:
            sys.modules["wandb"].finish()  # or it would go on with this run

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.state = state
        self._begin(args, kwargs["model"])

    def on_log(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        for tracker in self.trackers:
            tracker.on_log(self.args, state, control, model=self.model, logs=kwargs["logs"])

    def log_result(self, model: BertForEssayScoring, result: RunResult) -> None:
        """Log the saved scorer's figures one step after the last, and as eval_tuned_qwk and so on the tuned model's."""
        if not self.trackers:
            self._begin(self.args, model)
        figures = {name: x for name, x in result.record().items() if name.startswith(tuple(PREFIXES.values()))}
        figures |= {name.replace("_", "_tuned_", 1): x for name, x in result.details.get("tuned", {}).items()}
        self.state.global_step += 1
        logs = {name: value for name, value in figures.items() if isinstance(value, float)}
        self.on_log(self.args, self.state, TrainerControl(), logs=logs)
