"""A class on the page, from the upload to the last mark, beside another checkout of this project.

python -m benchmarks.speed.whole_class independent.parquet path/to/another/checkout

The file is PERSUADE's. The class is the essays of its first prompt that are nearest to 500 words, and some are marked.
"""

import argparse
import io
import tempfile
import time
from pathlib import Path

import httpx
import pandas as pd

from benchmarks.speed.script import SCRIPT
from benchmarks.speed.serving import server
from benchmarks.study import command
from essay_scoring.evaluation.statistics import kappa
from essay_scoring.runs.tables import markdown_table


def seconds_and_marks(script: Path, sheet: pd.DataFrame) -> tuple[float, pd.Series]:
    with (
        tempfile.TemporaryDirectory() as folder,
        server(Path(folder), script=script) as (address, _),
        httpx.Client(base_url=address, timeout=600, trust_env=False, follow_redirects=True) as client,
    ):
        client.get("/v1/scorers").raise_for_status()  # it waits until the server has started
        started, files = time.perf_counter(), {"files": ("class.csv", sheet.to_csv(index=False).encode())}
        home = client.post("/assignments", data={"marks": "1 to 6"}, files=files).url.path.removesuffix("/check")
        client.post(f"{home}/check", data={"name": 0, "text": 1, "score": 2}).raise_for_status()
        marks = pd.Series([None])
        while marks.isna().any():
            time.sleep(2)
            marks = pd.read_csv(io.BytesIO(client.get(f"{home}/gradebook.csv").content)).set_index("essay")["mark"]
        seconds = time.perf_counter() - started
    return seconds, marks[sheet["name"]]


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("essays")
    parser.add_argument("checkout", type=Path)
    for name, default in (("size", 120), ("words", 500), ("marks", 25)):
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args(argv)
    table = pd.read_parquet(args.essays)
    table = table[table.prompt == table.prompt.iloc[0]]
    nearest = (table.essay.str.split().str.len() - args.words).abs().nsmallest(args.size).index
    essays = table.loc[sorted(nearest)].reset_index()
    sheet = pd.DataFrame({"name": "Essay " + essays.index.astype(str), "essay": essays.essay})
    sheet["mark"] = essays.score.head(args.marks).astype("Int64")
    rows = [["", "seconds", "QWK on the rest"]]
    for name, script in (("This checkout", SCRIPT), ("The other", args.checkout / SCRIPT.name)):
        seconds, marks = seconds_and_marks(script, sheet)
        agreement = kappa(essays.score.to_numpy(float)[args.marks :], marks.to_numpy(float)[args.marks :])
        rows.append([name, f"{seconds:.0f}", f"{agreement:.3f}"])
    print(markdown_table(rows))


if __name__ == "__main__":
    command(main)
