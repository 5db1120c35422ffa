"""Using an accelerator from one thread. Two threads that use MPS at once can abort the process."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from accelerate import PartialState

T = TypeVar("T")

_waiting: SimpleQueue[tuple[Callable[[], Any], Future]] = SimpleQueue()
_starting = threading.Lock()


def _serve() -> None:
    while True:
        action, outcome = _waiting.get()
        try:
            outcome.set_result(action())
        except BaseException as error:  # it belongs to the thread that asked
            outcome.set_exception(error)
        del action, outcome


_thread = threading.Thread(target=_serve, daemon=True)  # an executor's would hold up the exit until its work is done


def has_accelerator() -> bool:
    return PartialState().device.type != "cpu"


def on_device_thread(action: Callable[[], T]) -> T:
    """Do this on the accelerator's thread, and wait for it. A CPU may be used from any thread."""
    if not has_accelerator() or threading.current_thread() is _thread:
        return action()
    with _starting:
        if not _thread.is_alive():
            _thread.start()
    outcome: Future[T] = Future()
    _waiting.put((partial(copy_context().run, action), outcome))
    return outcome.result()
