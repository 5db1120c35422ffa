from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from helpers import BEST, FP32, FROZEN, TUNED, mixed_texts, predictions_of, read_rows, results_of, scorer, write_rows
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.preprocessing import StandardScaler

from essay_scoring import EssayScorer
from essay_scoring.features import runtime
from essay_scoring.features.encoders import load_scorer, load_tokenizer
from essay_scoring.features.extractor import Extractor
from essay_scoring.reading.head_inputs import CountFeatures
from essay_scoring.training import kernel_choice
from essay_scoring.training.calibration import fit_line
from essay_scoring.training.kernel_choice import COUNT_KERNELS, choose_kernels
from essay_scoring.training.ridge import fit as fitting
from essay_scoring.training.ridge.exact import PENALTIES


def test_the_saved_head_and_calibration_agree_with_scikit_learn(run, own_split):
    run(FROZEN, FP32, own_split, "--no_use_counts --no_damaged_copies --output_dir out")
    model, tokenizer = load_scorer("out"), load_tokenizer("out")
    train, test = (
        Extractor(model, "fp32", cached=True)
        .pooled(model.encode([row["essay"] for row in read_rows(name)], tokenizer))
        .double()
        for name in ("train.csv", "test.csv")
    )
    scores = np.array([float(row["score"]) for row in read_rows("train.csv")])
    scaler, ridge = StandardScaler().fit(train), Ridge(results_of("out")["ridge_penalty"] * train.shape[1])
    held_out = cross_val_predict(ridge, scaler.transform(train), scores, cv=LeaveOneOut())
    raw = ridge.fit(scaler.transform(train), scores).predict(scaler.transform(test))
    expected = np.clip((raw - held_out.mean()) / held_out.std() * scores.std() + scores.mean(), 2, 12)
    reported = [float(row["continuous_score"]) for row in read_rows("out/test_predictions.csv")]
    assert reported == pytest.approx(expected, abs=1e-3)


def test_the_tuned_head_agrees_with_a_search_by_scikit_learn(run, own_split):
    for name in ("train.csv", "validation.csv", "test.csv"):  # the counts must matter
        write_rows(name, [row | {"score": min(len(row["essay"]) // 90 + 2, 12)} for row in read_rows(name)])
    run(FROZEN, FP32, TUNED, own_split, "--no_calibrate --no_damaged_copies --output_dir out")
    model, tokenizer = load_scorer("out"), load_tokenizer("out")
    rows = [row for name in ("train.csv", "validation.csv", "test.csv") for row in read_rows(name)]
    essays, scores = model.encode([row["essay"] for row in rows], tokenizer), [float(row["score"]) for row in rows[:83]]
    pooled, counts = (
        StandardScaler().fit(x[:83].double()).transform(x.double()) / x.shape[1] ** 0.5
        for x in (Extractor(model, "fp32", cached=True).pooled(essays), model.counts(essays))
    )
    mapping, fits = CountFeatures(), []
    for reach, weight in COUNT_KERNELS:
        angles = counts @ mapping.frequencies.numpy() / reach
        features = np.c_[pooled, np.c_[np.cos(angles), np.sin(angles)] * (weight / 1024) ** 0.5]
        fits.append((RidgeCV(PENALTIES).fit(features[:83], scores), features))
    ridge, features = best = max(fits, key=lambda pair: pair[0].best_score_)
    assert best is not fits[0]
    held_out = cross_val_predict(Ridge(ridge.alpha_), features[:83], scores, cv=LeaveOneOut())
    for part, expected in (("test", ridge.predict(features[83:])), ("validation", held_out[65:])):
        reported = [float(row["continuous_score"]) for row in read_rows(f"out/{part}_predictions.csv")]
        assert reported == pytest.approx(expected.clip(min(scores), max(scores)), abs=1e-3)


@pytest.mark.parametrize("bends", [False, True])
def test_the_kernel_head_is_an_rbf_kernel_on_the_main_axes_where_that_helps(small_encoder, bends):
    model = scorer(small_encoder, "lhs-cls", head="ridge", kernel_head=True)[0]
    torch.manual_seed(0)
    hidden, width = torch.randn(200, 2), model.pooling.layer_pooler.width
    pooled = hidden @ torch.randn(2, width) + 0.1 * torch.randn(200, width)
    model.standardizer.fit(pooled)
    labels = hidden[:, 0].square() if bends else pooled[:, 0] - pooled[:, 1]
    choose_kernels(model, pooled, torch.empty(200, 0), labels.tolist(), False)
    mapping, features = model.axis_features, model.head_inputs(pooled, None)[:, width:]
    assert bool(mapping.gain) == bends
    places = PCA(int(mapping.axes.any(0).sum())).fit_transform(StandardScaler().fit_transform(pooled))
    expected = float(mapping.gain) ** 2 * rbf_kernel(places, gamma=1 / 4 / places.var(0).sum())
    assert np.abs((features @ features.T).numpy() - expected).max() <= 0.1 * float(mapping.gain) ** 2


def test_a_kernel_head_and_its_traits_are_saved_as_they_were_measured(run, own_split, monkeypatch):
    """The second run takes the way for very many essays. Its sample is all of them, so it must match the first."""
    monkeypatch.setattr(kernel_choice, "AXIS_KERNELS", [(8, 2)])
    for name in ("train.csv", "validation.csv", "test.csv"):
        write_rows(name, [row | {"ideas": int(row["score"]) // 3} for row in read_rows(name)])
    run(FROZEN, FP32, BEST, own_split, "--trait_columns ideas --output_dir exact")
    monkeypatch.setattr(fitting, "LARGEST_EXACT", 50)
    run(FROZEN, FP32, BEST, own_split, "--trait_columns ideas --head_only --output_dir out")
    scores = EssayScorer.load("out").score([row["essay"] for row in read_rows("test.csv")])
    for score, row in zip(scores, read_rows("exact/test_predictions.csv"), strict=True):
        assert score["continuous_score"] == pytest.approx(float(row["continuous_score"]), abs=5e-3)
        assert score["predicted_ideas"] == float(row["predicted_ideas"])


def test_a_model_trained_in_bf16_is_measured_as_it_will_score(run, own_split, monkeypatch):
    monkeypatch.setattr(runtime, "has_fast_bf16", lambda device: True)
    run(FROZEN, own_split, "--output_dir auto")
    run(FROZEN, FP32, own_split, "--output_dir exact")
    results, reported = results_of("auto"), predictions_of("auto")
    assert (results["settings"]["precision"], results["scoring_precision"]) == ("bf16", "fp32")
    scores = load_scorer("auto").score([row["essay"] for row in read_rows("test.csv")], load_tokenizer("auto"))
    assert [score["continuous_score"] for score in scores] == pytest.approx(list(reported.values()), abs=1e-3)
    # The tiny random encoder magnifies rounding, so this allows half a step of the ten on the scale.
    assert reported == pytest.approx(predictions_of("exact"), abs=0.5) and reported != predictions_of("exact")


def test_calibration_by_hand():
    assert fit_line([0.4, 0.5, 0.6], [0.0, 0.25, 0.5]) == pytest.approx((2.5, -1))
    assert fit_line([0.5, 0.5, 0.5], [0, 0.5, 1]) is fit_line([0.6, 0.5, 0.4], [0, 0.5, 1]) is None


def test_count_features_approximate_an_rbf_kernel(small_encoder):
    features = scorer(small_encoder, "lhs-cls", use_counts=True)[0].count_features
    counts = torch.randn(20, 14) * 7 + torch.randn(20, 1) * 10
    features.standardizer.fit(counts)
    expected = rbf_kernel(StandardScaler().fit_transform(counts), gamma=1 / 14)
    assert np.abs((features(counts) @ features(counts).T).numpy() - expected).max() < 0.1


@pytest.mark.parametrize("token", ["att", "conv"])
def test_frozen_refuses_learnt_poolers(run, token):
    run(FROZEN, f"--pooling lhs-{token}", error="has weights to learn")


@pytest.fixture
def encoded_windows(tmp_path, monkeypatch):
    """Pool through an empty cache, check the vectors against the model's own, and count the windows encoded."""
    monkeypatch.setenv("ESSAY_SCORING_CACHE", str(tmp_path / "cache"))

    @torch.no_grad()
    def count(model, tokenizer, texts=None, precision="fp32"):
        essays, seen = model.encode(texts or mixed_texts(), tokenizer), []
        hook = model.encoder.register_forward_hook(lambda _, __, output: seen.append(len(output[0])))
        pooled = Extractor(model, precision, cached=True).pooled(essays)
        hook.remove()
        if precision == "fp32":
            inputs = model.collate(essays)
            mask = inputs["attention_mask"].bool()
            direct = model.pooling(model.layer_states(inputs["input_ids"], mask, "fp32"), mask)
            torch.testing.assert_close(pooled, direct, atol=1e-4, rtol=1e-4)
        return sum(seen)

    return count


def test_poolings_share_the_cache(encoder, encoded_windows):
    assert encoded_windows(*scorer(encoder, "gf3-cc")) > 0
    assert encoded_windows(*scorer(encoder, "ahs-mm-cc")) > 0  # deeper than what is stored
    for pooling in ("lhs-cls", "3lhs-max", "gf6-mm-cc", "gl4-mean-mean-hs", "gf8-wl", "ahs-max-wlcc"):
        assert encoded_windows(*scorer(encoder, pooling)) == 0


def test_any_change_misses_the_cache(encoder, encoded_windows):
    model, tokenizer = scorer(encoder)
    windows = encoded_windows(model, tokenizer)
    assert encoded_windows(model, tokenizer, [*mixed_texts(), "good!"]) == 1
    assert encoded_windows(model, tokenizer, precision="bf16") == windows
    assert encoded_windows(*scorer(encoder, whole_essay=False)) > 0
    assert encoded_windows(model, tokenizer, ["a/b"]) == 1
    assert encoded_windows(*scorer(encoder, clean_text=True), ["a/b"]) == 1
    for weights in (model.encoder.encoder.layer[11].output.dense.weight, model.get_input_embeddings().weight):
        weights.data[0, 0] += 1
        assert encoded_windows(model, tokenizer) == windows


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-8], lambda b: b[:-1] + bytes([b[-1] ^ 1])])
def test_a_damaged_entry_is_recomputed(small_encoder, encoded_windows, tmp_path, damage):
    model, tokenizer = scorer(small_encoder, "ahs-mm-cc")
    encoded_windows(model, tokenizer, ["good"])
    (entry,) = (path for path in (tmp_path / "cache").rglob("*") if path.is_file())
    entry.write_bytes(damage(entry.read_bytes()))
    assert [encoded_windows(model, tokenizer, ["good"]) for _ in range(2)] == [1, 0]


def test_parallel_passes_leave_a_whole_cache(small_encoder, encoded_windows):
    models = [scorer(small_encoder, "ahs-mm-cc") for _ in range(3)]
    essays = models[0][0].encode(mixed_texts(), models[0][1])
    with ThreadPoolExecutor(3) as pool:
        pooled = list(pool.map(lambda pair: Extractor(pair[0], "fp32", cached=True).pooled(essays), models))
    torch.testing.assert_close(pooled[0], pooled[2])
    assert encoded_windows(*models[0]) == 0
