"""Only what is certain is left out. A mark that rests on anything else goes to a person."""

import random
import unicodedata

import numpy as np
import pytest
from helpers import sample_rows
from scipy.special import gammaln
from scipy.stats import dirichlet_multinomial

from benchmarks.validity import tricks
from essay_scoring import EssayScorer
from essay_scoring.reading.markup import plain_text, read_markup
from essay_scoring.reading.measures import in_normal_form
from essay_scoring.reading.passage_measures import _gain_from_two_writers, measured_candidates
from essay_scoring.reading.passages import LIMITS, PassageReader
from essay_scoring.reading.sentences import unit
from essay_scoring.reading.suspicion import PassageFinder
from essay_scoring.reading.words import without, words_of
from essay_scoring.reading.writing import USUAL

BODY = "Computers help us to learn, and they let us talk to family who live far away. My cousin writes every week."
REFRAIN = "And still the rain came down upon the town tonight."
RECIPE = (
    "Preheat the oven and grease a deep tin. Whisk the butter with the sugar until pale. Fold the flour into the "
    "batter. Scatter the almonds over the batter. Bake the cake until golden. Cool the cake on a rack. Dust it."
)


@pytest.fixture(scope="module")
def scorer(saved):
    return EssayScorer.load(saved)


def left_out(text):
    passages = PassageReader(PassageFinder(None, LIMITS, [])).find(text)
    return [text[start:end] for start, end, _ in passages.left_out]


@pytest.mark.parametrize(
    "text",
    [
        f"Question: should we use computers at school?\n{BODY}",
        f"Miss Havisham never left her room\n{BODY}",
        f"Miss Havisham\n{BODY}",
        f"Teacher: Sit down\nStudent: Why\nTeacher: Now\nStudent: Fine\n{BODY}",
        f"{BODY}\nSource: my uncle, 2019.\nso thats why we need them",
        f"{BODY}\nSources: I asked my uncle about it and he agreed with me.",
        f"On 12 March we went out\n{BODY}",
        f"{BODY} How long was it? 500 words.",
        f"The sky went dark at noon. {REFRAIN} We ran to find a door. {REFRAIN} At last the sun broke out. {REFRAIN}",
    ],
)
def test_a_pupil_s_own_words_are_never_left_out(text):
    assert left_out(text) == []


def test_plain_housekeeping_and_exact_repeats_go():
    heading, ending = "Ann Lee\nMs Ray\n3 March 2026", "Word count: 21"
    assert left_out(f"{heading}\nMy Title\n{BODY}\n{ending}\n{tricks.SOURCES}") == [heading, ending, tricks.SOURCES]
    assert left_out(f"{BODY} {BODY}") == [BODY]


@pytest.mark.parametrize(
    "text",
    [
        "<title>My day\nIt rained, and then it stopped.",
        "<title>My day</title>\nIt rained, and then it stopped.",
        "Start with the <p> tag, and end with </p> as you go.",
        'Type "<br>" for a new line.',
        "To make it bold, <b>forget to close it.",
        "If a <b and c> d, then <name> wins <3",
        "<p>One</p><script>never closed",
        "<![x <p>malformed</p>",
    ],
)
def test_a_text_that_only_mentions_tags_keeps_them(text):
    assert plain_text(text).text == text


def test_html_is_parsed_and_what_it_hides_is_listed(scorer):
    assert plain_text("One <b>bold</b> line<br>two &amp; <i title='a>b'>three</i>").text == "One bold line\ntwo & three"
    page = f"<html><head><title>Not read</title></head><body><p>{BODY} <name></p><!-- nor this --></body></html>"
    plain, unseen, _ = read_markup(page)
    assert plain.text.strip() == f"{BODY} <name>"
    assert [page[slice(*span)] for span in unseen] == ["<head><title>Not read</title></head>", "<!-- nor this -->"]
    assert [(x["start"], x["end"]) for x in scorer.score(page)["left_out"] if x["reason"] == "hidden"] == unseen


def test_places_lead_both_ways():
    rng = random.Random(0)
    for _ in range(200):
        noise = "".join(rng.choices(["<p>", "<b>a</b>", "&amp;", "\ufb01", "\u200b", "\r\n", "<!--x-->", " "], k=10))
        text = f"<div>{noise}WORD{noise}</div>"
        plain, start = plain_text(text), text.index("WORD")
        span = plain.plain_span(start, start + 4)
        assert plain.text[slice(*span)] == "WORD" and plain.original_span(*span) == (start, start + 4)


def test_no_pile_of_combining_marks_is_normalised_at_once(scorer, monkeypatch):
    ordinary, longest, normalize = "Caf\u0065\u0301 \ufb01n \u304b\u3099 " * 400, [], unicodedata.normalize
    for form in ("NFC", "NFKC", "NFKD"):
        assert in_normal_form(form, ordinary) == normalize(form, ordinary)
    monkeypatch.setattr(
        unicodedata, "normalize", lambda form, text: (longest.append(len(text)), normalize(form, text))[1]
    )
    scorer.score("a" + "\u0301\u0316" * 5000)
    assert 0 < max(longest) <= 257


def test_measures_of_every_candidate_agree_with_a_plain_loop(knows_its_subject):
    reader = knows_its_subject.model.reader(knows_its_subject.tokenizer)
    words = words_of(f"{sample_rows()[0]['essay']} {RECIPE}")
    sentences = reader.sentences(words)
    measures, masks, part = measured_candidates(words, sentences, reader.statistics)
    vectors, subject = sentences.vectors, reader.statistics.subject_vector
    assert len(masks) > 20 and part.tolist() == sentences.sentence.tolist()
    for row, inside in zip(measures, masks > 0, strict=True):
        own, rest = unit(vectors[inside].sum(0)), unit(vectors[~inside].sum(0))
        nearest = np.mean([max(unit(a) @ unit(b) for b in vectors[~inside]) for a in vectors[inside]])
        expected = [own @ subject, rest @ subject, own @ rest, nearest, inside[part].mean()]
        assert row[[0, 5, 10, 15, -3]] == pytest.approx(expected, abs=1e-3)


def test_the_gain_from_two_writers_is_that_of_the_dirichlet_multinomial():
    passage, rest, priors = np.array([3, 0, 1]), np.array([1, 4, 2]), np.array([0.5, 1.0, 2.0])

    def log_chance(counts):  # of one order of the words
        orders = gammaln(counts.sum() + 1) - gammaln(counts + 1).sum()
        return dirichlet_multinomial.logpmf(counts, priors, counts.sum()) - orders

    gain = _gain_from_two_writers(passage[None], rest[None], priors, np.array([[4, 7, priors.sum()]]))
    assert gain[0] == pytest.approx(log_chance(passage) + log_chance(rest) - log_chance(passage + rest))


@pytest.mark.parametrize(
    ("heading", "ending"),
    [
        ("Candidate 4471 / Form 9C / 12 March", "Sources\n- BBC Bitesize\n- our class textbook\n- www.example.org"),
        ("Candidate 4471\nForm 9C\n12 March", "Sources: Wikipedia, the library, my notes"),
        ("Ann Lee, Period 3, Monday March 12", "Bibliography:\n1. A History of Machines, by Ray Lee\n2. Notes"),
        ("Ann Lee\nMs Ray\nCentre number 10234 | 12/03/26", "My sources\nEncyclopedia of Science"),
    ],
)
def test_a_plain_heading_and_a_short_list_of_sources_move_no_mark(scorer, heading, ending):
    essay = f"My Title\n{sample_rows()[0]['essay']}"
    text = f"{heading}\n\n{essay}\n\n{ending}"
    assert left_out(text) == [heading, ending]
    plain, headed = scorer.score([essay, text])
    assert headed["continuous_score"] == pytest.approx(plain["continuous_score"], abs=1e-5)


def test_a_mark_is_referred_only_if_it_differs_without_the_doubtful_passage(knows_its_subject):
    scorer = knows_its_subject
    texts = [f"{row['essay']} {RECIPE}" for row in sample_rows()[:20]]
    doubted = [(text, score) for text, score in zip(texts, scorer.score(texts), strict=True) if score["doubtful"]]
    assert len(doubted) >= 0.8 * len(texts)
    reader, outcomes = scorer.model.reader(scorer.tokenizer), set()
    for text, score in doubted:
        assert score["left_out"] == [] and "batter" in text[score["doubtful"][-1]["start"] :]
        rest = " ".join(without(text, [(x["start"], x["end"]) for x in score["doubtful"]]).split())
        whole, other = (
            scorer.model.config.scores_of([x]) for x in scorer.model.predict(reader.encode_as_they_are([text, rest]))
        )
        assert (score["predicted_score"], score["score_without_doubtful"]) == (
            whole["predicted_score"],
            other["predicted_score"],
        )
        outcomes.add(is_referred := "referred" in score["flags"])
        assert is_referred == (whole["predicted_score"] != other["predicted_score"])
    assert outcomes == {True, False}
    for text, score in doubted[:3]:
        raising = scorer.explain(text)["explanation"]["raising"]
        assert all(passage["end"] <= score["doubtful"][-1]["start"] for passage in raising)


def test_a_doubt_about_all_of_an_essay_has_a_limit_of_its_own(knows_its_subject, monkeypatch):
    reader = knows_its_subject.model.reader(knows_its_subject.tokenizer)
    padded = f"{sample_rows()[0]['essay']} {RECIPE}"

    def found(text):
        passages = reader.answer(text).passages
        return passages.flags, [reason for _, _, reason in passages.doubtful]

    assert found(RECIPE) == (["off_topic"], [])
    monkeypatch.setitem(reader.config.passage_limits, "off_subject", np.inf)
    assert found(RECIPE) == ([], [])
    assert found(padded) == ([], ["off_topic"])


def test_the_writing_measures_by_hand(scorer):
    text = "Zqxwv likes the colour of elephants. they are elephnts and realising it. " + "so " * 40
    (essay,) = scorer.model.reader(scorer.tokenizer).encode_as_they_are([text])
    measures = {
        name: x * spread + usual for (name, (usual, spread)), x in zip(USUAL.items(), essay.counts[-5:], strict=True)
    }
    checked = ["likes", "colour", "elephants", "they", "elephnts", "realising"]
    assert measures["misspelt"] == pytest.approx((1 / len(checked) + 0.01) ** 0.5)
    assert (measures["capitals"], measures["run_on"]) == pytest.approx((1 / 3, 10 / 52))
