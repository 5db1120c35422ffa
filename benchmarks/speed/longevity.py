"""Whether memory stays flat: over a folder of ten times the essays, and over ever new lengths in one process.

python -m benchmarks.speed.longevity my-scorer essays.csv

The folder is scored by two processes under `accelerate launch`, and the peak is the greater one's.
"""

import argparse
import tempfile
from itertools import cycle, islice
from pathlib import Path
from random import Random

import pandas as pd
import psutil

from benchmarks.speed.script import essays_in, seconds_and_gigabytes
from benchmarks.study import command
from essay_scoring import EssayScorer
from essay_scoring.runs.tables import markdown_table

LAUNCH = "-m accelerate.commands.launch --multi_gpu --num_processes 2 --main_process_port 0"
SWEEPS, LENGTHS_A_SWEEP = 4, 50


def streaming(scorer: Path, texts: list[str], count: int) -> str:
    rows = [["Essays", "scored once", "seconds", "peak GB"]]
    for total in (count, 10 * count):
        with tempfile.TemporaryDirectory() as folder:
            shards = Path(folder, "in")
            shards.mkdir()
            essays = pd.DataFrame({"id": range(total), "essay": islice(cycle(texts), total)})
            essays.to_parquet(shards / "essays.parquet", row_group_size=count)
            options = ["--use_cpu", "--model_name_or_path", str(scorer.resolve()), "--predict_file", "in"]
            seconds, peak = seconds_and_gigabytes([*options, "--output_dir", "out"], folder, LAUNCH.split())
            ids = pd.concat(pd.read_json(part, lines=True) for part in Path(folder, "out").glob("*.jsonl"))["id"]
        once = (ids.value_counts() == 1).sum()
        rows.append([f"{total:,}", f"{once:,}", f"{seconds:.0f}", f"{peak:.2f}"])
    return markdown_table(rows)


def lengths(scorer: Path, texts: list[str]) -> str:
    loaded, words = EssayScorer.load(scorer), " ".join(texts).split()
    sizes = Random(0).sample(range(20, 400), SWEEPS * LENGTHS_A_SWEEP)
    rows = [["Lengths met", "GB in use"]]
    for met, size in enumerate(sizes, 1):
        loaded.score([" ".join(words[:size])])
        if met % LENGTHS_A_SWEEP == 0:
            rows.append([str(met), f"{psutil.Process().memory_info().rss / 1e9:.3f}"])
    return markdown_table(rows)


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scorer", type=Path)
    parser.add_argument("essays", type=Path)
    parser.add_argument("--count", type=int, default=2000, help="Essays in the smaller folder.")
    parser.add_argument("--parts", nargs="+", choices=("streaming", "lengths"), default=("streaming", "lengths"))
    args = parser.parse_args(argv)
    texts = essays_in(args.essays)
    if "streaming" in args.parts:
        print(streaming(args.scorer, texts, args.count))
    if "lengths" in args.parts:
        print(lengths(args.scorer, texts))


if __name__ == "__main__":
    command(main)
