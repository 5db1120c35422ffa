"""Two replicas behind nginx on loopback, under a sub-path, with one killed under load. It needs nginx.

python -m benchmarks.speed.replicas SCORER ESSAYS
"""

import argparse
import shutil
import socket
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx

from benchmarks.speed.script import essays_in
from benchmarks.speed.serving import server
from benchmarks.study import command
from essay_scoring.runs.tables import markdown_table

CLIENTS, ROOT = 8, "/essays"
# Scoring changes nothing, so a POST may be sent again to the other replica.
CONFIG = """daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off; client_body_temp_path body; proxy_temp_path proxy;
  fastcgi_temp_path other; uwsgi_temp_path other; scgi_temp_path other;
  upstream scorers {{ {servers} keepalive 16; }}
  server {{
    listen 127.0.0.1:{port};
    location {root}/ {{
      proxy_pass http://scorers/;
      proxy_http_version 1.1;
      proxy_set_header Connection "";
      proxy_set_header Host $http_host;
      proxy_next_upstream error timeout http_503 non_idempotent;
    }}
  }}
}}"""


@contextmanager
def nginx(folder: Path, addresses: list[str]) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    servers = " ".join(f"server {address.removeprefix('http://')};" for address in addresses)
    (folder / "nginx.conf").write_text(CONFIG.format(servers=servers, port=port, root=ROOT))
    with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "errors.log"]) as process:
        try:
            while process.poll() is None and not (folder / "nginx.pid").exists():
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}{ROOT}"
        finally:
            process.kill()


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scorer", type=Path)
    parser.add_argument("essays", type=Path)
    parser.add_argument("--count", type=int, default=200, help="Requests.")
    args = parser.parse_args(argv)
    texts = essays_in(args.essays)[: args.count]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        shutil.copytree(args.scorer, folder / "scorers/scorer")
        options = "--no_page", "--root_path", ROOT, "--num_threads", "1"
        replicas = [stack.enter_context(server(folder / "scorers", *options)) for _ in range(2)]
        client = stack.enter_context(httpx.Client(timeout=600, trust_env=False))
        for address, _ in replicas:
            client.get(f"{address}/v1/scorers").raise_for_status()  # it waits until the replica has started
            client.get(f"{address}/readyz").raise_for_status()
        front = stack.enter_context(nginx(folder, [address for address, _ in replicas]))

        def ask(number: int) -> str:
            if number == len(texts) // 2:
                replicas[0][1].kill()
            answer = client.post(
                f"{front}/v1/scorers/scorer/score", json={"essays": [{"id": number, "text": texts[number]}]}
            )
            is_its_own = answer.is_success and answer.json()["scores"][0]["id"] == number
            return "answered" if is_its_own else f"lost, with status {answer.status_code}"

        with ThreadPoolExecutor(CLIENTS) as pool:
            outcomes = Counter(pool.map(ask, range(len(texts))))
        outcomes["sent again by nginx"] = (folder / "errors.log").read_text().count("[error]")
    print(markdown_table([["Requests", ""], *([name, str(count)] for name, count in outcomes.items())]))


if __name__ == "__main__":
    command(main)
