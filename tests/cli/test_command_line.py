import dataclasses
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import tqdm
from accelerate.commands.launch import launch_command_parser
from helpers import FROZEN, ROOT, SCRIPT
from transformers import HfArgumentParser, TrainingArguments

from essay_scoring.cli import console
from essay_scoring.cli.arguments import parse_command
from essay_scoring.cli.parser import OPTIONS, build_parser
from essay_scoring.errors import InputError
from essay_scoring.features import runtime
from essay_scoring.runs.scoring_settings import ScoringSettings
from essay_scoring.runs.settings import RunSettings
from essay_scoring.training.arguments import training_arguments
from essay_scoring.training.export.settings import UploadSettings
from essay_scoring.training.trainer_settings import AFFECT_PROCESS, AFFECT_RESULTS, REFUSED


def test_the_paper_recipe_and_explicit_options():
    recipe = parse_command(["--recipe", "paper"]).recipe
    training = training_arguments(recipe)
    assert (recipe.pooling, recipe.head, recipe.head_dropout) == ("ahs-max-wlcc", "double", 0.1)
    assert recipe.clean_text and not (recipe.whole_essay or recipe.calibrate or recipe.use_counts)
    assert (training.num_train_epochs, training.max_grad_norm, recipe.batch_size(1)) == (100, 1.0, 32)
    assert recipe.early_stopping_patience == 0
    # These are TrainingArguments' own defaults, which must still beat the recipe's.
    training = training_arguments(
        parse_command(["--recipe", "paper", "--learning_rate", "5e-5", "--num_train_epochs", "3"]).recipe
    )
    assert (training.learning_rate, training.num_train_epochs) == (5e-5, 3)


def test_every_trainer_option_parses_as_in_transformers_or_is_refused_with_a_reason():
    ours, stock = build_parser(), HfArgumentParser(TrainingArguments)
    elsewhere = {x.name for cls in (RunSettings, ScoringSettings, UploadSettings) for x in dataclasses.fields(cls)} | {
        "seed",
        "data_seed",
        "bf16",
        "fp16",
    }
    for action in (x for x in stock._actions[1:] if x.dest not in elsewhere):
        words = [action.option_strings[0], *[str(next(iter(action.choices or "1")))] * (action.nargs != 0)]
        if action.dest in REFUSED:
            with pytest.raises(InputError, match=re.escape(REFUSED[action.dest])):
                parse_command(words)
        else:
            mine, theirs = (getattr(parser.parse_args(words), action.dest) for parser in (ours, stock))
            assert action.dest in AFFECT_RESULTS | AFFECT_PROCESS and repr(mine) == repr(theirs), words


def test_options_reach_the_trainer():
    given = {"adam_beta2": 0.9, "save_total_limit": 7, "run_name": "x", "dataloader_drop_last": True, "eval_steps": 3}
    training = training_arguments(parse_command([f"--{name}={value}" for name, value in given.items()]).recipe)
    assert {name: getattr(training, name) for name in given} == given and training.eval_strategy == "steps"


def test_a_json_file_stands_for_its_options():
    values = {"recipe": "paper", "prompt": 3, "num_train_epochs": 2, "score_range": [-1, 6], "clean_text": False}
    Path("args.json").write_text(json.dumps(values | {"lr_scheduler_kwargs": {"power": 2}, "lora_rank": None}))
    words = "--recipe paper --prompt 4 --num_train_epochs 2 --score_range -1 6 --no_clean_text --lr_scheduler_kwargs"
    assert parse_command(["args.json", "--prompt", "4"]) == parse_command([*words.split(), '{"power": 2}'])
    for content, message in (('{"poling": 1}', "'poling' is not an argument"), ("[1", "one JSON object")):
        Path("args.json").write_text(content)
        with pytest.raises(InputError, match=message):
            parse_command(["args.json"])


def test_the_launcher_passes_every_option_on():
    launcher = launch_command_parser()
    for option in (
        x for action in build_parser()._actions if action.dest not in REFUSED for x in action.option_strings
    ):
        assert launcher.parse_args(["run_aes.py", option]).training_script_args == [option]


def test_only_the_command_line_spells_an_option():
    library = [path for path in (ROOT / "essay_scoring").rglob("*.py") if "cli" not in path.parts]
    assert len(library) > 50 and [path for path in library if re.search(r"(?<![\w!-])--[a-z]", path.read_text())] == []


@pytest.mark.parametrize(
    ("flag", "status", "text"),
    [
        ("--help", 0, "--learning_rate"),
        ("--version", 0, "essay-scoring 0."),
        ("--poling", 2, "unrecognized"),
        ("--torch_compile", 2, "refused"),
        ("--fold=x", 2, "'x'"),
    ],
)
def test_help_and_bad_flags_are_answered_without_torch(flag, status, text):
    process = subprocess.run([sys.executable, "-X", "importtime", SCRIPT[1], flag], capture_output=True, text=True)
    assert process.returncode == status and text in process.stdout + process.stderr
    assert "essay_scoring.cli" in process.stderr and " torch\n" not in process.stderr


def test_the_accelerate_config_loads():
    from accelerate.commands.config.config_args import load_config_from_file

    config = load_config_from_file(str(ROOT / "accelerate_config.yaml"))
    assert (config.distributed_type, config.num_processes) == ("MULTI_GPU", 2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--fp16_full_eval", "is refused: --precision"),
        ("--precision int8", "has no gradient"),
        ("--train_sampling_strategy group_by_length", "length predicts score"),
        ("--eval_strategy no", "chosen by validation"),
        ("--precision int4", "--precision int4 is unknown"),
        ("--head triple", "Choose from linear"),
        ("--head_dropout 1", "below 1"),
        ("--learning_rate nan", "above 0"),
        ("--fold -1", "--fold must be"),
        ("--score_range 6 1", "lowest score and then the highest"),
        ("--test_file a.csv", "needs --train_file"),
        ("--do_eval", "must be a saved scorer"),
        (f"{FROZEN} --learning_rate 0.1", "would have no effect"),
        (f"{FROZEN} --lora_rank 2", "would have no effect"),
        (f"{FROZEN} --ranking_loss", "closed form"),
        (f"{FROZEN} --no_frozen_start", "would have no effect"),
        ("--recipe best --num_train_epochs 2", "would have no effect"),
        ("--loss hinge", "Choose from mse, ranking"),
        ("--max_seq_length 2", "special tokens"),
        ("--max_train_samples 0", "above 0"),
        ("--max_train_samples 4", "too few essays"),
        ("--model_revision v2", "is a folder"),
        ("--plugin nowhere.py", "not a Python file"),
        ("--tune_counts", "needs --recipe frozen"),
        ("--kernel_head", "needs --recipe frozen"),
        (f"{FROZEN} --tune_counts --no_use_counts", "needs --use_counts"),
        ("--export_onnx --fold all", "keeps no models to export"),
        ("--pooling ahs-max-wlcc", "gets 2 of the encoder's 2"),
        ("--model_name_or_path .", "Cannot load the model ."),
    ],
)
def test_bad_flags(run, flags, message):
    run(flags, error=message)


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs Linux")
def test_threads_are_the_cores_divided_among_the_processes(monkeypatch):
    counts = []
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(8))
    monkeypatch.setattr(torch, "set_num_threads", counts.append)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.delenv("ACCELERATE_MIXED_PRECISION", raising=False)
    runtime.set_up(True, None)
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", "no")  # as accelerate launch leaves it, with that count
    runtime.set_up(True, None)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    runtime.set_up(True, None)
    runtime.set_up(True, 3)
    monkeypatch.setenv("OMP_NUM_THREADS", "5")
    runtime.set_up(True, None)
    assert counts == [1, 8, 4, 3, 5]
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(InputError, match="2 processes were launched"):
        runtime.set_up(True, None)


def test_the_time_left_counts_only_this_process_s_work(monkeypatch, caplog):
    caplog.set_level("INFO", "essay_scoring")
    now = [0]
    monkeypatch.setattr(tqdm.std, "time", lambda: now[0])
    advance = console.watcher(bars=False)("Training", 100, 39)
    for now[0] in (5, 20, 21):
        advance(0.5)
    assert caplog.messages == ["Training: 40% done, about 20:00 left."]


@pytest.mark.parametrize(
    ("flags", "chosen"), [("avx2 avx512f avx512_vnni", "fp32"), ("avx2 avx512_bf16", "bf16"), ("amx_bf16", "bf16")]
)
def test_auto_is_bf16_only_on_a_processor_that_has_it(flags, chosen, tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "CPU_INFO", tmp_path / "cpuinfo")
    cpu = torch.device("cpu")
    assert runtime.resolve_precision("auto", cpu) == "fp32"  # a system with no such file
    runtime.CPU_INFO.write_text(f"processor\t: 0\nflags\t\t: fpu {flags}\n")
    assert [runtime.resolve_precision(name, cpu) for name in ("auto", "fp32", "bf16")] == [chosen, "fp32", "bf16"]


def test_a_task_inside_another_logs_only_its_progress(monkeypatch, caplog):
    monkeypatch.setattr(console, "FIRST_REPORT_SECONDS", 0)
    caplog.set_level("INFO", "essay_scoring")
    watch = console.watcher(bars=False)
    outer, inner = watch("Training", 2, 0), watch("Encoding", 2, 0)
    for advance in (outer, inner, inner, outer):
        advance(1)
    assert {line.split(",")[0] for line in caplog.messages} == {
        f"{task}: {share}% done" for task in ("Training", "Encoding") for share in (0, 50)
    }


def test_help_fits_two_screens_and_its_topics_hold_every_option(capsys):
    def help_for(*topic):
        with pytest.raises(SystemExit):
            parse_command(["--help", *topic])
        return capsys.readouterr().out

    def named_in(text):
        return {name.removeprefix("no_") for name in re.findall(r"--(\w+)", text)} - {"help", "version", ""}

    overview = help_for()
    assert len(overview.splitlines()) <= 48 and max(map(len, overview.splitlines())) <= 100
    assert {"pooling", "plugin", "max_seq_length"} <= named_in(overview) <= OPTIONS
    assert "roster_file" not in overview and "roster_file" in help_for("scoring")
    assert named_in(help_for("all")) == OPTIONS - REFUSED.keys()
