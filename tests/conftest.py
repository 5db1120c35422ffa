import atexit
import os
import shutil
import tempfile

# No test reaches the network's models or the user's caches. The libraries read these when they are imported.
HOME = tempfile.mkdtemp(prefix="essay-scoring-tests-")
atexit.register(shutil.rmtree, HOME, ignore_errors=True)
os.environ.update(ESSAY_SCORING_CACHE=f"{HOME}/features", HF_HOME=HOME, CUDA_VISIBLE_DEVICES="")
# The tests run in parallel, so each keeps to one core.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
for name in ("HF_HUB_CACHE", "HF_DATASETS_CACHE", "HF_MODULES_CACHE"):
    os.environ.pop(name, None)

import pytest
import torch
from helpers import SAMPLE, general_words, make_encoder, sample_rows, write_rows

import run_aes
from essay_scoring import EssayScorer, Recipe
from essay_scoring.training.report import plots

torch.set_num_threads(1)  # the quickest for tiny models


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def without_plots(request, monkeypatch):
    """Drawing would be half of a small run's time, so only the report's own tests do it."""
    if request.path.name != "test_report.py":
        monkeypatch.setattr(plots, "all_figures", lambda *_: {})


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """A narrow 12-layer BERT with random weights, whose windows hold 62 tokens."""
    return make_encoder(tmp_path_factory.mktemp("bert"), "bert", 12)


@pytest.fixture(scope="session")
def small_encoder(tmp_path_factory):
    return make_encoder(tmp_path_factory.mktemp("small"), "bert", 2)


@pytest.fixture
def run(small_encoder, capsys):
    """Run the script in this process. Expect success and return stdout, or expect `error` and return stderr."""

    def call(*flags, error=None, model=small_encoder):
        capsys.readouterr()
        flags = [word for flag in flags for word in (flag.split() if isinstance(flag, str) else [str(flag)])]
        status = run_aes.main(["--model_name_or_path", str(model), "--num_threads", "1", "--use_cpu", *flags])
        captured = capsys.readouterr()
        if error is None:
            assert status == 0, captured.err
            return captured.out
        assert status == 2
        assert error in captured.err
        return captured.err

    return call


@pytest.fixture
def own_split(tmp_path):
    """The sample as a user's three files, and the flags that name them."""
    rows = [{"id": row["essay_id"], "essay": row["essay"], "score": row["domain1_score"]} for row in sample_rows()]
    for name, part in (("train", rows[:65]), ("validation", rows[65:83]), ("test", rows[83:])):
        write_rows(tmp_path / f"{name}.csv", part)
    return "--train_file train.csv --validation_file validation.csv --test_file test.csv"


@pytest.fixture(scope="session")
def saved(small_encoder, tmp_path_factory):
    """A finished run of the frozen recipe on the sample. Tests must not change it."""
    folder = tmp_path_factory.mktemp("saved") / "run"
    flags = ["--model_name_or_path", small_encoder, "--output_dir", folder, "--data_file", SAMPLE]
    flags += ["--recipe", "frozen", "--precision", "fp32", "--num_threads", "1", "--use_cpu"]
    assert run_aes.main(list(map(str, flags))) == 0
    return folder


@pytest.fixture(scope="session")
def knows_its_subject(tmp_path_factory):
    encoder = make_encoder(tmp_path_factory.mktemp("general"), "bert", 1, general_words=general_words())
    marked = [{"essay": row["essay"], "score": row["domain1_score"]} for row in sample_rows()[20:]]
    return EssayScorer.train(marked, Recipe.frozen(encoder=encoder))
