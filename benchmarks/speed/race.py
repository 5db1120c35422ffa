"""Timing contenders in turn, each in a process of its own, so that peak memory is its own and drift hits all alike."""

import multiprocessing
import resource
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field

import torch
import transformers

from benchmarks.speed.contenders import Job, Work

Contender = tuple[Callable[[Job], Work], Job]

_work: Callable[[], object]  # in a contender's process


@dataclass
class Timing:
    lengths: list[int]  # of the windows read in a round, without padding
    seconds: list[float] = field(default_factory=list)
    peak_bytes: int = 0

    @property
    def rates(self) -> list[float]:
        return [sum(self.lengths) / seconds for seconds in self.seconds]


def _set_up(prepare: Callable[[Job], Work], job: Job) -> list[int]:
    global _work
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(job.threads)
    _work, lengths = prepare(job)
    return lengths


def _round(device: str) -> tuple[float, int]:
    started = time.perf_counter()
    _work()
    if device != "cpu":
        torch.accelerator.synchronize()
        return time.perf_counter() - started, torch.accelerator.max_memory_allocated()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - started, peak


def race(contenders: dict[str, Contender], rounds: int) -> dict[str, Timing]:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    with ExitStack() as stack:
        pools = {name: stack.enter_context(ProcessPoolExecutor(1, context)) for name in contenders}
        timings = {name: Timing(pools[name].submit(_set_up, *contenders[name]).result()) for name in contenders}
        for name in [*contenders] * rounds:
            seconds, timings[name].peak_bytes = pools[name].submit(_round, contenders[name][1].device).result()
            timings[name].seconds.append(seconds)
    return timings
