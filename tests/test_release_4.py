"""What is stored in model format 4, rubric format 2 and job format 2 still opens."""

import json
import shutil
from pathlib import Path

from helpers import ROOT, close_to, read_rows
from transformers import pipeline

import run_aes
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


def test_a_stored_job_goes_on_and_keeps_the_parts_that_it_has():
    stored = RELEASED.with_name("job-2")
    shutil.copytree(stored, ".", dirs_exist_ok=True)
    Path("in/a.csv").rename("in/a renamed.csv")
    Path("out/b.csv-00000.jsonl").unlink()
    command = ["--model_name_or_path", str(RELEASED / "scorer"), "--predict_file", "in", "--output_dir", "out"]
    assert run_aes.main(command) == 0
    assert sorted(path.name for path in Path("out").glob("*.jsonl")) == ["a.csv-00000.jsonl", "b.csv-00000.jsonl"]
    before, after = (read_rows(folder / "out/predictions.csv") for folder in (stored, Path()))
    for title in ("id", "predicted_score", "scorer_digest"):
        assert [row[title] for row in after] == [row[title] for row in before]
    before, after = (json.loads((folder / "out/summary.json").read_text()) for folder in (stored, Path()))
    assert after["counts"] == before["counts"] == {"scored": 5, "empty": 1, "unread": 0, "other_prompt": 0}
