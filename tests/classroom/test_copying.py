import pytest
from helpers import sample_rows

from essay_scoring.classroom.copying import copies_in

TEXTS = tuple(row["essay"] for row in sample_rows())
LONG = sorted(range(len(TEXTS)), key=lambda row: -len(TEXTS[row]))[:3]
WORDS = TEXTS[LONG[0]].split()


def test_honest_essays_and_short_answers_are_no_copies():
    assert copies_in((*TEXTS, "Yes.", "Yes.", "", "one two")) == {}


@pytest.mark.parametrize(
    "words",
    [
        [word.upper() for word in WORDS],
        [f"{word} really" if place % 8 == 7 else word for place, word in enumerate(WORDS)],
        ["thing" if place % 8 == 7 else word for place, word in enumerate(WORDS)],
    ],
)
def test_a_disguised_copy_is_found(words):
    copies = copies_in((*TEXTS, " ".join(words)))
    assert {row: copy.others for row, copy in copies.items()} == {100: [LONG[0]], LONG[0]: [100]}


def test_a_stitched_essay_shows_each_source():
    parts = [" ".join(TEXTS[row].split()[30:80]) for row in LONG]
    texts = (*TEXTS, " ".join(parts))
    copy = copies_in(texts)[100]
    assert copy.others == LONG
    for passage, part in zip(copy.passages, parts, strict=True):
        assert part.split()[25] in texts[passage.other][slice(*passage.other_span)]
        assert " ".join(part.split()[10:40]) in texts[100][slice(*passage.span)]


@pytest.mark.parametrize("copiers", [2, 5, 12])
def test_one_essay_that_many_hand_in_is_found(copiers):
    assert set(copies_in((*TEXTS, *[TEXTS[LONG[0]]] * copiers))) == {LONG[0], *range(100, 100 + copiers)}


def test_a_set_reading_is_no_copy():
    reading, others = TEXTS[LONG[0]], TEXTS[: min(LONG)]
    texts = (f"{reading} I agree.", f"I do not agree. {reading}", *others)
    assert set(copies_in(texts)) == {0, 1} and not copies_in(texts, (reading,))
