"""When marks are added to a sheet, its earlier essays stay in the parts that they were in."""

from collections import Counter
from dataclasses import replace

from datasets import Dataset

from essay_scoring.data.corpus import Corpus
from essay_scoring.data.settings import DataSettings
from essay_scoring.data.splits import LeaveOneOutSplit, Split, prompt_of
from essay_scoring.data.splitting import checked_parts, leave_one_out_split, scale_without_test
from essay_scoring.files import digest

KEY_LENGTH = 12


def _essays_in_file_order(split: Split, corpus: Corpus) -> Dataset:
    places = {where for part in split.parts.values() for where in part["where"][:]}
    return corpus.essays.select([row for row, where in enumerate(corpus.essays["where"][:]) if where in places])


def parts_by_key(split: Split, corpus: Corpus) -> dict[str, str]:
    """The part of each essay, in the order of the file. A key is a digest of the text, and of which copy it is."""
    part_at = {where: name for name, part in split.parts.items() for where in part["where"][:]}
    essays = _essays_in_file_order(split, corpus)
    copies: Counter[str] = Counter()
    parts = {}
    for text, where in zip(essays["text"][:], essays["where"][:], strict=True):
        copies[text] += 1
        parts[digest([text, copies[text]])[:KEY_LENGTH]] = part_at[where]
    return parts


def was_leave_one_out(parts: dict[str, str]) -> bool:
    """Every essay was then in every part, and the last of those is what was recorded."""
    return set(parts.values()) == {"test"}


def as_before(split: Split, corpus: Corpus, settings: DataSettings, before: dict[str, str]) -> Split:
    """`before` is what `parts_by_key` gave for the earlier sheet."""
    if isinstance(split, LeaveOneOutSplit):
        return split
    essays = _essays_in_file_order(split, corpus)
    if was_leave_one_out(before):
        return leave_one_out_split(corpus, essays, prompt_of(split.place), settings)
    now = parts_by_key(split, corpus)
    kept = [before.get(key, name) for key, name in now.items()]
    if kept == list(now.values()):
        return split
    parts = checked_parts(essays, kept, split.parts, f"{corpus.name}, prompt {split.prompt}, fold {split.fold}")
    scale = scale_without_test(parts, corpus, settings)
    return replace(split, parts=parts, scale=scale, method=f"{split.method}, earlier essays kept")
