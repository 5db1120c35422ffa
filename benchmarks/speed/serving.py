"""The service on loopback: memory with many scorers, throughput beside the script, and overload. Linux only.

python -m benchmarks.speed.serving SCORER ESSAYS

The scorer is linked fifty times into a temporary folder, and each copy is loaded as a scorer of its own.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

import httpx

from benchmarks.speed.script import SCRIPT, essays_in
from benchmarks.study import command
from essay_scoring import EssayScorer
from essay_scoring.features.runtime import set_up
from essay_scoring.runs.tables import markdown_table

CLIENTS, OVERLOAD = 16, 10


@contextmanager
def server(folder: Path, *options: str, script: Path = SCRIPT) -> Iterator[tuple[str, subprocess.Popen]]:
    """Start a server on a free port, and give its address and its process."""
    words = [sys.executable, str(script), "--serve", str(folder), "--port", "0", *options]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            found = re.search(r"http://[^/]+", process.stdout.readline() if process.stdout else "")
            if not found:
                raise OSError("The server did not start.")
            yield found[0], process
        finally:
            process.kill()


def seconds_to_a_page() -> float:
    with tempfile.TemporaryDirectory() as folder, httpx.Client(trust_env=False, timeout=600) as client:
        started = time.perf_counter()
        with server(Path(folder)) as (address, _):
            client.get(address, headers={"accept": "text/html"}).raise_for_status()
            return time.perf_counter() - started


def gigabytes(process: subprocess.Popen) -> float:
    return int(Path(f"/proc/{process.pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1e6


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scorer", type=Path)
    parser.add_argument("essays", type=Path)
    parser.add_argument("--scorers", type=int, default=50)
    parser.add_argument("--count", type=int, default=96, help="Essays in a round.")
    parser.add_argument("--seconds", type=int, default=20, help="Of overload.")
    args = parser.parse_args(argv)
    texts = essays_in(args.essays)[: args.count]
    set_up()
    scorer = EssayScorer.load(args.scorer)
    limits = httpx.Limits(max_connections=None)
    with tempfile.TemporaryDirectory() as folder, server(Path(folder), "--no_page") as (address, process):
        for number in range(args.scorers):
            shutil.copytree(
                args.scorer, Path(folder, str(number)), copy_function=lambda x, y: Path(y).symlink_to(Path(x).resolve())
            )
        client = httpx.Client(base_url=address, timeout=600, limits=limits, trust_env=False)

        def ask(number: int, text: str) -> httpx.Response:
            return client.post(f"/v1/scorers/{number % args.scorers}/score", json={"essays": [text]})

        for text in texts[:8]:
            ask(0, text).raise_for_status()
        one = gigabytes(process)
        for number in range(args.scorers):
            ask(number, texts[0]).raise_for_status()
        rows = [
            ["Memory with one scorer, GB", f"{one:.2f}"],
            [f"With {args.scorers}, as a ratio", f"{gigabytes(process) / one:.2f}"],
        ]

        ratios = []
        for _ in range(3):
            started = time.perf_counter()
            expected = scorer.score(texts)
            middle = time.perf_counter()
            with ThreadPoolExecutor(CLIENTS) as pool:
                answers = list(pool.map(ask, range(len(texts)), texts))
            seconds = time.perf_counter() - middle
            ratios.append((middle - started) / seconds)
        pairs = zip(answers, expected, strict=True)
        gap = max(abs(x.json()["scores"][0]["continuous_score"] - y["continuous_score"]) for x, y in pairs)
        rows += [
            [f"Throughput with {CLIENTS} clients, beside the script's", " ".join(f"{x:.2f}" for x in sorted(ratios))]
        ]
        rows += [["Largest difference from the script's score", f"{gap:.1e}"]]

        before, peak, pause, sent = gigabytes(process), 0.0, seconds / len(texts) / OVERLOAD, []
        with ThreadPoolExecutor(1000) as pool:
            started = time.perf_counter()
            for number, text in enumerate(islice(cycle(texts), round(args.seconds / pause))):
                time.sleep(max(started + number * pause - time.perf_counter(), 0))
                sent.append(pool.submit(ask, number, text))
                peak = max(peak, gigabytes(process))
        statuses = Counter(answer.result().status_code for answer in sent)
        rows += [
            [f"Peak memory at {OVERLOAD} times the load, as a ratio", f"{peak / before:.2f}"],
            ["Answers by status", str(dict(statuses))],
        ]
    print(markdown_table([["The service", ""], *rows]))


if __name__ == "__main__":
    command(main)
