"""How the page's costs grow with the class, as ratios of a large class's time to a small one's.

python -m benchmarks.classroom.growth essays.parquet

Both classes are in one store, and their requests take turns. The learning is stopped, so only the request is timed.
"""

import argparse
import csv
import io
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median

from fastapi.testclient import TestClient

from benchmarks.study import command
from essay_scoring import Recipe, load_essays
from essay_scoring.runs.tables import markdown_table
from essay_scoring.web.server import create_app
from essay_scoring.web.settings import ServerSettings

TWO_LAYERS, MARKED, WORDS = "google/bert_uncased_L-2_H-128_A-2", 10, 120


def started(client: TestClient, essays: Sequence[str]) -> str:
    """Return the address of a class whose essays are all scored and proofread."""
    rows = [[f"Pupil {row}", text, 1 + row % 6 if row < MARKED else ""] for row, text in enumerate(essays)]
    csv.writer(sheet := io.StringIO()).writerows([["name", "essay", "mark"], *rows])
    upload = {"files": ("class.csv", sheet.getvalue().encode())}
    checking = client.post("/assignments", data={"marks": "1 to 6"}, files=upload).raise_for_status()
    address = checking.url.path.removesuffix("/check")
    client.post(f"{address}/check", data={"name": "0", "text": "1", "score": "2"}).raise_for_status()
    while 'data-busy="yes"' in client.get(f"{address}/status").text:
        time.sleep(1)
    client.post(f"{address}/work", data={"action": "stop"})
    return address


def seconds_to_get(screen: str, client: TestClient, address: str, turn: int) -> float:
    start = time.perf_counter()
    client.get(address + screen).raise_for_status()
    return time.perf_counter() - start


def seconds_to_mark(goes_on: bool, client: TestClient, address: str, turn: int) -> float:
    row = MARKED + turn
    version = re.findall(r'name="version" value="(\d+)"', client.get(f"{address}/mark/{row}").text)[0]
    form, start = {"mark": 3 + goes_on, "version": version, "then": "next"}, time.perf_counter()
    answer = client.post(f"{address}/essays/{row}", data=form, follow_redirects=goes_on)
    if answer.is_error:
        answer.raise_for_status()
    return time.perf_counter() - start


Timer = Callable[[TestClient, str, int], float]
MARKING: dict[str, Timer] = {
    "Saving a mark": partial(seconds_to_mark, False),
    "Saving it, and showing the next essay": partial(seconds_to_mark, True),
    "The status poll": partial(seconds_to_get, "/status"),
    "One pupil's sheet": partial(seconds_to_get, "/essays/0/sheet"),
    "One essay, with its checks": partial(seconds_to_get, "/essays/0"),
}
FEEDBACK: dict[str, Timer] = {
    "The list of sheets": partial(seconds_to_get, "/sheets"),
    "Every sheet, to print": partial(seconds_to_get, "/feedback"),
    "To teach": partial(seconds_to_get, "/teach"),
}


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data_file")
    parser.add_argument("--sizes", type=int, nargs=3, default=[30, 300, 3000], help="The last is for marking alone.")
    parser.add_argument("--turns", type=int, default=7)
    parser.add_argument("--model_name_or_path", default=TWO_LAYERS)
    parser.add_argument("--database", help="An empty PostgreSQL database, in place of SQLite.")
    args = parser.parse_args(argv)
    texts = load_essays(args.data_file, pool_prompts=True).shuffle(seed=0)["text"][: max(args.sizes)]
    essays = [" ".join(text.split()[:WORDS]) for text in texts]
    recipe, rows = Recipe.frozen(encoder=args.model_name_or_path), [["", "Essays", "ms", "Essays", "ms", "Ratio"]]
    with tempfile.TemporaryDirectory() as folder:
        app = create_app(Path(folder), recipe, ServerSettings(database=args.database), recipe.encoder)
        client = TestClient(app, "http://127.0.0.1:8000")
        addresses = {size: started(client, essays[:size]) for size in args.sizes}
        small, middling, large = args.sizes
        for timers, sizes in ((FEEDBACK, (small, middling)), (MARKING, (small, large))):
            for name, timer in timers.items():
                turns = [[timer(client, addresses[size], turn) for size in sizes] for turn in range(args.turns)]
                less, more = (1000 * median(times) for times in zip(*turns, strict=True))
                rows.append([name, str(sizes[0]), f"{less:.1f}", str(sizes[1]), f"{more:.1f}", f"{more / less:.1f}"])
        app.state.worker.close()
    print(markdown_table(rows))


if __name__ == "__main__":
    command(main)
