"""What is sent to a person, and what she is told to expect."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, read_rows, sample_rows, write_rows

import run_aes
from essay_scoring import EssayScorer, InputError, Recipe
from essay_scoring.evaluation.statistics import partial_correlation

ESSAYS = [{"name": f"Pupil {number}", "essay": row["essay"]} for number, row in enumerate(sample_rows()[:20])]
VOLCANO = (
    "The volcano erupted at dawn, and the lava flowed down the slope. Sailors untied their boats while ash covered the "
    "vineyards. Geologists measured the crater. The lava cooled into basalt. Ash lay on the harbour for {} days."
)


def test_the_least_sure_are_listed_in_order_with_the_agreement_to_expect(run, saved, caplog):
    write_rows("new.csv", ESSAYS)
    run("--predict_file new.csv --review_share 0.25 --output_dir out", model=saved)
    confidences = {row["name"]: float(row["confidence"]) for row in read_rows("out/predictions.csv")}
    listed = {row["essay"]: row["reason"] for row in read_rows("out/to_check.csv")}
    least_sure = sorted(confidences, key=confidences.get)[:5]
    assert {name for name, reason in listed.items() if "not a sure one" in reason} == set(least_sure)
    only_unsure = [name for name, reason in listed.items() if reason.startswith("Its mark is not")]
    assert only_unsure == [name for name in least_sure if name in only_unsure]
    expected = np.mean([1 if name in listed else chance for name, chance in confidences.items()])
    assert f"read the {len(listed)} to check, expect {expected:.0%}" in caplog.text
    run("--predict_file new.csv --review_share 20", model=saved, error="such as 0.2")


def test_the_report_expects_what_the_list_would(saved):
    tested = {row["id"]: row for row in read_rows(saved / "test_predictions.csv")}
    essays = [row for row in sample_rows() if row["essay_id"] in tested]
    scores = EssayScorer.load(saved).score([row["essay"] for row in essays])
    pairs = sorted(
        (x["confidence"], x["predicted_score"] == int(row["domain1_score"]))
        for x, row in zip(scores, essays, strict=True)
    )
    expected, found = np.mean([(1, 1)] * (len(pairs) // 5) + pairs[len(pairs) // 5 :], 0)
    report = (saved / "report.html").read_text()
    assert f"The least sure 20%</td><td>{expected:.0%}</td><td>{found:.0%}" in report
    assert re.search(r"longer words misspelt</td><td>The score falls</td><td>\d of 6", report)


def test_a_criterion_that_only_follows_the_total_adds_nothing():
    total, own, noise, other_noise = np.random.default_rng(0).normal(size=(4, 2000))
    assert partial_correlation(total + noise, 2 * total + other_noise, total) == pytest.approx(0, abs=0.06)
    assert partial_correlation(total + own + noise, total + own, total) == pytest.approx(0.5**0.5, abs=0.06)


def test_a_referral_gives_both_marks_and_the_passage(knows_its_subject):
    padded = [row | {"essay": f"{row['essay']} {VOLCANO.format(9)}"} for row in ESSAYS[:8]]
    sheets = knows_its_subject.gradebook(padded + ESSAYS[8:])
    referred = sheets["scores"][sheets["scores"]["flags"].str.contains("referred")].iloc[0]
    reason = sheets["to_check"].set_index("essay")["reason"][referred["name"]]
    assert (
        f"It gets {referred.predicted_score} as it is, and {referred.score_without_doubtful:g} without a passage"
        in reason
    )
    assert "lava" in reason


def test_a_class_on_another_subject_is_told_so_once(knows_its_subject):
    rows = [{"name": f"Pupil {days}", "essay": VOLCANO.format(days)} for days in range(6)]
    scorer = knows_its_subject
    sheets = scorer.gradebook(rows)
    assert sheets["to_check"]["reason"].str.contains("another subject").tolist().count(True) == 1
    assert not sheets["scores"]["flags"].str.contains("off_topic").any()
    assert "off_topic" in scorer.score(rows[0]["essay"])["flags"]


def test_two_scorers_are_compared_by_the_marks_that_would_change(saved, small_encoder, capsys):
    write_rows("new.csv", ESSAYS)
    marked = [{"essay": row["essay"], "score": row["domain1_score"]} for row in sample_rows()[70:]]
    EssayScorer.train(marked, Recipe.frozen(encoder=small_encoder), score_range=[2, 12]).save("new")
    flags = ["--compare", str(saved), "new", "--predict_file", "new.csv", "--predictions_file", "changes.csv"]
    assert run_aes.main(flags) == 0
    old, new = (
        [x["predicted_score"] for x in EssayScorer.load(source).score([row["essay"] for row in ESSAYS])]
        for source in (saved, "new")
    )
    changes = {row["name"]: (a, b) for row, a, b in zip(ESSAYS, old, new, strict=True) if a != b}
    assert {row["essay"]: (int(row["old"]), int(row["new"])) for row in read_rows("changes.csv")} == changes != {}
    assert f"{len(changes)} of 20 marks would change" in capsys.readouterr().out
    assert run_aes.main([*flags[:2], str(ROOT / "tests/released/format-2/few"), *flags[3:]]) == 2
    assert "no mark can be compared" in capsys.readouterr().err

    shutil.copy(saved / "config.json", "new")
    with pytest.raises(InputError, match="half copied"):
        EssayScorer.load(Path("new"))
