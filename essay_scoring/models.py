"""Building a scorer from an encoder, and loading and saving one."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedConfig
from transformers.initialization import no_init_weights

import pipeline_aes
from essay_scoring.errors import InputError, some
from modeling_aes import BertForEssayScoring, EssayScoringConfig, parse_pooling

PIPELINES = {"essay-scoring": {"impl": "pipeline_aes.EssayScoringPipeline", "pt": ["AutoModel"]}}
ARCHITECTURE = ("pooling", "head", "use_counts")


@contextmanager
def _loading(source: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"Cannot load the model {source}: {error}") from error


def saved_scorer_config(source: str) -> EssayScoringConfig | None:
    """The config of a scorer that we saved, or None if `source` is a plain encoder."""
    with _loading(source):
        settings, _ = PreTrainedConfig.get_config_dict(source)
        if not settings:
            raise ValueError("it has no config.json. A run with --fold all keeps weights only with --keep_weights.")
        is_scorer = settings.get("model_type") == EssayScoringConfig.model_type
        return EssayScoringConfig.from_dict(settings) if is_scorer else None


def scorers_inside(source: str) -> dict[str, EssayScoringConfig]:
    """The saved scorers under a folder that is not itself a model, by path. Training checkpoints do not count."""
    if (Path(source) / "config.json").exists():
        return {}
    folders = [path.parent for depth in (1, 2, 3) for path in sorted(Path(source).glob("*/" * depth + "config.json"))]
    configs = {str(path): saved_scorer_config(str(path)) for path in folders if not path.name.startswith("checkpoint-")}
    return {path: config for path, config in configs.items() if config}


def load_tokenizer(source: str) -> Any:
    with _loading(source):
        tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        if tokenizer.cls_token_id is None or tokenizer.sep_token_id is None:
            raise ValueError("its tokenizer has no [CLS] and [SEP] tokens. Use a BERT-like encoder.")
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise ValueError("its tokenizer files are missing.")
    return tokenizer


def _load_whole(model_class: Any, source: str) -> Any:
    """Load in fp32. transformers would fill a missing weight with random numbers; here it is an error."""
    with _loading(source):
        model, report = model_class.from_pretrained(
            source, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
        if missing := sorted(name for name in report["missing_keys"] if not name.startswith("pooler.")):
            raise ValueError(f"it has no weights for {some(missing, 3)}.")
    return model


def load_scorer(source: str) -> BertForEssayScoring:
    return _load_whole(BertForEssayScoring, source)


def first_position(encoder: Any) -> int:
    """RoBERTa numbers its positions from padding_idx + 1, and others from 0."""
    return getattr(getattr(encoder, "embeddings", None), "padding_idx", -1) + 1


def build_scorer(source: str, **settings: Any) -> BertForEssayScoring:
    """A scorer to train, on the encoder in `source`. A saved scorer of the same shape also lends its head."""
    saved = saved_scorer_config(source)
    with _loading(source):
        if saved:
            encoder_config = saved.encoder_config
        else:
            encoder_config = AutoConfig.from_pretrained(source, trust_remote_code=False).to_dict()
        depth = AutoConfig.for_model(**encoder_config).num_hidden_layers
    try:
        layers, _ = parse_pooling(settings["pooling"], depth)
    except ValueError as error:
        raise InputError(str(error)) from error

    if saved:
        scorer = load_scorer(source)
        encoder = scorer.encoder
        if max(layers) > (kept := max(scorer.pooling.layers)):
            raise InputError(f"The pooling {settings['pooling']} reads layer {max(layers)}, and {source} keeps {kept}.")
    else:
        encoder = _load_whole(AutoModel, source)

    config = EssayScoringConfig(
        encoder_config={k: v for k, v in encoder_config.items() if k not in ("_name_or_path", "dtype")},
        window_size=min(510, encoder.config.max_position_embeddings - first_position(encoder) - 2),
        custom_pipelines=PIPELINES,
        **settings,
    )
    with no_init_weights():  # drawing the encoder's weights, only to replace them, would take seconds
        model = BertForEssayScoring(config)
    if saved and all(getattr(saved, name) == getattr(config, name) for name in ARCHITECTURE):
        scorer.trait_head = None  # traits are fitted afresh, after the rest
        model.load_state_dict(scorer.state_dict())
    else:
        weights = encoder.state_dict()
        model.encoder.load_state_dict({name: weights[name] for name in model.encoder.state_dict()}, assign=True)
        for part in model.children():
            if part is not model.encoder:
                part.apply(model._init_weights)
    return model.eval()


def save_scorer(model: BertForEssayScoring, tokenizer: Any, folder: Path) -> None:
    """Write weights, config, tokenizer and the code that lets transformers alone load them."""
    model.config.name_or_path = ""
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    shutil.copyfile(pipeline_aes.__file__, folder / "pipeline_aes.py")
