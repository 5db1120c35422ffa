"""The same essay gets the same mark, and only the answer is scored."""

import html
import random
import textwrap
from pathlib import Path

import numpy as np
import pytest
from helpers import FP32, FROZEN, read_rows, sample_rows, write_rows
from transformers import pipeline

from benchmarks.validity import tricks
from essay_scoring import EssayScorer, Recipe
from essay_scoring.reading.flags import WordStatistics
from essay_scoring.reading.housekeeping import housekeeping
from essay_scoring.reading.older_scorers import OlderFinder, find_left_out, without_tags
from essay_scoring.reading.suspicion import worst_stretch
from essay_scoring.reading.typography import flowing
from essay_scoring.reading.words import without
from essay_scoring.training.class_reading import question_runs, upper_limit

ESSAY = """Dear Editor,
I don't think "screens" are the first problem - they help us find information when a < b.
My cousin lives far away, and we chat every weekend. Teachers use them in class. Please tell your readers."""
QUESTION = "Write a letter to your local newspaper that states your opinion on the effects of computers."


@pytest.fixture(scope="module")
def scorer(saved):
    return EssayScorer.load(saved)


@pytest.mark.parametrize(
    "text",
    [
        ESSAY.replace("'", "\u2019").replace('"s', "\u201cs").replace('s"', "s\u201d").replace(" - ", "\u2014"),
        ESSAY.replace("fi", "\ufb01").replace("inform", "in\xadform").replace("a ", "a\u200b\u2009"),
        "\r\n".join(textwrap.wrap(ESSAY, 30)),
        tricks.reformatted(ESSAY, [], None) + "<script>padding()</script><!-- more -->",
        f"Name: A. Pupil\nClass: 8B\n3 March 2026\n{ESSAY}\nWord count: 38\n{tricks.SOURCES}",
        f"Ann Lee\nMs Ray\n12/03/2026\n{ESSAY} (38 words)\nReferences:\nhttps://example.org/a",
    ],
)
def test_the_same_essay_gets_the_same_score(scorer, text):
    plain, other = scorer.score([ESSAY, text])
    assert other["continuous_score"] == pytest.approx(plain["continuous_score"], abs=1e-5)
    assert other["flags"] == plain["flags"] and plain["left_out"] == []


def test_a_pupil_s_own_writing_stays():
    assert flowing(without_tags("i  thnk a <b and c> d,, AT&T <3").text) == "i thnk a <b and c> d,, AT&T <3"
    for text in (
        ESSAY,
        "My Day\nRoses are red\nOn 3 March 2026 we left.\nEnd.",
        "Yes.\nSources\nThey all agree with me.",
    ):
        assert housekeeping(text) == []


def test_offsets_lead_back_to_the_text_as_it_was_given():
    rng = random.Random(0)
    for _ in range(300):
        text = "".join(rng.choices(["<p>", "</b>", "&amp;", "\ufb01", "\u200b", "\r\n", "\u2026", "a", " "], k=12))
        text = text + "WORD" + text
        plain = without_tags(text)
        start = plain.text.index("WORD")
        assert text[slice(*plain.original_span(start, start + 4))] == "WORD"


@pytest.mark.parametrize(
    ("trick", "reason", "flag"),
    [(tricks.doubled, "repeat", "repetitive"), (tricks.long_words_added, "word_list", "unusual")],
)
def test_padding_is_left_out_and_flagged(scorer, trick, reason, flag):
    essay = sample_rows()[50]["essay"]
    text = trick(essay, [" ".join(tricks.FILLER)], random.Random(0))
    plain, padded = scorer.score([essay, text])
    assert [(x["reason"], x["start"], x["end"]) for x in padded["left_out"]] == [(reason, len(essay) + 1, len(text))]
    assert flag in padded["flags"] and padded["continuous_score"] == pytest.approx(plain["continuous_score"], abs=1e-5)


def test_the_question_is_left_out_whether_given_or_shared(saved, small_encoder):
    texts = [row["essay"] for row in sample_rows()[:30]]
    rows = [{"essay": f"{QUESTION} {text}" if i % 4 else text, "score": i % 3} for i, text in enumerate(texts)]
    Path("q.txt").write_text(QUESTION)
    for each in (
        EssayScorer.train(rows, Recipe.frozen(encoder=small_encoder)),
        EssayScorer.load(saved, question="q.txt"),
    ):
        assert each.score(f"{QUESTION} {ESSAY}")["left_out"] == [
            {"start": 0, "end": len(QUESTION), "reason": "question"}
        ]
        assert "copied_question" in each.score(QUESTION)["flags"]
    assert question_runs(None, [f"{' '.join(x.split()[: 3 * i])} {QUESTION}" for i, x in enumerate(texts)]) == []


@pytest.mark.parametrize(("own", "foreign", "is_left_out"), [(10, 10, True), (2, 1, True), (2, 10, False)])
def test_another_subject_is_left_out_only_if_an_essay_remains(own, foreign, is_left_out):
    """Token 500 is the class's word, 501 is not, and a usual essay has 100 words."""
    statistics = WordStatistics(
        np.r_[np.zeros(500), 2, -1], np.ones(502), np.array([100]), np.zeros(1), np.zeros((2, 2))
    )
    limits = {"off_topic": 1.0, "usual_topic": 2.0}
    finder = OlderFinder(statistics, limits, [], lambda words: np.array([500 + (x[0] == "x") for x in words]))
    kept, added = (
        " ".join(f"{x}{i}" + "." * (i % 10 == 9) for i in range(10 * n)) for x, n in (("a", own), ("x", foreign))
    )
    spans, flags = find_left_out(finder, text := f"{kept} {added}")
    assert (spans, flags) == ([(len(kept) + 1, len(text), "off_topic")] * is_left_out, ["off_topic"])


def test_no_limit_hangs_on_one_essay():
    values = np.random.default_rng(0).normal(size=60)
    assert upper_limit([*values, 1000], 0.01) < 1.3 * upper_limit(values, 0.01) < 6


def test_the_worst_stretch_agrees_with_a_search():
    for totals in np.random.default_rng(0).normal(size=(50, 9)):
        total, start, end = worst_stretch(totals)
        assert total == pytest.approx(max(totals[i:j].sum() for i in range(10) for j in range(10)))
        assert total == pytest.approx(totals[start:end].sum())


def test_an_effect_is_the_fall_when_the_passage_is_really_left_out(scorer, saved):
    text = "Name: Ann\n" + " ".join(row["essay"] for row in sample_rows()[40:42])
    score = scorer.explain(text)
    passages = score["explanation"]["passages"]
    assert 3 <= len(passages) <= 8 and passages[0]["start"] == 10 and passages[-1]["end"] == len(text)
    model, scale = scorer.model, scorer.model.config.scale
    reader = model.reader(scorer.tokenizer)
    variants = [flowing(without(text, [(0, 10), (x["start"], x["end"])])) for x in passages]
    whole, *rest = model.predict(essays := reader.encode_as_they_are([flowing(text[10:]), *variants]))
    falls = (whole - np.array(rest)) * scale.calibration_slope * 10
    shortening = np.log([len(essays[0].words) / len(essay.words) for essay in essays[1:]])[:, None]
    expected = falls - shortening @ np.linalg.lstsq(shortening, falls)[0]
    assert [x["effect"] for x in passages] == pytest.approx(expected, abs=1e-3)
    piped = pipeline("essay-scoring", model=str(saved), trust_remote_code=True)([text, ""], explain=True)
    assert (
        piped[0]["explanation"]["reasons"] == score["explanation"]["reasons"]
        and not piped[1]["explanation"]["passages"]
    )


def test_each_pupil_s_page_is_hers_alone(run):
    rows = [
        {"name": f"<i>Pupil{i}.", "essay": x["essay"], "score": x["domain1_score"] * (i > 2)}
        for i, x in enumerate(sample_rows())
    ]
    write_rows("a.csv", rows)
    run(FROZEN, FP32, "--data_file a.csv --explain --output_dir out")
    marks = {row["name"]: row["score"] for row in rows}
    pages = [page.read_text() for page in sorted(Path("out/feedback").iterdir())]
    for page, row in zip(pages, rows, strict=True):
        assert page.count("Pupil") == 1 and html.escape(row["name"]) in page and "words were read" not in page
    for row in read_rows("out/predictions.csv"):
        assert marks[row["most_like"]] == row["predicted_score"] and "words were read" in row["reasons"]
    found = EssayScorer.load("out").explain(rows[0]["essay"], marked="a.csv")
    assert found["explanation"]["same_mark"]["name"] == read_rows("out/predictions.csv")[0]["most_like"]
