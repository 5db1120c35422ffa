"""Reading a file in a second process, which is stopped if it takes too much memory or time.

A file of a few kilobytes can ask a reader for gigabytes, or crash it. One such file must not stop the class.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar, cast

import psutil

from essay_scoring.errors import InputError

Result = TypeVar("Result")

LOOK_EVERY = 0.02  # seconds
PATIENCE = 20  # times the cap, by the clock, for a reader that waits and does not work


@dataclass(frozen=True)
class Cap:
    memory: float = 2**29  # bytes
    seconds: float = 5  # of work, so that a busy laptop refuses no honest file


class _ReaderProcess:
    def __init__(self) -> None:
        # With -P, nothing is imported from the current folder, which may hold pupils' files.
        package_folder = str(Path(__file__).parents[3])
        search_path = os.pathsep.join(filter(None, [package_folder, os.environ.get("PYTHONPATH")]))
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import answer_calls; answer_calls()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": search_path},
        )
        self.parent_id = os.getpid()
        self.calls, self.answers = cast(IO[bytes], self.process.stdin), cast(IO[bytes], self.process.stdout)
        # On Windows a virtual environment's python only launches the real one, so the reader says who it is.
        self.usage = psutil.Process(pickle.load(self.answers))

    @property
    def is_usable(self) -> bool:
        return self.parent_id == os.getpid() and self.process.poll() is None

    def _exchange(self, call: tuple) -> Any:
        pickle.dump(call, self.calls)
        self.calls.flush()
        return pickle.load(self.answers)

    def _worked(self) -> float:
        times = self.usage.cpu_times()
        return times.user + times.system

    def call(self, call: tuple, path: Path, cap: Cap) -> Any:
        with ThreadPoolExecutor(1) as waiting:
            try:
                most_work, deadline = self._worked() + cap.seconds, time.monotonic() + PATIENCE * cap.seconds
                answer = waiting.submit(self._exchange, call)
                while not wait([answer], LOOK_EVERY).done:
                    if self.usage.memory_info().rss > cap.memory:
                        raise InputError(f"{path} needs more memory than the limit of {cap.memory / 2**20:,.0f} MB.")
                    if self._worked() > most_work or time.monotonic() > deadline:
                        raise InputError(f"{path} takes longer to read than the limit of {cap.seconds:.0f} seconds.")
                result = answer.result()
                if self.usage.memory_info().rss > Cap.memory / 2:  # what it has kept must not count against the next
                    self._stop()
                return result
            except (EOFError, OSError, pickle.PickleError, psutil.Error) as error:
                self._stop()
                raise InputError(f"{path} is damaged or past the limit on memory, and stopped its reader.") from error
            except BaseException:
                self._stop()
                raise

    def _stop(self) -> None:
        with suppress(psutil.Error):
            self.usage.kill()
        self.process.wait()


_reader: _ReaderProcess | None = None
_turn = threading.Lock()


def read_capped(read: Callable[..., Result], arguments: tuple, path: Path, cap: Cap) -> Result:
    """`read(*arguments)`, which reads `path`. Its module should be quick to import. One process serves every call."""
    global _reader
    with _turn:
        if not (_reader and _reader.is_usable):
            _reader = _ReaderProcess()
        answer = _reader.call((read, arguments), path, cap)
    if isinstance(answer, Exception):
        raise answer
    return answer


def answer_calls() -> None:
    """The second process. It ends when its parent does."""
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a library prints is no answer
    answer: object = os.getpid()
    while True:
        pickle.dump(answer, answers)
        answers.flush()
        read, arguments = pickle.load(sys.stdin.buffer)
        try:
            answer = read(*arguments)
        except InputError as error:
            answer = error
