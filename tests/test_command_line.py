import dataclasses
import os
import subprocess
import sys

import pytest
import torch
from accelerate.commands.launch import launch_command_parser
from helpers import FROZEN, ROOT, SCRIPT
from transformers import TrainingArguments

from essay_scoring import arguments, launch, progress, runtime, trainer_flags
from essay_scoring.command_line import build_parser, parse_arguments
from essay_scoring.errors import InputError
from modeling_aes import HEADS


def test_the_paper_recipe_and_explicit_flags():
    args = parse_arguments(["--recipe", "paper"])
    model, training = args.model, args.training
    assert (model.pooling, model.head, model.head_dropout) == ("ahs-max-wlcc", "double", 0.1)
    assert model.clean_text and not (model.whole_essay or model.calibrate or model.use_counts)
    assert (training.num_train_epochs, training.max_grad_norm, args.batch_size) == (100, 1.0, 32)
    assert model.early_stopping_patience == 0
    # These are TrainingArguments' own defaults, which must still beat the recipe's.
    training = parse_arguments(["--recipe", "paper", "--learning_rate", "5e-5", "--num_train_epochs", "3"]).training
    assert (training.learning_rate, training.num_train_epochs) == (5e-5, 3)


def test_every_training_flag_works_or_has_a_reason():
    groups = [*trainer_flags.SHAPING, *trainer_flags.STEERING, *trainer_flags.REFUSED]
    assert sorted(groups) == sorted(field.name for field in dataclasses.fields(TrainingArguments) if field.init)


def test_the_launcher_passes_every_flag_on():
    launcher = launch_command_parser()
    for action in build_parser()._actions:
        if action.dest not in trainer_flags.REFUSED:
            for flag in action.option_strings:
                assert launcher.parse_args(["run_aes.py", flag]).training_script_args == [flag]


def test_the_quick_parser_accepts_all_that_the_full_one_does():
    full, quick = build_parser(), launch.quick_parser()
    assert set(HEADS) == set(arguments.HEAD_NAMES)
    for action in full._actions[1:]:
        value = [str(next(iter(action.choices or "1")))] * {0: 0, "+": 2}.get(action.nargs, 1)
        for flag in action.option_strings:
            assert vars(quick.parse_args([flag, *value])), flag
            assert action.nargs != "?" or vars(quick.parse_args([flag]))


@pytest.mark.parametrize(
    ("flag", "status", "text"),
    [
        ("--help", 0, "--learning_rate"),
        ("--poling", 2, "unrecognized"),
        ("--fp16", 2, "refused"),
        ("--fold=x", 2, "'x'"),
    ],
)
def test_help_and_bad_flags_are_answered_without_torch(flag, status, text):
    process = subprocess.run([sys.executable, "-X", "importtime", SCRIPT[1], flag], capture_output=True, text=True)
    assert process.returncode == status and text in process.stdout + process.stderr
    assert "essay_scoring.launch" in process.stderr and "torch" not in process.stderr


def test_the_accelerate_config_loads():
    from accelerate.commands.config.config_args import load_config_from_file

    config = load_config_from_file(str(ROOT / "accelerate_config.yaml"))
    assert (config.distributed_type, config.num_processes) == ("MULTI_GPU", 2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--fp16", "--fp16 is refused: --precision"),
        ("--train_sampling_strategy group_by_length", "length predicts score"),
        ("--eval_strategy no", "chosen by validation"),
        ("--precision int8", "int8 is refused"),
        ("--head triple", "Choose from linear"),
        ("--head_dropout 1", "below 1"),
        ("--learning_rate nan", "above 0"),
        ("--fold -1", "--fold must be"),
        ("--score_range 6 1", "lowest score and then the highest"),
        ("--test_file a.csv", "needs --train_file"),
        ("--do_eval", "must be a saved scorer"),
        (f"{FROZEN} --learning_rate 0.1", "would have no effect"),
        (f"{FROZEN} --lora_rank 2", "would have no effect"),
        ("--tune_counts", "needs --recipe frozen"),
        (f"{FROZEN} --tune_counts --no_use_counts", "needs --use_counts"),
        ("--compare a b c", "takes two folders"),
        ("--export_onnx --fold all", "keeps no models to export"),
        ("--pooling ahs-max-wlcc", "gets 2 of the encoder's 2"),
        ("--model_name_or_path .", "Cannot load the model ."),
    ],
)
def test_bad_flags(run, flags, message):
    run(flags, error=message)


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs Linux")
def test_threads_are_the_cores_divided_among_the_processes(monkeypatch):
    training, counts = parse_arguments([]).training, []
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(8))
    monkeypatch.setattr(torch, "set_num_threads", counts.append)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    runtime.set_up(training, None)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    runtime.set_up(training, None)
    runtime.set_up(training, 3)
    assert counts == [8, 4, 3]
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(InputError, match="2 processes were launched"):
        runtime.set_up(training, None)


def test_the_time_left_counts_only_this_process_s_work(monkeypatch, caplog):
    caplog.set_level("INFO", "essay_scoring")
    clock = iter([0, 20])
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    progress.Progress("Training", total=100, done=39)(1)
    assert "Training: 40% done, about 20 minutes left." in caplog.text


@pytest.mark.parametrize(
    ("flags", "chosen"), [("avx2 avx512f avx512_vnni", "fp32"), ("avx2 avx512_bf16", "bf16"), ("amx_bf16", "bf16")]
)
def test_auto_is_bf16_only_on_a_processor_that_has_it(flags, chosen, tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "CPU_INFO", tmp_path / "cpuinfo")
    cpu = torch.device("cpu")
    assert runtime.resolve_precision("auto", cpu) == "fp32"  # a system with no such file
    runtime.CPU_INFO.write_text(f"processor\t: 0\nflags\t\t: fpu {flags}\n")
    assert [runtime.resolve_precision(name, cpu) for name in ("auto", "fp32", "bf16")] == [chosen, "fp32", "bf16"]
