"""The `finetune` recipe."""

import copy
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import FINETUNE, FP32, FROZEN, TUNED, predictions_of, read_rows, results_of, sample_rows, scorer
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from essay_scoring import EssayScorer, Recipe
from essay_scoring.features import entries
from essay_scoring.features.encoders import load_scorer
from essay_scoring.features.extractor import Extractor
from essay_scoring.reading.head_inputs import Standardizer
from essay_scoring.training import forecast, schedule, tuning
from essay_scoring.training.arguments import training_arguments
from essay_scoring.training.callbacks import best_position
from essay_scoring.training.examples import Examples
from essay_scoring.training.frozen import fit_head
from essay_scoring.training.trainer import EssayTrainer, RandomBatches
from modeling_aes import BertForEssayScoring


def examples(model, tokenizer, rows):
    scores = [float(row["domain1_score"]) for row in rows]
    return Examples(model.encode([row["essay"] for row in rows], tokenizer), scores, [(s - 2) / 10 for s in scores])


def keeping(monkeypatch, name):
    position = ["frozen start", "tuned", "half way"].index(name)
    monkeypatch.setattr(tuning, "best_position", lambda x, args: best_position(x, args) if "step" in x[0] else position)


@pytest.fixture
def tokens_read(monkeypatch, tmp_path):
    """Counts the tokens that go through the encoder. The cache starts empty, and the forecast is a second a token."""
    counts, layer_states = Counter(), BertForEssayScoring.layer_states

    def counting(model, input_ids, mask, *args):
        counts["training" if model.training else "scoring"] += int(mask.sum())
        return layer_states(model, input_ids, mask, *args)

    monkeypatch.setattr(BertForEssayScoring, "layer_states", counting)
    monkeypatch.setattr(entries, "replaced_code_digest", lambda *_: entries.AS_SHIPPED)  # or nothing would be cached
    monkeypatch.setattr(forecast, "seconds_per_token", lambda *_: 1.0)
    monkeypatch.setenv("ESSAY_SCORING_CACHE", str(tmp_path / "empty cache"))
    return counts


def test_no_feature_is_divided_by_less_than_the_floor():
    features = torch.tensor([[-1.0, -2, -4, -1e-4, 0], [1, 2, 4, 1e-4, 0]])
    standardizer = Standardizer(5)
    standardizer.fit(features, floor=0.5)
    assert (standardizer.scale / 5**0.5).tolist() == pytest.approx([1, 2, 4, 0.5, 0.5])


def test_tuning_equals_a_plain_loop_on_standardised_marks(small_encoder, monkeypatch):
    """The encoder has dropout, which the plain loop never draws."""
    model, tokenizer = scorer(small_encoder, "ahs-mm-cc", "ridge")
    train = examples(model, tokenizer, sample_rows()[:32])
    reference = copy.deepcopy(model).eval()
    reference.standardizer.fit(reference.pooled(train.essays), floor=0.5)
    reference.encoder.embeddings.requires_grad_(False).LayerNorm.requires_grad_(True)
    torch.nn.init.zeros_(reference.head.weight)
    torch.nn.init.zeros_(reference.head.bias)
    mean, spread = np.mean(train.labels), np.std(train.labels)
    targets = torch.tensor((np.array(train.labels) - mean) / spread).float()
    groups = [{"params": reference.encoder.parameters()}, {"params": reference.head.parameters(), "lr": 1e-3}]
    optimizer = torch.optim.AdamW(groups, lr=1e-4, weight_decay=0)
    rates = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(step, (8 - step) / 7))  # one step warms up
    batches = RandomBatches(train, 16, 42)
    for epoch in range(4):
        batches.set_epoch(epoch)
        for batch in batches:
            outputs = (reference(**reference.collate([train.essays[i] for i in batch["indices"]])).logits - 2) / 10
            (outputs - targets[batch["indices"]]).square().mean().backward()
            optimizer.step()
            rates.step()
            optimizer.zero_grad()

    keeping(monkeypatch, "tuned")
    monkeypatch.setattr(schedule, "STEPS", 8)
    recipe = Recipe.finetune(use_cpu=True, precision="fp32", weight_decay=0, max_grad_norm=0)

    def metrics(prediction):
        return {"qwk": 0, "rmse": float(np.square(prediction.predictions - prediction.label_ids).mean())}

    with tuning.Tuning(model, recipe, training_arguments(recipe), train, train) as plan:
        given = {"optimizers": (plan.optimizer, None), "callbacks": plan.callbacks, "compute_metrics": metrics}
        trainer = EssayTrainer(model, plan.args, train_dataset=train, eval_dataset=train, **given)
        trainer.train()
        fit = plan.keep_best(trainer)
    assert fit.history["schedule"] == {"epochs": 4, "batch_size": 16, "learning_rate": 1e-4, "head_learning_rate": 1e-3}
    standardised = (np.array(model.predict(train.essays)) - mean) / spread
    assert standardised == pytest.approx(reference.predict(train.essays), abs=2e-5)
    assert standardised.std() > 2e-3


def test_half_way_is_the_mean_of_the_start_and_the_tuned_weights(run, monkeypatch, caplog, small_encoder):
    weights = {}
    for name in ("frozen start", "tuned", "half way"):
        keeping(monkeypatch, name)
        run(FINETUNE, FP32, "--learning_rate 1e-3 --output_dir", name.split()[0])
        results = results_of(name.split()[0])
        assert results["kept"] == name and (results["best_epoch"] == 0) == (name == "frozen start")
        assert results["eval_loss"] == pytest.approx(results["candidates"][name]["eval_loss"], rel=1e-4)
        weights[name] = load_file(f"{name.split()[0]}/model.safetensors")
    assert "Keeping the frozen start, since tuning did not beat it" in caplog.text
    for name in (x for x in weights["tuned"] if x.startswith(("encoder.encoder", "head"))):
        torch.testing.assert_close(
            weights["half way"][name], (weights["frozen start"][name] + weights["tuned"][name]) / 2
        )
    stock = load_file(small_encoder / "model.safetensors")
    assert all(torch.equal(x, stock[name]) for name, x in load_scorer("frozen").encoder.state_dict().items())
    changed = [name for name, x in load_scorer("tuned").encoder.state_dict().items() if not torch.equal(x, stock[name])]
    assert "encoder.layer.0.output.dense.weight" in changed and not any("_embeddings" in name for name in changed)


@pytest.mark.parametrize("flags", ["--damaged_copies", "--no_damaged_copies"])
def test_the_forecast_counts_every_pass_through_the_encoder(run, flags, monkeypatch, tokens_read):
    keeping(monkeypatch, "tuned")
    run(FINETUNE, FP32, flags, "--backend torch --num_train_epochs 1 --output_dir out")
    work = tokens_read["scoring"] + forecast.TRAINING_TO_SCORING_COST * tokens_read["training"]
    assert results_of("out")["forecast_seconds"]["total"] == pytest.approx(work, rel=0.08)


def test_a_frozen_start_that_is_kept_does_not_read_its_training_essays_again(run, monkeypatch, tokens_read):
    keeping(monkeypatch, "frozen start")
    run(FINETUNE, FP32, "--damaged_copies --backend torch --num_train_epochs 1 --output_dir out")
    # The other parts, the two other candidates' validations and the damaged copies come to 1.7 times those essays.
    assert tokens_read["scoring"] < 3.2 * tokens_read["training"]


@pytest.mark.parametrize(("metric", "best"), [("rmse", "lowest"), ("qwk", "highest")])
def test_the_log_gives_the_figures_that_chose_the_weights(run, metric, best, caplog):
    run(FINETUNE, FP32, f"--metric_for_best_model {metric} --output_dir out")
    figure = results_of("out")["candidates"]["frozen start"][f"eval_{metric}"]
    assert f"The {best} validation {metric} decides: frozen start {figure:.4f}, tuned" in caplog.text


@pytest.mark.parametrize("flags", ["--head lstm", "--head double --no_use_counts", "--pooling ahs-max-wl", ""])
def test_finetune_saves_its_best_candidate(run, flags, caplog):
    run(FINETUNE, FP32, flags, "--output_dir out --learning_rate 1e-3")
    assert caplog.text.index("On this machine, expect") < caplog.text.index("Epoch 1")
    results = results_of("out")
    assert [point["epoch"] for point in results["learning_curve"]] == [0, 1, 2]
    assert results["learning_curve"][0]["eval_qwk"] > 0.3
    assert ("half way" in results["candidates"]) == ("--head" not in flags)
    errors = [point["eval_rmse"] for point in [*results["learning_curve"], *results["candidates"].values()]]
    assert results["eval_rmse"] == pytest.approx(min(errors))


def test_a_tuned_scorer_is_calibrated_on_essays_that_it_was_not_trained_on(run, monkeypatch):
    keeping(monkeypatch, "tuned")
    run(FINETUNE, FP32, "--learning_rate 1e-3 --output_dir out")
    rows = read_rows("out/validation_predictions.csv")
    human, ours = (np.array([float(row[name]) for row in rows]) for name in ("human_score", "continuous_score"))
    assert (ours.mean(), ours.std()) == pytest.approx((human.mean(), human.std()), abs=0.1)
    assert load_scorer("out").config.interval_radius == pytest.approx(np.sort(abs(ours - human))[18], abs=1e-4)


@pytest.mark.parametrize(
    ("tokens", "device", "changes", "expected"),
    [
        (120_000, "cpu", {}, (4, 16, 5e-5, 1e-3)),
        (300_000, "cpu", {}, (2, 8, 3.5e-5, 2**0.5 * 1e-3)),
        (9_000_000, "cpu", {}, (1, 4, 2.5e-5, 2e-3)),
        (9_000_000, "cuda", {}, (4, 16, 5e-5, 1e-3)),
        (9_000_000, "cpu", {"num_train_epochs": 10}, (10, 16, 5e-5, 1e-3)),
        (9_000_000, "cpu", {"per_device_train_batch_size": 32, "learning_rate": 1e-5}, (1, 32, 1e-5, 2e-3)),
        (9_000_000, "cpu", {"max_steps": 32}, (0.5, 16, 5e-5, 1e-3)),
        (120_000, "cpu", {"lora_rank": 4}, (4, 16, 2e-4, 1e-3)),
        (120_000, "cpu", {"optim": "sgd"}, (4, 16, 0.03, None)),
    ],
)
def test_the_plan_for_an_encoder_of_bert_s_size(tokens, device, changes, expected):
    encoder = torch.nn.Sequential(
        torch.nn.Linear(85_000, 1000, device="meta"), torch.nn.Embedding(9, 10**7, device="meta")
    )
    encoder.config = SimpleNamespace(hidden_size=768)
    model = SimpleNamespace(encoder=encoder, pooling=SimpleNamespace(layers=[1, 12]))
    train = Examples([SimpleNamespace(tokens=tokens / 1024)] * 1024, [], [])
    recipe = Recipe.finetune(use_cpu=True, **changes)
    given = training_arguments(recipe)
    args = SimpleNamespace(**{**vars(given), "device": torch.device(device), "world_size": 1})
    assert tuple(vars(schedule.plan(recipe, args, model, train)).values()) == pytest.approx(expected)


def test_best_is_the_frozen_recipe_with_two_options(run, own_split):
    run(FROZEN, TUNED, FP32, own_split, "--output_dir frozen")
    run("--recipe best", FP32, own_split, "--output_dir best")
    assert "kept" not in results_of("best")
    assert predictions_of("best") == pytest.approx(predictions_of("frozen"), abs=1e-4)


def test_the_tuned_model_s_own_figures_stand_beside_those_of_what_was_kept(run, monkeypatch, caplog):
    keeping(monkeypatch, "frozen start")
    for rate in ("1e-6", "1e-3"):
        table = run(FINETUNE, FP32, f"--learning_rate {rate} --report_to tensorboard --output_dir {rate}")
    run(FINETUNE, FP32, "--learning_rate 1e-3 --no_frozen_start --output_dir tuned")
    slow, quick, tuned = map(results_of, ("1e-6", "1e-3", "tuned"))
    assert slow["test_rmse"] == quick["test_rmse"] and slow["tuned"]["eval_rmse"] != quick["tuned"]["eval_rmse"]
    assert tuned["kept"] == "tuned" and tuned["test_rmse"] != quick["test_rmse"]
    assert quick["tuned"] == pytest.approx({name: tuned[name] for name in quick["tuned"]}, abs=1e-4)
    qwk = f"{tuned['test_qwk']:.4f}"
    assert f"Test, of the tuned model, which was not kept: qwk {qwk}" in caplog.text
    assert qwk in next(line for line in table.splitlines() if "the tuned model" in line)
    logs = EventAccumulator("1e-3/tensorboard").Reload()
    assert logs.Scalars("test/tuned_rmse")[0].value == pytest.approx(tuned["test_rmse"], abs=1e-4)
    assert predictions_of("1e-3") == pytest.approx(scores_of("1e-3"), abs=1e-4)  # the kept weights were put back


def scores_of(folder):
    texts, keys = {row["essay_id"]: row["essay"] for row in sample_rows()}, predictions_of(folder)
    return {key: EssayScorer.load(folder).score(texts[key])["continuous_score"] for key in keys}


def test_a_frozen_head_ignores_a_feature_that_is_only_rounding_error(small_encoder, monkeypatch):
    model, tokenizer = scorer(small_encoder, "lhs-mean", "ridge")
    train = examples(model, tokenizer, sample_rows()[:40])
    pooled = model.pooled(train.essays)
    pooled[:, 0] = 5e-5 * torch.tensor([1.0, -1.0] * 20)
    monkeypatch.setattr(Extractor, "pooled", lambda *_: pooled.clone())
    fit_head(Extractor(model, "fp32"), train, train)
    spreads = model.standardizer(pooled).std(0)
    assert spreads[0] < 0.1 * spreads[1:].min()


def test_a_tuned_head_is_taught_damage_on_its_own_scale(run, monkeypatch):
    keeping(monkeypatch, "tuned")
    run(FINETUNE, FP32, "--damaged_copies --learning_rate 1e-3 --output_dir out")
    results = results_of("out")
    (misspelt,) = (check for check in results["damage_checks"] if check["damage"] == "misspelt")
    assert misspelt["passed"] >= misspelt["copies"] - 1
    assert results["eval_rmse"] < 1.5 * results["candidates"]["tuned"]["eval_rmse"]  # twice, on the marks' scale
