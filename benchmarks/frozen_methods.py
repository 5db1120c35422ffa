"""The frozen recipe as a study's method. A prompt's vectors stay in memory, so a fit takes about a second."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from benchmarks.study import Method, Scored, Study
from essay_scoring.calibration import calibrated
from essay_scoring.errors import InputError
from essay_scoring.feature_cache import FeatureCache, pool_entries
from essay_scoring.frozen import descend, fit_with_tuned_counts
from essay_scoring.models import build_scorer, load_tokenizer
from essay_scoring.ridge import RidgeFit, fit_ridge
from essay_scoring.splits import Split
from modeling_aes import HEADS, CountFeatures, EssayPooling, Standardizer

FROZEN = "ahs-mm-cc and counts"  # the label of the recipe's own defaults


def initialised(module: nn.Module) -> Any:
    for part in module.modules():
        if hasattr(part, "reset_parameters"):
            part.reset_parameters()  # type: ignore[operator]
    return module


def standardised(features: Tensor, seen: int) -> Tensor:
    """By the first `seen` rows."""
    standardizer = Standardizer(features.shape[1])
    standardizer.fit(features[:seen])
    return standardizer(features)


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

    def scored(self, fit: RidgeFit, features: Tensor) -> Scored:
        return calibrated(self.split.scale, fit.leave_one_out, self.labels), fit.predict(features[-self.tested :])

    @property
    def validation_labels(self) -> list[float]:
        return self.split.scale.to_unit(self.split.parts["validation"]["score"][:])

    def calibrated_on_validation(self, outputs: list[float]) -> Scored:
        """`outputs` are for the validation essays and then the test essays."""
        return calibrated(self.split.scale, outputs[: -self.tested], self.validation_labels), outputs[-self.tested :]

    def ridge(self, features: Tensor) -> Scored:
        return self.scored(fit_ridge(features[: self.seen], self.labels), features)


class Reader:
    """One frozen encoder. It keeps the vectors of the essays that it was last asked for."""

    def __init__(self, study: Study, source: str | None = None, whole_essay: bool = True) -> None:
        self.study, self.source, self.whole_essay = study, source or study.args.model.model_name_or_path, whole_essay
        self.rows: dict[str, int] = {}

    @cached_property
    def cache(self) -> FeatureCache:
        settings = {"whole_essay": self.whole_essay, "clean_text": self.study.args.model.clean_text}
        model = build_scorer(self.source, pooling="ahs-mm-cc", head="ridge", **settings)
        return FeatureCache(model.to(self.study.args.training.device), self.study.settings["precision"])  # type: ignore[arg-type]

    @property
    def depth(self) -> int:
        return len(self.cache.digests)

    def _rows(self, texts: Sequence[str]) -> list[int]:
        if not self.rows.keys() >= set(texts):
            distinct = list(dict.fromkeys(texts))
            essays = self.cache.model.encode(distinct, load_tokenizer(self.source))
            self._entries, self._counts = self.cache.entries(essays), torch.tensor([essay.counts for essay in essays])
            self.rows = {text: row for row, text in enumerate(distinct)}
        return [self.rows[text] for text in texts]

    def pooled(self, texts: Sequence[str], pooling: str = "ahs-mm-cc") -> Tensor:
        try:
            pooler = initialised(EssayPooling(pooling, self.depth, self.cache.hidden_size))
        except ValueError as error:
            raise InputError(str(error)) from error
        rows = self._rows(texts)
        return pool_entries(pooler, self._entries)[rows]

    def counts(self, texts: Sequence[str]) -> Tensor:
        rows = self._rows(texts)
        return self._counts[rows]

    def count_features(self, task: Task) -> CountFeatures:
        mapping = initialised(CountFeatures())
        mapping.standardizer.fit(self.counts(task.texts)[: task.seen])
        return mapping

    def features(self, task: Task, pooling: str | None = "ahs-mm-cc", counts: bool = True) -> Tensor:
        """The head's inputs."""
        blocks = [standardised(self.pooled(task.texts, pooling), task.seen)] if pooling else []
        return torch.cat(blocks + ([self.count_features(task)(self.counts(task.texts))] if counts else []), 1)

    def method(self, pooling: str | None = "ahs-mm-cc", counts: bool = True, head: str = "ridge") -> Method:
        def fit(split: Split) -> Scored:
            task = Task.of(split)
            features = self.features(task, pooling, counts)
            return task.ridge(features) if head == "ridge" else self._descended(task, features, head)

        return fit

    def _descended(self, task: Task, features: Tensor, name: str) -> Scored:
        head = HEADS[name](features.shape[1], self.cache.hidden_size, self.study.args.model.head_dropout)
        descend(head, features[: task.seen], task.labels, features[task.seen : -task.tested], task.validation_labels)
        with torch.no_grad():
            return task.calibrated_on_validation(head(features[task.seen :])[:, 0].tolist())

    def tuned(self, task: Task) -> tuple[RidgeFit, Tensor]:
        """As --tune_counts does. Return the fit, and the features that it reads."""
        features, mapping, counts = self.features(task), self.count_features(task), self.counts(task.texts)
        fit = fit_with_tuned_counts(features[: task.seen], mapping, counts[: task.seen], task.labels)
        features[:, -mapping.width :] = mapping(counts)
        return fit, features
