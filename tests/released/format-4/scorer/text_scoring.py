"""The model's way from texts to scores: reading, windows, the pass through the encoder, and each score's fields."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from .arithmetic import reused_casts
from .batching import micro_batches
from .encoded import EncodedEssay
from .explanation import explanation
from .flags import WordStatistics
from .scores import score_of
from .text import Reader, checked_texts

ESSAYS_PER_CHUNK = 1024

_known_words: WeakKeyDictionary[Any, dict[str, int]] = WeakKeyDictionary()  # by tokenizer

Watcher = Callable[[int], object]  # is told each time tokens are read


@contextmanager
def _without_dropout(model: Any) -> Iterator[None]:
    was_training = model.training
    if was_training:
        model.eval()
    try:
        yield
    finally:
        if was_training:
            model.train()


class TextScoringMixin:
    """These methods of `BertForEssayScoring` are no part of the paper. `score` is the way in."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...  # the model has the rest

    @property
    def word_statistics(self) -> WordStatistics:
        return self.screen.as_arrays()

    @property
    def pad_token_id(self) -> int:
        return getattr(self.encoder.config, "pad_token_id", None) or 0

    def reader(self, tokenizer: Any) -> Reader:
        def tokenize(texts: list[str]) -> list[list[int]]:
            # An essay that spells out "[SEP]" is text like any other.
            options = {"add_special_tokens": False, "split_special_tokens": True, "truncation": False, "verbose": False}
            return tokenizer(texts, **options)["input_ids"]

        opening, closing = [tokenizer.cls_token_id], [tokenizer.sep_token_id]
        # T5 and decoders have a frame of their own, or none. The stock Trainer always uses the tokenizer's.
        if None in opening + closing or self.config.trained_on is None:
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
            self.word_statistics,
            _known_words.setdefault(tokenizer, {}),
            self.word_vectors,
            tokenizer.unk_token_id,
        )

    @torch.no_grad()
    def word_vectors(self, tokens: np.ndarray) -> np.ndarray:
        """Return the tokens' rows of the encoder's table, at most as wide as its layers."""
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

    @torch.no_grad()
    def pooled(
        self,
        essays: Sequence[EncodedEssay],
        precision: str = "fp32",
        progress: Watcher | None = None,
        pooling: Callable[[list[Tensor], Tensor], Tensor] | None = None,
    ) -> Tensor:
        """Return a vector for each essay, by the model's own pooling unless another is given."""
        vectors = torch.empty(0, self.pooling.layer_pooler.width, device=self.device)
        with _without_dropout(self), reused_casts(self.device):
            for group in micro_batches(essays, self.device):
                inputs = self.collate([essays[i] for i in group])
                mask = inputs["attention_mask"].bool()
                read = (pooling or self.pooling)(self.layer_states(inputs["input_ids"], mask, precision), mask)
                if not len(vectors):
                    vectors = read.new_empty(len(essays), *read.shape[1:])
                vectors[group] = read
                if progress:
                    progress(sum(essays[i].tokens for i in group))
        return vectors

    def counts(self, essays: Sequence[EncodedEssay]) -> Tensor:
        return torch.tensor([essay.counts for essay in essays], device=self.device)

    @torch.no_grad()
    def outputs_for(self, essays: Sequence[EncodedEssay], pooled: Tensor) -> list[list[float]]:
        """Return a row for each essay: the head's output, and then each trait's."""
        if not essays:
            return []
        with _without_dropout(self):
            return self.head_outputs(pooled, self.counts(essays)).tolist()

    def predict(
        self, essays: Sequence[EncodedEssay], precision: str = "fp32", progress: Watcher | None = None
    ) -> list[float]:
        """Return the head's output for each essay."""
        return [row[0] for row in self.outputs_for(essays, self.pooled(essays, precision, progress))]

    def scores_from(
        self, essays: Sequence[EncodedEssay], pooled: Tensor, pool: Callable[[list[EncodedEssay]], Tensor] | None = None
    ) -> list[dict[str, Any]]:
        """`pooled` has a vector for each essay that is not empty. `pool` reads any again without a doubtful passage."""
        outputs = iter(self.outputs_for([essay for essay in essays if essay.windows], pooled))
        rests = {
            row: x.without_doubtful for row, x in enumerate(essays) if x.without_doubtful and x.without_doubtful.windows
        }
        read = list(rests.values())
        pooled = pool(read) if pool else self.pooled(read, self.config.precision)
        others, statistics = dict(zip(rests, self.outputs_for(read, pooled), strict=True)), self.word_statistics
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
