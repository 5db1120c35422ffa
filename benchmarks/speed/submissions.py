"""Time and peak memory from a zip and a class list to a gradebook, for a pile and for ten times that pile.

python -m benchmarks.speed.submissions SCORER ESSAYS

A small encoder makes the reading and the matching count for more.
"""

import argparse
import io
import tempfile
import zipfile
from itertools import cycle
from pathlib import Path

import docx

from benchmarks.speed.script import essays_in, seconds_and_gigabytes
from benchmarks.study import command
from essay_scoring.data.formats import write_table
from essay_scoring.reading.older_scorers import without_tags
from essay_scoring.runs.tables import markdown_table


def _as_docx(text: str) -> bytes:
    document, content = docx.Document(), io.BytesIO()
    document.add_paragraph(without_tags(text).text)
    document.save(content)
    return content.getvalue()


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scorer", type=Path)
    parser.add_argument("essays", type=Path)
    parser.add_argument("--count", type=int, default=300)
    args = parser.parse_args(argv)
    texts = essays_in(args.essays)[: args.count]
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
            options = ["--model_name_or_path", str(args.scorer.resolve()), "--predict_file", "in.zip"]
            measured[count] = seconds_and_gigabytes([*options, "--roster_file", "list.csv"], folder)
    start, unit = measured[1][0], measured[len(files)][0] - measured[1][0]
    rows = [
        [f"{count:,}", f"{x:.1f}", f"{(x - start) / unit:.1f}", f"{peak:.2f}"] for count, (x, peak) in measured.items()
    ]
    print(markdown_table([["Submissions", "seconds", "ratio, less the start", "peak GB"], *rows]))


if __name__ == "__main__":
    command(main)
