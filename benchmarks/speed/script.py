"""Running run_aes.py as a user would, in a process of its own."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from essay_scoring.data.essay_inputs import texts_in

SCRIPT = Path(__file__).parents[2] / "run_aes.py"


def essays_in(path: Path) -> list[str]:
    return texts_in(path, {})


def seconds_and_gigabytes(options: list[str], folder: str, launcher: Sequence[str] = ()) -> tuple[float, float]:
    """The time that a command takes, and the peak memory of its largest process."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *launcher, SCRIPT, *options], cwd=folder)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise OSError("The script failed.")
    return time.perf_counter() - started, usage.ru_maxrss / 1e6
