"""Store a finished job whose `.job.json` has format 2, and whose `summary.json` has format 1.

Run it from the project's root, with the commit that made the formats:
PYTHONPATH=.:tests python tests/released/make_job_2.py
"""

import os
import shutil
from pathlib import Path

from helpers import sample_rows, write_rows

import run_aes

FOLDER = Path(__file__).resolve().parent / "job-2"

shutil.rmtree(FOLDER, ignore_errors=True)
(FOLDER / "in").mkdir(parents=True)
os.chdir(FOLDER)
rows = [{"id": f"{number:03}", "essay": row["essay"][:400]} for number, row in enumerate(sample_rows()[:5])]
write_rows("in/a.csv", rows[:3])
write_rows("in/b.csv", [*rows[3:], {"id": "005", "essay": ""}])
assert run_aes.main(["--model_name_or_path", "../format-4/scorer", "--predict_file", "in", "--output_dir", "out"]) == 0
