"""BertForEssayScoring: an encoder, a pooling of its layers and a regression head.

This file is copied into every saved model, so it imports only torch and transformers.
"""

import inspect
import math
import re
import unicodedata
import zlib
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, fields
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.checkpoint import checkpoint
from transformers import MODEL_MAPPING, AutoConfig, AutoModel, PreTrainedConfig, PreTrainedModel
from transformers import initialization as init
from transformers.utils import ModelOutput

FORMAT_VERSION = 1
PRECISIONS = ("fp32", "bf16")

# Tokens in one pass through the encoder. On a CPU, training BERT-base then stays under 8 GB.
CPU_TOKEN_BUDGET = 2048
GPU_TOKEN_BUDGET = 8192
# On a CPU, one more pass costs about as much as this many padding tokens.
CPU_PADDING_BUDGET = 64
ESSAYS_PER_CHUNK = 1024
MAX_ESSAY_CHARACTERS = 250_000  # about 45,000 words

SCORE_FIELDS = ("predicted_score", "continuous_score", "score_low", "score_high", "flags")


@dataclass
class ScoreScale:
    """An evenly spaced scale, and the calibration of the outputs that are scored on it."""

    score_min: float
    score_max: float
    score_step: float
    calibration_slope: float = 1.0
    calibration_intercept: float = 0.0

    def continuous_score(self, output: float, calibrated: bool = True) -> float:
        """Turn the head's output, where 0 and 1 are the ends of the scale, into an unrounded score."""
        if not math.isfinite(output):
            raise FloatingPointError(f"The model's output is {output}: its weights are damaged or training diverged.")
        if calibrated:
            output = self.calibration_slope * output + self.calibration_intercept
        return self.score_min + min(max(output, 0.0), 1.0) * (self.score_max - self.score_min)

    def nearest_score(self, continuous: float) -> float:
        """The nearest score of the scale. A tie goes up, and a scale of whole numbers gives an int."""
        steps = math.floor((continuous - self.score_min) / self.score_step + 0.5)
        score = round(self.score_min + steps * self.score_step, 9)
        return int(score) if self.score_min % 1 == self.score_step % 1 == 0 else float(score)

    def interval(self, continuous: float, radius: float | None) -> tuple[float, float]:
        """The lowest and highest scores within the radius. The nearest score is always inside."""
        radius = math.inf if radius is None else radius
        # Moved in by half a step, each end rounds to the last score that the radius reaches.
        reach = max(radius - self.score_step / 2 + 1e-9, 0)
        low, high = max(continuous - reach, self.score_min), min(continuous + reach, self.score_max)
        return self.nearest_score(low), self.nearest_score(high)


def named_scores(
    outputs: list[float], scale: ScoreScale, radius: float | None, traits: dict[str, ScoreScale]
) -> dict[str, float]:
    """An essay's scores, from the head's output and then each trait's."""
    continuous = scale.continuous_score(outputs[0])
    scores = {"predicted_score": scale.nearest_score(continuous), "continuous_score": continuous}
    scores["score_low"], scores["score_high"] = scale.interval(continuous, radius)
    for (name, trait), output in zip(traits.items(), outputs[1:], strict=True):
        scores[f"predicted_{name}"] = trait.nearest_score(trait.continuous_score(output))
    return scores


class EssayScoringConfig(PreTrainedConfig):
    """All that a score depends on, apart from the weights. `docs/saved-models.md` describes each field."""

    model_type = "essay-scoring"

    def __init__(
        self,
        encoder_config: dict[str, Any] | None = None,
        pooling: str = "ahs-max-wlcc",
        head: str = "double",
        head_dropout: float = 0.1,
        clean_text: bool = False,
        whole_essay: bool = True,
        window_size: int = 510,
        use_counts: bool = False,
        score_min: float = 0,
        score_max: float = 1,
        score_step: float = 1,
        calibration_slope: float = 1.0,
        calibration_intercept: float = 0.0,
        interval_radius: float | None = None,
        flag_limits: dict[str, list[float | None]] | None = None,
        trained_on: dict[str, Any] | None = None,
        format_version: int = FORMAT_VERSION,
        traits: list[dict[str, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        if format_version > FORMAT_VERSION:
            raise ValueError(
                f"This model has format version {format_version}, and this code reads up to {FORMAT_VERSION}. "
                "Upgrade essay-scoring."
            )
        self.encoder_config = encoder_config or {"model_type": "bert"}
        self.pooling = pooling
        self.head = head
        self.head_dropout = head_dropout
        self.clean_text = clean_text
        self.whole_essay = whole_essay
        self.window_size = window_size
        self.use_counts = use_counts
        self.score_min = score_min
        self.score_max = score_max
        self.score_step = score_step
        self.calibration_slope = calibration_slope
        self.calibration_intercept = calibration_intercept
        self.interval_radius = interval_radius
        self.flag_limits = flag_limits
        self.trained_on = trained_on
        self.traits = traits
        self.format_version = format_version
        super().__init__(**kwargs)

    @property
    def scale(self) -> ScoreScale:
        return ScoreScale(*(getattr(self, field.name) for field in fields(ScoreScale)))

    @property
    def trait_scales(self) -> dict[str, ScoreScale]:
        return {trait["name"]: ScoreScale(**trait["scale"]) for trait in self.traits or []}

    @property
    def score_fields(self) -> tuple[str, ...]:
        return (*SCORE_FIELDS, *(f"predicted_{name}" for name in self.trait_scales))

    def continuous_score(self, output: float, calibrated: bool = True) -> float:
        return self.scale.continuous_score(output, calibrated)

    def nearest_score(self, continuous: float) -> float:
        return self.scale.nearest_score(continuous)

    def interval(self, continuous: float) -> tuple[float, float]:
        return self.scale.interval(continuous, self.interval_radius)


# ---------------------------------------------------------------------------------------------------------------------
# From text to inputs


@dataclass
class EncodedEssay:
    windows: list[list[int]]  # token ids, special tokens included; no window if the essay is empty
    counts: list[float]
    truncated: bool
    words: list[int]  # a hash of each word
    style: dict[str, float]

    @property
    def tokens(self) -> int:
        return sum(map(len, self.windows))


def normalize(text: str) -> str:
    """Remove differences that come from how a file was saved: line ends, no-break spaces and Unicode form."""
    lines = re.split(r"\r\n?|\n", text.replace("\xa0", " "))
    return unicodedata.normalize("NFC", "\n".join(line.rstrip() for line in lines)).strip()


def clean(text: str) -> str:
    """The paper's cleaning: lower case, and only letters, digits, white space and sentence punctuation."""
    text = text.lower().translate(str.maketrans("\u2018\u2019\u201c\u201d", "''\"\""))
    return " ".join(re.sub(r"[^\w\s.,;:!?'\"]|_", " ", text).split())


def surface_counts(text: str) -> list[float]:
    """The log and the root of six counts, then the mean word length and the mean sentence length."""
    words = re.findall(r"\w+(?:['\u2019]\w+)*", text.lower())
    sentences = sum(1 for part in re.split(r"[.!?]+", text) if re.search(r"\w", part))
    characters = len(" ".join(text.split()))
    long_words = sum(len(word) > 6 for word in words)
    counts = [characters, len(words), len(set(words)), sentences, text.count(","), long_words]
    means = [sum(map(len, words)) / max(len(words), 1), len(words) / max(sentences, 1)]
    return [*map(math.log1p, counts), *map(math.sqrt, counts), *means]


def hashed_words(text: str) -> list[int]:
    """Case, accents, punctuation and invisible characters make no difference."""
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFKD", text) if unicodedata.category(c) not in ("Cf", "Mn"))
    return [zlib.crc32(word.encode()) for word in re.findall(r"[^\W_]+", re.sub("['\u2019]", "", text.casefold()))]


def style_measures(text: str, words: int, tokens: int) -> dict[str, float]:
    """Rates for each word. Text that inflates a surface count, or that the tokenizer cannot read, moves them."""
    totals = {
        "characters": len("".join(text.split())),
        "tokens": tokens,
        "commas": text.count(","),
        "stops": len(re.findall(r"[.!?]+", text)),
    }
    return {f"{name}_per_word": total / max(words, 1) for name, total in totals.items()}


def equal_windows(ids: list[int], size: int) -> list[list[int]]:
    """The fewest windows of at most `size` tokens, differing in length by one at most."""
    count = math.ceil(len(ids) / size)
    return [ids[len(ids) * i // count : len(ids) * (i + 1) // count] for i in range(count)]


def token_budget(device: torch.device, training: bool) -> int:
    if device.type != "cpu":
        return GPU_TOKEN_BUDGET
    # Small passes reuse memory that larger ones must get afresh from the system. Training gains more from large ones.
    return CPU_TOKEN_BUDGET if training else CPU_TOKEN_BUDGET // 4


def reused_casts(device: torch.device) -> torch.autocast:
    """Inside, each weight is cast to bf16 once, not once a pass: autocast keeps casts until its outermost exit."""
    return torch.autocast(device.type, enabled=False)


class OneDnnLinear(TorchFunctionMode):
    """Inside, linear layers multiply with oneDNN, not with MKL."""

    def __torch_function__(self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        if func is nn.functional.linear and args and args[0].dtype == torch.float32:
            return func(args[0].to_mkldnn(), *args[1:], **kwargs or {}).to_dense()
        return func(*args, **kwargs or {})


def mkl_is_slow() -> bool:
    """On AMD processors with AVX-512, MKL multiplies at as little as half of oneDNN's rate."""
    cpu, onednn = torch.cpu.get_capabilities(), torch.backends.mkldnn
    return bool("AMD" in cpu.get("cpu_name", "") and cpu.get("avx512_f") and onednn.is_available() and onednn.enabled)


def fastest_multiply(device: torch.device, precision: str) -> AbstractContextManager:
    """bf16 goes to oneDNN unasked."""
    applies = device.type == "cpu" and precision == "fp32" and not torch.is_grad_enabled()
    return OneDnnLinear() if applies and mkl_is_slow() else nullcontext()


def micro_batches(
    essays: Sequence[EncodedEssay], device: torch.device, packed: bool = False, training: bool = False
) -> Iterator[list[int]]:
    """Indices of essays of like size, in groups that fit one pass through the encoder. Padding is free if packed."""
    max_tokens = token_budget(device, training)
    max_padding = CPU_PADDING_BUDGET if device.type == "cpu" and not packed else max_tokens
    group: list[int] = []
    longest = padding = 0
    for index in sorted(range(len(essays)), key=lambda i: -essays[i].tokens):
        padding += longest - essays[index].tokens
        if group and ((len(group) + 1) * longest > max_tokens or padding > max_padding):
            yield group
            group = []
        if not group:
            longest, padding = essays[index].tokens, 0
        group.append(index)
    if group:
        yield group


# ---------------------------------------------------------------------------------------------------------------------
# Token poolers


class TokenPooler(nn.Module):
    """Maps one layer's states (essays, windows, tokens, hidden) and their boolean mask to (essays, width)."""

    widening = 1  # the output's width, in encoder widths
    statistics: tuple[str, ...] = ()  # set if the output is just these of cls, mean and max, which can be cached

    def __init__(self, hidden_size: int) -> None:
        super().__init__()


def _padded_with(value: float, states: Tensor, mask: Tensor) -> Tensor:
    return states if mask.all() else states.masked_fill(~mask[..., None], value)


def _masked_mean(states: Tensor, mask: Tensor) -> Tensor:
    return _padded_with(0, states, mask).sum((1, 2)) / mask.sum((1, 2))[:, None]


def _masked_max(states: Tensor, mask: Tensor) -> Tensor:
    tokens = _padded_with(-math.inf, states, mask).flatten(1, 2)
    return tokens.max(1).values if tokens.requires_grad else tokens.amax(1)  # each is the quicker in its case


class ClsPooler(TokenPooler):
    statistics = ("cls",)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        return _masked_mean(states[:, :, :1], mask[:, :, :1])


class MeanPooler(TokenPooler):
    statistics = ("mean",)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        return _masked_mean(states, mask)


class MaxPooler(TokenPooler):
    statistics = ("max",)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        return _masked_max(states, mask)


class MeanMaxPooler(TokenPooler):
    widening = 2
    statistics = ("mean", "max")

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        return torch.cat([_masked_mean(states, mask), _masked_max(states, mask)], -1)


class AttentionPooler(TokenPooler):
    def __init__(self, hidden_size: int) -> None:
        super().__init__(hidden_size)
        self.projection = nn.Linear(hidden_size, hidden_size)
        self.query = nn.Linear(hidden_size, 1, bias=False)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        states, padding = states.flatten(1, 2), ~mask.flatten(1, 2)[..., None]
        weights = self.query(self.projection(states).tanh()).masked_fill(padding, -math.inf).softmax(1)
        return (weights * states).sum(1)


class ConvPooler(TokenPooler):
    def __init__(self, hidden_size: int) -> None:
        super().__init__(hidden_size)
        self.conv = nn.Conv1d(hidden_size, hidden_size, kernel_size=2, padding=1)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        windows = states.masked_fill(~mask[..., None], 0).flatten(0, 1)
        outputs = self.conv(windows.transpose(1, 2)).transpose(1, 2).relu().unflatten(0, states.shape[:2])
        # n tokens give n + 1 outputs that read a real token.
        return _masked_max(outputs, torch.cat([mask[..., :1], mask], -1))


TOKEN_POOLERS: dict[str, type[TokenPooler]] = {
    "cls": ClsPooler,
    "mean": MeanPooler,
    "max": MaxPooler,
    "mm": MeanMaxPooler,
    "att": AttentionPooler,
    "conv": ConvPooler,
}


# ---------------------------------------------------------------------------------------------------------------------
# Layer poolers

HYBRID_TOP_LAYERS = 4


class LayerPooler(nn.Module):
    """Maps one (essays, width) vector for each layer to (essays, self.width)."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.width = widths[0]


class MeanOfLayers(LayerPooler):
    def forward(self, vectors: list[Tensor]) -> Tensor:
        return torch.stack(vectors).mean(0)


class ConcatenatedLayers(LayerPooler):
    def __init__(self, widths: list[int]) -> None:
        super().__init__(widths)
        self.width = sum(widths)

    def forward(self, vectors: list[Tensor]) -> Tensor:
        return torch.cat(vectors, -1)


class WeightedLayers(LayerPooler):
    def __init__(self, widths: list[int]) -> None:
        super().__init__(widths)
        self.layer_weights = nn.Parameter(torch.empty(len(widths)))

    def reset_parameters(self) -> None:
        init.ones_(self.layer_weights)

    def forward(self, vectors: list[Tensor]) -> Tensor:
        return (torch.stack(vectors, -1) * self.layer_weights).sum(-1) / self.layer_weights.sum()


class HybridLayers(LayerPooler):
    def __init__(self, widths: list[int]) -> None:
        super().__init__(widths)
        self.lower = WeightedLayers(widths[:-HYBRID_TOP_LAYERS])
        self.width = self.lower.width + sum(widths[-HYBRID_TOP_LAYERS:])

    def forward(self, vectors: list[Tensor]) -> Tensor:
        return torch.cat([self.lower(vectors[:-HYBRID_TOP_LAYERS]), *vectors[-HYBRID_TOP_LAYERS:]], -1)


LAYER_POOLERS: dict[str, type[LayerPooler]] = {
    "mean-hs": MeanOfLayers,
    "cc": ConcatenatedLayers,
    "concat": ConcatenatedLayers,
    "wl": WeightedLayers,
    "wlcc": HybridLayers,
}


# ---------------------------------------------------------------------------------------------------------------------
# Pooling names

POOLING_ALIASES = {"ahs-wm-wlcc": "ahs-max-wlcc"}


def parse_pooling(name: str, depth: int) -> tuple[dict[int, str], str]:
    """Return the token pooler of each layer that is read (the first layer is 1), and the layer pooler."""

    def invalid(cause: str) -> ValueError:
        return ValueError(
            f"The pooling {name!r} {cause}. Valid forms:\n"
            "  one layer       lhs-TOKEN or Nlhs-TOKEN (the Nth from last), as in lhs-cls, 3lhs-att\n"
            "  several layers  LAYERS-[TOKEN-]JOIN, as in gl4-cc, gf8-wl, ahs-mean-hs, ahs-mm-cc\n"
            f"  hybrid          LAYERS-[TOKEN-]wlcc over more than {HYBRID_TOP_LAYERS} layers, as in ahs-max-wlcc\n"
            "LAYERS is glN (the last N), gfN (the first N) or ahs (all). "
            f"TOKEN is one of {', '.join(TOKEN_POOLERS)}. JOIN is one of {', '.join(LAYER_POOLERS)}."
        )

    token, join, number = "|".join(TOKEN_POOLERS), "|".join(LAYER_POOLERS), "(?P<n>[1-9][0-9]{0,5})"
    spelling = POOLING_ALIASES.get(name, name)
    single = re.fullmatch(rf"{number}?lhs-(?P<token>{token})", spelling)
    match = single or re.fullmatch(rf"(ahs|g[lf]{number})-((?P<token>{token})-)?(?P<join>{join})", spelling)
    if not match:
        raise invalid("does not parse")
    count = int(match["n"] or (1 if single else depth))
    if count > depth:
        raise invalid(f"needs {count} layers, and the encoder has {depth}")
    first = 1 if spelling.startswith("gf") else depth - count + 1
    if single:
        return {first: match["token"]}, "cc"
    layers = dict.fromkeys(range(first, first + count), match["token"] or "cls")
    if match["join"] == "wlcc":
        if count <= HYBRID_TOP_LAYERS:
            raise invalid(f"needs more than {HYBRID_TOP_LAYERS} layers, and gets {count} of the encoder's {depth}")
        layers.update(dict.fromkeys(range(first, first + count - HYBRID_TOP_LAYERS), "cls"))
    return layers, match["join"]


class EssayPooling(nn.Module):
    """One vector for each essay, from the layers and poolers that a pooling name spells."""

    def __init__(self, name: str, depth: int, hidden_size: int) -> None:
        super().__init__()
        layers, join = parse_pooling(name, depth)
        poolers = [TOKEN_POOLERS[token](hidden_size) for token in layers.values()]
        self.layers = list(layers)
        self.statistics = [pooler.statistics for pooler in poolers]
        self.token_poolers = nn.ModuleList(poolers)
        self.layer_pooler = LAYER_POOLERS[join]([pooler.widening * hidden_size for pooler in poolers])

    def forward(self, states: Sequence[Tensor], mask: Tensor) -> Tensor:
        pairs = zip(self.layers, self.token_poolers, strict=True)
        return self.layer_pooler([pooler(states[layer - 1], mask) for layer, pooler in pairs])


# ---------------------------------------------------------------------------------------------------------------------
# Features and heads


class Standardizer(nn.Module):
    """Changes nothing until it is fitted."""

    center: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("center", torch.empty(width))
        self.register_buffer("scale", torch.empty(width))

    def reset_parameters(self) -> None:
        init.zeros_(self.center)
        init.ones_(self.scale)

    def fit(self, features: Tensor) -> None:
        """Give every column equal weight, and the rows a mean square length of 1 whatever their width."""
        self.center.copy_(features.mean(0))
        # Several times quicker than Tensor.std down the columns of a wide matrix.
        spread = (sum((rows - self.center).square_().sum(0) for rows in features.split(64)) / len(features)) ** 0.5
        self.scale.copy_(torch.where(spread > 1e-5, spread, 1) * math.sqrt(features.shape[1]))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.center).div_(self.scale)


class CountFeatures(nn.Module):
    """Fixed random Fourier features, whose dot products approximate an RBF kernel on the surface counts."""

    width = 2048
    frequencies: Tensor

    def __init__(self) -> None:
        super().__init__()
        counts = len(surface_counts(""))
        self.standardizer = Standardizer(counts)
        self.register_buffer("frequencies", torch.empty(counts, self.width // 2))

    def reset_parameters(self) -> None:
        draws = torch.randn(self.frequencies.shape, generator=torch.Generator().manual_seed(0), device="cpu")
        init.copy_(self.frequencies, draws * math.sqrt(2))  # the kernel is exp(-distance ** 2)

    def forward(self, counts: Tensor) -> Tensor:
        angles = self.standardizer(counts) @ self.frequencies
        return torch.cat([angles.cos(), angles.sin()], -1) / math.sqrt(self.width // 2)


class LinearHead(nn.Sequential):
    def __init__(self, width: int, hidden_size: int, dropout: float) -> None:
        super().__init__(nn.Dropout(dropout), nn.Linear(width, 1), nn.Sigmoid())


class DoubleHead(nn.Sequential):
    def __init__(self, width: int, hidden_size: int, dropout: float) -> None:
        super().__init__(nn.Linear(width, 100), nn.ReLU(), nn.Dropout(dropout), nn.Linear(100, 1), nn.Sigmoid())


class LstmHead(nn.Module):
    """Reads the pooled vector as a sequence of encoder-wide pieces."""

    def __init__(self, width: int, hidden_size: int, dropout: float) -> None:
        super().__init__()
        self.lstm = nn.LSTM(hidden_size, hidden_size, batch_first=True)
        self.output = LinearHead(hidden_size, hidden_size, dropout)

    def forward(self, features: Tensor) -> Tensor:
        piece = self.lstm.input_size
        features = nn.functional.pad(features, (0, -features.shape[1] % piece))  # the counts may not fill a piece
        return self.output(self.lstm(features.unflatten(1, (-1, piece)))[0][:, -1])


class RidgeHead(nn.Linear):
    def __init__(self, width: int, hidden_size: int, dropout: float) -> None:
        super().__init__(width, 1)


HEADS: dict[str, Callable[[int, int, float], nn.Module]] = {
    "linear": LinearHead,
    "bert-finetune": LinearHead,
    "double": DoubleHead,
    "lstm": LstmHead,
    "ridge": RidgeHead,
}


# ---------------------------------------------------------------------------------------------------------------------
# Flags

# The flag for a measure that is under, or over, its limits. A style measure outside its limits is "unusual".
FLAGS = {
    "words": ("too_short", "too_long"),
    "repetition": ("", "repetitive"),
    "topic": ("off_topic", ""),
    "coherence": ("incoherent", ""),
}
REPEATED_RUN = 5  # words
STRETCH = 80  # pairs of words


def repeated_share(words: Sequence[int]) -> float:
    """The share of the words that lie in a run which the essay has already used."""
    runs = list(zip(*(words[offset:] for offset in range(REPEATED_RUN)), strict=False))
    if len(set(runs)) == len(runs):
        return 0.0
    seen: set[tuple[int, ...]] = set()
    repeated: set[int] = set()
    for start, run in enumerate(runs):
        if run in seen:
            repeated.update(range(start, start + REPEATED_RUN))
        seen.add(run)
    return len(repeated) / max(len(words), 1)


class Screen(nn.Module):
    """Compares an essay's wording with that of the training essays. It holds word statistics, and no text."""

    classes = 256  # one for each of the commonest words, and the last for all other words
    topic_weights: Tensor  # for each token, the log of how much likelier it is here than in general text
    is_word: Tensor  # 0 for the tokens that say nothing of a topic, such as punctuation
    usual_length: Tensor  # the median number of words
    common_words: Tensor  # hashes, in order
    pair_weights: Tensor  # for two classes, the log of how much likelier they are side by side than by chance

    def __init__(self, vocab_size: int) -> None:
        super().__init__()
        self.register_buffer("topic_weights", torch.empty(vocab_size))
        self.register_buffer("is_word", torch.empty(vocab_size))
        self.register_buffer("usual_length", torch.empty(1))
        self.register_buffer("common_words", torch.empty(self.classes - 1, dtype=torch.long))
        self.register_buffer("pair_weights", torch.empty(self.classes, self.classes))

    def reset_parameters(self) -> None:
        for buffer in self.buffers():
            init.zeros_(buffer)

    def _integers(self, values: Iterable[int]) -> Tensor:
        """Many times quicker than torch.tensor. The extra 0 is there because a buffer may not be empty."""
        return torch.frombuffer(array("q", [*values, 0]), dtype=torch.long)[:-1].to(self.is_word.device)

    def token_uses(self, essay: EncodedEssay) -> tuple[Tensor, Tensor]:
        """The essay's distinct tokens, and a weight for each that grows slowly with its use."""
        ids, counts = self._integers(chain(*essay.windows)).unique(return_counts=True)
        return ids, counts.sqrt() * self.is_word[ids]

    def word_classes(self, words: Sequence[int]) -> Tensor:
        hashes = self._integers(words)
        positions = torch.searchsorted(self.common_words, hashes).clamp(max=self.classes - 2)
        return torch.where(self.common_words[positions] == hashes, positions, self.classes - 1)

    def measures(self, essay: EncodedEssay) -> dict[str, float]:
        return self.measures_from(essay, self.token_uses(essay), self.word_classes(essay.words))

    def measures_from(self, essay: EncodedEssay, tokens: tuple[Tensor, Tensor], classes: Tensor) -> dict[str, float]:
        ids, uses = tokens
        pairs = self.pair_weights[classes[:-1], classes[1:]]
        # A short essay is weaker evidence of being on the topic.
        evidence = min(len(essay.words) / max(float(self.usual_length), 1), 1) ** 0.2
        return {
            "words": len(essay.words),
            "repetition": repeated_share(essay.words),
            "topic": float(self.topic_weights[ids] @ uses / uses.sum().clamp(min=1)) * evidence,
            # The worst stretch, so that nonsense cannot hide behind a sound opening.
            "coherence": float(pairs.unfold(0, min(STRETCH, len(pairs)), 1).mean(1).min()) if len(pairs) else 0.0,
            **essay.style,
        }

    def flags(self, essay: EncodedEssay, limits: dict[str, list[float | None]] | None) -> list[str]:
        if not essay.windows:
            return ["empty"]
        measures, raised = self.measures(essay), []
        for name, value in measures.items():
            low, high = (limits or {}).get(name, (None, None))
            under, over = FLAGS.get(name, ("unusual", "unusual"))
            raised += [under] * (low is not None and value < low) + [over] * (high is not None and value > high)
        return list(dict.fromkeys(raised))


# ---------------------------------------------------------------------------------------------------------------------
# The model


@dataclass
class EssayScoringOutput(ModelOutput):
    """`logits` has one uncalibrated value for each essay, where 0 and 1 are the ends of the scale.

    `trait_logits` has such a value for each essay and trait, if the model has traits.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    trait_logits: Tensor | None = None


def _build_encoder(config: Any, depth: int) -> Any:
    """Build only the first `depth` layers and no pooler: parameters without gradients stop distributed training."""
    shortened = depth < config.num_hidden_layers
    if getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[:depth]
    config.num_hidden_layers = depth
    encoder_class: Any = MODEL_MAPPING[type(config)]
    has_pooler = "add_pooling_layer" in inspect.signature(encoder_class).parameters
    encoder = AutoModel.from_config(config, **({"add_pooling_layer": False} if has_pooler else {}))
    if shortened and hasattr(encoder, "final_norm"):
        encoder.final_norm = nn.Identity()  # ModernBERT normalises its last layer alone
    return encoder


class BertForEssayScoring(PreTrainedModel):
    """An essay scorer. `score` is the way from text to a score; `forward` is for training."""

    config: EssayScoringConfig
    config_class = EssayScoringConfig
    base_model_prefix = "scorer"
    supports_gradient_checkpointing = True

    def __init__(self, config: EssayScoringConfig) -> None:
        super().__init__(config)
        if config.head not in HEADS:
            raise ValueError(f"The head {config.head!r} is unknown. Choose from {', '.join(HEADS)}.")
        encoder_config = AutoConfig.for_model(**config.encoder_config)
        hidden_size = encoder_config.hidden_size
        self.pooling = EssayPooling(config.pooling, encoder_config.num_hidden_layers, hidden_size)
        self.encoder = _build_encoder(encoder_config, max(self.pooling.layers))
        self.standardizer = Standardizer(self.pooling.layer_pooler.width)
        self.count_features = CountFeatures() if config.use_counts else None
        width = self.pooling.layer_pooler.width + (CountFeatures.width if config.use_counts else 0)
        self.head = HEADS[config.head](width, hidden_size, config.head_dropout)
        self.trait_head = nn.Linear(width, len(config.traits)) if config.traits else None
        self.screen = Screen(encoder_config.vocab_size)
        self.post_init()

    def _init_weights(self, module: Any) -> None:
        # transformers guards the init functions called here, so they leave loaded weights alone.
        if hasattr(module, "reset_parameters"):
            module.reset_parameters()

    def get_input_embeddings(self) -> nn.Module:
        return self.encoder.get_input_embeddings()

    def encode(self, texts: Sequence[str], tokenizer: Any) -> list[EncodedEssay]:
        """Clean, tokenise and window the texts as this model's config says."""
        for position, text in enumerate(texts):
            if not isinstance(text, str):
                raise TypeError(f"Essay {position} is {text!r}, not a string.")
            if len(text) > MAX_ESSAY_CHARACTERS:
                raise ValueError(
                    f"Essay {position} has {len(text):,} characters. The limit is {MAX_ESSAY_CHARACTERS:,}."
                )
        if not texts:
            return []
        written = list(map(normalize, texts))
        read = list(map(clean, written)) if self.config.clean_text else written
        # An essay that spells out "[SEP]" is text like any other.
        tokens = tokenizer(read, add_special_tokens=False, split_special_tokens=True, truncation=False, verbose=False)
        essays = []
        for text, ids in zip(written, tokens["input_ids"], strict=True):
            kept = ids if self.config.whole_essay else ids[: self.config.window_size]
            windows = equal_windows(kept, self.config.window_size)
            framed = [[tokenizer.cls_token_id, *window, tokenizer.sep_token_id] for window in windows]
            words = hashed_words(text)
            style = style_measures(text, len(words), len(ids))
            essays.append(EncodedEssay(framed, surface_counts(text), len(kept) < len(ids), words, style))
        return essays

    def collate(self, essays: Sequence[EncodedEssay]) -> dict[str, Tensor]:
        """Pad the essays into the inputs of `forward`."""
        longest = max(len(window) for essay in essays for window in essay.windows)
        shape = (len(essays), max(len(essay.windows) for essay in essays), longest)
        input_ids = torch.full(shape, self.encoder.config.pad_token_id or 0)
        attention_mask = torch.zeros_like(input_ids)
        for row, essay in enumerate(essays):
            for column, window in enumerate(essay.windows):
                input_ids[row, column, : len(window)] = torch.tensor(window)
                attention_mask[row, column, : len(window)] = 1
        counts = torch.tensor([essay.counts for essay in essays])
        inputs = {"input_ids": input_ids, "attention_mask": attention_mask, "counts": counts}
        return {name: tensor.to(self.device) for name, tensor in inputs.items()}

    def layer_states(self, input_ids: Tensor, mask: Tensor, precision: str) -> list[Tensor]:
        """Each built layer's fp32 states, shaped (essays, windows, tokens, hidden)."""
        if precision not in PRECISIONS:
            raise ValueError(f"The precision {precision!r} is unknown. Choose from {', '.join(PRECISIONS)}.")

        def read(ids: Tensor, ids_mask: Tensor) -> tuple[Tensor, ...]:
            casts = torch.autocast(self.device.type, torch.bfloat16, enabled=precision == "bf16")
            with casts, fastest_multiply(self.device, precision):
                output = self.encoder(input_ids=ids, attention_mask=ids_mask.long(), output_hidden_states=True)
            return output.hidden_states[1:]  # the embeddings are not a layer

        real = mask[..., 0]
        per_pass = max(1, token_budget(self.device, self.training) // input_ids.shape[-1])
        passes = list(zip(input_ids[real].split(per_pass), mask[real].split(per_pass), strict=True))
        # A very long essay trains in bounded memory if each pass is recomputed for its gradient.
        recompute = len(passes) > 1 and torch.is_grad_enabled()
        outputs = [checkpoint(read, *inputs, use_reentrant=False) if recompute else read(*inputs) for inputs in passes]
        layers = list(zip(*outputs, strict=True))
        del outputs  # with the pop below, a long essay's states are never held twice
        states = []
        while layers:
            windows = (torch.cat(layers.pop(0)) if len(passes) > 1 else layers.pop(0)[0]).float()
            if len(windows) == real.numel():
                states.append(windows.unflatten(0, real.shape))
            else:
                states.append(windows.new_zeros(*mask.shape, windows.shape[-1]).index_put_((real,), windows))
        return states

    def head_inputs(self, pooled: Tensor, counts: Tensor | None) -> Tensor:
        features = self.standardizer(pooled)
        if self.count_features is None:
            return features
        if counts is None:
            raise ValueError("This model needs `counts` beside the tokens. Use model.score(texts, tokenizer).")
        return torch.cat([features, self.count_features(counts)], -1)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        counts: Tensor | None = None,
        labels: Tensor | None = None,
        precision: str = "fp32",
    ) -> EssayScoringOutput:
        """Take ids and mask of shape (essays, windows, tokens) or (essays, tokens), and labels scaled to [0, 1]."""
        if attention_mask is None:
            raise ValueError("This model needs `attention_mask`. Use model.score(texts, tokenizer).")
        if input_ids.ndim == 2:
            input_ids, attention_mask = input_ids[:, None], attention_mask[:, None]
        mask = attention_mask.bool()
        if not mask[:, 0, 0].all():
            raise ValueError("Every essay needs a token, and padding must be on the right.")
        states = self.layer_states(input_ids, mask, precision)
        with torch.autocast(self.device.type, enabled=False):
            features = self.head_inputs(self.pooling(states, mask), counts)
            logits = self.head(features).squeeze(-1)
            trait_logits = self.trait_head(features) if self.trait_head else None
            loss = None if labels is None else nn.functional.mse_loss(logits, labels.to(logits).view_as(logits))
        return EssayScoringOutput(loss=loss, logits=logits, trait_logits=trait_logits)

    def predict(
        self,
        essays: Sequence[EncodedEssay],
        precision: str = "fp32",
        progress: Callable[[int], object] | None = None,
    ) -> list[float]:
        """The head's output for each essay, without dropout. `progress` is told each time tokens are read."""
        return [row[0] for row in self._outputs(essays, precision, progress)]

    @torch.no_grad()
    def _outputs(
        self, essays: Sequence[EncodedEssay], precision: str, progress: Callable[[int], object] | None = None
    ) -> list[list[float]]:
        """For each essay, the head's output and then each trait's."""
        outputs: dict[int, list[float]] = {}
        was_training = self.training
        self.eval()
        try:
            with reused_casts(self.device):
                for group in micro_batches(essays, self.device):
                    output = self(**self.collate([essays[i] for i in group]), precision=precision)
                    outputs.update(zip(group, torch.column_stack(output.to_tuple()).tolist(), strict=True))
                    if progress:
                        progress(sum(essays[i].tokens for i in group))
        finally:
            self.train(was_training)
        return [outputs[i] for i in range(len(essays))]

    def score(self, texts: Sequence[str], tokenizer: Any, precision: str = "fp32") -> list[dict[str, Any]]:
        """Return `config.score_fields` for each text. An empty essay gets the flag "empty", and None for the rest."""
        if isinstance(texts, str):
            raise TypeError("Give a list of essays, not one string.")
        if self.dtype != torch.float32:
            raise ValueError(f"The weights are {self.dtype}. Load them as float32, and pass precision='bf16' instead.")
        texts, config = list(texts), self.config
        scores = []
        for start in range(0, len(texts), ESSAYS_PER_CHUNK):
            essays = self.encode(texts[start : start + ESSAYS_PER_CHUNK], tokenizer)
            outputs = iter(self._outputs([essay for essay in essays if essay.windows], precision))
            for essay in essays:
                score: dict[str, Any] = dict.fromkeys(config.score_fields)
                if essay.windows:
                    score |= named_scores(next(outputs), config.scale, config.interval_radius, config.trait_scales)
                scores.append(score | {"flags": self.screen.flags(essay, config.flag_limits)})
        return scores


EssayScoringConfig.register_for_auto_class()
BertForEssayScoring.register_for_auto_class("AutoModel")
# A saved model's copy of this file must not claim the name for models saved by other releases.
if not __name__.startswith("transformers_modules."):
    AutoConfig.register(EssayScoringConfig.model_type, EssayScoringConfig, exist_ok=True)
    AutoModel.register(EssayScoringConfig, BertForEssayScoring, exist_ok=True)
