"""The essays of one run, divided in one of three ways. `splitting.make_splits` chooses among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from datasets import Dataset, DatasetDict

from essay_scoring.data.cells import folded
from essay_scoring.data.scales import gap_warnings
from essay_scoring.errors import InputError
from essay_scoring.files import digest
from essay_scoring.reading.scale import ScoreScale

POOLED = "pooled"  # what results call the prompt of a model that covers every prompt in its data
LEAVE_ONE_OUT = "leave-one-out"  # what results call that method
FEWEST_UNSEEN = 20


@dataclass(frozen=True)
class Split:
    """What the three kinds share."""

    prompt: str
    fold: int
    parts: DatasetDict  # by name: train, validation and test, or some of them
    scale: ScoreScale  # the model's; if inferred, then without the test essays
    marking_scale: ScoreScale  # the metrics'; it also holds every test score
    method: str
    pooled: bool = False
    cut_from: str | None = field(default=None, kw_only=True)  # the digest of the split whose first essays these are

    @property
    def place(self) -> dict[str, Any]:
        """How saved files say which essays these are. See `prompt_of`."""
        place: dict[str, Any] = {"prompt": self.prompt, "fold": self.fold}
        if self.prompt == POOLED and not self.pooled:  # a user's prompt has that name
            place["pooled"] = False
        return place

    @property
    def sha256(self) -> str:
        return self.cut_from or digest({name: part["id"][:] for name, part in self.parts.items()})

    @cached_property
    def repeated_texts(self) -> int:
        """How many held-out essays are also in an earlier part, whatever their case and spacing."""
        seen: set[str] = set()
        repeated = 0
        for part in self.parts.values():
            texts = [folded(text).replace(" ", "") for text in part["text"][:]]
            repeated += sum(text in seen for text in texts)
            seen.update(texts)
        return repeated

    def with_unmarked(self, texts: Sequence[str]) -> "Split":
        """Return the split with further essays that have no mark, if this kind learns from any."""
        return self

    def warnings(self) -> list[str]:
        warnings = []
        ends = [(scale.score_min, scale.score_max) for scale in (self.scale, self.marking_scale)]
        are_means = ends[0] == ends[1] and any("marks" in part.features for part in self.parts.values())
        if self.scale != self.marking_scale and not are_means:
            warnings.append(f"The test scores run {self.marking_scale}, the model's {self.scale}. Give `score_range`.")
        warnings += gap_warnings(score for part in self.parts.values() for score in part["score"][:])
        if self.repeated_texts:
            warnings.append(
                f"{self.repeated_texts} held-out essays have the same text as an essay on the other side of the split."
            )
        return warnings


@dataclass(frozen=True)
class HeldOutSplit(Split):
    """Each essay is in one part. A saved scorer that is only measured may have a test part alone."""


@dataclass(frozen=True)
class LeaveOneOutSplit(Split):
    """This split is for a few marks. Each part holds every essay, since each essay is held out in turn."""

    unmarked: tuple[str, ...] = ()  # the texts of the other essays on the prompt

    @property
    def essays(self) -> Dataset:
        return self.parts["train"]

    @cached_property
    def repeated_texts(self) -> int:
        return len(self.essays) - len({folded(text) for text in self.essays["text"][:]})

    def with_unmarked(self, texts: Sequence[str]) -> "LeaveOneOutSplit":
        marked = set(self.essays["text"][:])
        unmarked = [text for text in _distinct([*self.unmarked, *texts]) if text not in marked]
        return replace(self, unmarked=tuple(unmarked))


@dataclass(frozen=True)
class UnseenPromptSplit(Split):
    """This split is for a prompt with no marks to learn from. Any that it has are its test part."""

    unmarked: tuple[str, ...] = ()  # the texts of all its essays
    other_prompts: tuple[tuple[Dataset, ScoreScale], ...] = ()  # what it is learnt from

    def with_unmarked(self, texts: Sequence[str]) -> "UnseenPromptSplit":
        unmarked = _distinct([*self.unmarked, *texts])
        if len(unmarked) < FEWEST_UNSEEN:
            raise InputError(
                f"Prompt {self.prompt} has {len(unmarked)} essays, and `unseen_prompt` needs {FEWEST_UNSEEN}.",
                hint="Put them in the sheet with no marks, or give them as `predict_file`.",
            )
        return replace(self, unmarked=tuple(unmarked))


def _distinct(texts: Sequence[str]) -> list[str]:
    return [text for text in dict.fromkeys(texts) if text.strip()]


def prompt_of(record: Mapping[str, Any]) -> str | None:
    """The one prompt that a saved `place` names, or None if it covers them all."""
    is_pooled = record.get("pooled", record.get("prompt", POOLED) == POOLED)
    return None if is_pooled else record["prompt"]
