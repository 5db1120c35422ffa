"""The detector of sentences on another subject: a few measures of each, and a small network that weighs them."""

import numpy as np

from .sentences import ClassStatistics, Sentences, unit

WINDOWS = ((0, 0), (1, 1), (3, 0), (0, 3), (3, 3))  # the sentences before and after that each measure takes in
MEASURES_A_WINDOW, HIDDEN_UNITS = 8, 16
MEASURES = len(WINDOWS) * MEASURES_A_WINDOW
INPUTS = MEASURES + MEASURES_A_WINDOW + 1  # see `inputs_of`
CORE_SHARE, OWN_SHARE = 0.5, 0.3  # of the class: more use one of the subject's own words, and fewer one of the essay's
UNSEEN_SHARE = 0.03
NEAR_SENTENCES = 4


def _window_sums(rows: np.ndarray) -> np.ndarray:
    """Sum the rows over each window, giving (sentences, windows, columns)."""
    totals, places = np.concatenate([np.zeros_like(rows[:1]), rows.cumsum(0)]), np.arange(len(rows))[:, None]
    before, after = np.transpose(WINDOWS)
    return totals[np.minimum(places + after + 1, len(rows))] - totals[np.maximum(places - before, 0)]


def _word_measures(sentences: Sentences, statistics: ClassStatistics) -> list[np.ndarray]:
    shares = statistics.stem_shares[sentences.stems]
    topic = np.where(sentences.tokens < 0, 0, statistics.topic_weights[sentences.tokens])
    _, firsts, stem, uses = np.unique(sentences.stems, return_index=True, return_inverse=True, return_counts=True)
    lasts = len(stem) - 1 - np.unique(sentences.stems[::-1], return_index=True)[1]
    here = sentences.sentence
    furthest_use = np.maximum(here - here[firsts][stem], here[lasts][stem] - here)
    comes_back = furthest_use > max(NEAR_SENTENCES, len(sentences) // 3)
    return [
        np.log(shares + UNSEEN_SHARE),  # how many of the class use the word
        topic,  # how much more they use it than general text does
        topic * (shares > CORE_SHARE),
        comes_back,  # whether a distant part of the essay uses it too
        comes_back & (shares < OWN_SHARE),
        np.log(uses[stem]) * (shares == 0),  # whether the essay dwells on a word that the class never uses
    ]


def measures_of(sentences: Sentences, statistics: ClassStatistics) -> np.ndarray:
    """A row for each sentence."""
    vectors, subject = sentences.vectors, statistics.subject_vector[: sentences.vectors.shape[1]]
    on_subject = vectors * (unit(vectors) @ subject).clip(min=0)[:, None] ** 2
    of_words = np.column_stack([sentences.sums(sentences.weights * x) for x in _word_measures(sentences, statistics)])
    passages, rests = unit(_window_sums(vectors)), unit(on_subject.sum(0) - _window_sums(on_subject))
    means = _window_sums(of_words) / (_window_sums(sentences.sums(sentences.weights)[:, None]) + 1)
    return np.dstack([passages @ subject, (passages * rests).sum(-1), means]).reshape(len(sentences), MEASURES)


def inputs_of(sentences: Sentences, measures: np.ndarray, scaling: np.ndarray) -> np.ndarray:
    """The measures beside the class's, then those of the better part of the essay, and then the sentence's weight."""
    standardised = (measures - scaling[0]) / scaling[1]
    better_part = np.quantile(standardised[:, -MEASURES_A_WINDOW:], 0.75, axis=0)
    weights = np.log1p(sentences.sums(sentences.weights))
    return np.column_stack([standardised, np.tile(better_part, (len(sentences), 1)), weights])


def log_odds_of(inputs: np.ndarray, statistics: ClassStatistics) -> np.ndarray:
    """Return the log odds that each sentence is padding."""
    hidden = (inputs @ statistics.detector_hidden[:-1] + statistics.detector_hidden[-1]).clip(min=0)
    return hidden @ statistics.detector_output[:-1] + statistics.detector_output[-1]


def most_suspect(log_odds: np.ndarray, limits: dict[str, float]) -> tuple[float, np.ndarray]:
    """The greatest sum of one sentence or more, and which they are. Each separate passage has a cost."""
    gains, cost = (log_odds + limits["sentence_lean"]).tolist(), limits["passage_cost"]
    inside, outside = [-np.inf], [0.0]  # the best sum so far, if the last sentence is chosen and if it is not
    for gain in gains:
        best_inside, best_outside = max(inside[-1], outside[-1] - cost) + gain, max(inside[-1], outside[-1])
        inside.append(best_inside)
        outside.append(best_outside)
    chosen, last = np.zeros(len(gains), bool), int(np.argmax(inside))
    chosen[last - 1] = True
    for place in range(last - 1, 0, -1):
        chosen[place - 1] = inside[place] > outside[place] - cost * chosen[place]
    return inside[last], chosen
