"""A teacher's computer: nothing calls home, the install says what it needs, and another language is named."""

import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import torch
from helpers import ROOT, SAMPLE, sample_rows
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

import start
from essay_scoring.data.language import other_language
from essay_scoring.features.runtime import why_the_gpu_is_unused
from essay_scoring.training.language_check import ENGLISH, language_warnings

OFFLINE_WORK = f"""
import run_aes
from essay_scoring import EssayScorer, Recipe
from essay_scoring.features.download import download_encoder
from essay_scoring.features.sentences import SentenceVectors
from pathlib import Path

download_encoder("school/encoder")
flags = "--recipe frozen --model_name_or_path school/encoder --precision int8 --backend onnxruntime --export_onnx"
assert run_aes.main([*flags.split(), "--data_file", {str(SAMPLE)!r}, "--output_dir", "run"]) == 0
EssayScorer.train({str(SAMPLE)!r}, Recipe.frozen(encoder="school/encoder", head_only=True)).save("head")
assert EssayScorer.load("head").score("Computers help people learn.")["predicted_score"]
SentenceVectors("school/encoder").store(Path("run"), ["A sentence."])
"""
SPANISH = [
    "Creo que las clases deben empezar más tarde porque los alumnos llegan muy cansados por la mañana.",
    "Mi hermano trabaja en el campo después del colegio y necesita la luz del día para terminar sus tareas.",
]


class RefusingHub(BaseHTTPRequestHandler):
    def refuse(self):
        self.server.asked.append(self.path)
        self.send_error(403)

    do_GET = do_HEAD = do_POST = do_CONNECT = refuse


def test_with_a_cached_encoder_nothing_is_asked_of_the_hub_and_nothing_is_left_at_home(small_encoder, tmp_path):
    home, commit = tmp_path / "home", "a" * 40
    repository = home / ".cache/huggingface/hub/models--school--encoder"
    shutil.copytree(small_encoder, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    hub = HTTPServer(("127.0.0.1", 0), RefusingHub)
    hub.asked, address = [], f"http://127.0.0.1:{hub.server_port}"
    threading.Thread(target=hub.serve_forever, daemon=True).start()
    kept = {name: os.environ[name] for name in ("PATH", "OMP_NUM_THREADS", "PYTHONPYCACHEPREFIX") if name in os.environ}
    environment = kept | {"HOME": str(home), "PYTHONPATH": str(ROOT), "ESSAY_SCORING_CACHE": str(tmp_path / "features")}
    environment |= {"HF_ENDPOINT": address, "https_proxy": address, "MPLCONFIGDIR": str(tmp_path / "plots")}
    Path("essay.txt").write_text(sample_rows()[0]["essay"])
    for command in (["-c", OFFLINE_WORK], ["run/onnx/onnx_scorer.py", "essay.txt"]):
        done = subprocess.run([sys.executable, *command], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    hub.shutdown()
    assert hub.asked == []
    assert [path for path in home.rglob("*") if path.is_file() and "huggingface" not in path.parts] == []


@pytest.mark.parametrize(
    ("chip", "version", "lacking"), [("", "14.1", "Apple silicon"), ("1", "13.6", "macOS 14"), ("1", "26.0", None)]
)
def test_a_mac_is_told_what_it_needs(chip, version, lacking, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(start, "_output_of", lambda program, *_: chip if "sysctl" in program else version)
    assert lacking in start.what_is_lacking() if lacking else start.what_is_lacking() is None


def test_an_install_that_fails_is_removed_and_a_python_that_will_not_do_is_replaced(tmp_path, monkeypatch):
    environment, commands = tmp_path / "environment", []

    def run(command, check):
        commands.append(" ".join(command[1:]))
        environment.mkdir(exist_ok=True)
        if "--requirement" in command:
            raise subprocess.CalledProcessError(1, command)

    monkeypatch.setattr(subprocess, "run", run)
    monkeypatch.setattr(start, "NEWEST_PYTHON", (3, 0))
    with pytest.raises(SystemExit, match="could not be installed"):
        start.install(environment)
    assert f"-m uv venv --seed --python 3.13 {environment}" in commands and not environment.exists()


def test_on_windows_a_deep_folder_gets_its_environment_at_home(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(Path, "home", lambda: Path("C:/Users/teacher"))
    monkeypatch.setattr(
        start, "HERE", Path("C:/Users/teacher/OneDrive - A Long School Name/Documents/essay-scoring-main")
    )
    assert start.environment_folder().parent == Path("C:/Users/teacher/.essay-scoring")
    monkeypatch.setattr(start, "HERE", Path("C:/essays"))
    assert start.environment_folder() == Path("C:/essays/.venv")


def test_a_gpu_that_torch_cannot_use_is_noticed(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr(shutil, "which", lambda _: "nvidia-smi")
    assert "for the CPU alone" in why_the_gpu_is_unused()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_100", "compute_120"])
    for capability, is_too_old in (((6, 1), True), ((8, 9), False)):
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda capability=capability: capability)
        assert bool(why_the_gpu_is_unused()) == is_too_old


def tokenizer_that_knows(text):
    """It has these words whole, and spells out any other."""
    letters = set("".join([ENGLISH, *SPANISH]))
    pieces = dict.fromkeys(
        ["?", *text.replace(".", " ").replace(",", " ").split(), *letters, *(f"##{x}" for x in letters)]
    )
    tokenizer = Tokenizer(models.WordPiece({piece: i for i, piece in enumerate(pieces)}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer)


def test_another_language_is_named_with_an_encoder_for_it():
    assert other_language([row["essay"] for row in sample_rows()]) is other_language(["", "1 2 3"]) is None
    (warning,) = language_warnings(SPANISH, tokenizer_that_knows(ENGLISH))
    assert "in Spanish" in warning and "xlm-roberta-base" in warning
    assert language_warnings(SPANISH, tokenizer_that_knows(" ".join([ENGLISH, *SPANISH]))) == []


def test_feedback_does_not_say_that_spanish_has_no_errors(run, saved):
    Path("class.csv").write_text(
        "name,essay\n" + "".join(f"Pupil {i},{text}\n" for i, text in enumerate(SPANISH)), "utf-8"
    )
    run("--predict_file class.csv --feedback --output_dir out", model=saved)
    pages = "".join(path.read_text("utf-8") for path in Path("out").glob("*.html"))
    assert "These essays are in Spanish, and only English is checked" in pages and "None was found" not in pages
