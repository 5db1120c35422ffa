"""An essay as a scorer has read it."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class EncodedEssay:
    windows: list[list[int]]  # token ids, special tokens included; no window if the essay is empty
    counts: list[float]
    truncated: bool
    words: list[int]  # a hash of each word
    style: dict[str, float]
    left_out: list[dict[str, Any]] = field(default_factory=list)  # each with its place in the text as it was given
    padding_flags: list[str] = field(default_factory=list)
    doubtful: list[dict[str, Any]] = field(default_factory=list)  # passages that are read, in the same form
    without_doubtful: "EncodedEssay | None" = None
    has_answer: bool = True

    @property
    def tokens(self) -> int:
        return sum(map(len, self.windows))
