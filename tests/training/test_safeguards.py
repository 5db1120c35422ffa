"""Intervals and flags."""

import math
import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from helpers import PAPER, read_rows, results_of, sample_rows, scorer
from transformers import BertTokenizer

from benchmarks.validity import tricks
from essay_scoring.features.encoders import load_scorer, load_tokenizer
from essay_scoring.reading.flags import repeated_share
from essay_scoring.reading.measures import hashed_words
from essay_scoring.reading.scale import ScoreScale
from essay_scoring.training.calibration import fit_interval
from essay_scoring.training.class_reading import fit_word_statistics
from modeling_aes import EssayScoringConfig


def test_the_radius_is_the_conformal_order_statistic():
    config = EssayScoringConfig(score_min=0, score_max=100)
    fit_interval(config, [error / 100 for error in range(1, 30)], [0] * 29)
    assert config.interval_radius == pytest.approx(27)  # 0.9 of 29 + 1
    fit_interval(config, [0.5] * 8, [50] * 8)
    assert config.scale.interval(50, config.interval_radius) == (0, 100)


def test_an_interval_holds_the_scores_in_reach_and_the_nearest():
    rng = random.Random(0)
    for _ in range(500):
        scale = rng.choice([ScoreScale(0, 3), ScoreScale(1, 5, 0.5), ScoreScale(-100, 100, 20)])
        continuous, radius = rng.uniform(scale.score_min, scale.score_max), rng.uniform(0, 3) * scale.score_step
        config = EssayScoringConfig(
            score_min=scale.score_min, score_max=scale.score_max, score_step=scale.score_step, interval_radius=radius
        )
        distances = {score: abs(score - continuous) for score in scale.scores}
        inside = [score for score, distance in distances.items() if distance <= max(radius, min(distances.values()))]
        assert config.scale.interval(continuous, config.interval_radius) == (inside[0], inside[-1])


def test_the_interval_comes_from_the_validation_errors(run, own_split):
    run(PAPER, own_split, "--output_dir out")
    validation, test = (
        [
            abs(float(row["continuous_score"]) - float(row["human_score"]))
            for row in read_rows(f"out/{part}_predictions.csv")
        ]
        for part in ("validation", "test")
    )
    results = results_of("out")
    assert results["interval_radius"] == pytest.approx(max(validation))  # the 18th of 18
    assert results["test_interval_coverage"] == pytest.approx(np.mean(np.array(test) <= max(validation)))


def test_repetition_by_hand():
    assert repeated_share([1, 2, 3, 4, 5, 6, 0, 1, 2, 3, 4, 5, 6, 9]) == 6 / 14
    assert repeated_share([1, 2, 3, 4, 0, 1, 2, 3, 4]) == repeated_share([]) == 0
    assert hashed_words("Don\u2019t GO, caf\u00e9 com\u200bputer") == hashed_words("dont go cafe computer")


def test_coherence_matches_a_naive_count(small_encoder):
    model, tokenizer = scorer(small_encoder, "lhs-cls")
    texts = ["we like computers", "we like people", "people like computers", "computers we like", "people zzz"] * 2
    fit_word_statistics(model, texts, tokenizer)
    pairs = Counter(pair for text in texts for pair in pairwise(text.split()))

    def weight(first, second):
        before, after = (
            sum(n for pair, n in pairs.items() if pair[i] == word) for i, word in enumerate((first, second))
        )
        return math.log((pairs[first, second] + 1) / (before * after / pairs.total() + 1))

    (essay,) = model.encode(["We like we!"], tokenizer)
    assert model.word_statistics.measures(essay)["coherence"] == pytest.approx(
        (weight("we", "like") + weight("like", "we")) / 2, 1e-3
    )
    assert hashed_words("zzz")[0] not in model.word_statistics.common_words  # two essays use it, and three are needed


def test_topic_by_hand(small_encoder):
    vocabulary = ["[CLS]", "[PAD]", "[SEP]", "[MASK]", "the", "lava", "is", "computer", ".", "[UNK]"]
    model = scorer(small_encoder, "lhs-cls")[0]
    tokenizer = BertTokenizer(vocab={token: i for i, token in enumerate(vocabulary)})
    fit_word_statistics(model, ["the computer.", "computer is."] * 5, tokenizer)
    zipf = sum(1 / (rank + 3) for rank in range(1, 6))
    the, computer = (math.log(0.3 * here * (rank + 3) * zipf + 0.7) for here, rank in ((0.25, 1), (0.5, 4)))
    on_topic, off_topic = model.encode(["The computer", "The lava"], tokenizer)
    assert model.word_statistics.measures(on_topic)["topic"] == pytest.approx((the + computer) / 2, 1e-3)
    assert model.word_statistics.measures(off_topic)["topic"] == pytest.approx((the + math.log(0.7)) / 2, 5e-3)
    assert "off_topic" in model.word_statistics.flags(off_topic, model.config.flag_limits)


OTHER_TOPIC = (
    "The volcano erupted at dawn, and the lava flowed down the slope to the harbour. Sailors untied their boats in a "
    "hurry while ash covered the vineyards. By the evening the island was silent, and geologists had begun to measure "
    "the crater and to collect samples of basalt for the museum."
)


@pytest.fixture(scope="module")
def flags_of(saved):
    model, tokenizer = load_scorer(str(saved)), load_tokenizer(str(saved))
    return lambda texts: [score["flags"] for score in model.score(texts, tokenizer)]


@pytest.fixture(scope="module")
def unseen(saved):
    tested = {row["id"] for row in read_rows(saved / "test_predictions.csv")}
    return [row["essay"] for row in sample_rows() if row["essay_id"] in tested]


def test_few_real_essays_are_flagged(flags_of, unseen, saved):
    """This encoder's embeddings are random, so a short essay in words of its own seems off the subject."""
    flags = flags_of(unseen)
    flagged = sum(map(bool, flags))
    assert sum(bool(own) for own, essay in zip(flags, unseen, strict=True) if len(essay.split()) > 50) <= 2
    assert flagged <= 4 and results_of(saved)["test_flagged"] == flagged / len(unseen)


@pytest.mark.parametrize(
    ("trick", "flag"),
    [
        (tricks.doubled, "repetitive"),
        (tricks.doubled_with_changes, "repetitive"),
        (tricks.one_sentence, "repetitive"),
        (tricks.shuffled, "incoherent"),
        (tricks.random_letters, "off_topic"),
        (lambda essay, *_: essay.replace(" ", ", "), "unusual"),
        (lambda essay, *_: essay[:5], "too_short"),
        (lambda essay, *_: " ".join(row["essay"] for row in sample_rows()[:12]), "too_long"),
        (lambda essay, *_: " \n", "empty"),
    ],
)
def test_each_trick_gets_its_flag(flags_of, unseen, trick, flag):
    rng = random.Random(0)
    raised = flags_of([trick(essay, [OTHER_TOPIC], rng) for essay in unseen])
    assert np.mean([flag in flags for flags in raised]) >= 0.85
