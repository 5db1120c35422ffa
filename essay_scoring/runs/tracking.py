"""One run in each tracker of `report_to`, for each run of ours."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from transformers import TrainerControl, TrainerState, TrainingArguments
from transformers.integrations import get_reporting_integration_callbacks

from essay_scoring.model.modeling_aes import BertForEssayScoring
from essay_scoring.results.run_result import RunResult

TENSORBOARD = "TENSORBOARD_LOGGING_DIR"


@contextmanager
def tracked(args: TrainingArguments, name: str, folder: Path) -> Iterator[None]:
    """By default TensorBoard would write among the checkpoints, and wandb would go on with the last run."""
    run_name, logs = args.run_name, os.environ.get(TENSORBOARD)
    args.run_name, os.environ[TENSORBOARD] = name, str(Path(logs, name) if logs else folder / "tensorboard")
    try:
        yield
    finally:
        args.run_name = run_name
        del os.environ[TENSORBOARD]
        if logs:
            os.environ[TENSORBOARD] = logs
        if "wandb" in (args.report_to or []) and "wandb" in sys.modules:
            sys.modules["wandb"].finish()


def log_figures(args: TrainingArguments, model: BertForEssayScoring, result: RunResult) -> None:
    """For a run with no Trainer to do it."""
    figures = {
        name: value
        for name, value in result.record().items()
        if name.startswith(("eval_", "test_")) and isinstance(value, float)
    }
    event = args, TrainerState(is_world_process_zero=args.process_index == 0), TrainerControl()
    for tracker in (cls() for cls in get_reporting_integration_callbacks(args.report_to)):
        tracker.on_train_begin(*event, model=model)
        tracker.on_log(*event, model=model, logs=figures)
        tracker.on_train_end(*event, model=model)
