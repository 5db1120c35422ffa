import base64
import json
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from helpers import FROZEN, contents_of, sample_rows, write_rows
from huggingface_hub import HfApi
from huggingface_hub.utils import validate_repo_id

from essay_scoring.training.export import hub
from essay_scoring.training.export.settings import UploadSettings


class StandInHub(BaseHTTPRequestHandler):
    """Enough of the Hub's API to take one commit."""

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"id": "team/scorer", "private": self.server.private}).encode())

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        server, status, reply = self.server, 200, {}
        server.received += body
        if self.headers["Authorization"] != "Bearer secret-token":
            status, reply = 401, {"error": "Invalid token"}
        elif self.path == "/api/repos/create":
            server.repo = json.loads(body)
            reply = {"url": f"{server.url}/team/scorer"}
        elif "/preupload/" in self.path:
            files = json.loads(body)["files"]
            reply = {
                "files": [{"path": file["path"], "uploadMode": "regular", "shouldIgnore": False} for file in files]
            }
        elif "/commit/" in self.path:
            files = [line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file"]
            server.files = {file["path"]: base64.b64decode(file["content"]) for file in files}
            reply = {"commitUrl": f"{server.url}/team/scorer/commit/{'0' * 40}", "commitOid": "0" * 40}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


@pytest.fixture
def server(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), StandInHub) as server:
        server.url, server.received = f"http://127.0.0.1:{server.server_port}", b""
        server.private, server.files = True, {}
        monkeypatch.setattr(hub, "HfApi", partial(HfApi, endpoint=server.url))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_only_the_model_is_uploaded_and_a_failed_upload_can_be_repeated(run, server):
    write_rows("new.csv", [{"essay": "My secret diary."}])
    flags = f"{FROZEN} --output_dir out --predict_file new.csv --push_to_hub --hub_model_id team/scorer"
    run(flags, "--hub_token wrong-token", error="The model is safe in out")
    Path("out/report.html").write_text("My secret diary.")
    run(flags, "--hub_token secret-token --hub_private_repo true")

    code = {path.name for path in Path("out").glob("*.py")}
    assert server.files.keys() - code == {
        "README.md",
        "config.json",
        "model.safetensors",
        "tokenizer.json",
        "tokenizer_config.json",
    }
    assert code < server.files.keys() and "pipeline_aes.py" in code
    assert server.files == {name: Path("out", name).read_bytes() for name in server.files}
    assert server.repo.get("private") or server.repo.get("visibility") == "private"
    sent = server.received + b"".join(server.files.values())
    assert b"secret diary" in Path("out/predictions.csv").read_bytes() and b"secret diary" not in sent
    assert not any(row["essay"][:40].encode() in sent for row in sample_rows())
    assert b"wrong-token" not in b"".join(contents_of("out").values())


def test_a_private_upload_never_goes_to_a_public_repository(run, server):
    server.private = False
    flags = "--push_to_hub --hub_model_id team/scorer --hub_token secret-token --hub_private_repo"
    run(FROZEN, flags, error="exists and is public")
    assert server.files == {}


def test_names_are_valid_or_refused_before_training(run):
    for experiment, prompt in (("a" * 39 + "--frozen", "1"), ("marks-" * 20, "Caf\xe9, " * 20), ("marks", "?")):
        validate_repo_id(hub.repository_name(UploadSettings(), experiment, prompt, 0, alone=True))
    run(FROZEN, "--push_to_hub --hub_model_id a/b/c", error="would refuse the name a/b/c")
    assert not Path("runs").exists()
