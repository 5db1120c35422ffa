"""Train, evaluate and run automated essay scorers. The names below are the public API; the modules are internal."""

import logging
import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from essay_scoring.version import __version__

if TYPE_CHECKING:
    from essay_scoring.classroom.scoring.choice import choose
    from essay_scoring.data.corpus import load_essays
    from essay_scoring.errors import EssayScoringError, InputError, SaveError, TrainingError
    from essay_scoring.estimator import EssayRegressor
    from essay_scoring.evaluation.metrics import qwk
    from essay_scoring.features.own_parts import register_head, register_loss, register_pooler
    from essay_scoring.runs.comparison import compare
    from essay_scoring.runs.cross_validation import cross_validate
    from essay_scoring.scorer import EssayScorer
    from essay_scoring.training.recipe import Recipe
    from modeling_aes import BertForEssayScoring, LayerPooler, TokenPooler

# Each is imported when it is first used, since torch takes seconds and the script's help needs none of it.
_MODULES = {
    "EssayScorer": "scorer",
    "EssayRegressor": "estimator",
    "Recipe": "training.recipe",
    "load_essays": "data.corpus",
    "choose": "classroom.scoring.choice",
    "cross_validate": "runs.cross_validation",
    "compare": "runs.comparison",
    "qwk": "evaluation.metrics",
    **dict.fromkeys(["register_pooler", "register_head", "register_loss"], "features.own_parts"),
    **dict.fromkeys(["BertForEssayScoring", "LayerPooler", "TokenPooler"], "modeling_aes"),
    **dict.fromkeys(["EssayScoringError", "InputError", "SaveError", "TrainingError"], "errors"),
}
__all__ = [*_MODULES, "QWK_METRIC"]

QWK_METRIC = str(Path(__file__).parent / "evaluation" / "kappa_metric.py")  # for evaluate.load

# oneDNN keeps a kernel for each essay length that it meets, so memory would grow for as long as a process lives.
for _name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_name, "16")

# ONNX Runtime would store an id for this computer and start an uploader as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # or the Hub's client calls it even for a cached file

logging.getLogger(__name__).addHandler(logging.NullHandler())


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = _MODULES[name]
    return getattr(import_module(module if module == "modeling_aes" else f"{__name__}.{module}"), name)
