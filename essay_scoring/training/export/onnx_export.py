"""Writing a scorer that runs with ONNX Runtime, tokenizers and NumPy alone."""

import dataclasses
import logging
import shutil
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers.dynamic_module_utils import get_relative_import_files

from essay_scoring.errors import InputError
from essay_scoring.features.encoders import Encoder, load_scorer, load_tokenizer
from essay_scoring.files import staged, write_json
from essay_scoring.reading import text as text_handling
from modeling_aes import BertForEssayScoring

logger = logging.getLogger(__name__)

INPUTS = ["input_ids", "attention_mask", "counts"]
SCRIPT, WEIGHTS = "onnx_scorer.py", "scorer.weights"
# The export gets the model's own files, so that the two cannot drift apart.
SHARED_PACKAGE = "essay_reading_3"
READING = Path(text_handling.__file__).parent
SHARED_FILES = {READING / "scores.py", READING / "text.py"}
SHARED_FILES |= {Path(needed) for file in SHARED_FILES for needed in get_relative_import_files(file)}
SETTINGS_KEPT = (
    *("clean_text", "whole_essay", "window_size", "answer_only", "passage_limits", "question_runs", "usual_places"),
    *("writing_measures", "fewest_words", "interval_radius", "flag_limits", "confidence", "grades", "traits", "rubric"),
)
TOLERANCE = 1e-4  # as a share of the scale
LARGEST_GRAPH_BYTES = 2**31 - 2**24  # protobuf's limit, less room for the graph itself


class _OneEssay(nn.Module):
    """This module maps one essay's windows, shaped (windows, tokens), to the head's output and then each trait's."""

    def __init__(self, model: BertForEssayScoring) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Tensor, attention_mask: Tensor, counts: Tensor) -> Tensor:
        model = self.model
        layers = model.encoder(input_ids=input_ids, attention_mask=attention_mask, output_hidden_states=True)
        pooled = model.pooling([states[None] for states in layers.hidden_states[1:]], attention_mask.bool()[None])
        return model.head_outputs(pooled, counts[None])[0]


def export_onnx(source: str, folder: Path, trust_remote_code: bool = False) -> None:
    """Nothing is written unless the export gives the model's own scores, for short and long essays."""
    from essay_scoring.training.export import onnx_scorer as exported  # ONNX Runtime is loaded only when it is needed

    model, tokenizer = load_scorer(Encoder(source, trust_remote_code=trust_remote_code)), load_tokenizer(source)
    if not tokenizer.is_fast:
        raise InputError(f"{source} cannot be exported: its tokenizer does not run in the tokenizers library.")
    ours = (exported.GRAPH, exported.TOKENIZER, exported.WORDING, SCRIPT, WEIGHTS)
    taken = [name for name in ours if (folder / name).exists()]
    if taken and not (folder / exported.SETTINGS).exists():
        raise InputError(f"{folder} holds another {taken[0]}.", hint="Choose another `output_dir`.")
    with staged(next(path for path in folder.absolute().parents if path.exists())) as stage:
        try:
            _write_graph(model, tokenizer, stage / exported.GRAPH)
        except RuntimeError as error:
            raise InputError(f"{source} cannot be exported: {str(error).splitlines()[0]}") from error
        _write_the_rest(model, tokenizer, stage, exported)
        _verify(model, tokenizer, exported.OnnxScorer(stage), source)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / exported.SETTINGS).unlink(missing_ok=True)  # an export that is cut short must not load
        (folder / WEIGHTS).unlink(missing_ok=True)
        shutil.rmtree(folder / SHARED_PACKAGE, ignore_errors=True)
        for path in sorted(stage.iterdir(), key=lambda path: path.name == exported.SETTINGS):
            path.replace(folder / path.name)
    logger.info(f"Exported to {folder}. Try: python {folder / SCRIPT} essay.txt")


@torch.no_grad()
def _write_graph(model: BertForEssayScoring, tokenizer: Any, path: Path) -> None:
    # The example has padding, or the trace would leave the mask out.
    ids = torch.full((2, 12), model.encode(["An essay."], tokenizer)[0].windows[0][0])
    mask = (torch.arange(12) < torch.tensor([[12], [7]])).long()
    counts = torch.tensor(model.encode(["An essay."], tokenizer)[0].counts)
    axes = {name: {0: "windows", 1: "tokens"} for name in INPUTS[:2]}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer warns of each Python branch; `_verify` checks the result
        example = (ids, mask, counts)
        options: dict[str, Any] = {"input_names": INPUTS, "output_names": ["outputs"], "dynamic_axes": axes}
        scratch = path.with_name("traced")
        scratch.mkdir()
        torch.onnx.export(_OneEssay(model).eval(), example, str(scratch / path.name), dynamo=False, **options)
    if sum(file.stat().st_size for file in scratch.iterdir()) > LARGEST_GRAPH_BYTES or len([*scratch.iterdir()]) > 1:
        import onnx

        # Past the limit torch writes a file for each tensor. They become one.
        onnx.save(onnx.load(scratch / path.name), path, save_as_external_data=True, location=WEIGHTS)
    else:
        (scratch / path.name).replace(path)
    shutil.rmtree(scratch)


def _write_the_rest(model: BertForEssayScoring, tokenizer: Any, folder: Path, exported: Any) -> None:
    config, reader = model.config, model.reader(tokenizer)
    settings = {
        "format_version": exported.FORMAT_VERSION,
        **{name: getattr(config, name) for name in SETTINGS_KEPT},
        **dataclasses.asdict(config.scale),
        "model_format": config.format_version,
        "trained_on": {"unfit": (config.trained_on or {}).get("unfit"), "level_is_guessed": config.level_is_guessed},
        "opening": reader.opening,
        "closing": reader.closing,
        "special_tokens": reader.special_tokens,
        "unknown_token": reader.unknown_token,
        "pad_token_id": model.pad_token_id,
    }
    write_json(folder / exported.SETTINGS, settings)
    tokenizer.backend_tokenizer.save(str(folder / exported.TOKENIZER))
    arrays = vars(model.word_statistics)
    if config.format_version >= 3:
        arrays["word_vectors"] = model.word_vectors(np.arange(len(arrays["is_word"])))
    np.savez(folder / exported.WORDING, **arrays)
    (folder / SHARED_PACKAGE).mkdir()
    for path in SHARED_FILES:
        shutil.copyfile(path, folder / SHARED_PACKAGE / path.name)
    script = Path(exported.__file__).read_text("utf-8").replace("essay_scoring.reading.", f"{SHARED_PACKAGE}.")
    (folder / SCRIPT).write_text(script, "utf-8")


def _verify(model: BertForEssayScoring, tokenizer: Any, exported: Any, source: str) -> None:
    sentence = "Computers help people to learn, but they take up time. "
    longer = sentence * (model.config.window_size // 10)
    texts = ["Good.", sentence * 3, longer, longer + "So"]  # of the last two, one has windows of unequal length
    essays, theirs = (x.encode_as_they_are(texts) for x in (model.reader(tokenizer), exported.reader))
    for essay, expected in zip(theirs, model.outputs_for(essays, model.pooled(essays)), strict=True):
        if not torch.allclose(torch.tensor(exported.outputs_of(essay)), torch.tensor(expected), rtol=0, atol=TOLERANCE):
            raise InputError(f"{source} cannot be exported: ONNX Runtime does not give its scores. Nothing is written.")
