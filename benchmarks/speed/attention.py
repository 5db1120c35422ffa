"""Where the fused int8 graph spends its time on one window, and how quick other ways to attend would be.

python -m benchmarks.speed.attention --tokens 450
"""

import argparse
import json
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import onnx.parser
import torch

from benchmarks.speed import contenders
from benchmarks.speed.stock_tools import spread
from benchmarks.study import command
from essay_scoring.features.fused.graph import FUSED, INPUT, IR_VERSION, OPSET, graph_of
from essay_scoring.features.fused.runner import SLOWER_FUSIONS, FusedEncoder
from essay_scoring.features.runtime import has_fast_bf16
from essay_scoring.reading.arithmetic import bf16_attention
from essay_scoring.runs.tables import markdown_table

IN_USE = "The fused operator in fp32, which is in use"
NAMED_OPERATORS = {"MatMulIntegerToFloat": "The int8 multiplies", "MultiHeadAttention": "Attention"}

# The steps of attention, in ONNX's own syntax. `x` stands for the queries, the keys and the values.
INTO_HEADS = """
    split = Reshape (x, by_head)
    rows = Transpose <perm = [1, 0, 2]> (split)
    columns = Transpose <perm = [1, 2, 0]> (split)"""
IN_FP32 = """
    scores = MatMul (rows, columns)
    shares = Softmax <axis = -1> (scores)
    mixed = MatMul (shares, rows)"""
IN_INT8 = f"""
    q, q_step, q_zero = DynamicQuantizeLinear (rows)
    k, k_step, k_zero = DynamicQuantizeLinear (columns)
    scores = {FUSED}.MatMulIntegerToFloat (q, k, q_step, k_step, q_zero, k_zero)
    shares = Softmax <axis = -1> (scores)
    s, s_step, s_zero = DynamicQuantizeLinear (shares)
    mixed = {FUSED}.MatMulIntegerToFloat (s, q, s_step, q_step, s_zero, q_zero)"""
OUT_OF_HEADS = """
    joined = Transpose <perm = [1, 0, 2]> (mixed)
    whole = Shape (x)
    y = Reshape (joined, whole)"""


def shares_of_a_pass(graph: bytes, embeddings: np.ndarray, rounds: int) -> Counter[str]:
    """Sum the median time of each of the graph's nodes, by its kind, from ONNX Runtime's own profile."""
    import onnxruntime  # only after essay_scoring, which turns its telemetry off

    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_mem_pattern = 1, False
        options.enable_profiling, options.profile_file_prefix = True, str(Path(folder, "profile"))
        session = onnxruntime.InferenceSession(graph, options, disabled_optimizers=SLOWER_FUSIONS)
        for _ in range(rounds):
            session.run(None, {INPUT: embeddings})
        events = json.loads(Path(session.end_profiling()).read_text())
    by_node, by_kind = defaultdict(list), Counter[str]()
    for event in events:
        if event["cat"] == "Node":
            by_node[event["args"]["op_name"], event["name"]].append(event["dur"])
    for (operator, _), times in by_node.items():
        by_kind[NAMED_OPERATORS.get(operator, "Rounding, scaling and all else")] += median(times)
    return by_kind


def ways_to_attend(states: np.ndarray, heads: int) -> dict[str, Callable[[], object]]:
    tokens, hidden = states.shape
    tensor = f"float[1, {tokens}, {hidden}]"

    def session_of(steps: str) -> Callable[[], object]:
        text = f"""<ir_version: {IR_VERSION}, opset_import: ["" : {OPSET}, "{FUSED}" : 1]>
            attention ({tensor} x) => ({tensor} y) <int64[3] by_head = {{{tokens}, {heads}, -1}}> {{ {steps} }}"""
        session = FusedEncoder(onnx.parser.parse_model(text).SerializeToString(), 1).session
        return partial(session.run, None, {"x": states[None]})

    ways = {
        IN_USE: session_of(f"y = {FUSED}.MultiHeadAttention <num_heads = {heads}> (x, x, x)"),
        "Two plain multiplies in fp32": session_of(INTO_HEADS + IN_FP32 + OUT_OF_HEADS),
        "Two multiplies in int8": session_of(INTO_HEADS + IN_INT8 + OUT_OF_HEADS),
    }
    if has_fast_bf16(torch.device("cpu")):
        by_head = torch.from_numpy(states).unflatten(1, (heads, -1)).transpose(0, 1)[None]
        ways["Two multiplies in bf16, in torch"] = partial(bf16_attention, by_head, by_head, by_head)
    return ways


def seconds_in_turn(works: dict[str, Callable[[], object]], rounds: int) -> dict[str, np.ndarray]:
    seconds = defaultdict(list)
    for name in [*works] * (rounds + 1):
        started = time.process_time()
        works[name]()
        seconds[name].append(time.process_time() - started)
    return {name: np.array(times[1:]) for name, times in seconds.items()}  # the first round only warms up


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model_name_or_path", default="google-bert/bert-base-uncased")
    parser.add_argument("--tokens", type=int, default=450)
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args(argv)
    torch.set_num_threads(1)
    job = contenders.Job(args.model_name_or_path, "cpu", 1, [])
    model = job.scorer()
    config, graph = model.encoder.config, graph_of(model.encoder, model.config.int8_weight_limit)
    states = np.random.default_rng(0).standard_normal((args.tokens, config.hidden_size), np.float32) / 4

    times = shares_of_a_pass(graph, states, args.rounds)
    shares = [[kind, f"{spent / times.total():.0%}"] for kind, spent in times.most_common()]
    print(markdown_table([[f"A pass of {args.tokens} tokens in int8", "share of its time"], *shares]), end="\n\n")

    ways, (multiplying, sizes) = ways_to_attend(states, config.num_attention_heads), contenders.multiplying(job)
    seconds = seconds_in_turn(ways | {"limit": multiplying}, args.rounds)
    ratios = [[name, spread((seconds[name] / seconds[IN_USE]).tolist())] for name in ways]
    print(markdown_table([["Attention alone", "its time, over that in use"], *ratios]))
    rates = 4 * args.tokens**2 * config.hidden_size / seconds[IN_USE]
    limits = sum(2 * size**3 for size in sizes) / seconds["limit"]
    print(f"The operator in use reaches {np.median(rates / limits):.0%} of the rate of a large multiply in fp32.")


if __name__ == "__main__":
    command(main)
