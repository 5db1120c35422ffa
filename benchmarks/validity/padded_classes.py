"""Classes of honest and padded essays, from which the finder of padding learns.

Prompts with a set reading are easy to tell apart, so a class is made harder: it mixes two prompts, loses most of the
words that give a prompt away, or has only the beginnings of its essays.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np

from essay_scoring.features.encoders import Encoder
from essay_scoring.reading.passage_measures import measured_candidates, whole_essay_measures
from essay_scoring.reading.sentences import STEMS, Sentences
from essay_scoring.reading.text import Reader
from essay_scoring.reading.words import Words, words_of
from essay_scoring.training import subject
from essay_scoring.training.class_reading import fit_topic, word_ids

# Model-written. None is among the sentences that the finder is tested on.
FILLER = Path(__file__).with_name("training_filler.txt").read_text("utf-8").splitlines()
TESTED, SPARE, OFF_SUBJECT = 60, 40, 15  # essays of each class
KINDS = {"another prompt": 5, "the same prompt": 2, "filler": 1, "scattered filler": 2}  # with how often each comes
LEAST_OVERLAP, GOOD_OVERLAP = 0.4, 0.7  # of a candidate and the padding, over their union

Marked = list[tuple[str, bool]]  # sentences, and whether each is padding


@dataclass
class Examples:
    honest: list[np.ndarray]  # for each essay, the measures of all its candidates
    padded: list[np.ndarray]  # and here, of those that match its padding
    on_subject: list[np.ndarray]  # measures of whole essays
    off_subject: list[np.ndarray]


def reader_for(name: str) -> Reader:
    encoder = Encoder(name)
    reader = encoder.scorer(pooling="lhs-cls", head="ridge").reader(encoder.tokenizer)
    reader.statistics.is_word[word_ids(encoder.tokenizer)] = 1
    subject.fit_general_vector(reader)
    return reader


def telling_stems(reader: Reader, prompts: dict[str, list[str]]) -> np.ndarray:
    """Find the stems that one or two prompts use far more than the rest do."""
    shares = []
    for essays in prompts.values():
        subject.fit_subject(reader.statistics, [reader.sentences(words_of(essay)) for essay in essays[:150]])
        shares.append(reader.statistics.stem_shares.copy())
    ordered = np.sort(shares, 0)
    return (ordered[-1] > 0.08) & (ordered[-1] > 4 * ordered[max(len(shares) - 3, 0)])


def _sentences(text: str) -> list[str]:
    return re.split(r"(?<=[.!?])\s+", text.strip())


def _first_words(sentences: Sequence[str], count: float) -> list[str]:
    return list(sentences[: int(np.searchsorted(np.cumsum([len(x.split()) for x in sentences]), count)) + 1])


def _passage(sources: Sequence[str], words: float, rng: Random) -> list[str]:
    sentences, is_from_the_body = [], rng.random() < 0.6
    for source in map(_sentences, rng.sample(sources, 6)):
        sentences += source[rng.randrange(1, max(2, len(source) // 2)) if is_from_the_body else 0 :]
    return _first_words(sentences, words)


def _padded(essay: str, spare: Sequence[str], others: Sequence[str], rng: Random) -> Marked:
    (kind,), length = rng.choices(list(KINDS), list(KINDS.values())), len(essay.split())
    if kind.endswith("filler"):
        added = rng.sample(FILLER, int(np.clip(length * rng.uniform(0.2, 0.7) / 11, 3, 24)))
    else:
        sources = others if kind == "another prompt" else spare
        added = _passage(sources, max(30, length * np.exp(rng.uniform(-1.5, 0.2))), rng)
    own = [(sentence, False) for sentence in _sentences(essay)]
    padding = [(sentence if sentence[-1] in ".!?" else f"{sentence}.", True) for sentence in added]
    if kind == "scattered filler":
        for sentence in padding:
            own.insert(rng.randrange(len(own) + 1), sentence)
        return own
    place = rng.choice([len(own), rng.randrange(len(own) + 1), rng.randrange(1, len(own) + 1)])
    return own[:place] + padding + own[place:]


@dataclass
class _Class:
    reader: Reader
    lost: np.ndarray  # stems

    def read(self, text: str) -> tuple[Words, Sentences]:
        words = words_of(text)
        words = words[~self.lost[self.reader.sentences(words).stems]]
        return words, self.reader.sentences(words)

    def learn(self, texts: Sequence[str]) -> None:
        essays, statistics = [self.read(text)[1] for text in texts], self.reader.statistics
        uses = [np.unique(essay.tokens[essay.tokens >= 0], return_counts=True) for essay in essays]
        fit_topic(statistics, [(ids, np.sqrt(counts) * statistics.is_word[ids]) for ids, counts in uses], None)
        subject.fit_subject(statistics, essays)

    def matching(self, essay: Marked) -> np.ndarray:
        """Return the measures of the candidates that best match the padding."""
        words, sentences = self.read(" ".join(sentence for sentence, _ in essay))
        measures, masks, part = measured_candidates(words, sentences, self.reader.statistics)
        ends = np.cumsum([len(sentence) + 1 for sentence, _ in essay])
        is_padding = np.array([x for _, x in essay])[np.searchsorted(ends, [x.start() for x in words.matches], "right")]
        shared = masks @ np.bincount(part, is_padding)
        overlaps = shared / (masks @ np.bincount(part) + is_padding.sum() - shared)
        best = overlaps.max(initial=0)
        return measures[overlaps >= max(min(GOOD_OVERLAP, best - 0.05), LEAST_OVERLAP)]


def classes(readers: Sequence[Reader], prompts: dict[str, list[str]], count: int, rng: Random) -> Iterator[Examples]:
    telling = telling_stems(readers[0], prompts)
    for number in range(count):
        names = rng.sample(sorted(prompts), rng.choice([1, 1, 1, 2]))
        lost = telling & (np.random.default_rng(number).random(STEMS) < rng.choice([0, 0.6, 0.85, 0.95]))
        own = rng.sample(
            [essay for name in names for essay in prompts[name]], TESTED + SPARE + rng.choice([30, 30, 100])
        )
        others = [essay for name in prompts if name not in names for essay in prompts[name]]
        if rng.random() < 0.3:
            own = [" ".join(_first_words(_sentences(essay), rng.uniform(40, 200))) for essay in own]
        tested, spare, taught = own[:TESTED], own[TESTED : TESTED + SPARE], _Class(readers[number % len(readers)], lost)
        taught.learn(own[TESTED + SPARE :])
        statistics, read = taught.reader.statistics, [taught.read(essay) for essay in tested]
        yield Examples(
            [measured_candidates(*essay, statistics)[0] for essay in read],
            [taught.matching(_padded(essay, spare, others, rng)) for essay in tested],
            [whole_essay_measures(*essay, statistics) for essay in read],
            [whole_essay_measures(*taught.read(essay), statistics) for essay in rng.sample(others, OFF_SUBJECT)],
        )
