"""Progress of long work. The library shows none itself: a caller that wants it installs a watcher."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Progress = Callable[[float], object]  # is called with each amount of work done, and may raise to cancel the work
Watcher = Callable[[str, float, float], Progress]  # from a task's name, its size and the amount that is already done

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Watcher | None) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def progress_of(task: str, total: float, done: float = 0) -> Progress:
    watcher = _watcher.get()
    return watcher(task, total, done) if watcher else lambda amount: None
