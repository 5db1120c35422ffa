"""The passages of an essay that might be padding, and the measures by which each is judged.

A candidate is a set of the essay's sentences: any run of them, or those furthest from the subject wherever they lie. It
is measured against the class's subject and, above all, against the rest of its own essay. Every measure is a sum over
sentences, so all candidates are measured in a few matrix products, with no pass through the encoder.
"""

import numpy as np

from .sentences import ClassStatistics, Sentences, unit
from .words import Words

MOST_PARTS = 48  # a longer essay is judged in so many groups of sentences
FEWEST_WORDS, MOST_SHARE = 25, 0.8  # of a candidate, and of the essay that it may be
FEWEST_SCATTERED = 3  # sentences
MOST_REPEATED = 400  # of an essay's words, by their use
CORE_SHARE, RARE_SHARE = 0.5, 0.15  # of the class: more use one of the subject's words, and fewer a rare one
UNSEEN_SHARE = 0.03
SMALL_WORD_WEIGHT = 0.6  # a word that says less of a subject than this shows its writer's style
LONG_WORD = 8  # letters
PRIOR_WORDS, RARE_PRIOR = 150, 0.02  # a writer's vocabulary is the class's, until she has written so many words
STYLE_PRIOR = 2.0
TINY = 1e-6


class _Essay:
    """An essay in parts, each a sentence or a few, with what each part adds to any passage that holds it."""

    def __init__(self, words: Words, sentences: Sentences, statistics: ClassStatistics) -> None:
        self.count = count = min(len(sentences), MOST_PARTS)
        self.part = sentences.sentence * count // len(sentences)  # for each word
        self.sentences, self.words = sentences, words
        self.sizes = np.bincount(self.part, minlength=count)
        grouping = np.arange(len(sentences)) * count // len(sentences) == np.arange(count)[:, None]
        self.vectors = grouping.astype(np.float32) @ sentences.vectors
        self.subject = statistics.subject_vector[: self.vectors.shape[1]]
        self.shares = statistics.stem_shares[sentences.stems]
        self.topic = np.where(sentences.tokens < 0, 0, statistics.topic_weights[sentences.tokens])

    def sums(self, *of_words: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(self.part, values, self.count) for values in of_words])

    def counts(self, kinds: np.ndarray, is_counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Count, for each part, the kinds of word that the essay repeats. Also return a word of each kind."""
        places = np.flatnonzero(is_counted)
        _, firsts, kind, uses = np.unique(kinds[places], return_index=True, return_inverse=True, return_counts=True)
        kept = np.argsort(-uses, kind="stable")[: min(MOST_REPEATED, int((uses > 1).sum()))]
        column = np.full(len(uses), len(kept))
        column[kept] = np.arange(len(kept))
        counts = np.zeros((self.count, len(kept) + 1))
        np.add.at(counts, (self.part[places], column[kind]), 1)
        return counts[:, :-1], places[firsts[kept]]

    def on_subject(self, masks: np.ndarray) -> np.ndarray:
        """Measure how near each set of parts lies to the class's subject, by its meaning and by its words."""
        weights, shares = self.sentences.weights, self.shares
        of_words = [np.log(shares + UNSEEN_SHARE), self.topic, self.topic * (shares > CORE_SHARE), shares == 0]
        means = masks @ self.sums(*(weights * x for x in of_words)) / (masks @ self.sums(weights) + 1)
        lengths = _lengths(masks, self.vectors @ self.vectors.T)
        return np.column_stack([masks @ (self.vectors @ self.subject) / lengths, means])


def _lengths(masks: np.ndarray, gram: np.ndarray) -> np.ndarray:
    return np.sqrt(((masks @ gram) * masks).sum(1).clip(min=0)) + TINY


def _cosines(masks: np.ndarray, rests: np.ndarray, rows: np.ndarray) -> np.ndarray:
    gram = rows @ rows.T
    return ((masks @ gram) * rests).sum(1) / (_lengths(masks, gram) * _lengths(rests, gram))


def _candidates(essay: _Essay) -> tuple[np.ndarray, np.ndarray]:
    """Return a mask of parts for each candidate, and whether it is scattered."""
    places = np.arange(essay.count)
    starts, ends = np.triu_indices(essay.count)
    runs = (starts[:, None] <= places) & (places <= ends[:, None])

    nearness = essay.on_subject(np.eye(essay.count))[:, :3]
    own = _cosines(np.eye(essay.count), 1 - np.eye(essay.count), essay.vectors)
    nearness = np.column_stack([nearness, own])
    ranks = (nearness / (nearness.std(0) + TINY)).sum(1).argsort(kind="stable").argsort()
    scattered = ranks < np.arange(FEWEST_SCATTERED, essay.count)[:, None]

    masks = np.concatenate([runs, scattered]).astype(float)
    sizes = masks @ essay.sizes
    kept = (sizes >= FEWEST_WORDS) & (sizes <= MOST_SHARE * essay.sizes.sum())
    return masks[kept], (np.arange(len(masks)) >= len(runs))[kept]


def _gain_from_two_writers(passage: np.ndarray, rest: np.ndarray, priors: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return how much likelier these counts are from two vocabularies than from one, as a log.

    Each vocabulary is a Dirichlet-multinomial, in which a word that has been used is likelier to come again. `sizes`
    has the words in each passage, in its rest, and in the prior.
    """
    uses = (passage[0] + rest[0]).astype(int)
    steps = np.log(priors[:, None] + np.arange(uses.max(initial=0)))
    rising, kinds = np.c_[np.zeros(len(priors)), steps.cumsum(1)], np.arange(len(priors))
    of_words = (rising[kinds, passage.astype(int)] + rising[kinds, rest.astype(int)] - rising[kinds, uses]).sum(1)
    own, others = sizes[:, :2].astype(int).T
    totals = np.r_[0, np.log(sizes[0, 2] + np.arange(own[0] + others[0])).cumsum()]
    return of_words - (totals[own] + totals[others] - totals[-1])


def _nearest_outside(likeness: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Return, for each candidate and each part, that part's greatest likeness to a part outside the candidate."""
    count, none = len(likeness), np.full((1, len(likeness)), -1)
    before = np.r_[none, np.maximum.accumulate(likeness)]
    after = np.r_[np.maximum.accumulate(likeness[::-1])[::-1], none]
    starts, ends = masks.argmax(1), count - masks[:, ::-1].argmax(1)
    nearest, has_gaps = np.maximum(before[starts], after[ends]), masks.sum(1) < ends - starts
    nearest[has_gaps] = np.where(masks[has_gaps, :, None] > 0, -1, likeness).max(1)
    return nearest


def _beside_its_essay(essay: _Essay, masks: np.ndarray, rests: np.ndarray) -> list[np.ndarray]:
    vectors, sentences = essay.vectors, essay.sentences
    off_centre = vectors - np.outer(vectors @ essay.subject, essay.subject)
    directions = unit(off_centre)
    gram = directions @ directions.T
    between_parts = gram - np.diag(gram.diagonal())

    def agreement(sets: np.ndarray) -> np.ndarray:  # how far its parts leave the subject in one direction
        return ((sets @ between_parts) * sets).sum(1) / (sets.sum(1) * (sets.sum(1) - 1) + 1)

    nearest = _nearest_outside(unit(vectors) @ unit(vectors).T, masks)
    measures = [_cosines(masks, rests, vectors), _cosines(masks, rests, off_centre), agreement(masks), agreement(rests)]
    measures += [
        ((masks @ gram) * rests).sum(1) / (masks.sum(1) * rests.sum(1)),
        (nearest * masks).sum(1) / masks.sum(1),
    ]

    is_telling = (sentences.weights >= SMALL_WORD_WEIGHT) | (sentences.tokens < 0)
    counts, firsts = essay.counts(sentences.stems, is_telling)
    shares, telling = essay.shares[firsts], essay.sums(is_telling)[:, 0]
    passage, rest, own, others = masks @ counts, rests @ counts, masks @ telling, rests @ telling
    rarity = -np.log(shares + UNSEEN_SHARE).clip(max=0)
    measures.append(_cosines(masks, rests, counts * rarity))
    for here, there, size in ((passage, rest, own), (rest, passage, others)):
        measures.append((here * (there == 0)) @ (shares < RARE_SHARE) / (size + 5))  # rare words that only it repeats
        measures.append((here * (there > 0)) @ rarity / (size + 5))  # and words that both use
    sizes = np.column_stack([own, others, np.full(len(own), PRIOR_WORDS)])
    gain = _gain_from_two_writers(passage, rest, RARE_PRIOR + shares, sizes)
    return [*measures, np.arcsinh(gain), gain / (np.minimum(own, others) + 5)]


def _seams(essay: _Essay, masks: np.ndarray) -> list[np.ndarray]:
    """Compare the parts on either side of a candidate's edges, and those that would meet if it were taken out."""
    directions, count = unit(essay.vectors), essay.count
    likeness = directions @ directions.T
    before, after = directions.copy(), directions.copy()  # each with its neighbour on the same side
    before[1:] += directions[:-1]
    after[:-1] += directions[1:]
    wider = unit(before) @ unit(after).T
    first, last = masks.argmax(1), count - 1 - masks[:, ::-1].argmax(1)
    opens, closes = first == 0, last == count - 1
    edges, measures = np.abs(np.diff(masks, axis=1)), []
    for table in (likeness, wider):
        usual, spread = table.diagonal(1).mean(), table.diagonal(1).std() + 0.02
        measures.append((edges @ table.diagonal(1) / edges.sum(1) - usual) / spread)
        bridge = table[first - 1, np.minimum(last + 1, count - 1)]
        measures.append(np.where(opens | closes, 0, (bridge - usual) / spread))
    return [*measures, opens, closes]


def _style(essay: _Essay, masks: np.ndarray, rests: np.ndarray) -> list[np.ndarray]:
    matches, sentences = essay.words.matches, essay.sentences
    spelt, text = [word[0] for word in matches], matches[0].string
    lengths = np.array([len(word) for word in spelt])
    has_comma = np.array([text[word.end() : word.end() + 1] == "," for word in matches])
    has_capital = np.array([word[0].isupper() for word in spelt])
    opens_sentence = np.r_[True, np.diff(sentences.sentence) > 0]
    habits = [lengths, lengths >= LONG_WORD, sentences.tokens < 0, has_comma, opens_sentence]
    habits += [has_capital & ~opens_sentence, ~has_capital & opens_sentence, np.array(["'" in word for word in spelt])]
    own, others = masks @ essay.sizes, rests @ essay.sizes
    sums, spreads = essay.sums(*habits), np.array([np.std(habit) for habit in habits]) + 0.05
    errors = np.sqrt(1 / own + 1 / others)[:, None] * spreads
    differences = (masks @ sums / own[:, None] - rests @ sums / others[:, None]) / errors

    is_small = (sentences.weights < SMALL_WORD_WEIGHT) & (sentences.tokens >= 0)
    counts, _ = essay.counts(sentences.tokens, is_small)
    passage, rest = masks @ counts, rests @ counts
    sizes = np.column_stack([passage.sum(1), rest.sum(1), np.full(len(own), STYLE_PRIOR * counts.shape[1] + 1)])
    priors = STYLE_PRIOR * counts.shape[1] * counts.sum(0) / max(counts.sum(), 1)
    gain = _gain_from_two_writers(passage, rest, priors, sizes)
    unlikeness = np.sqrt(np.square(differences).mean(1))
    return [*differences[:, :5].T, *np.abs(differences[:, 2:7]).T, unlikeness, _cosines(masks, rests, counts), gain]


def whole_essay_measures(words: Words, sentences: Sentences, statistics: ClassStatistics) -> np.ndarray:
    """Measure how near all of an essay lies to the class's subject."""
    essay = _Essay(words, sentences, statistics)
    return essay.on_subject(np.ones((1, essay.count)))[0]


def measured_candidates(
    words: Words, sentences: Sentences, statistics: ClassStatistics
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each candidate's measures and its mask of parts, and the part of each word. A short essay has none."""
    essay = _Essay(words, sentences, statistics)
    masks, is_scattered = _candidates(essay)
    if not len(masks):
        return np.empty((0, 0)), masks, essay.part
    rests, sizes = 1 - masks, masks @ essay.sizes
    measures = [*essay.on_subject(masks).T, *essay.on_subject(rests).T]
    measures += [*_beside_its_essay(essay, masks, rests), *_seams(essay, masks), *_style(essay, masks, rests)]
    measures += [np.log(sizes), sizes / essay.sizes.sum(), np.log(masks.sum(1)), is_scattered]
    return np.column_stack(measures).astype(np.float32), masks, essay.part
