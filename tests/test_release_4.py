"""What is stored in model format 4 and rubric format 2 still opens."""

import json

from helpers import ROOT, close_to
from transformers import pipeline

from essay_scoring import EssayScorer
from essay_scoring.data.rubric import Rubric

RELEASED = ROOT / "tests/released/format-4"


def test_a_stored_scorer_gives_its_scores_through_today_s_code_and_its_own():
    stored, folder = json.loads((RELEASED / "expected.json").read_text()), str(RELEASED / "scorer")
    texts, expected, scorer = stored["texts"], stored["scores"], EssayScorer.load(folder)
    assert scorer.score(texts) == close_to(expected)
    assert pipeline("essay-scoring", model=folder, trust_remote_code=True)(texts) == close_to(expected)
    assert {"referred", "no_answer", "hidden_text"} <= {flag for score in expected for flag in score["flags"]}
    ideas, length = Rubric.from_record(scorer.model.config.rubric).criteria
    assert (ideas.marks, ideas.worth, ideas.notes, length.worth) == ([0, 3, 4], 75, "Look for a plan.", 25)
