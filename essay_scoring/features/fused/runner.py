"""Building an encoder's graph once, checking it against torch, and reading essays with it."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from essay_scoring.errors import SaveError
from essay_scoring.features.entries import can_use_entries, entries_by_torch, layer_digests
from essay_scoring.features.places import shared_cache
from essay_scoring.files import write_atomically
from essay_scoring.reading.encoded import EncodedEssay
from essay_scoring.reading.encoder import first_position
from modeling_aes import BertForEssayScoring

logger = logging.getLogger(__name__)

GRAPH_VERSION = 2
FAMILIES = ("bert", "roberta", "xlm-roberta")
LARGEST_BYTES = 2**31 - 2**24  # protobuf's limit, less room for the graph itself
KEPT_GRAPHS = 4  # in the cache; BERT-base's is 340 MB
TRIAL_TOKENS = 40
EIGHT_BITS = 127
SLOWER_FUSIONS = ["SkipLayerNormFusion"]  # it would put back what the graph has taken apart
PRECISIONS = ("fp32", "int8")
TOLERANCE = 1e-4  # of the vectors' size
# Two int8 passes round differently, and part further with each layer, so neither can be the other's measure. Each is
# about as far from fp32 as the other, and sums that overflow are several times further.
MOST_INT8_ERROR = 1.5  # times torch's own

_built: WeakKeyDictionary[Any, dict[tuple, "FusedEncoder | None"]] = WeakKeyDictionary()  # by encoder
_fixed: WeakKeyDictionary[Any, bytes | None] = WeakKeyDictionary()  # the digest of each encoder that cannot change
_building = threading.Lock()


class FusedEncoder:
    def __init__(self, graph: bytes | str, threads: int) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        options.enable_mem_pattern = False  # it would keep a plan for each length
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.session = onnxruntime.InferenceSession(
            graph, options, ["CPUExecutionProvider"], disabled_optimizers=SLOWER_FUSIONS
        )

    def entries(self, encoder: Any, essays: Sequence[EncodedEssay], progress: Callable[[int], object]) -> Tensor:
        """Return entries shaped (essays, layers, statistics, hidden). All cores on one window beat one for each."""
        entries = []
        for essay in essays:
            first, mean, greatest = np.stack([self._read(encoder, x) for x in essay.windows]).transpose(2, 0, 1, 3)
            lengths = np.array([len(window) for window in essay.windows], np.float32)
            entries.append(np.stack([first.mean(0), np.average(mean, 0, lengths), greatest.max(0)], 1))
            progress(essay.tokens)
        return torch.from_numpy(np.stack(entries))

    def _read(self, encoder: Any, window: list[int]) -> np.ndarray:
        """The embeddings are looked up with NumPy: torch's own threads would go on spinning beside the graph's."""
        tables = encoder.embeddings
        words, places, kinds = (
            table.weight.detach().numpy()
            for table in (tables.word_embeddings, tables.position_embeddings, tables.token_type_embeddings)
        )
        first = first_position(encoder)
        embeddings = words[window] + kinds[0] + places[first : first + len(window)]
        return self.session.run(None, {"embeddings": embeddings})[0]


def treat_as_fixed(encoder: Any) -> None:
    """Promise that nothing will change this encoder's weights, which then need not be hashed for each request."""
    _fixed.setdefault(encoder, None)


def _weights_digest(model: BertForEssayScoring) -> bytes:
    """Only their content shows that weights have changed: a fused optimiser does not raise their `_version`."""
    weights = _fixed.get(model.encoder) or layer_digests(model)[-1]
    if model.encoder in _fixed:
        _fixed[model.encoder] = weights
    return weights


def suits(model: BertForEssayScoring, precision: str) -> bool:
    config = model.encoder.config
    is_stock = config.model_type in FAMILIES and config.hidden_act == "gelu" and not config.is_decoder
    if not (is_stock and precision in PRECISIONS and model.device.type == "cpu" and can_use_entries(model)):
        return False
    return sum(weights.nbytes for weights in model.encoder.encoder.parameters()) < LARGEST_BYTES


def fused_encoder(model: BertForEssayScoring, precision: str) -> FusedEncoder | None:
    """Return None where torch must do the work. Encoders with the same weights share one graph."""
    if not suits(model, precision):
        return None
    limit = model.config.int8_weight_limit if precision == "int8" else None
    weights = _weights_digest(model)
    key = weights, limit, torch.get_num_threads()
    with _building:
        if key not in _built.get(model.encoder, {}):
            still_true = {other: x for other, x in _built.get(model.encoder, {}).items() if other[0] == weights}
            in_use = [graphs[key] for graphs in _built.values() if key in graphs]
            fused = in_use[0] if in_use else _checked(model, precision, _load_or_build(model, weights, limit))
            _built[model.encoder] = still_true | {key: fused}
        fused = _built[model.encoder][key]
    # Torch only imitates int8, more slowly than fp32. Eight-bit weights may overflow, so their scorers still need it.
    return fused_encoder(model, "fp32") if not fused and limit not in (None, EIGHT_BITS) else fused


def _load_or_build(model: BertForEssayScoring, weights: bytes, limit: int | None) -> FusedEncoder:
    folder, threads = shared_cache() / f"graphs-v{GRAPH_VERSION}", torch.get_num_threads()
    path = folder / f"{weights.hex()}-{limit or 'fp32'}.onnx"
    with suppress(Exception):  # missing or damaged; ONNX Runtime's errors share no other base
        fused = FusedEncoder(str(path), threads)
        path.touch()
        return fused
    from essay_scoring.features.fused.graph import graph_of

    graph = graph_of(model.encoder, limit)
    with suppress(SaveError, OSError):  # with a cache that cannot be written, it is built each time
        write_atomically(path, graph)
        for old in sorted(folder.glob("*.onnx"), key=lambda file: -file.stat().st_mtime)[KEPT_GRAPHS:]:
            old.unlink()
    return FusedEncoder(graph, threads)


def _checked(model: BertForEssayScoring, precision: str, fused: FusedEncoder) -> FusedEncoder | None:
    config = model.encoder.config
    tokens = np.linspace(config.vocab_size // 10, config.vocab_size - 1, min(TRIAL_TOKENS, model.config.window_size))
    trial = [EncodedEssay([tokens.astype(int).tolist()], [], False, [], {})]
    ours, exact = fused.entries(model.encoder, trial, int), entries_by_torch(model, trial, "fp32", int)
    rounding = (entries_by_torch(model, trial, "int8", int) - exact).norm() if precision == "int8" else 0
    if (ours - exact).norm() <= TOLERANCE * exact.norm() + MOST_INT8_ERROR * rounding:
        return fused
    stand_in = "fp32" if precision == "int8" and model.config.int8_weight_limit != EIGHT_BITS else "torch"
    logger.warning(f"On this processor the fused encoder's {precision} vectors are wrong, so {stand_in} is used.")
    return None
