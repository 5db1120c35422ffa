"""Finding essays that are much the same."""

from collections import Counter
from collections.abc import Sequence

from essay_scoring.model.format2_measures import hashed_words

RUN = 5  # words
COPIED_SHARE = 0.6
FEWEST_RUNS = 15


def near_copies(texts: Sequence[str]) -> dict[int, int]:
    """For each essay that shares most of its runs of words with another, that other. Each run is looked up once."""
    first_user: dict[int, int] = {}
    sizes, copies = [], dict[int, int]()
    for row, text in enumerate(texts):
        words = hashed_words(text)
        runs = set(map(hash, zip(*(words[offset:] for offset in range(RUN)), strict=False)))
        sizes.append(len(runs))
        for other, shared in Counter(first_user.setdefault(run, row) for run in runs).most_common(4):
            if other != row and shared >= max(COPIED_SHARE * min(sizes[row], sizes[other]), FEWEST_RUNS):
                copies.setdefault(row, other)
                copies.setdefault(other, row)
    return copies
