"""What `from_pretrained` needs: telling a scorer from a plain checkpoint, and loading either whole or not at all."""

import inspect
from collections.abc import Mapping
from typing import Any

import torch
from transformers import CONFIG_MAPPING, AutoConfig, AutoModel, PreTrainedConfig

from .encoder import auto_class

HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "proxies", "revision", "subfolder", "token")
BUILT_IN_ATTENTION = (None, "eager", "sdpa")
# What must agree for a new scorer to start from an earlier one's head.
HEAD_SHAPE = ("pooling", "head", "use_counts", "kernel_head", "writing_measures")


def hub_options_in(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    return {name: kwargs[name] for name in HUB_OPTIONS if name in kwargs}


def stored_settings(source: Any, kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Return the checkpoint's config.json."""
    settings, _ = PreTrainedConfig.get_config_dict(source, **hub_options_in(kwargs))
    if "model_type" not in settings:
        raise OSError(f"{source} has no config.json that names a model_type.")
    refuse_hub_kernels(settings)
    return settings


def refuse_hub_kernels(settings: Mapping[str, Any]) -> None:
    """A config.json could name a kernel on the Hub, which transformers would download and run."""
    for name, value in settings.items():
        if isinstance(value, Mapping) and not str(name).endswith("_implementation"):
            refuse_hub_kernels(value)
        elif str(name).endswith(("_implementation", "_implementation_internal")) and value not in BUILT_IN_ATTENTION:
            raise ValueError(f"its config.json asks for the kernel {value!r} in {name}. Only eager and sdpa are run.")


def take_options(kwargs: dict[str, Any], config_class: type) -> dict[str, Any]:
    """Remove the scorer's options from `kwargs`, whether they are keywords or a `config`, and return them."""
    names = inspect.signature(config_class).parameters.keys() - {"kwargs"}
    options = {}
    if isinstance(kwargs.get("config"), config_class):
        config = kwargs.pop("config")
        options = {name: getattr(config, name) for name in names}
    return options | {name: kwargs.pop(name) for name in names & kwargs.keys()}


def encoder_config_from(settings: dict[str, Any], attention: str | None = None) -> Any:
    return AutoConfig.for_model(**settings | ({"attn_implementation": attention} if attention else {}))


def refuse_missing_weights(report: Mapping[str, Any]) -> None:
    """transformers would fill them with random numbers. No pooling reads BERT's own pooler."""
    missing = sorted(name for name in report["missing_keys"] if not name.startswith("pooler."))
    missing += sorted(str(mismatch[0]) for mismatch in report["mismatched_keys"])
    if missing:
        more = f" and {len(missing) - 3} more" if missing[3:] else ""
        raise ValueError(f"it has no weights for {', '.join(missing[:3])}{more}.")


def load_encoder(source: Any, **kwargs: Any) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """Return a plain checkpoint's encoder, by default in fp32, with its settings and transformers' report."""
    kwargs = {"dtype": torch.float32, "use_kernels": False, **kwargs, "trust_remote_code": False}
    if stored_settings(source, kwargs)["model_type"] not in CONFIG_MAPPING:
        raise ValueError("transformers does not know its kind of encoder, and a scorer must load with that alone.")
    config = kwargs.get("config") or AutoConfig.from_pretrained(source, **kwargs)
    if config.is_encoder_decoder and auto_class(config) is AutoModel:
        raise ValueError("transformers cannot build its encoder without its decoder.")
    settings = {name: value for name, value in config.to_dict().items() if name not in ("_name_or_path", "dtype")}
    encoder, report = auto_class(config).from_pretrained(source, output_loading_info=True, **kwargs)
    refuse_missing_weights(report)
    return encoder, settings, report


def lend_head(earlier: Any, model: Any) -> None:
    """Start a new scorer's poolers and head from an earlier one's, if they have the same shape."""
    if all(getattr(earlier.config, name) == getattr(model.config, name) for name in HEAD_SHAPE):
        for name, part in model.named_children():
            if name not in ("encoder", "screen"):
                part.load_state_dict(getattr(earlier, name).state_dict())


def restore_unsaved_buffers(model: Any) -> None:
    """transformers leaves a buffer that is not saved empty. Any in a user's pooler or head is built again."""
    saved = model.state_dict().keys()
    unsaved = [name for name, _ in model.named_buffers() if name not in saved and not name.startswith("encoder.")]
    fresh = type(model)(model.config, model.encoder) if unsaved else model
    for name in unsaved:
        model.get_buffer(name).copy_(fresh.get_buffer(name))
