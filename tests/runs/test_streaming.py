import json
import os
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import pandas as pd
import psutil
import pytest
from fastapi.testclient import TestClient
from helpers import SCRIPT, read_rows, sample_rows, write_rows

import run_aes
from essay_scoring import EssayScorer, Recipe
from essay_scoring.data import shards
from essay_scoring.data.formats import read_table
from essay_scoring.features.saved import scorer_digest
from essay_scoring.runs import streaming
from essay_scoring.web.server import create_app

ESSAYS = [row["essay"] for row in sample_rows()]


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
    assert calls == [5, 5, 2, 2, 5, 5]
    assert_each_is_scored_once(texts, saved)
    run("--predict_file in[1] --output_dir out --precision int8", model=saved, error="another scorer")


def kill_with_children(process):
    with suppress(psutil.NoSuchProcess):
        for each in (*process.children(recursive=True), process):
            each.kill()


def test_a_job_of_two_launchers_is_finished_after_one_is_killed(saved):
    """Each launcher stands for a machine. The first is killed, since it is the one that would finish the job."""
    Path("in").mkdir()
    for number in range(40):
        write_rows(f"in/{number:02}.csv", [{"id": f"{number}-{i}", "essay": x} for i, x in enumerate(ESSAYS[:10])])
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    options = [
        "--use_cpu",
        "--num_threads",
        "1",
        "--model_name_or_path",
        saved,
        "--predict_file",
        "in",
        "--output_dir",
        "out",
    ]
    launcher = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        "--multi_gpu",
        "--num_machines",
        "2",
        "--num_processes",
        "2",
    ]
    launcher += ["--main_process_ip", "127.0.0.1", "--main_process_port", port, "--same_network"]
    first, second = (psutil.Popen([*launcher, "--machine_rank", rank, SCRIPT[1], *options]) for rank in "01")
    try:
        while not (Path("out/00.csv-00000.jsonl").exists() and Path("out/01.csv-00000.jsonl").exists()):
            assert first.poll() is None and second.poll() is None
            time.sleep(0.01)
        kill_with_children(first)
        second.wait(timeout=120)
    finally:
        kill_with_children(first)
        kill_with_children(second)
    done = {path: path.stat().st_mtime_ns for path in Path("out").glob("*.jsonl")}
    assert {f"{number:02}.csv-00000.jsonl" for number in range(1, 40, 2)} < {path.name for path in done}
    assert len(done) < 40 and not Path("out/summary.json").exists()
    assert run_aes.main(list(map(str, options))) == 0
    assert [row["id"] for row in read_rows("out/predictions.csv")] == [f"{n}-{i}" for n in range(40) for i in range(10)]
    assert {path: path.stat().st_mtime_ns for path in done} == done


def test_ids_stay_as_written_and_a_readme_changes_nothing():
    Path("in").mkdir()
    Path("in/a.jsonl").write_text('{"id": "007", "day": "2026-01-02"}\n\n{"id": 8, "essay": "b"}\n')
    Path("in/README.txt").write_text("About these files.")
    (shard,) = shards.shards_in(Path("in"))
    assert [part.rows for part in shards.parts_of(shard)] == [[["007", "2026-01-02", ""], ["8", "", "b"]]]


@pytest.fixture
def two_prompts(run):
    marked = [
        {"essay": x["essay"], "score": x["domain1_score"], "prompt": "ab"[i % 2]} for i, x in enumerate(sample_rows())
    ]
    write_rows("marked.csv", marked)
    run("--recipe frozen --data_file marked.csv --prompt all --score_range 2 12 --output_dir scorers")


def test_a_folder_of_any_tables_is_scored_by_prompt_as_the_service_would(run, two_prompts, monkeypatch):
    monkeypatch.setattr(shards, "PART_ROWS", 7)
    texts = [*ESSAYS[:20], "", "=1+1 \u00e9", *(" ".join(essay.split()[:25]) for essay in ESSAYS[:60])]
    frame = pd.DataFrame({"id": [f"{i:03}" for i in range(82)], "essay": texts, "prompt": ["a", "B"] * 11 + ["b"] * 60})
    Path("in").mkdir()
    frame[:9].to_csv("in/a.csv", index=False, sep=";")
    frame[9:30].to_parquet("in/b.parquet")
    frame[30:].to_json("in/c.jsonl", orient="records", lines=True)
    encoders, score = set(), streaming.score_texts
    monkeypatch.setattr(
        streaming, "score_texts", lambda x, *rest, **more: encoders.add(x.model.encoder) or score(x, *rest, **more)
    )
    run("--predict_file in --output_dir out --pass_mark 8", model="scorers")
    assert len(encoders) == 1

    service, rows = (
        TestClient(create_app(Path("scorers"), Recipe.frozen()), "http://127.0.0.1"),
        read_rows("out/predictions.csv"),
    )
    assert [row["id"] for row in rows] == list(frame["id"]) and rows[21]["essay"] == "'=1+1 \u00e9"
    assert [(row["source_file"], row["source_row"]) for row in rows[8:10]] == [("a.csv", "10"), ("b.parquet", "1")]
    to_check = {}
    for row, text in zip(rows, texts, strict=True):
        served = service.post(
            f"/v1/scorers/prompt-{row['prompt'].lower()}/score", json={"essays": [text], "pass_mark": 8}
        ).json()
        (one,) = served["scores"]
        assert row["scorer_digest"] == served["digest"]
        assert float(row["continuous_score"] or 0) == pytest.approx(one["continuous_score"] or 0, abs=1e-4)
        to_check |= {row["id"]: " ".join(x["sentence"] for x in one["review_reasons"])} if one["review"] else {}
    listed = read_rows("out/to_check.csv")
    assert {row["essay"]: row["reason"] for row in listed} == to_check and listed[0]["essay"] == "020"
    summary = json.loads(Path("out/summary.json").read_text())
    assert summary["counts"] == {"scored": 81, "empty": 1, "unread": 0, "other_prompt": 0} and summary["rows"] == 82
    first, second = summary["prompts"]
    assert (first["drifted"], "length_ratio" in second["drifted"]) == ([], True)
    usual = float(EssayScorer.load("scorers/prompt-a/fold-0").model.word_statistics.usual_length[0])
    assert first["length_ratio"] == pytest.approx(median(len(x.split()) for x in texts[:20:2]) / usual, abs=1e-4)

    monkeypatch.setattr(streaming, "score_texts", None)  # nothing more is scored
    os.utime("in/a.csv", (1, 1))
    Path("in/b.parquet").rename("in/b2.parquet")
    options = ["--use_cpu", "--model_name_or_path", "scorers", "--predict_file", "in", "--output_dir", "out"]
    assert run_aes.main([*options, "--fail_on_drift"]) == 3 and Path("out/summary.json").exists()
    assert [row["continuous_score"] for row in read_rows("out/predictions.csv")] == [
        row["continuous_score"] for row in rows
    ]
    Path("out/a.csv-00000.jsonl").write_text("{")
    run("--predict_file in --output_dir out", model="scorers", error="has been removed")
    assert not Path("out/summary.json").exists()
    frame[:8].to_csv("in/a.csv", index=False)
    run("--predict_file in --output_dir out", model="scorers", error="a.csv, which has changed or gone")
    frame[:8].assign(prompt="c").to_csv("in/a.csv", index=False)
    run("--predict_file in --output_dir new", model="scorers", error="a.csv, line 2: the essay is for prompt 'c'")
    assert not Path("new").exists()


def test_a_large_file_is_read_as_a_small_one_is_and_resumes(run, saved, monkeypatch):
    rows = [[f"{i:03}", f'{essay}\n\n"Quoted"; caf\u00e9'] for i, essay in enumerate(ESSAYS[:12])]
    content = "Year 8\r\n" + pd.DataFrame(rows, columns=["id", "essay"]).to_csv(
        index=False, sep=";", lineterminator="\r\n"
    )
    Path("big.csv").write_bytes(content.encode("utf-8-sig"))
    monkeypatch.setattr(shards, "PART_ROWS", 5)
    monkeypatch.setattr(shards, "LARGE_BYTES", 100)
    whole, parts = read_table("big.csv"), list(shards.parts_of(Path("big.csv")))
    assert [x for part in parts for x in zip(part.places, part.rows, strict=True)] == list(
        zip(whole.places, rows, strict=True)
    )
    run("--predict_file big.csv --output_dir out", model=saved)
    Path("out/big.csv-00001.jsonl").unlink()
    before, kept = Path("out/predictions.csv").read_bytes(), Path("out/big.csv-00000.jsonl").stat().st_mtime_ns
    run("--predict_file big.csv --output_dir out", model=saved)
    assert (Path("out/predictions.csv").read_bytes(), Path("out/big.csv-00000.jsonl").stat().st_mtime_ns) == (
        before,
        kept,
    )
    assert {row["scorer_digest"] for row in read_rows("out/predictions.csv")} == {scorer_digest(saved)}
    Path("big.csv").write_bytes(content.encode("cp1252"))
    run("--predict_file big.csv --output_dir other", model=saved, error="is not in UTF-8")
