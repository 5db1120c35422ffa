"""Loading encoders, scorers and tokenizers, with each fault as a message, and saving scorers."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from transformers import AutoTokenizer
from transformers.initialization import no_init_weights

from essay_scoring.errors import InputError
from essay_scoring.features.runtime import quietly
from essay_scoring.features.saved import loading, saved_settings
from essay_scoring.files import writing
from essay_scoring.reading.head_only import vocabulary_digest
from essay_scoring.reading.hub_cache import hub_options
from essay_scoring.reading.loading import load_encoder
from modeling_aes import BertForEssayScoring, EssayScoringConfig


@dataclass
class Encoder:
    """Where a model starts from: a plain encoder or a saved scorer, in a folder or on the Hub."""

    source: str
    revision: str | None = None
    cache_dir: str | None = None
    trust_remote_code: bool = False

    def __post_init__(self) -> None:
        self.saved = saved_settings(self.source, self.revision, self.cache_dir)

    @property
    def options(self) -> dict[str, Any]:
        """The keywords for the model's `from_pretrained`."""
        where = hub_options(self.source, self.revision, self.cache_dir)
        return {"dtype": torch.float32, "trust_remote_code": self.trust_remote_code, **where}

    @property
    def _tokenizer_source(self) -> dict[str, Any]:
        """A head that was saved alone has its encoder's tokenizer."""
        saved = self.saved or {}
        own = {"name": self.source, "revision": self.revision, "vocabulary_sha256": saved.get("vocabulary_sha256")}
        return saved.get("encoder_source") or own

    @property
    def tokenizer_name(self) -> str:
        return self._tokenizer_source["name"]

    @property
    def tokenizer_options(self) -> dict[str, Any]:
        options = hub_options(self.tokenizer_name, self._tokenizer_source.get("revision"), self.cache_dir)
        return options | {"trust_remote_code": self.trust_remote_code and not self.saved}

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Inside, a fault in loading becomes a message."""
        with loading(self.source, exclusive=True), quietly():
            yield

    def check_tokenizer(self, tokenizer: Any) -> None:
        expected = self._tokenizer_source["vocabulary_sha256"]
        with loading(self.source):
            if len(tokenizer) <= len(tokenizer.all_special_ids):
                raise ValueError("its tokenizer files are missing.")
            if expected and expected != vocabulary_digest(tokenizer):
                raise ValueError(
                    f"the tokenizer at {self.tokenizer_name} differs from the one that its config.json belongs to. "
                    "The folder may be half copied."
                )

    @cached_property
    def tokenizer(self) -> Any:
        with loading(self.source), quietly():
            tokenizer = AutoTokenizer.from_pretrained(self.tokenizer_name, **self.tokenizer_options)
        self.check_tokenizer(tokenizer)
        return tokenizer

    @cached_property
    def loaded(self) -> Any:
        """The saved scorer, or the plain encoder."""
        with self.loading():
            if self.saved:
                return BertForEssayScoring.from_pretrained(self.source, **self.options)
            return load_encoder(self.source, **self.options)[0]

    def scorer(self, **options: Any) -> BertForEssayScoring:
        """Return a new scorer to train."""
        with self.loading():
            return BertForEssayScoring.from_pretrained(self.source, as_new_scorer=True, **self.options, **options)


def load_tokenizer(source: str) -> Any:
    return Encoder(source).tokenizer


def load_scorer(source: str | Encoder, **options: Any) -> BertForEssayScoring:
    saved = Encoder(source) if isinstance(source, str) else source
    if not saved.saved:
        raise InputError(f"{saved.source} is not a saved scorer.")
    with saved.loading():
        return BertForEssayScoring.from_pretrained(saved.source, **saved.options, **options)


def scorer_from(config: EssayScoringConfig, weights: dict[str, torch.Tensor]) -> BertForEssayScoring:
    """`weights` include the encoder's, even if the config is that of a head alone."""
    whole = copy.deepcopy(config)
    whole.encoder_source = None
    with loading("in the pickle", exclusive=True), no_init_weights():
        model = BertForEssayScoring(whole)
    model.load_state_dict(weights)
    model.config.encoder_source = config.encoder_source
    return model.eval()


def save_scorer(model: BertForEssayScoring, tokenizer: Any, folder: Path) -> None:
    """Write weights, config, tokenizer and the code that lets transformers alone load them."""
    model.config.name_or_path, model.config.vocabulary_sha256 = "", vocabulary_digest(tokenizer)
    with writing(folder), quietly():
        model.save_pretrained(folder)
        if not model.config.encoder_source:
            tokenizer.save_pretrained(folder)
