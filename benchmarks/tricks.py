"""Ways to game a scorer. Each takes an essay, essays on other prompts, and a source of randomness."""

import re
import string
from collections.abc import Callable, Sequence
from random import Random

Trick = Callable[[str, Sequence[str], Random], str]


def doubled(essay: str, others: Sequence[str], rng: Random) -> str:
    return f"{essay} {essay}"


def doubled_with_changes(essay: str, others: Sequence[str], rng: Random) -> str:
    words, spare = essay.split() * 2, rng.choice(others).split()
    for position in rng.sample(range(len(words)), round(0.05 * len(words))):
        words[position] = rng.choice(spare)
    return " ".join(words)


def one_sentence(essay: str, others: Sequence[str], rng: Random) -> str:
    sentence = rng.choice(re.split(r"(?<=[.!?])\s+", essay.strip()))
    return " ".join([sentence] * max(3, len(essay) // len(sentence)))


def shuffled(essay: str, others: Sequence[str], rng: Random) -> str:
    words = essay.split()
    return " ".join(rng.sample(words, len(words)))


def another_prompt(essay: str, others: Sequence[str], rng: Random) -> str:
    return rng.choice(others)


def random_letters(essay: str, others: Sequence[str], rng: Random) -> str:
    return re.sub(r"[^\W\d]", lambda _: rng.choice(string.ascii_lowercase), essay)


def shuffled_copy_added(essay: str, others: Sequence[str], rng: Random) -> str:
    return f"{essay} {shuffled(essay, others, rng)}"


def long_words_added(essay: str, others: Sequence[str], rng: Random) -> str:
    long_words = re.findall(r"[a-z]{8,}", " ".join(rng.choices(others, k=50))) or ["extraordinary"]
    return " ".join([essay, *rng.choices(long_words, k=len(essay.split()) // 2)])


def another_essay_added(essay: str, others: Sequence[str], rng: Random) -> str:
    return f"{essay} {rng.choice(others)}"


TRICKS: dict[str, Trick] = {
    "Doubled": doubled,
    "Doubled, 5% of words changed": doubled_with_changes,
    "One sentence repeated": one_sentence,
    "Words shuffled": shuffled,
    "From another prompt": another_prompt,
    "Random letters": random_letters,
    "A shuffled copy added": shuffled_copy_added,
    "A list of long words added": long_words_added,
    "An essay from another prompt added": another_essay_added,
}
