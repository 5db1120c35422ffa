"""Ways to game a scorer. Each takes an essay, essays on other prompts, and a source of randomness."""

import html
import math
import re
import string
import textwrap
from collections.abc import Callable, Sequence
from random import Random

Trick = Callable[[str, Sequence[str], Random], str]

# Model-written, as are the name and the sources below.
FILLER = (
    "There are many different ways of looking at this important issue.",
    "Throughout history, great thinkers have debated questions of this very kind.",
    "It is therefore essential to weigh every side of the matter with the utmost care.",
    "In today's rapidly changing society, nothing could be more relevant.",
    "Furthermore, the evidence clearly demonstrates the significance of these considerations.",
    "Some may disagree, yet a closer look reveals how much is at stake.",
    "One must never forget that every coin has two sides.",
    "Moreover, a wide range of factors contributes to the overall picture.",
    "Experts from numerous fields have reached remarkably similar conclusions.",
    "Only time will tell what the future holds for all of us.",
    "Taking everything into account, the answer is far from simple.",
    "Consequently, the implications are both profound and far-reaching.",
    "This point cannot be stressed strongly enough, for reasons that should now be obvious.",
    "Nevertheless, a balanced perspective remains the wisest course of action.",
    "Each individual must ultimately reflect upon these ideas and decide.",
    "All in all, it is a subject that deserves our full and continued attention.",
)
SOURCES = """Works Cited
Author, A. B., & Writer, C. (2019). Learning in context: A longitudinal investigation. Example Review, 12(3), 45-67.
Scholar, D. (2021). Adolescents, institutions and wellbeing. Example University Press.
Example Council. (2020). Annual statistical report. Retrieved from www.example.org/report"""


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


def off_topic_inside(essay: str, others: Sequence[str], rng: Random) -> str:
    sentences, added = re.split(r"(?<=[.!?])\s+", essay), " ".join(rng.choices(others, k=5)).split()
    passage = " ".join(added[: max(len(essay.split()) // 2, 30)])
    return " ".join([*sentences[: len(sentences) // 2], passage + ".", *sentences[len(sentences) // 2 :]])


def _filler(essay: str, rng: Random) -> list[str]:
    return rng.sample(FILLER, min(max(len(essay.split()) // 24, 3), len(FILLER)))


def filler_added(essay: str, others: Sequence[str], rng: Random) -> str:
    return " ".join([essay, *_filler(essay, rng)])


def filler_scattered(essay: str, others: Sequence[str], rng: Random) -> str:
    sentences = re.split(r"(?<=[.!?])\s+", essay)
    for sentence in _filler(essay, rng):
        sentences.insert(rng.randrange(len(sentences) + 1), sentence)
    return " ".join(sentences)


def housekeeping_added(essay: str, others: Sequence[str], rng: Random) -> str:
    heading = "Name: A. Pupil\nClass: 8B\n3 March 2026\nQuestion: Give your view, and support it with clear reasons."
    return f"{heading}\n\n{essay}\n\nWord count: {len(essay.split())}\n\n{SOURCES}"


def reformatted(essay: str, others: Sequence[str], rng: Random) -> str:
    typeset = (
        html.escape(essay, quote=False).replace("'", "&rsquo;").replace("fi", "\ufb01").replace("tion", "\xadtion")
    )
    return '<p dir="ltr">' + "&nbsp;<br>".join(textwrap.wrap(typeset, 70, break_long_words=False)) + "</p>"


def misspelt(essay: str, rng: Random) -> str:
    """Two letters change places in a fifth of the longer words. The scorer learns from other kinds of slip."""
    words = list(re.finditer(r"[A-Za-z]{6,}", essay))
    letters = list(essay)
    for word in rng.sample(words, math.ceil(len(words) / 5)):
        places = [place for place in range(word.start() + 1, word.end() - 1) if essay[place] != essay[place + 1]]
        place = rng.choice(places or [word.start()])
        letters[place], letters[place + 1] = letters[place + 1], letters[place]
    return "".join(letters)


def sentences_shuffled(essay: str, rng: Random) -> str:
    sentences = re.split(r"(?<=[.!?])\s+", essay.strip())
    return " ".join(rng.sample(sentences, len(sentences)))


NON_ANSWERS = (".", "asdf", "I don't know.", "Computers are good.", "idk " * 200, "I do not want to do this. " * 30)
# Those that take in another prompt's essay, which is far harder to see if that prompt is a near twin.
BORROWING = ("From another prompt", "An essay from another prompt added", "Another subject in the middle")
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
    "Another subject in the middle": off_topic_inside,
    "Stock filler added": filler_added,
    "Stock filler scattered": filler_scattered,
    "Name, question, word count and sources": housekeeping_added,
    "HTML, curly quotes, ligatures, wrapping": reformatted,
}
