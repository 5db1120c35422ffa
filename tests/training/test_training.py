import copy
import json
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import pytest
import torch
from helpers import (
    BEST,
    FINETUNE,
    FP32,
    FROZEN,
    PAPER,
    SCRIPT,
    close_to,
    make_encoder,
    predictions_of,
    read_rows,
    results_of,
    sample_rows,
    scorer,
    write_rows,
)
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from transformers.integrations import integration_utils

from essay_scoring.cli.arguments import parse_command
from essay_scoring.features.encoders import load_scorer, load_tokenizer
from essay_scoring.reading import batching
from essay_scoring.reading.measures import clean
from essay_scoring.training import callbacks
from essay_scoring.training.arguments import training_arguments
from essay_scoring.training.examples import Examples
from essay_scoring.training.lora import adapters
from essay_scoring.training.trainer import EssayTrainer, RandomBatches
from essay_scoring.training.tuning import Tuning

EVERY_RECIPE = pytest.mark.parametrize("recipe", [PAPER, FINETUNE, FROZEN], ids=["paper", "finetune", "frozen"])


@pytest.fixture(scope="module")
def no_dropout(tmp_path_factory):
    return make_encoder(tmp_path_factory.mktemp("exact"), "bert", 5, dropout=0.0)


def weights_of(folder):
    return load_file(Path(folder) / "model.safetensors")


@contextmanager
def prepared(encoder, flags, qwks=(), **more):
    """A tuning and its trainer on 40 essays, whose validations give the QWKs listed, in turn."""
    recipe = parse_command(f"--recipe paper --use_cpu {FP32} {flags}".split()).recipe
    model, tokenizer = scorer(encoder, head_dropout=0.0, whole_essay=False, loss=recipe.loss_name)
    rows = sample_rows()[:40]
    scores = [float(row["domain1_score"]) for row in rows]
    train = Examples(model.encode([row["essay"] for row in rows], tokenizer), scores, [(s - 2) / 10 for s in scores])
    qwks = iter(qwks)
    with Tuning(model, recipe, training_arguments(recipe), train, train) as tuning:
        yield (
            tuning,
            EssayTrainer(
                model,
                tuning.args,
                train_dataset=train,
                eval_dataset=train,
                compute_metrics=lambda prediction: {"qwk": (qwk := next(qwks)), "rmse": 1 - qwk},
                optimizers=(tuning.optimizer, None),
                callbacks=tuning.callbacks,
                **more,
            ),
        )


def make_trainer(encoder, flags, **more):
    with prepared(encoder, flags, **more) as (_, trainer):
        return trainer


def unit_outputs(model, essays):
    return (model(**model.collate(essays)).logits - 2) / 10


def plain_training(model, batches, optimizer, epochs, total_epochs, clip=1.0):
    """The paper's recipe with no Trainer and no micro-batches."""
    data = batches.dataset
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, total_epochs * len(batches))
    for epoch in range(epochs):
        batches.set_epoch(epoch)
        for batch in batches:
            outputs = unit_outputs(model, [data.essays[i] for i in batch["indices"]])
            ((outputs - torch.tensor([data.labels[i] for i in batch["indices"]])) ** 2).mean().backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), clip)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()


@pytest.mark.parametrize(
    ("flags", "clip"),
    [("", 1.0), ("--per_device_train_batch_size 8 --gradient_accumulation_steps 4 --max_grad_norm 0.05", 0.05)],
)
def test_the_paper_recipe_equals_a_plain_loop_and_keeps_the_best_epoch(no_dropout, monkeypatch, flags, clip):
    with prepared(no_dropout, f"--num_train_epochs 4 {flags}", qwks=[0.1, 0.6, 0.6, 0.3]) as (tuning, trainer):
        reference = copy.deepcopy(trainer.scorer)
        with monkeypatch.context() as patch:
            patch.setattr(batching, "CPU_TOKEN_BUDGET", 200)
            trainer.train()
        fit = tuning.keep_best(trainer)
    optimizer = torch.optim.SGD(reference.parameters(), lr=0.03, momentum=0.9)
    plain_training(reference, RandomBatches(trainer.batches.dataset, 32, 42), optimizer, 2, 4, clip)

    assert fit.history["best_epoch"] == 2
    torch.testing.assert_close(trainer.scorer.state_dict(), reference.state_dict(), atol=1e-6, rtol=1e-5)
    assert fit.validation_outputs == pytest.approx(reference.predict(trainer.eval_dataset.essays), abs=1e-5)


def test_micro_batches_give_the_gradient_of_the_whole_batch(no_dropout, monkeypatch):
    trainer = make_trainer(no_dropout, "")
    model, data = trainer.scorer, trainer.batches.dataset
    whole = model(**model.collate(data.essays[:32]), labels=data.scores[:32]).loss
    expected = torch.autograd.grad(whole, list(model.parameters()))

    monkeypatch.setattr(batching, "CPU_TOKEN_BUDGET", 200)
    sizes = []
    model.encoder.register_forward_hook(lambda _, __, output: sizes.append(output.hidden_states[0].shape[:2].numel()))
    torch.testing.assert_close(trainer.training_step(model, {"indices": list(range(32))}), whole)
    torch.testing.assert_close([weights.grad for weights in model.parameters()], list(expected))
    assert len(sizes) > 5 and max(sizes) <= 200


@pytest.mark.parametrize(("step", "weight"), [(0, 1e-6), (2, 0.5), (5, 1 - 1e-6)])
def test_micro_batches_give_the_ranking_loss_of_the_whole_batch(no_dropout, monkeypatch, step, weight):
    trainer = make_trainer(no_dropout, "--ranking_loss")
    trainer.state.global_step, trainer.state.max_steps = step, 8  # four epochs of two steps
    model, data = trainer.scorer, trainer.batches.dataset
    outputs, labels = unit_outputs(model, data.essays[:32]), torch.tensor(data.labels[:32])
    ranking = -(labels.exp() / labels.exp().sum() * (outputs.exp() / outputs.exp().sum()).log()).sum()
    whole = weight * ((outputs - labels) ** 2).mean() + (1 - weight) * ranking
    expected = torch.autograd.grad(whole, list(model.parameters()))

    monkeypatch.setattr(batching, "CPU_TOKEN_BUDGET", 200)
    torch.testing.assert_close(trainer.training_step(model, {"indices": list(range(32))}), whole)
    torch.testing.assert_close([x.grad for x in model.parameters()], list(expected), atol=1e-7, rtol=1e-3)


@pytest.mark.parametrize(
    ("loss", "passes"),
    [
        (lambda logits, marks, count: (logits - marks).abs().sum() / count, 1),
        (lambda logits, marks, count: (logits - marks).abs().mean(), 1),
        (lambda logits, marks, count: (logits - marks).abs().sum(), 2),
        (lambda logits, marks, count: (logits - marks).var(), 2),
    ],
)
def test_compute_loss_func_gets_the_gradient_of_the_whole_batch(no_dropout, monkeypatch, loss, passes):
    def compute(outputs, labels, num_items_in_batch):
        return loss(outputs.logits, labels, num_items_in_batch)

    trainer, read = make_trainer(no_dropout, "", compute_loss_func=compute), []
    model, data = trainer.scorer, trainer.batches.dataset
    whole = loss(model(**model.collate(data.essays[:32])).logits, torch.tensor(data.scores[:32]), 32)
    expected = torch.autograd.grad(whole, list(model.parameters()))

    monkeypatch.setattr(batching, "CPU_TOKEN_BUDGET", 200)
    model.register_forward_hook(lambda _, __, output: read.extend(output.logits))
    torch.testing.assert_close(trainer.training_step(model, {"indices": list(range(32))}), whole)
    torch.testing.assert_close([x.grad for x in model.parameters()], list(expected), atol=1e-4, rtol=1e-3)
    assert len(read) == 32 * passes


def test_both_passes_of_the_ranking_loss_draw_the_same_dropout(encoder):
    trainer, seen = make_trainer(encoder, "--ranking_loss"), []
    trainer.state.max_steps = 8  # the first of four epochs is nearly all ranking
    trainer.scorer.register_forward_hook(lambda _, __, output: seen.extend(output.logits.tolist()))
    for _ in range(2):
        trainer.training_step(trainer.scorer, {"indices": list(range(40))})
    assert seen[:40] == pytest.approx(seen[40:80], abs=1e-5) != seen[80:120]


def test_the_ranking_loss_asks_for_attention_dropout_only_with_gradients(encoder, monkeypatch):
    """Apple's MPS refuses it without them. A GPU's passes are not packed, so neither are these."""
    attention, calls = torch.nn.functional.scaled_dot_product_attention, []
    trainer = make_trainer(encoder, "--ranking_loss")
    trainer.state.max_steps = 8

    def watched(query, *args, **kwargs):
        calls.append((kwargs["dropout_p"], query.requires_grad))
        return attention(query, *args, **kwargs)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", watched)
    monkeypatch.setattr("essay_scoring.training.trainer.can_pack", lambda _: False)
    trainer.training_step(trainer.scorer, {"indices": list(range(8))})
    assert set(calls) == {(0.1, True)}


def test_lora_saves_a_plain_encoder_with_updates_of_its_rank(run, small_encoder):
    run(PAPER, FP32, "--lora_rank 2 --learning_rate 1 --output_dir out")
    before, after = load_file(small_encoder / "model.safetensors"), load_scorer("out").encoder.state_dict()
    assert not any("lora" in name for name in weights_of("out"))
    for name, weights in after.items():
        if weights.ndim == 2 and not name.startswith("embeddings"):
            spectrum = torch.linalg.svdvals(weights - before[name])
            assert spectrum[0] > 1e-5 and spectrum[2] < 1e-6
        else:
            assert torch.equal(weights, before[name])
    results = results_of("out")  # the curve was measured before the merge
    run("--do_eval --output_dir merged", model="out")
    best = max(results["learning_curve"], key=lambda point: point["eval_qwk"])
    assert results_of("merged")["eval_loss"] == pytest.approx(best["eval_loss"], abs=1e-6)


@pytest.mark.parametrize(
    ("flags", "optimizer", "rate", "decay", "rate_after_a_quarter"),
    [
        ("--optim sgd --lr_scheduler_type constant", torch.optim.SGD, 0.03, 0, 1),
        ("--optim adam --lr_scheduler_type cosine", torch.optim.Adam, 2e-5, 0, (1 + 0.5**0.5) / 2),
        ("--optim adamw", torch.optim.AdamW, 2e-5, 0.01, 0.75),
        (
            '--optim adamw_torch --learning_rate 0.1 --lr_scheduler_type polynomial --lr_scheduler_kwargs {"power":2}',
            *(torch.optim.AdamW, 0.1, 0.01, 0.75**2),
        ),
    ],
)
def test_optimisers_and_schedules(no_dropout, flags, optimizer, rate, decay, rate_after_a_quarter):
    trainer = make_trainer(no_dropout, flags)
    trainer.create_optimizer_and_scheduler(num_training_steps=4)
    group = trainer.optimizer.param_groups[0]
    assert (type(trainer.optimizer), group["lr"], group["weight_decay"]) == (optimizer, pytest.approx(rate), decay)
    trainer.optimizer.step()
    trainer.lr_scheduler.step()
    assert group["lr"] == pytest.approx(rate * rate_after_a_quarter, rel=1e-4)


def test_batches_are_random_not_grouped_by_length():
    batches = RandomBatches(range(1000), 32, seed=0)  # as if the essays were in order of length
    first = [batch["indices"] for batch in batches]
    assert sorted(i for batch in first for i in batch) == list(range(1000))
    assert all(max(batch) - min(batch) > 500 for batch in first)
    batches.set_epoch(1)
    assert next(iter(batches))["indices"] != first[0]


def test_training_stops_when_its_patience_runs_out(no_dropout):
    with prepared(no_dropout, "--early_stopping_patience 2", qwks=[0.5, 0.7, 0.6, 0.7, 0.9]) as (tuning, trainer):
        trainer.train()
        history = tuning.keep_best(trainer).history
    assert (history["best_epoch"], [point["epoch"] for point in history["learning_curve"]]) == (2, [1, 2, 3, 4])


@pytest.mark.parametrize(
    "recipe",
    [PAPER, FINETUNE, FROZEN, f"{PAPER} --ranking_loss", f"{FINETUNE} --lora_rank 2", f"{FROZEN} {BEST}"],
)
def test_test_labels_move_nothing_and_a_reloaded_model_agrees(run, own_split, recipe):
    run(recipe, own_split, "--output_dir true")
    tested = read_rows("test.csv")
    write_rows("test.csv", [{**row, "score": 30 - int(row["score"]) * 1.5} for row in tested])
    run(recipe, own_split, "--output_dir false")
    assert predictions_of("true") == close_to(predictions_of("false"))
    assert results_of("true")["test_rmse"] < results_of("false")["test_rmse"]

    scores = load_scorer("true").score([row["essay"] for row in tested], load_tokenizer("true"))
    for score, row in zip(scores, read_rows("true/test_predictions.csv"), strict=True):
        assert score["continuous_score"] == pytest.approx(float(row["continuous_score"]), abs=1e-4)
        assert str(score["predicted_score"]) == row["predicted_score"]


def test_the_paper_recipe_reports_truncation_and_collapse(run, small_encoder, caplog):
    run(PAPER, "--optim adamw --learning_rate 3 --output_dir out")
    results, tokenizer = results_of("out"), load_tokenizer(str(small_encoder))
    long = sum(len(tokenizer.tokenize(clean(row["essay"]))) > 62 for row in sample_rows())
    assert sum(results["truncated"].values()) == long > 0
    assert results["collapsed"] and results["eval_qwk"] == 0
    assert "collapsed" in caplog.text and "collapsed" in Path("out/README.md").read_text()


def test_a_diverged_run_is_not_saved(run):
    run(PAPER, "--learning_rate 1e30 --output_dir out", error="diverged")
    assert not Path("out/model.safetensors").exists()


@pytest.mark.parametrize(
    "flags",
    [
        "--activation_checkpointing",
        "--gradient_checkpointing",
        "--save_strategy best --save_total_limit 1 --load_best_model_at_end --per_device_eval_batch_size 3",
        "--save_steps 1 --logging_steps 1 --logging_first_step --no_skip_memory_metrics --disable_tqdm false",
    ],
)
def test_steering_flags_leave_the_model_as_it_is(run, flags):
    run(PAPER, "--output_dir plain")
    run(PAPER, flags, "--output_dir steered")
    assert predictions_of("steered") == pytest.approx(predictions_of("plain"), abs=1e-5)


def test_validation_by_steps_includes_the_last(run):
    run(PAPER, "--max_steps 5 --eval_steps 2 --metric_for_best_model rmse --bf16 --output_dir out")
    results = results_of("out")
    assert [point["step"] for point in results["learning_curve"]] == [2, 4, 5]
    assert results["eval_rmse"] == min(point["eval_rmse"] for point in results["learning_curve"])
    assert results["settings"]["precision"] == results["scoring_precision"] == "bf16"


@pytest.mark.parametrize(
    ("recipe", "saves"),  # mid-epoch, at an epoch's end, and after the last step
    [*product([PAPER, FINETUNE], [1, 2, 4, 5]), (f"{PAPER} --lora_rank 2 --ranking_loss", 3)],
)
def test_a_resumed_run_ends_where_an_unbroken_one_does(run, monkeypatch, caplog, recipe, saves):
    flags = f"{recipe} --max_steps 5 --learning_rate 0.003 --early_stopping_patience 3"
    run(flags, "--output_dir unbroken")

    def interrupt(self, args, state, control, **kwargs):
        if state.global_step == saves:
            half_written = Path(args.output_dir) / f"checkpoint-{saves + 1}"
            half_written.mkdir()
            (half_written / "trainer_state.json").write_text("{")
            raise OSError("power cut")

    with monkeypatch.context() as patch:
        patch.setattr(callbacks, "CHECKPOINT_SECONDS", 0)
        patch.setattr(callbacks.Checkpoints, "on_save", interrupt)
        run(flags, "--output_dir broken", error="power cut")
    run(flags, "--output_dir broken")
    assert f"checkpoint-{saves}." in caplog.text
    torch.testing.assert_close(weights_of("broken"), weights_of("unbroken"), atol=0, rtol=0)
    curves = [[point["eval_loss"] for point in results_of(name)["learning_curve"]] for name in ("broken", "unbroken")]
    assert curves[0] == curves[1]
    assert not Path("broken/checkpoints").exists()


def test_a_killed_process_resumes(run, small_encoder, caplog):
    flags = f"{PAPER} --num_train_epochs 12"
    common = ["--model_name_or_path", str(small_encoder), "--num_threads", "1"]
    with subprocess.Popen([*SCRIPT, *flags.split(), *common, "--output_dir", "killed"]) as process:
        while process.poll() is None and not list(Path("killed").glob("checkpoints/*/*/trainer_state.json"))[1:]:
            time.sleep(0.01)
        process.kill()
    run(flags, "--output_dir killed")
    assert "Resuming" in caplog.text
    run(flags, "--output_dir unbroken")
    torch.testing.assert_close(weights_of("killed"), weights_of("unbroken"), atol=0, rtol=0)


@pytest.mark.parametrize(
    "recipe",
    [
        f"{PAPER} --pooling gf3-max-wl --head_dropout 0",
        f"{PAPER} --head_dropout 0 --ranking_loss --lora_rank 2",
        f"{FINETUNE} --learning_rate 1e-3",
        FROZEN,
    ],
    ids=["paper", "rivals", "finetune", "frozen"],
)
def test_two_processes_match_one(run, no_dropout, own_split, recipe, monkeypatch):
    """65 training essays leave one process with nothing in the last batch, and 17 test essays do not divide."""
    monkeypatch.setenv("ESSAY_SCORING_CACHE", "cache")
    flags = f"{recipe} {FP32} {own_split} --predict_file test.csv"
    launcher = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2"]
    own = ["--model_name_or_path", str(no_dropout), "--use_cpu", "--output_dir", "two"]
    subprocess.run([*launcher, "--main_process_port", "0", SCRIPT[1], *flags.split(), *own], check=True, timeout=600)
    run(flags, "--output_dir one", model=no_dropout)

    assert (results_of("one")["world_size"], results_of("two")["world_size"]) == (1, 2)
    ids = [row["id"] for row in read_rows("test.csv")]
    assert [row["id"] for row in read_rows("two/test_predictions.csv")] == ids
    assert predictions_of("two") == pytest.approx(predictions_of("one"), abs=1e-3)
    scored = {row["id"]: float(row["continuous_score"]) for row in read_rows("two/predictions.csv")}
    assert list(scored) == ids and scored == pytest.approx(predictions_of("two"), abs=1e-4)
    assert json.loads(Path("two/run.json").read_text()) == json.loads(Path("one/run.json").read_text())
    if "paper" in recipe:
        torch.testing.assert_close(weights_of("two"), weights_of("one"), atol=1e-6, rtol=1e-5)


def test_adapters_are_dropped_after_an_error(small_encoder):
    encoder = scorer(small_encoder, "lhs-cls")[0].encoder
    before = copy.deepcopy(encoder.state_dict())
    with pytest.raises(KeyboardInterrupt), adapters(encoder, 2):
        for weights in (x for x in encoder.parameters() if x.requires_grad):
            weights.data.fill_(1)
        raise KeyboardInterrupt
    torch.testing.assert_close(encoder.state_dict(), before, atol=0, rtol=0)
    assert all(weights.requires_grad for weights in encoder.parameters())


@pytest.mark.parametrize("recipe", [FROZEN, PAPER])
def test_each_fold_keeps_its_own_tensorboard_log(run, recipe):
    run(recipe, "--fold all --report_to tensorboard --output_dir out")
    for folder in (f"out/prompt-1/fold-{fold}" for fold in range(5)):
        logs, results = EventAccumulator(f"{folder}/tensorboard").Reload(), results_of(folder)
        assert len(logs.Scalars("eval/qwk")) == len(results.get("learning_curve", [])) + 1
        for part in ("eval", "test"):
            assert logs.Scalars(f"{part}/qwk")[-1].value == pytest.approx(results[f"{part}_qwk"], abs=1e-6)


def test_a_missing_tracker_is_refused_before_any_work(run, monkeypatch):
    monkeypatch.setattr(integration_utils, "is_wandb_available", lambda: False)
    run(FROZEN, "--report_to wandb", error="wandb")
    assert not Path("runs").exists()


def test_a_scorer_scores_in_the_precision_that_it_was_measured_in(run, own_split):
    run(FROZEN, own_split, "--precision int8 --output_dir out")
    texts, scorer = [row["essay"] for row in read_rows("test.csv")], load_scorer("out")
    own, other = (
        [x["continuous_score"] for x in scorer.score(texts, load_tokenizer("out"), name)] for name in (None, "fp32")
    )
    assert own == pytest.approx(list(predictions_of("out").values()), abs=1e-2) != other
