"""Our speed beside that of the stock Hugging Face tools, on the same essays, encoder and threads.

python -m benchmarks.speed
python -m benchmarks.speed --parts scoring ridge

It takes run_aes.py's flags for the data, the encoder and the threads. It races in fp32 and in any faster precision that
the hardware has, or in --precision alone. On ASAP the short essays are prompt 4's, and the long ones those of prompts
1 and 8. On other data they are the shorter and the longer half.
"""

import argparse
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from random import Random
from statistics import median

import torch
from accelerate import PartialState
from transformers import AutoConfig

from benchmarks.speed import contenders
from benchmarks.speed.contenders import Job, Work
from benchmarks.speed.race import Contender, Timing, race
from benchmarks.speed.script import SCRIPT
from benchmarks.speed.serving import seconds_to_a_page
from benchmarks.study import started as started_with
from essay_scoring.data.corpus import load_corpus
from essay_scoring.features.encoders import load_tokenizer, save_scorer
from essay_scoring.features.extractor import Extractor
from essay_scoring.features.runtime import resolve_precision
from essay_scoring.runs.tables import markdown_table
from essay_scoring.training.examples import Examples
from essay_scoring.training.frozen import fit_head

ESSAYS = {"short": 32, "long": 5}  # in a round on a CPU
BATCH_SIZES = {"short": (1, 4, 16), "long": (1, 4)}  # that a peer tries on a CPU
GPU_FACTOR = 32
TRAINING_PASSES = 3  # the backward pass does twice the forward one's arithmetic


@dataclass
class Bench:
    job: Job
    essays: dict[str, list[str]]
    own: argparse.Namespace
    precisions: list[str]

    @property
    def on_cpu(self) -> bool:
        return self.job.device == "cpu"

    def sample(self, kind: str, count: int | None = None) -> Job:
        count = count or math.ceil(ESSAYS[kind] * self.own.size) * (1 if self.on_cpu else GPU_FACTOR)
        return replace(self.job, texts=list(islice(cycle(self.essays[kind]), count)))

    def operations(self, lengths: list[int]) -> float:
        """Count the operations in the encoder's matrix multiplies, for a forward pass with no padding."""
        config = AutoConfig.from_pretrained(self.job.source)
        width = config.hidden_size
        inner = getattr(config, "intermediate_size", 4 * width)
        return config.num_hidden_layers * sum(2 * n * width * (4 * width + 2 * inner + 2 * n) for n in lengths)


def spread(values: list[float], style: str = ".2f") -> str:
    return f"{median(values):{style}} ({min(values):{style}} to {max(values):{style}})"


def race_table(bench: Bench, title: str, heats: list[dict[str, Contender]], passes: int = 1) -> str:
    """The contenders of one heat take turns, so they are all in memory at once."""
    entries = {name: contender for heat in heats for name, contender in heat.items()}
    timings: dict[str, Timing] = {}
    limits: dict[str, float] = {}
    for heat in heats:
        precisions = [job.precision for name, (_, job) in heat.items() if name.startswith("ours")]
        multiplies = {x: (contenders.multiplying, replace(bench.job, precision=x)) for x in precisions}
        timings |= race(heat | multiplies, bench.own.rounds)
        for precision in precisions:
            best = timings.pop(precision)
            limits[precision] = sum(2 * size**3 for size in best.lengths) / min(best.seconds)
    own = [name for name in timings if name.startswith("ours")]
    ratios = [f"{name.replace(',', ' in')} is faster by" for name in own]
    rows = [[title, "tokens a second", *ratios, "share of the multiply rate", "peak GB"]]
    for name, timing in timings.items():
        ours = [timings[name].rates for name in own]
        faster = [spread([a / b for a, b in zip(rates, timing.rates, strict=True)]) for rates in ours]
        limit = limits.get(entries[name][1].precision)
        share = f"{passes * bench.operations(timing.lengths) / median(timing.seconds) / limit:.0%}" if limit else ""
        peak = (
            "" if name.split(",")[0] in contenders.BACK_ENDS else f"{timing.peak_bytes / 1e9:.1f}"
        )  # not their process's
        rows.append([name, f"{median(timing.rates):.0f}", *faster, share, peak])
    rates = ", ".join(f"{limit / 1e9:.0f} GFLOP/s in {precision}" for precision, limit in limits.items())
    return f"{markdown_table(rows)}\nThe multiply rate is {rates}."


def training(bench: Bench) -> str:
    tables, stock = [], contenders.stock_training
    for kind in ESSAYS:
        heats: list[dict[str, Contender]] = [{} for _ in bench.precisions]
        for precision, entries in zip(bench.precisions, heats, strict=True):
            job = replace(bench.sample(kind), precision=precision)
            few, padded = ({"short": 8, "long": 1}[kind], 2) if bench.on_cpu else (32, 32)
            # Every padded essay costs the same, so on a CPU fewer of them do.
            fewer = replace(job, texts=job.texts[:6]) if bench.on_cpu else job
            entries[f"ours, {precision}"] = contenders.our_training, job
            entries[f"Trainer, padded to 512, {precision}"] = partial(stock, at_once=padded, padded=True), fewer
            entries[f"Trainer, dynamic, {few} at once, {precision}"] = partial(stock, at_once=few), job
            if few > 1:
                entries[f"Trainer, dynamic, sorted, {precision}"] = partial(stock, at_once=few, by_length=True), job
                entries[f"Trainer, dynamic, 1 at once, {precision}"] = partial(stock, at_once=1), job
        tables.append(race_table(bench, f"Training, {kind} essays", heats, TRAINING_PASSES))
    return "\n\n".join(tables)


def scoring(bench: Bench) -> str:
    precisions = list(dict.fromkeys([*bench.precisions, *["int8"] * bench.on_cpu]))
    stock = {"pipeline": contenders.stock_pipeline, "sentence-transformers": contenders.sentence_transformer}
    peers: dict[tuple[str, str], Callable] = {
        (name, x): peer for x in precisions if x != "int8" for name, peer in stock.items()
    }
    peers |= contenders.back_ends(bench.own.peer_python, precisions if bench.own.int8_peers else bench.precisions)
    tables = []
    for kind in ESSAYS:
        jobs = {x: replace(bench.sample(kind), precision=x) for x in precisions}
        entries: dict[str, Contender] = {f"ours, {x}": (contenders.our_scoring, jobs[x]) for x in precisions}
        if bench.on_cpu and "fp32" in jobs:
            entries["our scorer in torch, fp32"] = partial(contenders.our_scoring, backend="torch"), jobs["fp32"]
        for (name, x), peer in peers.items():
            sizes = BATCH_SIZES[kind] if bench.on_cpu else (32, 128)
            entries[f"{name}, {x}"] = partial(contenders.at_its_best, peer, batch_sizes=sizes), jobs[x]
        tables.append(race_table(bench, f"Scoring, {kind} essays", [entries]))
    return "\n\n".join(tables)


def _growth(title: str, timings: dict[str, Timing]) -> str:
    first = median(next(iter(timings.values())).seconds)
    rows = [
        [name, f"{median(x.seconds):.1f}", f"{median(x.seconds) / first:.1f}", f"{x.peak_bytes / 1e9:.2f}"]
        for name, x in timings.items()
    ]
    return markdown_table([[title, "seconds", "ratio", "peak GB"], *rows])


def scaling(bench: Bench) -> str:
    """The larger set is the smaller one ten times over, so it has just ten times the tokens."""
    tables = []
    for source, count in ((bench.job.source, 16), (bench.own.quick_encoder, bench.own.many // 20)):
        job = replace(bench.sample("short", count), source=source)
        timings = race({f"{count:,} essays": (contenders.our_scoring, job)}, bench.own.rounds)
        timings |= race({f"{10 * count:,} essays": (contenders.our_scoring, replace(job, texts=job.texts * 10))}, 1)
        tables.append(_growth(f"Scoring with {source}", timings))
    return "\n\n".join(tables)


def _ridge_fit(job: Job) -> Work:
    """The real fit, with the model in memory. Random vectors stand in for the encoder's."""
    model, tokenizer = job.scorer(), load_tokenizer(job.source)
    encoded = {text: model.encode([text], tokenizer)[0] for text in set(job.texts)}
    train = Examples([encoded[text] for text in job.texts], job.labels, job.labels)
    encoder, width = Extractor(model, "fp32"), model.pooling.layer_pooler.width
    encoder.pooled = lambda essays: torch.randn(len(essays), width, device=job.device)  # type: ignore[method-assign]
    return lambda: fit_head(encoder, train, train), []


def ridge(bench: Bench) -> str:
    timings: dict[str, Timing] = {}
    for count in (bench.own.many // 10, bench.own.many):
        timings |= race({f"{count:,} essays": (_ridge_fit, replace(bench.sample("long", count), device="cpu"))}, 1)
    return _growth("Fitting the ridge head", timings)


def start(bench: Bench) -> str:
    rows = [["run_aes.py", "seconds"]]
    for flags in ("--help", "--learning_rate 0", "--no_such_flag"):
        seconds = []
        for _ in range(bench.own.rounds):
            started = time.perf_counter()
            subprocess.run([sys.executable, SCRIPT, *flags.split()], capture_output=True)
            seconds.append(time.perf_counter() - started)
        rows.append([flags, spread(seconds)])
    rows.append(["--serve, until a browser has a page", spread([seconds_to_a_page() for _ in range(bench.own.rounds)])])
    return markdown_table(rows)


def cold(bench: Bench) -> str:
    """Time the way from a new process to one essay's score, beside importing transformers and loading the encoder."""
    with tempfile.TemporaryDirectory() as folder:
        scorer = Path(folder, "scorer")
        save_scorer(bench.job.scorer(), load_tokenizer(bench.job.source), scorer)
        essay = Path(folder, "essay.txt")
        essay.write_text(bench.essays["short"][0], "utf-8")
        stock = (
            "import sys, transformers as t; [x.from_pretrained(sys.argv[1]) for x in (t.AutoTokenizer, t.AutoModel)]"
        )
        script: list[str | Path] = [
            SCRIPT,
            "--model_name_or_path",
            scorer,
            "--predict_file",
            essay,
        ]

        def seconds(*words: str | Path) -> float:
            started = time.perf_counter()
            subprocess.run([sys.executable, *words], capture_output=True, check=True)
            return time.perf_counter() - started

        rounds = [
            (seconds(*script, "--output_dir", folder), seconds("-c", stock, bench.job.source))
            for _ in range(bench.own.rounds)
        ]
    figures = [spread([ours for ours, _ in rounds], ".1f"), spread([ours / theirs for ours, theirs in rounds])]
    return markdown_table([["A cold start, seconds", "over loading the stock encoder"], figures])


PARTS = {part.__name__: part for part in (training, scoring, scaling, ridge, start, cold)}


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--size", type=float, default=1, help="Of a round, as a share of the usual.")
    parser.add_argument("--int8_peers", action="store_true", help="Race these too, although they change many marks.")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--many", type=int, default=20_000, help="Essays for the ridge head, and twice those for scaling."
    )
    parser.add_argument("--quick_encoder", default="google/bert_uncased_L-2_H-128_A-2", help="It scores many essays.")
    parser.add_argument(
        "--peer_python", help="One with benchmarks/speed/requirements-peers.txt, to race more back ends."
    )
    own, rest = parser.parse_known_args(argv)
    args = started_with(["--recipe", "frozen", *rest])
    device = PartialState().device
    corpus = load_corpus(args.data)
    rows = sorted(zip(corpus.essays["text"][:], corpus.essays["prompt"][:], strict=True), key=lambda row: len(row[0]))
    halves = {"short": rows[: len(rows) // 2], "long": rows[len(rows) // 2 :]}
    if corpus.kind == "asap":
        halves = {"short": [row for row in rows if row[1] == "4"], "long": [row for row in rows if row[1] in "18"]}
    essays = {kind: [text for text, _ in Random(0).sample(half, len(half))] for kind, half in halves.items()}
    job = Job(args.recipe.encoder, device.type, torch.get_num_threads(), [])
    auto, asked = (resolve_precision(name or "auto", device) for name in (None, args.recipe.precision))
    bench = Bench(job, essays, own, [asked] if args.recipe.precision else list(dict.fromkeys(["fp32", auto])))
    processor = torch.cpu.get_capabilities().get("cpu_name", "a CPU") if bench.on_cpu else job.device
    print(f"{job.source} on {processor} with {job.threads} threads, where auto is {auto}.")
    print(f"A figure is the median of {own.rounds} rounds, with the least and the greatest in brackets.")
    for name in own.parts:
        print("", PARTS[name](bench), sep="\n", flush=True)
