"""Fit the weights that come with the library: the detector's network, and the usual places of opening words.

python -m benchmarks.validity.general_weights source_based.parquet

The file has the columns `prompt` and `essay`, and must be one whose licence lets weights fitted on it be shared.
Prompts with a set reading are easy to tell apart, so each class is made harder in one of two ways: it mixes several
prompts, or it loses most of the words that give a prompt away.
"""

import argparse
import json
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random

import numpy as np
import pandas as pd
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPClassifier

from benchmarks.study import command
from essay_scoring.features.encoders import Encoder
from essay_scoring.reading.detector import HIDDEN_UNITS, inputs_of, measures_of
from essay_scoring.reading.markup import plain_text
from essay_scoring.reading.sentences import STEMS, Sentences
from essay_scoring.reading.text import Reader
from essay_scoring.reading.words import Words, words_of
from essay_scoring.reading.writing import opening_words
from essay_scoring.settings import PASSAGE_ENCODER
from essay_scoring.training import subject
from essay_scoring.training.class_reading import FOLDS, fit_topic, word_ids

CREDIT = (
    "Fitted on the source-based prompts of PERSUADE 2.0 (Crossley et al., 2024), "
    "which ASAP 2.0 releases under CC BY 4.0."
)
HONEST, PADDED = 50, 25  # essays of each class
PLACE_WORDS = 150
# Model-written, and none is among those that the detector is tested on.
FILLER = """People have always had many opinions, and they always will.
This is a very important topic that affects everyone in some way.
There are good points and bad points, as with anything in life.
It is hard to say exactly what the right answer might be.
Since the beginning of time, mankind has wondered about such things.
Many studies have shown that this matters a great deal.
Above all, we ought to remember what is truly valuable.
The world is changing faster than ever before.
Nobody can deny that the situation is complicated.
Wise men and women have long understood this fundamental truth.
Undoubtedly, numerous perspectives merit thorough examination.
These observations naturally lead to further significant questions.
Whatever one concludes, the discussion will surely continue for generations.
Such matters are rarely as straightforward as they first appear.
Scholars across the ages have offered countless competing interpretations.
Ultimately, knowledge is the key that opens every door.""".splitlines()

Essay = list[Sentences]  # one sentence in each


def split(sentences: Sentences) -> Essay:
    masks = (sentences.sentence == number for number in range(len(sentences)))
    return [
        Sentences(
            np.zeros(own.sum(), int), sentences.tokens[own], sentences.stems[own], sentences.weights[own], vector[None]
        )
        for own, vector in zip(masks, sentences.vectors, strict=True)
    ]


def joined(essay: Essay) -> Sentences:
    numbers = np.repeat(np.arange(len(essay)), [len(sentence.tokens) for sentence in essay])
    columns = ("tokens", "stems", "weights", "vectors")
    return Sentences(numbers, *(np.concatenate([getattr(sentence, name) for sentence in essay]) for name in columns))


def planted(essay: Essay, other: Essay, filler: Essay, rng: Random) -> Iterator[list[tuple[Sentences, bool]]]:
    """Yield, for each way of padding the essay, its sentences, and whether each is padding."""
    own, foreign = [(sentence, False) for sentence in essay], [(sentence, True) for sentence in other]
    stock = [(sentence, True) for sentence in rng.sample(filler, min(max(3, len(essay) // 2), len(filler)))]
    place, start = rng.randrange(len(own) + 1), rng.randrange(len(foreign) // 2 + 1)
    passage = foreign[start : start + max(2, round(len(own) * rng.uniform(0.15, 0.9)))]
    yield from (foreign, own + foreign, own[:place] + passage + own[place:], own + stock)
    scattered = list(own)
    for sentence in stock:
        scattered.insert(rng.randrange(len(scattered) + 1), sentence)
    yield scattered


def learn_class(reader: Reader, essays: Sequence[Sentences]) -> None:
    uses = [np.unique(essay.tokens[essay.tokens >= 0], return_counts=True) for essay in essays]
    fit_topic(reader.statistics, [(ids, np.sqrt(n) * reader.statistics.is_word[ids]) for ids, n in uses], None)
    subject.fit_subject(reader.statistics, essays)


def rows_of(
    reader: Reader, essays: list[Sentences], others: list[Sentences], filler: Essay, rng: Random
) -> Iterator[tuple[np.ndarray, list[bool]]]:
    """The detector's inputs and the truth, for honest and padded essays of a class that is known from some others."""
    tested, known, held_out = essays[:HONEST], essays[HONEST : HONEST + rng.choice([30, 120])], []
    for fold in range(FOLDS):
        learn_class(reader, [essay for place, essay in enumerate(known) if place % FOLDS != fold])
        held_out += [measures_of(essay, reader.statistics) for essay in known[fold::FOLDS]]
    learn_class(reader, known)
    scaling = subject.scaling_of(held_out)
    cases = [[(sentence, False) for sentence in split(essay)] for essay in tested]
    for essay in tested[:PADDED]:
        cases += planted(split(essay), split(rng.choice(others)), filler, rng)
    for case in cases:
        sentences = joined([sentence for sentence, _ in case])
        yield inputs_of(sentences, measures_of(sentences, reader.statistics), scaling), [truth for _, truth in case]


def telling_stems(reader: Reader, prompts: dict[str, list[Words]]) -> np.ndarray:
    """Find the stems that one or two prompts use far more than the rest do."""
    shares = []
    for essays in prompts.values():
        subject.fit_subject(reader.statistics, list(map(reader.sentences, essays)))
        shares.append(reader.statistics.stem_shares.copy())
    ordered = np.sort(shares, 0)
    return (ordered[-1] > 0.08) & (ordered[-1] > 4 * ordered[max(len(shares) - 3, 0)])


def hard_classes(
    reader: Reader, prompts: dict[str, list[Words]], count: int, rng: Random
) -> Iterator[tuple[list, list]]:
    """Each class's essays, and essays to pad them with."""
    telling = telling_stems(reader, prompts)

    def sample(names: Sequence[str], size: int, lost: np.ndarray) -> list[Sentences]:
        essays = [words for name in names for words in prompts[name]]
        chosen = rng.sample(essays, min(size, len(essays)))
        return [reader.sentences(words[~lost[reader.sentences(words).stems]]) for words in chosen]

    for number in range(count):
        is_mixed = number % 2
        names = rng.sample(sorted(prompts), rng.choice([2, 3]) if is_mixed else 1)
        lost = telling & (
            np.random.default_rng(number).random(STEMS) < (0 if is_mixed else rng.choice([0.6, 0.85, 0.95]))
        )
        yield sample(names, HONEST + 120, lost), sample([x for x in prompts if x != names[0]], PADDED, lost)


def usual_places(reader: Reader, prompts: dict[str, list[Words]]) -> dict[str, float]:
    """A ridge regression of a sentence's place on its opening words. Only words that every prompt uses are kept."""
    openings, places, used_in = [], [], defaultdict(set)
    for prompt, essays in prompts.items():
        for words in essays:
            sentences = reader.sentences(words)
            own: list[dict[str, int]] = [{} for _ in range(len(sentences))]
            for sentence, word in opening_words(words, sentences):
                own[sentence][word] = 1
                used_in[word].add(prompt)
            openings += own
            places += [(place + 0.5) / len(own) - 0.5 for place in range(len(own))]
    general = [{word: 1 for word in opening if len(used_in[word]) == len(prompts)} for opening in openings]
    columns = DictVectorizer()
    weights = Ridge(alpha=100).fit(columns.fit_transform(general), places).coef_
    strongest = np.argsort(-np.abs(weights))[:PLACE_WORDS]
    return {columns.feature_names_[column]: round(float(weights[column]), 3) for column in strongest}


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("essays")
    parser.add_argument("--encoder", default=PASSAGE_ENCODER, help="Only its word embeddings are used.")
    parser.add_argument("--classes", type=int, default=40)
    parser.add_argument("--output", default=subject.GENERAL_WEIGHTS)
    args, rng = parser.parse_args(argv), Random(0)
    encoder = Encoder(args.encoder)
    reader = encoder.scorer(pooling="lhs-cls", head="ridge").reader(encoder.tokenizer)
    reader.statistics.is_word[word_ids(encoder.tokenizer)] = 1
    subject.fit_general_vector(reader)
    table = pd.read_parquet(args.essays).groupby("prompt").head(500)
    prompts = {str(name): [words_of(plain_text(x).text) for x in rows.essay] for name, rows in table.groupby("prompt")}

    filler = [reader.sentences(words_of(sentence)) for sentence in FILLER]
    rows = [
        row
        for essays in hard_classes(reader, prompts, args.classes, rng)
        for row in rows_of(reader, *essays, filler, rng)
    ]
    network = MLPClassifier((HIDDEN_UNITS,), alpha=0.1, max_iter=15, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # it is stopped early on purpose
        network.fit(*(np.concatenate(column) for column in zip(*rows, strict=True)))
    hidden, output = (np.vstack(layer).round(4) for layer in zip(network.coefs_, network.intercepts_, strict=True))
    weights = {"format_version": 1, "credit": CREDIT, "hidden": hidden.tolist(), "output": output[:, 0].tolist()}
    with open(args.output, "w", encoding="utf-8") as file:
        print(json.dumps(weights | {"usual_places": usual_places(reader, prompts)}), file=file)


if __name__ == "__main__":
    command(main)
