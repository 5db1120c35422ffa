"""Writing a scorer that runs with ONNX Runtime, tokenizers and NumPy alone."""

import dataclasses
import importlib.util
import inspect
import logging
import runpy
import tempfile
import warnings
from importlib.resources import files
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

import modeling_aes
from essay_scoring.errors import InputError
from essay_scoring.files import write_atomically, write_json
from essay_scoring.models import load_scorer, load_tokenizer
from modeling_aes import BertForEssayScoring

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
GRAPH, SETTINGS, TOKENIZER, SCRIPT = ONNX_FILES = ("scorer.onnx", "scorer.json", "tokenizer.json", "onnx_scorer.py")
INPUTS = ["input_ids", "attention_mask", "counts"]
# The script gets the model's own source for these, so that the two cannot drift apart.
SHARED = ("ScoreScale", "named_scores", "normalize", "clean", "surface_counts", "equal_windows")
TOLERANCE = 1e-4  # as a share of the scale


class _OneEssay(nn.Module):
    """From one essay's windows, shaped (windows, tokens), to the head's output and then each trait's."""

    def __init__(self, model: BertForEssayScoring) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Tensor, attention_mask: Tensor, counts: Tensor) -> Tensor:
        model = self.model
        layers = model.encoder(input_ids=input_ids, attention_mask=attention_mask, output_hidden_states=True)
        pooled = model.pooling([states[None] for states in layers.hidden_states[1:]], attention_mask.bool()[None])
        features = model.head_inputs(pooled, counts[None])
        return torch.cat([head(features) for head in (model.head, model.trait_head) if head], 1)[0]


def check_onnx_installed() -> None:
    if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
        raise InputError("--export_onnx needs two more packages: pip install onnx onnxruntime")


def export_onnx(source: str, folder: Path) -> None:
    """Nothing is written unless the export gives the model's own scores, for short and long essays."""
    model, tokenizer = load_scorer(source).eval(), load_tokenizer(source)
    if not tokenizer.is_fast:
        raise InputError(f"{source} cannot be exported: its tokenizer does not run in the tokenizers library.")
    if not (folder / SETTINGS).exists() and (taken := [name for name in ONNX_FILES if (folder / name).exists()]):
        raise InputError(f"{folder} holds another {taken[0]}. Choose another --output_dir.")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        try:
            _write_graph(model, tokenizer, scratch / GRAPH)
        except RuntimeError as error:
            raise InputError(f"{source} cannot be exported: {str(error).splitlines()[0]}") from error
        _write_the_rest(model, tokenizer, scratch)
        _verify(model, tokenizer, scratch, source)
        (folder / SETTINGS).unlink(missing_ok=True)  # an export that is cut short must not load
        for name in sorted(ONNX_FILES, key=SETTINGS.__eq__):
            write_atomically(folder / name, (scratch / name).read_bytes())
    logger.info(f"Exported to {folder}. Try: python {folder / SCRIPT} essay.txt")


@torch.no_grad()
def _write_graph(model: BertForEssayScoring, tokenizer: Any, path: Path) -> None:
    # The example has padding, or the trace would leave the mask out.
    ids = torch.full((2, 12), tokenizer.cls_token_id)
    mask = (torch.arange(12) < torch.tensor([[12], [7]])).long()
    counts = torch.tensor(modeling_aes.surface_counts("An essay."))
    axes = {name: {0: "windows", 1: "tokens"} for name in INPUTS[:2]}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer warns of each Python branch; `_verify` checks the result
        example = (ids, mask, counts)
        options: dict[str, Any] = {"input_names": INPUTS, "output_names": ["outputs"], "dynamic_axes": axes}
        torch.onnx.export(_OneEssay(model).eval(), example, path, dynamo=False, **options)


def _write_the_rest(model: BertForEssayScoring, tokenizer: Any, folder: Path) -> None:
    config = model.config
    settings = {
        "format_version": FORMAT_VERSION,
        **{name: getattr(config, name) for name in ("clean_text", "whole_essay", "window_size", "interval_radius")},
        "max_characters": modeling_aes.MAX_ESSAY_CHARACTERS,
        "scale": dataclasses.asdict(config.scale),
        "traits": config.traits or [],
        "cls_token_id": tokenizer.cls_token_id,
        "sep_token_id": tokenizer.sep_token_id,
        "pad_token_id": model.encoder.config.pad_token_id or 0,
    }
    write_json(folder / SETTINGS, settings)
    tokenizer.backend_tokenizer.save(str(folder / TOKENIZER))
    shared = "\n\n".join(inspect.getsource(getattr(modeling_aes, name)) for name in SHARED)
    template = files(__package__).joinpath(f"{SCRIPT}.template").read_text("utf-8")
    (folder / SCRIPT).write_text(template.replace("{{ shared }}\n", shared), "utf-8")


def _verify(model: BertForEssayScoring, tokenizer: Any, folder: Path, source: str) -> None:
    exported = runpy.run_path(str(folder / SCRIPT))["OnnxScorer"](folder)
    sentence = "Computers help people to learn, but they take up time. "
    longer = sentence * (model.config.window_size // 10)
    texts = ["Good.", sentence * 3, longer, longer + "So"]  # of the last two, one has windows of unequal length
    for text, expected in zip(texts, model._outputs(model.encode(texts, tokenizer), "fp32"), strict=True):
        if not torch.allclose(torch.tensor(exported.outputs(text)), torch.tensor(expected), rtol=0, atol=TOLERANCE):
            raise InputError(f"{source} cannot be exported: ONNX Runtime does not give its scores. Nothing is written.")
