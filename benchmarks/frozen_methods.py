"""The product's frozen recipe as a study's method, and what other methods borrow from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from torch import Tensor
from transformers import AutoConfig

from benchmarks.study import Scored, Study
from essay_scoring.data.splits import Split
from essay_scoring.errors import TrainingError
from essay_scoring.reading.head_inputs import CountFeatures
from essay_scoring.reading.writing import USUAL
from essay_scoring.training import steps
from essay_scoring.training.calibration import calibrated
from essay_scoring.training.learner import Trained
from essay_scoring.training.ridge.fit import fit_ridge

FROZEN = "ahs-mm-cc and counts"  # the label of the recipe's own defaults


@dataclass
class Task:
    """Texts in one order: the essays to fit on, any validation essays that are kept apart, then the test essays."""

    split: Split
    texts: list[str]
    labels: list[float]  # of the essays to fit on
    tested: int

    @classmethod
    def of(cls, split: Split, fit_on_validation: bool = False) -> "Task":
        texts = [text for name in ("train", "validation", "test") for text in split.parts[name]["text"][:]]
        fitted = ("train", "validation") if fit_on_validation else ("train",)
        scores = [score for name in fitted for score in split.parts[name]["score"][:]]
        return cls(split, texts, split.scale.to_unit(scores), len(split.parts["test"]))

    @property
    def seen(self) -> int:
        return len(self.labels)

    @property
    def validation_labels(self) -> list[float]:
        return self.split.scale.to_unit(self.split.parts["validation"]["score"][:])

    def calibrated_on_validation(self, outputs: list[float]) -> Scored:
        """`outputs` are for the validation essays and then the test essays."""
        return calibrated(self.split.scale, outputs[: -self.tested], self.validation_labels), outputs[-self.tested :]

    def ridge(self, features: Tensor) -> Scored:
        fit = fit_ridge(features[: self.seen], self.labels)
        return calibrated(self.split.scale, fit.leave_one_out, self.labels), fit.predict(features[-self.tested :])


def outputs_of(trained: Trained, texts: Sequence[str]) -> list[float]:
    essays = trained.model.encode(texts, trained.tokenizer)
    rows = zip(essays, trained.extractor.outputs(essays).tolist(), strict=True)
    return [trained.model.config.earned(essay, outputs)[0] for essay, outputs in rows]


def on_test_essays(trained: Trained, split: Split) -> Scored:
    return trained.model.config.scale, outputs_of(trained, split.parts["test"]["text"][:])


class Frozen:
    """The study's recipe with these changes. It keeps its last scorer, which several rows may share."""

    def __init__(self, study: Study, **changes: Any) -> None:
        self.study, self.recipe = study, study.args.recipe.but(**changes)
        self._last: tuple[str, Trained] | None = None

    @cached_property
    def depth(self) -> int:
        return AutoConfig.from_pretrained(self.recipe.encoder).num_hidden_layers

    def trained(self, split: Split) -> Trained:
        if not self._last or self._last[0] != split.sha256:
            try:
                self._last = split.sha256, steps.train(self.study.learner(self.recipe), split)
            except TrainingError:  # it learnt nothing, which in a study is a result
                self._last = split.sha256, steps.train(self.study.learner(self.recipe.but(calibrate=False)), split)
        return self._last[1]

    @property
    def counts_width(self) -> int:
        """Return the width of the head's last inputs, which come from the counts and any writing measures."""
        return CountFeatures.width + (len(USUAL) if self.recipe.damaged_copies else 0)

    def features(self, task: Task) -> Tensor:
        """The head's inputs for each of the task's essays."""
        trained = self.trained(task.split)
        return trained.extractor.head_inputs(trained.model.encode(task.texts, trained.tokenizer))

    def __call__(self, split: Split) -> Scored:
        return on_test_essays(self.trained(split), split)
