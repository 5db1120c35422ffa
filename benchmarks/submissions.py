"""Time and peak memory from a zip and a class list to a gradebook, for a pile and for ten times that pile.

python -m benchmarks.submissions SCORER ESSAYS

A small encoder makes the reading and the matching count for more.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from itertools import cycle
from pathlib import Path

import docx

from benchmarks.serving import SCRIPT
from benchmarks.study import command
from essay_scoring.data.formats import write_table
from essay_scoring.data.settings import DataSettings
from essay_scoring.model.format2_typography import plain_text
from essay_scoring.runs.pile import read_pile
from essay_scoring.runs.printing import markdown_table


def _as_docx(text: str) -> bytes:
    (document := docx.Document()).add_paragraph(plain_text(text).text)
    document.save(content := io.BytesIO())
    return content.getvalue()


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scorer", type=Path)
    parser.add_argument("essays", type=Path)
    parser.add_argument("--count", type=int, default=300)
    args = parser.parse_args(argv)
    texts = read_pile(args.essays, DataSettings(), [None]).texts[: args.count]
    writers = {"docx": _as_docx, "txt": str.encode, "html": lambda text: f"<p>{text}</p>".encode()}
    files = [(suffix, writers[suffix](text)) for text, suffix in zip(texts, cycle(writers))]  # type: ignore[operator]
    measured = {}
    with tempfile.TemporaryDirectory() as folder:
        for count in (1, len(files), 10 * len(files)):
            with zipfile.ZipFile(Path(folder, "in.zip"), "w") as archive:
                for i, (suffix, content) in zip(range(count), cycle(files)):
                    archive.writestr(f"Pupil {i}_{i}_assignsubmission_file/essay.{suffix}", content)
            write_table(
                Path(folder, "list.csv"), ["Identifier", "Grade"], [[f"Participant {i}", ""] for i in range(count)]
            )
            options = [
                "--model_name_or_path",
                args.scorer.resolve(),
                "--predict_file",
                "in.zip",
                "--roster_file",
                "list.csv",
            ]
            started = time.perf_counter()
            _, status, usage = os.wait4(subprocess.Popen([sys.executable, SCRIPT, *options], cwd=folder).pid, 0)
            if status:
                raise OSError("The script failed.")
            measured[count] = time.perf_counter() - started, usage.ru_maxrss / 1e6
    start, unit = measured[1][0], measured[len(files)][0] - measured[1][0]
    rows = [
        [f"{count:,}", f"{x:.1f}", f"{(x - start) / unit:.1f}", f"{peak:.2f}"] for count, (x, peak) in measured.items()
    ]
    print(markdown_table([["Submissions", "seconds", "ratio, less the start", "peak GB"], *rows]))


if __name__ == "__main__":
    command(main)
