"""This process: its threads, its precision and its place among the others."""

import logging
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import torch
import transformers
from accelerate import PartialState
from accelerate.utils import broadcast_object_list

from essay_scoring.errors import EssayScoringError, InputError

logger = logging.getLogger(__name__)

T = TypeVar("T")

OTHER_TORCH = "https://pytorch.org/get-started/locally/ gives the command for a torch that can use it."
CPU_INFO = Path("/proc/cpuinfo")


def _threads_asked_for() -> int | None:
    """A launcher exports OMP_NUM_THREADS=1 unasked, so under one that value says nothing."""
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    is_launched = any(name in os.environ for name in ("ACCELERATE_MIXED_PRECISION", "TORCHELASTIC_RUN_ID"))
    return int(asked) if asked.isdecimal() and not (is_launched and asked == "1") else None


def why_the_gpu_is_unused() -> str | None:
    if torch.cuda.is_available():
        built_for = [
            int(found[0]) for name in torch.cuda.get_arch_list() if (found := re.search(r"(?<=^sm_)\d+", name))
        ]
        major, minor = torch.cuda.get_device_capability()
        return "this torch was built only for newer cards" if 10 * major + minor < min(built_for, default=0) else None
    if not shutil.which("nvidia-smi") or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    return (
        "this torch cannot reach it, most often because its driver is older"
        if torch.version.cuda
        else "this torch was built for the CPU alone"
    )


def set_up(use_cpu: bool = False, num_threads: int | None = None, **process_group: Any) -> torch.device:
    """Join any other processes, and take a share of the cores."""
    why_not = None if use_cpu else why_the_gpu_is_unused()
    state = PartialState(cpu=use_cpu or bool(why_not) or not torch.accelerator.is_available(), **process_group)
    if why_not:
        logger.warning(f"This computer has a GPU, which is not used: {why_not}. {OTHER_TORCH}")
    launched = int(os.environ.get("WORLD_SIZE", 1))
    if state.num_processes != launched:
        raise InputError(f"{launched} processes were launched, but this one sees {state.num_processes}.")
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    share = max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
    torch.set_num_threads(num_threads or _threads_asked_for() or share)
    logger.info(f"Device: {state.device}. Processes: {launched}. Threads each: {torch.get_num_threads()}.")
    return state.device


@contextmanager
def quietly() -> Iterator[None]:
    """Hide transformers' bars and reports, unless its user has asked for more than it shows by default."""
    log = transformers.logging
    verbosity, hook = log.get_verbosity(), log.set_tqdm_hook(lambda bar, args, kwargs: log.EmptyTqdm(*args, **kwargs))
    log.set_verbosity(logging.ERROR if verbosity == logging.WARNING else verbosity)
    try:
        yield
    finally:
        log.set_verbosity(verbosity)
        log.set_tqdm_hook(hook)


def has_fast_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    flags = CPU_INFO.read_text().split() if device.type == "cpu" and CPU_INFO.exists() else []
    return "avx512_bf16" in flags or "amx_bf16" in flags


def resolve_precision(precision: str, device: torch.device) -> str:
    """`auto` is bf16 where the hardware has it. Emulated, it is slower than fp32."""
    if precision == "auto":
        return "bf16" if has_fast_bf16(device) else "fp32"
    return precision


def on_main_process(action: Callable[[], T]) -> T:
    """Run `action` once. Every process waits for it, then gets its result or its error."""
    state = PartialState()
    outcome: list = [None]
    if state.is_main_process:
        try:
            outcome = [action()]
        except EssayScoringError as error:
            outcome = [error]
    if state.num_processes > 1:
        broadcast_object_list(outcome)
    if isinstance(outcome[0], EssayScoringError):
        raise outcome[0]
    return outcome[0]
