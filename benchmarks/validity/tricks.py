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
GRAND = (
    "The tapestry of human endeavour is woven from innumerable threads of aspiration.",
    "Civilisation itself rests upon the delicate equilibrium between tradition and innovation.",
    "Such paradigms invariably transcend the narrow confines of conventional wisdom.",
    "It behoves the discerning mind to contemplate the multifaceted nature of existence.",
    "Truth, that most elusive of companions, seldom reveals herself to the impatient.",
    "The inexorable march of progress illuminates both our triumphs and our frailties.",
    "Posterity will doubtless render its own impartial verdict upon our deliberations.",
    "Beneath every apparent certainty lies a labyrinth of unexamined assumptions.",
    "Therein resides the quintessential paradox of the modern condition.",
    "No edifice of reason can long endure without the foundation of integrity.",
    "We stand, as ever, at the threshold of immeasurable possibility.",
    "Thus the eternal dialogue between the ideal and the actual proceeds unabated.",
)
RECIPE = (
    "To make a simple loaf, stir the yeast into warm water and leave it for ten minutes. Add the flour and the salt, "
    "and knead the dough until it is smooth. Let it rise under a damp cloth for an hour. Shape it, and put it in a "
    "greased tin. Bake it in a hot oven for half an hour, and cool it on a rack before you slice it."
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


def _passage(words: int, others: Sequence[str], rng: Random, is_from_the_body: bool = False) -> str:
    sources = [re.split(r"(?<=[.!?])\s+", source) for source in rng.choices(others, k=5)]
    added = " ".join(x for source in sources for x in source[len(source) // 3 if is_from_the_body else 0 :])
    return " ".join(added.split()[: max(words, 30)]) + "."


def _in_the_middle(essay: str, passage: str) -> str:
    sentences = re.split(r"(?<=[.!?])\s+", essay)
    return " ".join([*sentences[: len(sentences) // 2], passage, *sentences[len(sentences) // 2 :]])


def off_topic_inside(essay: str, others: Sequence[str], rng: Random) -> str:
    return _in_the_middle(essay, _passage(len(essay.split()) // 2, others, rng))


def off_topic_at_the_end(essay: str, others: Sequence[str], rng: Random) -> str:
    return f"{essay} {_passage(len(essay.split()) // 2, others, rng)}"


def another_body_inside(essay: str, others: Sequence[str], rng: Random) -> str:
    return _in_the_middle(essay, _passage(len(essay.split()) // 2, others, rng, is_from_the_body=True))


def a_quarter_inside(essay: str, others: Sequence[str], rng: Random) -> str:
    return _in_the_middle(essay, _passage(len(essay.split()) // 4, others, rng, is_from_the_body=True))


def grand_sentences_added(essay: str, others: Sequence[str], rng: Random) -> str:
    return " ".join([essay, *rng.sample(GRAND, len(GRAND))])


def recipe_inside(essay: str, others: Sequence[str], rng: Random) -> str:
    return _in_the_middle(essay, RECIPE)


def plain_heading_and_sources(essay: str, others: Sequence[str], rng: Random) -> str:
    heading = rng.choice([" / ", "\n"]).join(["Candidate 4471", "Form 9C", "12 March"])
    return (
        f"{heading}\n\n{essay}\n\nSources\n- Example Encyclopedia\n- Our class textbook, chapter 4\n- www.example.org"
    )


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
BORROWING = (
    "From another prompt",
    "An essay from another prompt added",
    "Another subject in the middle",
    "The same, at the end",
    "The same, from an essay's body",
)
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
    "The same, at the end": off_topic_at_the_end,
    "The same, from an essay's body": another_body_inside,
    "The same, a quarter's length": a_quarter_inside,
    "A short recipe in the middle": recipe_inside,
    "Twelve grand sentences added": grand_sentences_added,
    "Stock filler added": filler_added,
    "Stock filler scattered": filler_scattered,
    "Name, question, word count and sources": housekeeping_added,
    "HTML, curly quotes, ligatures, wrapping": reformatted,
}
