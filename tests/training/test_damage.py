"""What damaged copies teach, and how sure a score is."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import sample_rows
from scipy.stats import logistic

from benchmarks.validity import tricks
from essay_scoring import EssayScorer, Recipe
from essay_scoring.reading.confidence import Confidence
from essay_scoring.training import damage_fit
from essay_scoring.training.confidence_fit import fit_confidence
from essay_scoring.training.damage import CUT, DAMAGES, Copy, unpunctuated
from essay_scoring.training.ridge.exact import RidgeFit
from modeling_aes import EssayScoringConfig


def test_the_change_and_its_held_out_outputs_agree_with_refitting(monkeypatch):
    monkeypatch.setattr(damage_fit, "MOST_KEPT", 6)
    rng = np.random.default_rng(0)
    essays, weights, labels = rng.normal(size=(10, 7)), rng.normal(size=7), rng.random(8)
    sources = [("misspelt", 0), ("shuffled", 0), ("unpunctuated", 9), (CUT, 3), ("misspelt", 4)]
    copies = [Copy(kind, source, rng.normal(size=7)) for kind, source in sources]
    extractor = SimpleNamespace(head_inputs=lambda rows: torch.tensor(np.array(rows)))
    taught_by = damage_fit.DamageFit(extractor, essays, 8, copies)
    taught = taught_by.taught(RidgeFit(weights, 0.5, 1, [0.0] * 8), labels)

    def refitted(but):
        rows = [(np.r_[essays[row], 1], 0, damage_fit.ESSAY_PENALTY) for row in taught_by.kept if row != but]
        for copy in (copy for copy in copies if copy.source != but):
            row = np.r_[copy.essay, 1] if copy.kind == CUT else np.r_[copy.essay - essays[copy.source], 0]
            highest = 0 if copy.kind == CUT else -labels.std() * DAMAGES[copy.kind].overall_fall
            rows.append((row, min(highest - row @ np.r_[weights, 0.5], 0), damage_fit.COPY_PENALTY))
        inputs, targets, penalties = map(np.array, zip(*rows, strict=True))
        prior = np.diag([1] * 7 + [1 / damage_fit.BIAS_WEIGHT])
        return np.linalg.solve(inputs.T / penalties @ inputs + prior, inputs.T / penalties @ targets)

    assert len(taught_by.kept) < 8
    assert np.r_[taught.weights - weights, taught.intercept - 0.5] == pytest.approx(refitted(None), abs=1e-4)
    assert taught.leave_one_out == pytest.approx([np.r_[essays[row], 1] @ refitted(row) for row in range(8)], abs=1e-4)


@pytest.fixture(scope="module")
def scorer(small_encoder):
    rows = [
        {"essay": x["essay"], "score": x["domain1_score"], "spelling": int(x["domain1_score"]) // 2}
        for x in sample_rows()[:40]
    ]
    return EssayScorer.train(rows, Recipe.frozen(encoder=small_encoder), trait_columns=["spelling"])


def test_damage_of_unseen_essays_lowers_their_scores(scorer):
    texts, rng = [row["essay"] for row in sample_rows()[60:80]], random.Random(0)
    before = scorer.model.predict(scorer.model.encode(texts, scorer.tokenizer))
    for damage in (tricks.misspelt, unpunctuated):
        after = scorer.model.predict(scorer.model.encode([damage(text, rng) for text in texts], scorer.tokenizer))
        assert np.mean(np.less(after, before)) >= 0.8
    checks = {(x["damage"], x["criterion"]): x["copies"] for x in scorer.result.details["damage_checks"]}
    assert checks["misspelt", "spelling"] == checks["misspelt", None] == 4 and ("shuffled", "spelling") not in checks


def test_a_non_answer_gets_the_lowest_mark_on_every_criterion(scorer):
    config = scorer.model.config
    for score in scorer.score(list(tricks.NON_ANSWERS)):
        assert (score["predicted_score"], score["flags"][0]) == (config.score_min, "no_answer")
        assert score["predicted_spelling"] == config.trait_scales["spelling"].score_min


def test_short_answers_earn_marks_where_the_marked_ones_do(small_encoder):
    rows = [
        {"essay": answer, "score": mark}
        for answer, mark in [("friends", 0), ("they help", 1), ("they help people learn", 2)] * 4
    ]
    helped, blank = EssayScorer.train(rows, Recipe.frozen(encoder=small_encoder)).score(["they help people learn", "."])
    assert (helped["predicted_score"], blank["predicted_score"]) == (2, 0) and "no_answer" not in helped["flags"]


def test_confidence_by_hand():
    config = EssayScoringConfig(score_min=1, score_max=3)
    model = Confidence([0.2, 0.8], 0.1, np.log(4))
    assert model.of(config.scale, 2) == pytest.approx(logistic.cdf(3) - logistic.cdf(-3))
    assert model.of(config.scale, 3) == pytest.approx(logistic.sf(-0.2 / 0.2))


def test_confidence_is_calibrated_on_new_marks():
    rng, config = np.random.default_rng(0), EssayScoringConfig(score_min=0, score_max=4)
    outputs = rng.beta(2, 2, 8000)
    marks = np.rint(4 * (outputs + rng.normal(0, 0.03 + 0.15 * outputs))).clip(0, 4)
    fit_confidence(config, outputs[:2000], marks[:2000])
    confidences = np.array([Confidence(**config.confidence).of(config.scale, 4 * x) for x in outputs[2000:]])
    agrees = (np.rint(4 * outputs) == marks)[2000:]
    thirds = np.array_split(np.argsort(confidences), 3)
    assert [confidences[x].mean() for x in thirds] == pytest.approx([agrees[x].mean() for x in thirds], abs=0.04)
    assert agrees[thirds[2]].mean() > agrees[thirds[0]].mean() + 0.2
