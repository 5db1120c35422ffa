"""Building scorers on an encoder that is loaded once, and loading and saving them."""

import copy
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.dynamic_module_utils import get_class_from_dynamic_module
from transformers.initialization import no_init_weights

from essay_scoring.errors import InputError, some
from essay_scoring.features.runtime import quietly
from essay_scoring.features.saved import HEAD_SHAPE, loading, saved_settings
from essay_scoring.features.trial import trying
from essay_scoring.files import writing
from essay_scoring.model.configuration_aes import EssayScoringConfig
from essay_scoring.model.encoder import auto_class
from essay_scoring.model.head_only import named_tokenizer, vocabulary_digest
from essay_scoring.model.modeling_aes import BertForEssayScoring
from essay_scoring.model.pooling import parse_pooling

LONGEST_WINDOW = 8190


def load_tokenizer(source: str) -> Any:
    with loading(source), quietly():
        settings = saved_settings(source) or {}
        if named := settings.get("encoder_source"):
            return named_tokenizer(named)
        tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise ValueError("its tokenizer files are missing.")
        if settings.get("vocabulary_sha256") and settings["vocabulary_sha256"] != vocabulary_digest(tokenizer):
            raise ValueError("its config.json belongs to another tokenizer. The folder may be half copied.")
    return tokenizer


def _load_whole(model_class: Any, source: str, **options: Any) -> Any:
    """Load in fp32. transformers would fill a missing weight with random numbers; here it is an error."""
    with loading(source, exclusive=True), quietly():
        model, report = model_class.from_pretrained(
            source, dtype=torch.float32, trust_remote_code=False, output_loading_info=True, **options
        )
        if missing := sorted(name for name in report["missing_keys"] if not name.startswith("pooler.")):
            raise ValueError(f"it has no weights for {some(missing, 3)}.")
    return model


def load_scorer(source: str, trust_remote_code: bool = False, **options: Any) -> BertForEssayScoring:
    """With this library's code, unless the folder's own is trusted: it may hold a pooler that is unknown here."""
    settings = saved_settings(source)
    if not settings:
        raise InputError(f"{source} is not a saved scorer.")
    model_class: Any = BertForEssayScoring
    with loading(source), quietly():
        try:
            parse_pooling(settings["pooling"], depth=10**6)
        except ValueError:
            if not trust_remote_code:
                raise ValueError(
                    f"its pooling {settings['pooling']!r} uses a pooler that is not registered here. Register the "
                    "pooler, or let the folder's code run with `trust_remote_code`."
                ) from None
            model_class = get_class_from_dynamic_module(settings["auto_map"]["AutoModel"], source)
    return _load_whole(model_class, source, **options)


def scorer_from(config: EssayScoringConfig, weights: dict[str, torch.Tensor]) -> BertForEssayScoring:
    """`weights` include the encoder's, even if the config is that of a head alone."""
    whole = copy.deepcopy(config)
    whole.encoder_source = None
    with loading("in the pickle", exclusive=True), no_init_weights():
        model = BertForEssayScoring(whole)
    model.load_state_dict(weights)
    model.config.encoder_source = config.encoder_source
    return model.eval()


def first_position(encoder: Any) -> int:
    """RoBERTa numbers its positions from padding_idx + 1, and others from 0."""
    return (getattr(getattr(encoder, "embeddings", None), "padding_idx", None) or -1) + 1


def _window_size(encoder: Any, whole_essay: bool) -> int:
    """All that the encoder has positions for. One with no limit was trained on about as many as BERT."""
    positions = max(getattr(encoder.config, "max_position_embeddings", 0), 0) or 512
    return min(positions - first_position(encoder) - 2, LONGEST_WINDOW if whole_essay else 510)


class Encoder:
    """An encoder, or that of a saved scorer, for any number of scorers."""

    def __init__(self, source: str) -> None:
        self.source, self.saved = source, saved_settings(source)
        self.shared: dict[int, Any] = {}  # by depth

    @cached_property
    def tokenizer(self) -> Any:
        return load_tokenizer(self.source)

    @cached_property
    def settings(self) -> dict[str, Any]:
        if self.saved:
            return self.saved["encoder_config"]
        with loading(self.source):
            settings = AutoConfig.from_pretrained(self.source, trust_remote_code=False).to_dict()
        return {name: value for name, value in settings.items() if name not in ("_name_or_path", "dtype")}

    @property
    def depth(self) -> int:
        with loading(self.source):
            return AutoConfig.for_model(**self.settings).num_hidden_layers

    @cached_property
    def loaded(self) -> Any:
        if self.saved:
            return load_scorer(self.source)
        config = AutoConfig.for_model(**self.settings)
        if config.is_encoder_decoder and auto_class(config) is AutoModel:
            raise InputError(
                f"{self.source} cannot be used: transformers cannot build its encoder without its decoder."
            )
        return _load_whole(auto_class(config), self.source)

    def scorer(self, frozen: bool = False, **settings: Any) -> BertForEssayScoring:
        """A scorer to train. Frozen ones share the encoder, and a saved scorer of the same shape lends its head."""
        try:
            depth = max(parse_pooling(settings["pooling"], self.depth)[0])
        except ValueError as error:
            raise InputError(str(error)) from error
        stock = self.loaded.encoder if self.saved else self.loaded
        kept = max(self.loaded.pooling.layers) if self.saved else depth
        if depth > kept:
            raise InputError(f"The pooling {settings['pooling']} reads layer {depth}, and {self.source} keeps {kept}.")
        window_size = _window_size(stock, settings.get("whole_essay", True))
        config = EssayScoringConfig(encoder_config=copy.deepcopy(self.settings), window_size=window_size, **settings)
        # Drawing weights, only to replace them, would take seconds.
        with loading(self.source, exclusive=True), no_init_weights(), trying(self.source):
            model = BertForEssayScoring(config)

        weights = stock.state_dict()
        model.encoder.load_state_dict({name: weights[name] for name in model.encoder.state_dict()}, assign=frozen)
        if frozen:
            model.encoder = self.shared.setdefault(depth, model.encoder)
        lends = self.saved and all(getattr(self.loaded.config, name) == getattr(config, name) for name in HEAD_SHAPE)
        for name, part in model.named_children():
            if part is not model.encoder:
                part.apply(model._init_weights)
                if lends and name != "screen":
                    part.load_state_dict(getattr(self.loaded, name).state_dict())
        return model.eval()


def save_scorer(model: BertForEssayScoring, tokenizer: Any, folder: Path) -> None:
    """Write weights, config, tokenizer and the code that lets transformers alone load them."""
    model.config.name_or_path, model.config.vocabulary_sha256 = "", vocabulary_digest(tokenizer)
    with writing(folder), quietly():
        model.save_pretrained(folder)
        if not model.config.encoder_source:
            tokenizer.save_pretrained(folder)
