import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import SCRIPT, sample_rows

from essay_scoring import EssayScorer
from essay_scoring.data import shards
from essay_scoring.runs import streaming


@pytest.fixture
def texts():
    texts = [row["essay"] for row in sample_rows()[:20]] + ["NA", None, "a" * 250_001]
    frame = pd.DataFrame({"id": [f"{i:03}" for i in range(len(texts))], "essay": texts})
    Path("in[1]/more").mkdir(parents=True)
    frame[:12].to_parquet("in[1]/a.parquet")
    frame[12:].to_json("in[1]/more/b.jsonl", orient="records", lines=True)
    return texts


def assert_each_is_scored_once(texts, saved):
    rows = [json.loads(line) for path in sorted(Path("out").rglob("*.jsonl")) for line in path.read_text().splitlines()]
    assert [row["id"] for row in rows] == [f"{i:03}" for i in range(len(texts))]
    expected = [score["continuous_score"] for score in EssayScorer.load(saved).score(texts[:-2])]
    assert [row["continuous_score"] for row in rows[:-2]] == pytest.approx(expected, abs=1e-4)
    assert [row["flags"] for row in rows[-2:]] == [["empty"], ["unread"]]


def test_a_stopped_job_is_finished_by_the_same_command(run, saved, texts, monkeypatch):
    monkeypatch.setattr(shards, "PART_ROWS", 5)
    calls, score = [], streaming.score_texts

    def failing_once(*args, **options):
        calls.append(len(args[1]))
        if len(calls) == 3:
            raise OSError("stopped")
        return score(*args, **options)

    monkeypatch.setattr(streaming, "score_texts", failing_once)
    run("--predict_file in[1] --output_dir out", model=saved, error="stopped")
    run("--predict_file in[1] --output_dir out", model=saved)
    assert calls == [5, 5, 2, 2, 5, 5, 0]
    assert_each_is_scored_once(texts, saved)
    run("--predict_file in[1] --output_dir out --precision int8", model=saved, error="another scorer")


def test_two_processes_share_the_parts(saved, texts):
    launcher = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        "--multi_gpu",
        "--num_processes",
        "2",
        "--main_process_port",
        "29517",
    ]
    options = ["--use_cpu", "--model_name_or_path", saved, "--predict_file", "in[1]", "--output_dir", "out"]
    subprocess.run([*launcher, SCRIPT[1], *options], check=True)
    assert_each_is_scored_once(texts, saved)


def test_ids_stay_as_written_and_a_readme_changes_nothing():
    Path("in").mkdir()
    Path("in/a.jsonl").write_text('{"id": "007", "day": "2026-01-02"}\n\n{"id": 8, "essay": "b"}\n')
    Path("in/README.txt").write_text("About these files.")
    (shard,) = shards.shards_in(Path("in"))
    assert [part.rows for part in shards.parts_of(shard)] == [[["007", "2026-01-02", ""], ["8", "", "b"]]]
