import base64
import os
import re
import shutil
import subprocess
from pathlib import Path

import lxml.etree
import lxml.html
import numpy as np
import pytest
from helpers import FINETUNE, FROZEN, read_rows, results_of, sample_rows, without_a_browser, write_rows
from sklearn.linear_model import LinearRegression
from sklearn.metrics import cohen_kappa_score, confusion_matrix

from essay_scoring.evaluation.raters import rater_agreement
from essay_scoring.evaluation.statistics import Estimate, bootstrap, correlation, kappa, mean_difference, prmse
from essay_scoring.reading.scale import ScoreScale
from essay_scoring.scorer import EssayScorer
from essay_scoring.training.recipe import Recipe
from essay_scoring.training.report.evidence import Evidence
from essay_scoring.training.report.plots import confusion_counts
from essay_scoring.training.report.verdicts import DIFFERENCE, MET, MISSED, UNCLEAR, compare_groups, judge, verdicts

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
MARKUP = '</blockquote><script>document.title="ran"</script><img src=x>'


def simulated():
    rng = np.random.RandomState(0)
    true = rng.normal(3, 1, 200)
    ratings = np.rint(true[:, None] + rng.normal(0, 0.6, (200, 2))).clip(1, 6)
    return ratings, 0.8 * true + 0.7 + rng.normal(0, 0.4, 200)


def evidence_of(human, continuous, high=6):
    return Evidence("test", None, ScoreScale(0, high), human, np.rint(continuous), continuous, human, human)


def qwk(first, second):
    return cohen_kappa_score(np.int_(first), np.int_(second), labels=range(13), weights="quadratic")


def test_the_statistics_equal_rsmtools():
    """The expected values are RSMTool 12.0.0's, for these arrays."""
    ratings, machine = simulated()
    ratings[120:, 1] = np.nan
    human = ratings[:, 0]
    assert kappa(human, np.rint(machine)) == pytest.approx(0.6800731261425962)
    assert correlation(human, machine) == pytest.approx(0.7496987349781905)
    assert mean_difference(human, machine) == pytest.approx(0.11499993718789185)
    assert prmse(ratings, machine) == pytest.approx(0.8452456295436215)
    group, rest = compare_groups(evidence_of(human, machine), ["A", "b", "B", "b"] * 50)
    assert (group.difference.value, rest.difference.essays) == (pytest.approx(0.054081660654017), 150)


def test_the_bootstrap_agrees_with_a_plain_loop():
    first, second = simulated()[0].T
    ours = bootstrap(kappa, first, second)
    draws = np.random.default_rng(1).integers(len(first), size=(1000, len(first)))
    theirs = np.percentile([qwk(first[rows], second[rows]) for rows in draws], [2.5, 97.5])
    assert ours.value == pytest.approx(qwk(first, second))
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs), abs=0.015)
    assert kappa(np.ones(5), np.ones(5)) == correlation(np.ones(5), np.arange(5.0)) == 0


def test_a_summed_label_is_brought_to_one_markers_scale():
    ratings, machine = simulated()
    summed, shared = (
        rater_agreement(ratings, ratings.sum(1), 2 * machine),
        rater_agreement(ratings, ratings.max(1), machine),
    )
    assert (summed.summed, shared.summed) == (2, 1)
    fall = qwk(*ratings.T) - np.mean([qwk(marker, np.rint(machine)) for marker in ratings.T])
    for agreement in (summed, shared):
        assert (agreement.fall.value, agreement.prmse) == pytest.approx((fall, prmse(ratings, machine)))
    assert "match neither" in rater_agreement(ratings, 20 * ratings[:, 0], machine)
    ratings[:, 1] = np.nan
    assert "Fewer than two" in rater_agreement(ratings, ratings[:, 0], machine)


@pytest.mark.parametrize(
    ("estimate", "outcome"),
    [
        (Estimate(0.0, -0.1, 0.15, 30), MET),
        (Estimate(0.0, -0.1, 0.1, 29), UNCLEAR),
        (Estimate(0.1, 0.0, 0.2, 500), UNCLEAR),
        (Estimate(-0.3, -0.4, -0.16, 500), MISSED),
    ],
)
def test_a_verdict_needs_the_whole_interval(estimate, outcome):
    assert judge(estimate, DIFFERENCE) == outcome


def test_a_bias_against_one_group_is_missed():
    human = np.tile([1.0, 2, 3, 4, 5], 40)
    evidence = evidence_of(human, human - 0.2 * (np.arange(200) < 40))  # 0.14 of a deviation, for a fifth
    found = verdicts(evidence, "No markers.", {"school": compare_groups(evidence, ["north"] * 40 + ["south"] * 160)})
    assert [verdict.outcome for verdict in found] == [MET, MET, MET, UNCLEAR, MISSED]
    assert found[-1].remark == "Missed for: north."


@pytest.mark.parametrize(("high", "band"), [(6, 1), (60, 5)])
def test_the_confusion_matrix_matches_scikit_learn(high, band):
    human, predicted = np.random.default_rng(0).integers(high + 1, size=(2, 300))
    counts, _ = confusion_counts(evidence_of(human, predicted, high))
    assert (counts == confusion_matrix(human // band, predicted // band, labels=range(len(counts)))).all()


@pytest.fixture
def marks():
    rows = []
    for i, row in enumerate(sample_rows()):
        score = int(row["domain1_score"])
        raters = {"first": score // 2, "second": score - score // 2}
        rows.append(
            {"id": f"<i>{i}", "essay": row["essay"] + MARKUP, "score": score, **raters, "<u>": ["x", MARKUP][i % 2]}
        )
    write_rows("marks.csv", rows)
    return "--data_file marks.csv --output_dir out"


def cells(page, table):
    return [
        [" ".join(cell.text_content().split()) for cell in row] for row in page.xpath(f"//table[@id='{table}']//tr")
    ]


def test_the_page_has_the_runs_figures_and_needs_no_other_file(run, marks):
    run(FINETUNE, marks)
    results, page = results_of("out"), lxml.html.parse("out/report.html")
    assert len(page.xpath("//div[@id='answer']/p")) == 3
    assert cells(page, "verdicts")[1][1].startswith(f"{results['test_qwk']:.3f}")
    assert cells(page, "verdicts")[2][1].startswith(f"{results['test_pearson']:.3f}")
    assert cells(page, "agreement")[2][1].startswith(f"{results['test_qwk_length_only']:.3f}")
    sources = page.xpath("//@src | //@href")
    assert len(sources) == 4
    for source in sources:
        assert lxml.etree.fromstring(base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"))).tag.endswith(
            "svg"
        )
    errors = {
        r["id"]: abs(float(r["continuous_score"]) - int(r["human_score"]))
        for r in read_rows("out/test_predictions.csv")
    }
    assert page.xpath("//summary/b")[0].text == max(errors, key=errors.get)

    weights = Path("out/model.safetensors").stat().st_mtime_ns
    run(FINETUNE, marks, "--rater_columns first second")
    assert "sum of 2 markers" in Path("out/report.html").read_text()
    assert Path("out/model.safetensors").stat().st_mtime_ns == weights
    write_rows("out/test_predictions.csv", read_rows("out/test_predictions.csv")[1:])
    run(FINETUNE, marks, "--rater_columns first second", error="has been changed")
    run(FINETUNE, marks, "--rater_columns first", error="two columns or more")
    run(FINETUNE, marks, "--rater_columns first id", error="line 2: the score '<i>0' is not a number, in 'id'")


def test_the_baseline_is_a_regression_on_length(run, own_split):
    for name in ("train.csv", "validation.csv", "test.csv"):  # in the sample itself, length says nothing
        rows = read_rows(name)
        write_rows(name, [row | {"score": min(len(row["essay"]) // 90 + 2, 12)} for row in rows])
    run(FROZEN, own_split, "--output_dir out")
    (seen, scores), (unseen, answers) = (
        (np.array([len(row["essay"].split()) for row in rows]), [int(row["score"]) for row in rows])
        for rows in map(read_rows, ("train.csv", "test.csv"))
    )
    features = [np.c_[np.log1p(words), np.sqrt(words)] for words in (seen, unseen)]
    fitted, outputs = map(LinearRegression().fit(features[0], scores).predict, features)
    stretched = np.mean(scores) + (outputs - fitted.mean()) * np.std(scores) / fitted.std()
    predicted = np.rint(stretched.clip(min(scores), max(scores)))
    assert results_of("out")["test_qwk_length_only"] == pytest.approx(qwk(answers, predicted), abs=0.02)


def test_all_folds_share_one_report(run, marks):
    run(FROZEN, marks, "--fold all")
    rows = [row for path in Path("out").glob("*/fold-*/test_predictions.csv") for row in read_rows(path)]
    expected = qwk(*([int(row[name]) for row in rows] for name in ("human_score", "predicted_score")))
    _, (_, figure, outcome), *_ = cells(lxml.html.parse("out/prompt-pooled/report.html"), "verdicts")
    assert (len(rows), figure[:5], outcome) == (100, f"{expected:.3f}", MET)


def test_one_test_essay_is_too_few_to_tell(run, own_split):
    write_rows("test.csv", read_rows("test.csv")[:1])
    run(FROZEN, own_split, "--output_dir out --group_columns score")
    assert {row[2] for row in cells(lxml.html.parse("out/report.html"), "verdicts")[1:]} == {UNCLEAR}


def test_in_chromium_the_plots_draw_and_users_text_stays_text(run, marks):
    if not CHROMIUM:
        without_a_browser()
    run(FROZEN, marks, "--group_columns <u>")
    # Without the page's own ban on scripts, only the escaping stands between an essay and the browser.
    page = re.sub(r'<meta http-equiv="Content-Security-Policy".*', "", Path("out/report.html").read_text())
    probe = "<script>onload = () => document.body.id = [...document.images].map(i => i.naturalWidth > 0)</script>"
    Path("page.html").write_text(page + probe)
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --user-data-dir=profile --dump-dom"
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [CHROMIUM, *flags.split(), *as_root, Path("page.html").resolve().as_uri()]
    shown = lxml.html.fromstring(subprocess.run(command, capture_output=True, check=True, timeout=120).stdout)
    assert shown.xpath("//body/@id") == ["true,true,true"]
    assert shown.xpath("//title")[0].text == "Essay scoring report: marks"
    assert not shown.xpath("//i | //u")
    assert shown.xpath("//blockquote")[0].text.endswith(MARKUP)


def test_the_api_gives_the_report_and_its_plots(small_encoder):
    rows = [{"essay": row["essay"], "score": row["domain1_score"]} for row in sample_rows()]
    scorer = EssayScorer.train(rows[:60], Recipe.frozen(encoder=small_encoder))
    assert scorer.report().verdicts.value[0] == pytest.approx(scorer.result.figures["validation"]["qwk"])
    report = scorer.report(rows[60:])
    assert report.verdicts.value[0] == pytest.approx(scorer.evaluate(rows[60:])["qwk"])
    assert report.plots["confusion"].axes[0].images[0].get_array().sum() == 40
    report.save("report.html")
    assert Path("report.html").read_text().count("data:image/svg+xml") == len(report.plots) == 3
