"""What stock_tools.py times. Each function sets up, and returns its work and the lengths of the windows read."""

import json
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from subprocess import PIPE, Popen
from timeit import timeit
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from onnx import TensorProto, helper, numpy_helper
from transformers import (
    AutoConfig,
    AutoModelForSequenceClassification,
    DataCollatorWithPadding,
    PrinterCallback,
    Trainer,
    TrainingArguments,
    pipeline,
)

from essay_scoring.errors import InputError
from essay_scoring.features.encoders import Encoder, load_tokenizer
from essay_scoring.features.fused.graph import IR_VERSION, OPSET
from essay_scoring.features.fused.runner import FusedEncoder
from essay_scoring.reading.arithmetic import fastest_multiply
from essay_scoring.reading.encoded import EncodedEssay
from essay_scoring.scorer import EssayScorer
from essay_scoring.training.arguments import EssayTrainingArguments
from essay_scoring.training.examples import Examples
from essay_scoring.training.trainer import EssayTrainer
from modeling_aes import BertForEssayScoring

Work = tuple[Callable[[], object], list[int]]
Reading = Callable[[list[str], int], Any]  # of texts, so many at once
BACK_ENDS = {"onnx": ("fp32", "int8"), "openvino": ("fp32", "bf16", "int8"), "torchao": ("int8",)}
MATRIX_SIZES = {"cpu": 1536, "gpu": 8192}


@dataclass
class Job:
    source: str
    device: str
    threads: int
    texts: list[str]
    precision: str = "fp32"

    def scorer(self, **settings: Any) -> BertForEssayScoring:
        frozen = {"pooling": "ahs-mm-cc", "head": "ridge", "use_counts": True, "answer_only": True}
        frozen["whole_essay"] = True
        frozen["writing_measures"] = settings.get("use_counts", True)
        return Encoder(self.source).scorer(**frozen | settings).to(self.device)  # type: ignore[arg-type]

    def stock_model(self) -> tuple[Any, Any]:
        model = AutoModelForSequenceClassification.from_pretrained(self.source, num_labels=1, dtype=torch.float32)
        return model, self.stock_tokenizer()

    def stock_tokenizer(self) -> Any:
        tokenizer = load_tokenizer(self.source)
        tokenizer.model_max_length = min(512, AutoConfig.from_pretrained(self.source).max_position_embeddings)
        return tokenizer

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.precision == "bf16" else torch.float32

    def training_arguments(self, kind: type = TrainingArguments, **settings: Any) -> Any:
        quiet: dict[str, Any] = {"save_strategy": "no", "logging_strategy": "no", "disable_tqdm": True}
        return kind(tempfile.gettempdir(), num_train_epochs=1, use_cpu=self.device == "cpu", **quiet | settings)

    @property
    def labels(self) -> list[float]:
        return [i % 4 / 3 for i in range(len(self.texts))]  # no label changes the time


def _windows(essays: list[EncodedEssay]) -> list[int]:
    return [len(window) for essay in essays for window in essay.windows]


def _truncated(job: Job, tokenizer: Any) -> list[int]:
    return list(map(len, tokenizer(job.texts, truncation=True)["input_ids"]))


def _whole_number_products(size: int, count: int, threads: int) -> Callable[[], object]:
    weights = numpy_helper.from_array(np.ones((size, size), np.int8), "weights")
    rows, products = (
        helper.make_tensor_value_info(name, kind, [size, size])
        for name, kind in (("rows", TensorProto.UINT8), ("products", TensorProto.INT32))
    )
    node = helper.make_node("MatMulInteger", ["rows", "weights"], ["products"])
    graph = helper.make_graph([node], "limit", [rows], [products], [weights])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
    session, inputs = FusedEncoder(model.SerializeToString(), threads).session, np.ones((size, size), np.uint8)
    return lambda: [len(session.run(None, {"rows": inputs})) for _ in range(count)]


def multiplying(job: Job) -> Work:
    """The limit: products of large square matrices. Its lengths are their sizes."""
    sizes = [MATRIX_SIZES["cpu" if job.device == "cpu" else "gpu"]] * 8
    matrix = torch.randn(sizes[0], sizes[0], device=job.device, dtype=job.dtype)
    if job.precision == "int8":
        return _whole_number_products(sizes[0], len(sizes), job.threads), sizes

    @torch.no_grad()
    def work() -> None:
        with fastest_multiply(matrix.device, job.precision):
            for _ in sizes:
                torch.nn.functional.linear(matrix, matrix)

    return work, sizes


def our_training(job: Job) -> Work:
    model = job.scorer(pooling="ahs-max-wlcc", head="double", use_counts=False)
    train = Examples(model.encode(job.texts, load_tokenizer(job.source)), job.labels, job.labels)
    args = job.training_arguments(EssayTrainingArguments, batch_size=32, precision=job.precision)
    trainer = EssayTrainer(model, args, train_dataset=train)
    return trainer.train, _windows(train.essays)


def stock_training(job: Job, at_once: int, padded: bool = False, by_length: bool = False) -> Work:
    """Gradients accumulate to the same batch of 32."""
    model, tokenizer = job.stock_model()
    rows = tokenizer(job.texts, truncation=True, padding="max_length" if padded else False)
    args = job.training_arguments(
        per_device_train_batch_size=at_once,
        gradient_accumulation_steps=32 // at_once,
        train_sampling_strategy="group_by_length" if by_length else "random",
        bf16=job.precision == "bf16",
    )
    dataset = Dataset.from_dict({**rows, "labels": job.labels})
    trainer = Trainer(model, args, DataCollatorWithPadding(tokenizer), dataset)
    trainer.remove_callback(PrinterCallback)
    return trainer.train, _truncated(job, tokenizer)


def our_scoring(job: Job, backend: str = "auto") -> Work:
    model, tokenizer = job.scorer(), load_tokenizer(job.source)
    lengths = [length for text in job.texts for length in _windows(model.encode([text], tokenizer))]
    scorer = EssayScorer(model, tokenizer, job.precision, backend=backend)
    scorer.score("The graph is built before the race.")
    return partial(scorer.score, job.texts), lengths


def at_its_best(peer: Callable[[Job], Reading], job: Job, batch_sizes: tuple[int, ...]) -> Work:
    """Each batch size is tried once the peer is warm, and it races at its quickest."""
    read = peer(job)
    read(job.texts[:1], 1)
    best = min(batch_sizes, key=lambda at_once: timeit(partial(read, job.texts, at_once), number=1))
    return partial(read, job.texts, best), _truncated(job, job.stock_tokenizer())


def stock_pipeline(job: Job) -> Reading:
    model, tokenizer = job.stock_model()
    classify = pipeline("text-classification", model=model.to(job.dtype), tokenizer=tokenizer, device=job.device)
    return lambda texts, at_once: classify(sorted(texts, key=len), batch_size=at_once, truncation=True)


def sentence_transformer(job: Job) -> Reading:
    """This peer sorts by length itself."""
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(job.source, device=job.device).to(job.dtype)
    model.max_seq_length = job.stock_tokenizer().model_max_length
    return lambda texts, at_once: model.encode(texts, batch_size=at_once, show_progress_bar=False)


def back_end(python: str, name: str, job: Job) -> Reading:
    """sentence-transformers in another environment. Its process ends with this one."""
    script, environment = Path(__file__).with_name("back_ends.py"), os.environ | {"CI": "true"}  # no telemetry
    process: Any = Popen([python, "-P", script], stdin=PIPE, stdout=PIPE, text=True, env=environment)
    settings = {setting: getattr(job, setting) for setting in ("source", "precision", "threads", "texts")}
    print(json.dumps(settings | {"back_end": name}), file=process.stdin)

    def read(texts: list[str], at_once: int) -> Any:
        print(json.dumps([texts, at_once]), file=process.stdin, flush=True)
        answer = process.stdout.readline()
        if not answer:
            raise InputError(f"{name} failed in {python}. Install benchmarks/speed/requirements-peers.txt there.")
        return json.loads(answer)

    return read


def back_ends(python: str | None, precisions: list[str]) -> dict[tuple[str, str], Callable[[Job], Reading]]:
    """Return the peers by name and precision."""
    pairs = [(name, x) for name, offered in BACK_ENDS.items() for x in offered if x in precisions]
    return {(name, x): partial(back_end, python, name) for name, x in pairs} if python else {}
