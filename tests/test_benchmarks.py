import random
import re
import shutil
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import (
    FP32,
    FROZEN,
    SAMPLE,
    make_encoder,
    mixed_texts,
    predictions_of,
    read_rows,
    results_of,
    sample_rows,
    write_rows,
)
from scipy.stats import fisher_exact
from sklearn.metrics.pairwise import rbf_kernel
from transformers import AutoConfig, AutoModel, AutoTokenizer, XLNetConfig

from benchmarks import gpu_checks, published
from benchmarks.accuracy import (
    ablation,
    adapter,
    encoders,
    every_mark,
    few_marks,
    fine_tuning,
    layers,
    on_validation,
    paper_claims,
    paper_tables,
    record,
    top_layers,
    unseen_prompt,
)
from benchmarks.frozen_methods import Frozen
from benchmarks.rivals import boswe, ease, sst_dat, string_kernel
from benchmarks.rivals import table_8 as rivals
from benchmarks.speed import attention, rounding
from benchmarks.speed.race import Timing
from benchmarks.study import Study
from benchmarks.validity import tables as validity
from essay_scoring.errors import InputError
from essay_scoring.files import slug
from essay_scoring.reading.scale import ScoreScale
from essay_scoring.training.unseen import MarkedPrompt, expected_moments


def table_rows(printed):
    rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in printed.splitlines())
    return {cells[0]: cells[1:] for cells in rows}


@pytest.fixture
def study(encoder, capsys):
    """Run a benchmark on fold 0 unless the split is given, and return what it prints."""

    def call(benchmark, flags, encoder=encoder):
        capsys.readouterr()
        fold = ["--fold", "0"] * ("--train_file" not in flags)
        benchmark.main([*flags.split(), *fold, "--model_name_or_path", str(encoder), "--num_threads", "1", "--use_cpu"])
        return capsys.readouterr().out

    return call


def folder_of(label, parent="runs"):
    (folder,) = Path(parent).glob(f"study-*/{slug(label)}/*/fold-0")
    return folder


def three_prompts(name, change=lambda prompt, score: score):
    rows = [("abc"[i % 3], row["essay"], int(row["domain1_score"])) for i, row in enumerate(sample_rows())]
    write_rows(name, [{"prompt": p, "essay": essay, "score": change(p, score)} for p, essay, score in rows])


def test_the_ablation_ends_with_the_frozen_recipe_and_resumes(run, study, encoder, monkeypatch):
    run(FROZEN, FP32, "--output_dir out --data_file", SAMPLE, model=encoder)
    printed, results = study(ablation, f"{FP32} --data_file {SAMPLE}"), results_of("out")
    rows = table_rows(printed)
    calibrated, *_, uncalibrated = rows["ahs-mm-cc and counts"]
    expected = results["test_qwk"], results["test_qwk_uncalibrated"], results["test_qwk_length_only"]
    assert [*map(float, (calibrated, uncalibrated, rows["length alone"][0]))] == pytest.approx(expected, abs=6e-4)
    assert "+0.0000 to +0.0000" in run("--compare out", folder_of("ahs-mm-cc and counts"))
    assert f"{results['test_qwk']:.4f}" in run("--summarize runs")
    monkeypatch.setattr(ablation, "length_baseline", lambda *args, **kwargs: 1 / 0)
    assert study(ablation, f"{FP32} --data_file {SAMPLE}") == printed


def test_the_record_is_a_run_of_the_script(run, study, encoder, own_split):
    run("--recipe best", FP32, own_split, "--output_dir out", model=encoder)
    study(record, f"{FP32} {own_split}")
    assert predictions_of(folder_of(record.TUNED)) == pytest.approx(predictions_of("out"), abs=1e-3)


def test_the_validation_essays_choose_between_runs_by_their_overall_scores(run, capsys):
    rows = [{"essay": x["essay"], "score": x["domain1_score"], "size": len(x["essay"]) // 400} for x in sample_rows()]
    write_rows("marks.csv", rows)
    data = "--data_file marks.csv --fold 0 --score_range 2 12 --trait_columns size"
    run(FROZEN, FP32, data, "--output_dir whole")
    run(FROZEN, FP32, data, "--pooling lhs-max --no_use_counts --no_calibrate --output_dir poor")
    on_validation.main(["poor", "whole"])
    printed, results = capsys.readouterr().out, {name: results_of(name) for name in ("poor", "whole")}
    for name, figures in results.items():
        assert table_rows(printed)[name][0].startswith(f"{figures['eval_qwk']:.4f} (")
    best = max(results, key=lambda name: results[name]["eval_qwk"])
    assert f"({best} in 1), the mean test QWK is {results[best]['test_qwk']:.4f} (" in printed


def test_the_record_chooses_and_averages_encoders_by_their_held_out_outputs(monkeypatch):
    class Fitted(SimpleNamespace):
        def trained(self, split):
            return self

        def __call__(self, split):
            return None, self.outputs

    monkeypatch.setattr(record.Task, "of", lambda *_, **__: SimpleNamespace(labels=[0, 0.5, 1]))
    fits = {"a": ([0.4, 0.5, 0.6], [0.4]), "b": ([0.1, 0.5, 0.9], [0.8])}
    encoders = [
        Fitted(recipe=SimpleNamespace(encoder=name), leave_one_out=x, outputs=y) for name, (x, y) in fits.items()
    ]
    rows, split = record.with_other_encoders(encoders), SimpleNamespace(scale=ScoreScale(0, 10))
    assert rows["the best of a, b"](split)[1] == [0.8]
    scale, outputs = rows["the mean of a, b"](split)
    assert outputs == pytest.approx([0.6])
    assert scale.continuous_score(0.6) == pytest.approx(7)  # the held-out means have half the labels' spread


@pytest.mark.parametrize("benchmark", [rivals, record, paper_claims, layers, encoders, top_layers])
def test_test_labels_move_nothing(study, benchmark, encoder, small_encoder):
    rows = [
        {"prompt": "ab"[i % 2] if benchmark is record else "a", "essay": row["essay"], "score": row["domain1_score"]}
        for i, row in enumerate(sample_rows())
    ]
    write_rows("train.csv", rows[:80])
    others = f"--others {small_encoder}" * (benchmark in (encoders, record))
    flags = f"--train_file train.csv --test_file test.csv {others}"
    predictions = []
    for name, tested in (
        ("true", rows[80:]),
        ("false", [{**row, "score": 14 - int(row["score"])} for row in rows[80:]]),
    ):
        write_rows("test.csv", tested)
        study(benchmark, f"{flags} --output_dir {name}", small_encoder if benchmark is layers else encoder)
        paths = sorted(Path(name).rglob("test_predictions.csv"))
        predictions.append([[row["continuous_score"] for row in read_rows(path)] for path in paths])
    assert len(predictions[0]) >= 2 and predictions[0] == predictions[1]


def test_each_prompt_is_unseen_in_turn(study):
    three_prompts("marks.csv")
    printed = table_rows(study(unseen_prompt, "--data_file marks.csv --score_range 2 12"))
    qwks = sorted(f"{results_of(path)['test_qwk']:.3f}" for path in Path("runs").glob("*/*/fold-0"))
    assert sorted(printed["qwk"][:3]) == qwks


def test_the_spread_for_an_unseen_scale():
    sources = [
        MarkedPrompt([], np.array([0.5, 0.5 + spread * 2]), ScoreScale(0, top)) for spread, top in ((0.2, 2), (0.1, 4))
    ]
    assert expected_moments(sources, ScoreScale(0, 8)) == pytest.approx((0.65, (0.05**2 + 0.1**2 / 2) ** 0.5))


def test_more_marks_help(study):
    rows = table_rows(study(few_marks, f"--data_file {SAMPLE} --draws 5"))
    assert 0 < float(rows["Prompt 1"][0]) < float(rows["Prompt 1"][1])


def under_true_and_false_marks(study, benchmark, flags):
    """Each run's predictions on two prompts of short essays, and again with the test essays' marks reversed."""
    rows = [
        {"prompt": "ab"[i % 2], "essay": x["essay"][:200], "score": x["domain1_score"]}
        for i, x in enumerate(sample_rows())
    ]
    write_rows("train.csv", rows[:48])
    found = []
    for name, tested in (("true", rows[48:60]), ("false", [x | {"score": 14 - int(x["score"])} for x in rows[48:60]])):
        write_rows("test.csv", tested)
        study(benchmark, f"{flags} --train_file train.csv --test_file test.csv --score_range 2 12 --output_dir {name}")
        found.append([list(predictions_of(path).values()) for path in sorted(Path(name).glob("*/*/*/fold-0"))])
    return found


def test_marks_are_blended_in_standard_deviations():
    labels, nan = np.array([0.0, 0.0, 1.0, 1.0]), np.nan
    traits = np.array([[10, 1, nan], [30, 3, nan], [nan, nan, nan], [nan, nan, nan]])
    blends = every_mark.blends(labels, np.array([[1, 1], [2, 2], [1, 1], [2, 2]], float), traits)
    assert blends[0, 0] == pytest.approx(labels)
    assert blends[1, 0] == pytest.approx([0, 0.5, 0.5, 1])
    assert blends[0, 2] == pytest.approx([0, 2 / 3, 1, 1])  # the last two have no trait, so keep their own marks


def test_a_blend_is_chosen_only_where_it_predicts_the_official_mark_better():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(150, 60)) / 8
    quality, other = features.sum(1), features[:, ::2].sum(1) - features[:, 1::2].sum(1)
    labels = quality + rng.normal(size=150)
    assert every_mark.best_weights(torch.tensor(features), labels, {(0, 0): labels, (1, 0): quality}) == (1, 0)
    assert every_mark.best_weights(torch.tensor(features), labels, {(1, 0): other, (0, 0): labels}) == (0, 0)


def test_with_no_further_marks_every_mark_is_a_run_of_the_script(run, study, encoder, own_split):
    run("--recipe best", FP32, own_split, "--output_dir out", model=encoder)
    study(every_mark, f"--recipe best {FP32} {own_split}")
    assert predictions_of(folder_of(every_mark.EVERY_MARK)) == pytest.approx(predictions_of("out"), abs=1e-3)


def test_every_mark_learns_from_the_training_essays_raters_and_from_no_test_essay_s(study):
    rng = np.random.default_rng(0)
    rows = [
        {"essay": x["essay"], "score": np.clip(int(x["domain1_score"]) + rng.integers(-3, 4), 2, 12)}
        | dict.fromkeys(("first", "second", "style"), int(x["domain1_score"]))
        for x in sample_rows()
    ]
    write_rows("train.csv", rows[:80])
    flags, found = "--train_file train.csv --test_file test.csv --score_range 2 12 --score_column score", {}
    further = "--rater_columns first second --trait_columns style"
    reversed_marks = [{key: x if key == "essay" else 14 - x for key, x in row.items()} for row in rows[80:]]
    for name, tested, more in (
        ("true", rows[80:], further),
        ("false", reversed_marks, further),
        ("one", rows[80:], ""),
    ):
        write_rows("test.csv", tested)
        study(every_mark, f"{flags} {more} --output_dir {name}")
        found[name] = list(predictions_of(*Path(name).glob("*/*/*/fold-0")).values())
    assert found["true"] == found["false"] and found["true"] != pytest.approx(found["one"], abs=0.01)


def test_every_rival_runs_and_none_sees_a_test_mark(study, encoder):
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    config = XLNetConfig(vocab_size=len(tokenizer), d_model=8, n_layer=1, n_head=2, d_head=4, d_inner=8, pad_token_id=1)
    AutoModel.from_config(config).save_pretrained("xlnet")
    tokenizer.save_pretrained("xlnet")
    networks = [*list(published.TABLE_8)[2:9], "ha-lstm+sst+dat", "bert+sst+dat", "ahs-max-wlcc"]
    flags = f"--systems {' '.join(networks)} --epochs 1 --members 2 --xlnet xlnet"
    found = under_true_and_false_marks(study, rivals, flags)
    assert found[0] == found[1] and len(set(map(tuple, found[0]))) == 2 * len(networks)


def test_the_gain_from_tuning_is_that_of_two_runs(study, small_encoder):
    flags = f"--data_file {SAMPLE} {FP32} --num_train_epochs 2 --learning_rate 1e-3"
    printed = study(fine_tuning, flags, small_encoder)
    frozen, tuned = (results_of(*Path("runs").glob(f"*-{name}-*/prompt-1/fold-0")) for name in ("frozen", "finetune"))
    row = table_rows(printed.split("\n\n")[0])["1"]
    assert row[1:3] == [f"{run['test_pearson']:.3f} ({run['test_qwk']:.3f})" for run in (frozen, tuned)]
    assert row[4].startswith(f"{tuned['test_qwk'] - frozen['test_qwk']:+.3f} (")


def test_boswe_s_kernel_sees_length():
    histograms = np.array([[1, 1, 0], [4, 4, 0], [0, 1, 1]])
    assert boswe.intersection_kernel(histograms).tolist() == [[1, 0.5, 0.5], [0.5, 1, 0.25], [0.5, 0.25, 1]]


def test_an_essay_s_quarters_are_reordered():
    assert sst_dat.disturbed("A. B. C. D. E.", 3, False, random.Random(0)) == "D. E. A. B. C."


@pytest.mark.parametrize("dense_share", [0, 0.3, 1])
def test_the_intersection_kernel_matches_counting(monkeypatch, dense_share):
    monkeypatch.setattr(string_kernel, "DENSE_SHARE", dense_share)
    texts = ["a", "aaaaab", "ab\U0001f600ab", "baaa", *(row["essay"][:150] for row in sample_rows()[:6])]
    bags = [Counter(text[i : i + n] for n in range(1, 16) for i in range(len(text) - n + 1)) for text in texts]
    assert string_kernel.intersection_kernel(texts).tolist() == [[(a & b).total() for b in bags] for a in bags]


def test_useful_ngrams_are_ranked_by_fisher_s_test():
    rng = np.random.default_rng(0)
    present, good = rng.random((40, 30)) < rng.random(30), np.arange(40) < 15
    tables = [[[sum(x & good), sum(x & ~good)], [sum(~x & good), sum(~x & ~good)]] for x in present.T]
    chances = np.array([min(fisher_exact(x, side).pvalue for side in ("less", "greater")) for x in tables])
    assert chances[ease.useful_ngrams(present, good)] == pytest.approx(sorted(chances))


def test_kernel_features_and_thresholds():
    features = torch.randn(12, 5, generator=torch.Generator().manual_seed(0))
    rows = record.kernel_features(features)
    np.testing.assert_allclose(rows @ rows.T, 2 * rbf_kernel(features, gamma=0.25), atol=1e-4)
    thresholds = record.best_thresholds(np.array([0.1, 0.67, 0.72, 1.22, 1.27, 2]), np.array([0, 0, 1, 1, 2, 2]), 2)
    assert thresholds == pytest.approx([0.7, 1.25])


def test_top_layers_on_kept_states_give_the_whole_encoder_s_vectors(encoder):
    flags = ["--data_file", str(SAMPLE), "--model_name_or_path", str(encoder), "--num_threads", "1"]
    method = top_layers.TopLayers(Frozen(Study(flags), pooling="gl2-mm-cc"), 2, 1)
    pooled = torch.stack([method.pooled(method.model.encoder.encoder.layer[-2:], text) for text in mixed_texts()])
    torch.testing.assert_close(
        pooled, method.model.pooled(method.model.encode(mixed_texts(), method.tokenizer)), atol=1e-4, rtol=1e-4
    )


def test_the_gpu_checks_run_on_a_cpu_when_asked(tmp_path, capsys, monkeypatch):
    def race_once_in_this_process(contenders, rounds):
        timings = {}
        for seconds, (name, (prepare, job)) in enumerate(contenders.items(), 1):
            work, lengths = prepare(job)
            work()
            timings[name] = Timing([100], [seconds / 2 if job.precision == "bf16" else seconds])
            assert len(lengths) >= 2
        return timings

    monkeypatch.setattr(gpu_checks.stock_tools, "race", race_once_in_this_process)
    monkeypatch.setattr(gpu_checks.stock_tools, "ESSAYS", {"short": 2})
    monkeypatch.setattr(gpu_checks.stock_tools, "resolve_precision", lambda *_: "bf16")
    monkeypatch.setitem(gpu_checks.stock_tools.contenders.MATRIX_SIZES, "cpu", 8)
    encoder = make_encoder(tmp_path / "bert", "bert", 5)
    gpu_checks.main(
        f"--pack packed --data_file {SAMPLE} --small_encoder {encoder} --model_name_or_path {encoder}".split()
    )
    shutil.rmtree(encoder)
    flags = "--folder packed --prompts 1 --epochs 1 --num_threads 1"
    with pytest.raises(InputError, match="There is no GPU"):
        gpu_checks.main(flags.split())
    gpu_checks.main([*flags.split(), "--use_cpu"])
    rows = table_rows(capsys.readouterr().out)
    for results in map(results_of, Path("runs").glob("*/prompt-1/fold-0")):
        assert rows.pop(f"{results['settings']['recipe']}, prompt 1")[0] == f"{results['test_qwk']:.4f}"
    assert len(list(Path("runs").glob("*/prompt-1"))) == 3
    assert rows["Trainer, padded to 512, fp32"][:3] == ["50", "2.00 (2.00 to 2.00)", "4.00 (4.00 to 4.00)"]
    assert "sentence-transformers, bf16" in rows

    monkeypatch.setattr(gpu_checks.stock_tools, "race", None)
    gpu_checks.main([*flags.split(), "--use_cpu"])
    assert table_rows(capsys.readouterr().out).items() >= rows.items()


def test_the_gpu_checks_stop_when_their_time_is_up():
    with pytest.raises(KeyboardInterrupt), gpu_checks.stopping_after(minutes=0.001):
        time.sleep(5)


def test_the_published_means_are_those_of_their_rows():
    rows = {**published.TABLE_3, **published.TABLE_5, **published.TABLE_7, **published.TABLE_8}
    wrong = [key for key, (*values, mean) in rows.items() if abs(np.mean(values) - mean) > 0.0011]
    assert wrong == [("double", "ahs-cls-wlcc"), "hisk+boswe", "adapters", "ahs-cls-wlcc"]  # so printed in the paper


def test_a_frozen_table_fills_the_cells_that_have_an_equivalent(study):
    printed = study(paper_tables, f"4 --recipe frozen --data_file {SAMPLE}")
    qwk = results_of(folder_of("lhs-max, lstm head"))["test_qwk"]
    assert "frozen recipe" in printed
    assert re.search(rf"lstm +\| sgd 0.03 \|.*\| - \(0.8183\) +\|.*\| {qwk:.4f} \(0.8349\) +\| \S+ \(0.8446\)", printed)


def test_a_table_runs_the_paper_recipe_in_each_cell(study):
    printed = study(paper_tables, f"7 --recipe paper --prompts 1 --max_steps 1 --data_file {SAMPLE}")
    runs = {run["settings"]["pooling"]: run for run in map(results_of, Path("runs").glob("*/prompt-1/fold-0"))}
    assert len(runs) == 9
    for (head, pooling), (theirs, *_) in published.TABLE_7.items():
        settings = runs[pooling]["settings"]
        assert [settings[x] for x in ("recipe", "head", "optim", "learning_rate")] == ["paper", head, "sgd", 0.03]
        assert re.search(rf"{pooling} +\| {runs[pooling]['test_qwk']:.4f} \({theirs:.4f}\)", printed)
    flags = paper_tables.cells_of(paper_tables.TABLES["3"])["lstm", "adamw 5e-5"][7].flags
    assert " ".join(flags[2:]) == "--head lstm --pooling lhs-cls --prompt 8 --optim adamw --learning_rate 5e-5"


def test_the_validity_benchmark_flags_doubled_essays(small_encoder, capsys):
    rows = [
        {"prompt": "ab"[i % 2], "essay": row["essay"], "score": row["domain1_score"]}
        for i, row in enumerate(sample_rows())
    ]
    write_rows("marks.csv", rows)
    flags = [
        "--data_file",
        "marks.csv",
        "--prompt",
        "all",
        "--fold",
        "0",
        "--scored",
        "2",
        "--prompts",
        "a",
        "--num_threads",
        "1",
    ]
    validity.main(["--model_name_or_path", str(small_encoder), *flags])
    rows = table_rows(capsys.readouterr().out)
    assert rows["Doubled"] == ["0.0%", "0.0%", "100.0%", "100.0%"]
    assert rows["A non-answer gets the lowest mark"] == ["100.0%", "100.0%"]


def test_the_ways_to_attend_that_are_timed_do_the_same_sums():
    states = np.random.default_rng(0).standard_normal((9, 4), np.float32)
    heads = [torch.from_numpy(states[:, [head]]) for head in range(4)]  # one wide, so that no score is scaled
    expected = torch.cat([(head @ head.T).softmax(1) @ head for head in heads], 1)
    for name, work in attention.ways_to_attend(states, 4).items():
        found = work()[0][..., 0].T if "torch" in name else work()[0][0]
        np.testing.assert_allclose(found, expected, atol=1e-5 if "fp32" in name else 0.1)


def test_each_int8_is_read_by_the_head_that_was_fitted_in_fp32(study, monkeypatch):
    def constant(job):
        return lambda texts, at_once: [[0.0] * AutoConfig.from_pretrained(job.source).hidden_size] * len(texts)

    monkeypatch.setattr(rounding, "back_ends", lambda *_: {("peer", "int8"): constant})
    study(rounding, f"--data_file {SAMPLE} --fold 0")
    exact, ours, peer = (predictions_of(folder_of(label)) for label in ("fp32", "ours, int8", "peer, int8"))
    assert ours != exact and np.corrcoef([*ours.values()], [*exact.values()])[0, 1] > 0.95
    assert len(set(peer.values())) == 1


def test_the_adapted_encoder_is_tuned_and_then_frozen(study):
    study(adapter, f"{SAMPLE} adapted --count 8 --data_file {SAMPLE} --fold 0 {FP32}")
    plain, adapted = (predictions_of(folder_of(label)) for label in (record.FROZEN, "adapted"))
    assert adapted != plain and adapted == pytest.approx(plain, abs=1)
