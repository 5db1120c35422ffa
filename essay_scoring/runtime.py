"""Setting up a process: logging, threads, precision and its place among the others."""

import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import datasets
import torch
import transformers
from accelerate import PartialState
from accelerate.utils import broadcast_object_list
from transformers import TrainingArguments

from essay_scoring.errors import InputError

logger = logging.getLogger(__name__)

T = TypeVar("T")

CPU_INFO = Path("/proc/cpuinfo")


def set_up(training: TrainingArguments, num_threads: int | None) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%H:%M:%S")
    level = "info" if training.log_level == "passive" else training.log_level
    logging.getLogger("essay_scoring").setLevel(level.upper() if training.process_index == 0 else logging.ERROR)
    passive = training.log_level == "passive"
    transformers.logging.set_verbosity(logging.ERROR if passive else training.get_process_log_level())
    transformers.logging.disable_progress_bar()
    datasets.disable_progress_bars()

    launched = int(os.environ.get("WORLD_SIZE", 1))
    if training.world_size != launched:
        raise InputError(f"{launched} processes were launched, but this one sees {training.world_size}.")
    if training.n_gpu > 1:
        logger.warning("Using one GPU. For several, use: accelerate launch --multi_gpu run_aes.py ...")
        training._n_gpu = 1  # DataParallel would split micro-batches again and misweigh their losses

    # accelerate launch may export OMP_NUM_THREADS=1, so the count does not come from the environment.
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    torch.set_num_threads(num_threads or max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1))))
    logger.info(f"Device: {training.device}. Processes: {launched}. Threads each: {torch.get_num_threads()}.")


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
    """Run `action` once. Every process waits for it, then gets its result or its InputError."""
    state = PartialState()
    outcome: list = [None]
    if state.is_main_process:
        try:
            outcome = [action()]
        except InputError as error:
            outcome = [error]
    if state.num_processes > 1:
        broadcast_object_list(outcome)
    if isinstance(outcome[0], InputError):
        raise outcome[0]
    return outcome[0]
