import json
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from helpers import close_to, mixed_texts, sample_rows

from essay_scoring import EssayScorer, Recipe
from essay_scoring.web import batcher, registry
from essay_scoring.web.server import create_app


@pytest.fixture
def client_for(saved, small_encoder):
    shutil.copytree(saved, "scorers/whole")
    rows = [{"essay": x["essay"], "score": "CBA"[int(x["domain1_score"]) // 5]} for x in sample_rows()[:30]]
    EssayScorer.train(rows, Recipe.frozen(encoder=small_encoder, head_only=True)).save("scorers/head")
    return lambda token=None: TestClient(create_app(Path("scorers"), Recipe.frozen(), token), "http://127.0.0.1:8000")


def score(client, name, texts, **more):
    return client.post(f"/v1/scorers/{name}/score", json={"essays": texts, **more})


def test_scores_are_the_api_s_whatever_else_is_in_the_batch(client_for):
    client, jobs = client_for(), [(name, [text, ""]) for text in mixed_texts() for name in ("whole", "head")]
    with ThreadPoolExecutor(10) as pool:
        answers = list(pool.map(lambda job: score(client, *job).json()["scores"], jobs))
    scorers = {name: EssayScorer.load(f"scorers/{name}") for name in ("whole", "head")}
    for (name, texts), found in zip(jobs, answers, strict=True):
        expected = scorers[name].score(texts)
        assert found == close_to(expected)
    explained = score(client, "whole", texts := mixed_texts()[:1], explain=True).json()["scores"][0]
    assert explained["explanation"]["reasons"] == scorers["whole"].explain(texts)[0]["explanation"]["reasons"]
    assert [(x["name"], x["grades"]) for x in client.get("/v1/scorers").json()["scorers"]] == [
        ("head", list("CBA")),
        ("whole", None),
    ]
    assert 'essay_scoring_flags_total{flag="empty",scorer="head"} 5.0' in client.get("/metrics").text
    assert "/v1/scorers/{name}/score" in client.get("/openapi.json").json()["paths"]
    assert not Path("scorers/.assignments").exists()


def test_scorers_share_one_encoder_and_none_of_their_code_runs(client_for):
    for path in Path("scorers").rglob("*.py"):
        path.write_text("raise SystemExit")
    loaded = list(map((scorers := registry.ScorerRegistry(Path("scorers"))).get, ("whole", "head")))
    assert loaded[0].model.encoder is loaded[1].model.encoder
    if (maps := Path("/proc/self/maps")).exists():  # a mapped file would count as memory, and may be written over
        assert str(Path("scorers").resolve()) not in maps.read_text()
    assert [scorers.get(name) for name in ("..", ".", "../scorers/whole", "whole/")] == [None] * 4


def test_a_replaced_scorer_is_picked_up_with_no_failed_request(client_for, monkeypatch):
    monkeypatch.setattr(registry, "SETTLE_SECONDS", 0.2)
    client = client_for()

    def has_grade():
        return "predicted_grade" in score(client, "whole", ["Computers help."]).raise_for_status().json()["scores"][0]

    assert not has_grade()
    shutil.rmtree("scorers/whole")
    assert not has_grade()
    shutil.copytree("scorers/head", "scorers/whole")
    Path("scorers/whole/model.safetensors").write_bytes(b"half")
    time.sleep(0.3)
    assert not has_grade()
    shutil.copy("scorers/head/model.safetensors", "scorers/whole")
    time.sleep(0.3)
    assert has_grade()


def test_refusals_name_their_cause(client_for, monkeypatch):
    client = client_for()
    assert score(client, "nobody", ["a"]).status_code == 404
    assert score(client, "whole", ["a" * 3_000_000]).status_code == 413
    assert client.post("/v1/scorers/whole/score", content=iter([b" " * 2**20] * 3)).status_code == 413
    for essays in ("secret", [1], ["secret" * 50_000], ["a"] * 999, ["secret\ud800"]):
        body = json.dumps({"essays": essays})
        answer = client.post("/v1/scorers/whole/score", content=body, headers={"content-type": "application/json"})
        assert answer.status_code == 422 and "essays" in answer.text and "secret" not in answer.text

    busy, release, scores = threading.Event(), threading.Event(), batcher.score_together
    monkeypatch.setattr(batcher, "score_together", lambda *x, **y: (busy.set(), release.wait(), scores(*x, **y))[-1])
    with ThreadPoolExecutor() as pool:
        first = pool.submit(score, client, "whole", ["a " * 100_000])
        busy.wait()
        second = score(client, "whole", ["a"])
        release.set()
    assert (first.result().status_code, second.status_code, score(client, "whole", ["a"]).status_code) == (
        200,
        429,
        200,
    )


def test_other_sites_and_strangers_get_nothing(client_for, run):
    client = client_for()
    assert client.get("/", headers={"host": "rebound.example"}).status_code == 403
    for origin in ("http://127.0.0.1:9", "null"):
        assert client.post("/sample", headers={"origin": origin}).status_code == 403
    client = client_for("secret")
    assert [client.get(x).status_code for x in ("/", "/v1/scorers", "/metrics", "/?token=wrong")] == [401] * 4
    assert client.get("/v1/scorers", headers={"authorization": "Bearer secret"}).status_code == 200
    assert client.get("/?token=secret").status_code == client.get("/metrics").status_code == 200
    run("--serve scorers --host 0.0.0.0", error="needs --token")
