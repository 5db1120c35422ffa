"""BertForEssayScoring: an encoder, a pooling of its layers and a regression head."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import MODEL_MAPPING, AutoConfig, AutoModel, PreTrainedModel
from transformers.utils import ModelOutput

from .arithmetic import HALVES, PRECISIONS, fastest_multiply, reused_casts
from .batching import micro_batches, token_budget
from .configuration_aes import EssayScoringConfig
from .encoded import EncodedEssay
from .encoder import build_encoder
from .explanation import explanation
from .format3_writing import USUAL
from .head_only import head_weights, named_encoder, weights_digest
from .heads import HEADS, AxisFeatures, CountFeatures, Standardizer
from .pipeline_aes import EssayScoringPipeline
from .pooler_source import HOME, own_poolers_file
from .pooling import EssayPooling
from .scale import named_scores
from .scores import score_of
from .screen import Screen
from .text import Reader, checked_texts

ESSAYS_PER_CHUNK = 1024
PIPELINES = {"essay-scoring": {"impl": f"pipeline_aes.{EssayScoringPipeline.__name__}", "pt": ["AutoModel"]}}

_known_words: WeakKeyDictionary[Any, dict[str, int]] = WeakKeyDictionary()  # by tokenizer

Watcher = Callable[[int], object]  # is told each time tokens are read


@dataclass
class EssayScoringOutput(ModelOutput):
    """`logits` has one uncalibrated value for each essay, where 0 and 1 are the ends of the scale.

    `trait_logits` has such a value for each essay and trait, if the model has traits.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    trait_logits: Tensor | None = None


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
        # A head that was saved alone gets its encoder in `from_pretrained`.
        self.encoder: Any = None if config.encoder_source else build_encoder(encoder_config, max(self.pooling.layers))
        self.standardizer = Standardizer(self.pooling.layer_pooler.width)
        self.count_features = CountFeatures(len(USUAL) if config.writing_measures else 0) if config.use_counts else None
        self.axis_features = AxisFeatures(self.pooling.layer_pooler.width) if config.kernel_head else None
        width = sum(x.width for x in (self.pooling.layer_pooler, self.axis_features, self.count_features) if x)
        self.head = HEADS[config.head](width, hidden_size, config.head_dropout)
        self.trait_head = nn.Linear(width, len(config.traits)) if config.traits else None
        self.screen = Screen(encoder_config.vocab_size, hidden_size if config.format_version >= 3 else None)
        self.post_init()

    def _init_weights(self, module: Any) -> None:
        # transformers guards the init functions called here, so they leave loaded weights alone.
        if hasattr(module, "reset_parameters"):
            module.reset_parameters()

    def get_input_embeddings(self) -> nn.Module:
        return self.encoder.get_input_embeddings()

    @property
    def pad_token_id(self) -> int:
        return getattr(self.encoder.config, "pad_token_id", None) or 0

    @classmethod
    def from_pretrained(cls, *args: Any, encoders: Mapping[str, Any] | None = None, **kwargs: Any) -> Any:
        """`encoders` are those already in memory, by fingerprint, for a head that was saved alone."""
        loaded = super().from_pretrained(*args, **kwargs)
        model: Any = loaded[0] if isinstance(loaded, tuple) else loaded
        if source := model.config.encoder_source:
            known = (encoders or {}).get(source["sha256"])
            model.encoder = known or named_encoder(model.config, max(model.pooling.layers)).to(model.device)
            for name, buffer in model.screen.named_buffers():
                setattr(model.screen, name, buffer if name in ("common_words", "dictionary") else buffer.float())
        if (
            model.config.head_sha256
            and model.dtype == torch.float32
            and model.config.head_sha256 != model.head_digest()
        ):
            raise ValueError("Its config.json belongs to other weights. The folder may be half copied.")
        return loaded

    def head_digest(self) -> str:
        """Of all weights but the encoder's. No two trainings share these, and they are quick to check."""
        return weights_digest(head_weights(self.state_dict()))

    def save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> None:
        """Also write the pipeline's entry and any poolers of the user's own, so that the folder stands alone."""
        self.config.custom_pipelines = PIPELINES
        self.config.head_sha256 = self.head_digest() if self.dtype == torch.float32 else None
        if self.config.encoder_source:
            kwargs["state_dict"] = head_weights(self.state_dict())
        super().save_pretrained(save_directory, *args, **kwargs)
        own = {name: pooler for name, pooler in self.pooling.classes.items() if pooler.__module__ != HOME}
        if own:
            with suppress(OSError):  # a class typed at a prompt has no source, and is registered again before loading
                Path(save_directory, "own_poolers.py").write_text(own_poolers_file(own), "utf-8")

    def reader(self, tokenizer: Any) -> Reader:
        def tokenize(texts: list[str]) -> list[list[int]]:
            # An essay that spells out "[SEP]" is text like any other.
            options = {"add_special_tokens": False, "split_special_tokens": True, "truncation": False, "verbose": False}
            return tokenizer(texts, **options)["input_ids"]

        opening, closing = [tokenizer.cls_token_id], [tokenizer.sep_token_id]
        if None in opening + closing:  # T5 and decoders have their own frame, or none
            (plain,), framed = tokenize(["a"]), tokenizer("a")["input_ids"]
            opening, closing = framed[: framed.index(plain[0])], framed[framed.index(plain[0]) + len(plain) :]
        special = zip(tokenizer.all_special_tokens, tokenizer.all_special_ids, strict=True)
        known = {token: i for token, i in special if i != tokenizer.unk_token_id}
        return Reader(
            self.config,
            tokenize,
            opening,
            closing,
            known,
            self.screen.statistics,
            _known_words.setdefault(tokenizer, {}),
            self.word_vectors,
            tokenizer.unk_token_id,
        )

    @torch.no_grad()
    def word_vectors(self, tokens: np.ndarray) -> np.ndarray:
        """Their rows of the encoder's table, at most as wide as its layers."""
        table: Any = self.get_input_embeddings().weight
        return table[torch.from_numpy(tokens), : self.encoder.config.hidden_size].cpu().numpy()

    def encode(self, texts: Sequence[str], tokenizer: Any) -> list[EncodedEssay]:
        """Clean, tokenise and window the texts as this model's config says."""
        return self.reader(tokenizer).encode(texts)

    def collate(self, essays: Sequence[EncodedEssay]) -> dict[str, Tensor]:
        """Pad the essays into the inputs of `forward`."""
        longest = max(len(window) for essay in essays for window in essay.windows)
        shape = (len(essays), max(len(essay.windows) for essay in essays), longest)
        input_ids = torch.full(shape, self.pad_token_id)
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
            casts = torch.autocast(self.device.type, HALVES.get(precision), enabled=precision in HALVES)
            with casts, fastest_multiply(self.device, precision, self.config.int8_weight_limit):
                output = self.encoder(input_ids=ids, attention_mask=ids_mask.long(), output_hidden_states=True)
            return output.hidden_states[1:]  # the embeddings are not a layer

        real = mask[..., 0]
        per_pass = max(1, token_budget(self.device, self.training) // input_ids.shape[-1])
        passes = list(zip(input_ids[real].split(per_pass), mask[real].split(per_pass), strict=True))
        # A very long essay trains in bounded memory if each pass is recomputed for its gradient. On MPS, torch would
        # not draw the same dropout again.
        recompute = len(passes) > 1 and torch.is_grad_enabled() and self.device.type != "mps"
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
        blocks = [self.standardizer(pooled)]
        if self.axis_features:
            blocks.append(self.axis_features(blocks[0]))
        if self.count_features:
            if counts is None:
                raise ValueError("This model needs `counts` beside the tokens. Use model.score(texts, tokenizer).")
            blocks.append(self.count_features(counts))
        return torch.cat(blocks, -1) if len(blocks) > 1 else blocks[0]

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

    @torch.no_grad()
    def pooled(
        self,
        essays: Sequence[EncodedEssay],
        precision: str = "fp32",
        progress: Watcher | None = None,
        pooling: Callable[[list[Tensor], Tensor], Tensor] | None = None,
    ) -> Tensor:
        """The one pass through the encoder outside training: a vector for each essay, by default the model's own."""
        vectors, was_training = torch.empty(0, self.pooling.layer_pooler.width, device=self.device), self.training
        self.eval()
        try:
            with reused_casts(self.device):
                for group in micro_batches(essays, self.device):
                    inputs = self.collate([essays[i] for i in group])
                    mask = inputs["attention_mask"].bool()
                    read = (pooling or self.pooling)(self.layer_states(inputs["input_ids"], mask, precision), mask)
                    if not len(vectors):
                        vectors = read.new_empty(len(essays), *read.shape[1:])
                    vectors[group] = read
                    if progress:
                        progress(sum(essays[i].tokens for i in group))
        finally:
            self.train(was_training)
        return vectors

    def counts(self, essays: Sequence[EncodedEssay]) -> Tensor:
        return torch.tensor([essay.counts for essay in essays], device=self.device)

    @torch.no_grad()
    def head_outputs(self, essays: Sequence[EncodedEssay], pooled: Tensor) -> list[list[float]]:
        """For each essay, the head's output and then each trait's, without dropout."""
        if not essays:
            return []
        features, was_training = self.head_inputs(pooled, self.counts(essays)), self.head.training
        outputs = [head.eval()(features) for head in (self.head, self.trait_head) if head]
        self.head.train(was_training)
        return torch.cat(outputs, 1).tolist()

    def predict(
        self, essays: Sequence[EncodedEssay], precision: str = "fp32", progress: Watcher | None = None
    ) -> list[float]:
        """The head's output for each essay."""
        return [row[0] for row in self.head_outputs(essays, self.pooled(essays, precision, progress))]

    def scores_from(
        self, essays: Sequence[EncodedEssay], pooled: Tensor, pool: Callable[[list[EncodedEssay]], Tensor] | None = None
    ) -> list[dict[str, Any]]:
        """`pooled` has a vector for each essay that is not empty. `pool` reads any again without a doubtful passage."""
        outputs = iter(self.head_outputs([essay for essay in essays if essay.windows], pooled))
        rests = {
            row: x.without_doubtful for row, x in enumerate(essays) if x.without_doubtful and x.without_doubtful.windows
        }
        read = list(rests.values())
        pooled = pool(read) if pool else self.pooled(read, self.config.precision)
        others, statistics = dict(zip(rests, self.head_outputs(read, pooled), strict=True)), self.screen.statistics
        return [
            score_of(self.config, statistics, essay, next(outputs) if essay.windows else [], others.get(row, []))
            for row, essay in enumerate(essays)
        ]

    def explain(
        self, text: str, essay: EncodedEssay, score: dict[str, Any], tokenizer: Any, precision: str
    ) -> dict[str, Any]:
        return explanation(self.reader(tokenizer), text, essay, score, lambda essays: self.predict(essays, precision))

    def score(
        self, texts: Sequence[str], tokenizer: Any, precision: str | None = None, explain: bool = False
    ) -> list[dict[str, Any]]:
        """Return `config.score_fields` for each text. An empty essay gets the flag "empty", and None for the rest."""
        texts = checked_texts(texts)
        if self.dtype != torch.float32:
            raise ValueError(f"The weights are {self.dtype}. Load them as float32, and pass precision='bf16' instead.")
        scores, precision = [], precision or self.config.precision
        pool = partial(self.pooled, precision=precision)
        for start in range(0, len(texts), ESSAYS_PER_CHUNK):
            essays = self.encode(texts[start : start + ESSAYS_PER_CHUNK], tokenizer)
            scores += self.scores_from(essays, pool([essay for essay in essays if essay.windows]), pool)
            if explain:
                for position, essay in enumerate(essays, start):
                    score = scores[position]
                    score["explanation"] = self.explain(texts[position], essay, score, tokenizer, precision)
        return scores


BertForEssayScoring.register_for_auto_class("AutoModel")
# A saved model's copy of this file must not claim the name for models saved by other releases.
if not __name__.startswith("transformers_modules."):
    AutoConfig.register(EssayScoringConfig.model_type, EssayScoringConfig, exist_ok=True)
    AutoModel.register(EssayScoringConfig, BertForEssayScoring, exist_ok=True)
