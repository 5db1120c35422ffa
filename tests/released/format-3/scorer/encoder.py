"""Building just the part of a stock encoder that a pooling reads."""

import inspect
from typing import Any

from torch import nn
from transformers import MODEL_FOR_TEXT_ENCODING_MAPPING, MODEL_MAPPING, AutoModel, AutoModelForTextEncoding

# Some families normalise their last layer alone, which a layer that is last only by the cut must not be.
FINAL_NORMS = ("final_norm", "norm", "ln_f", "final_layer_norm", "encoder.final_layer_norm")


def auto_class(config: Any) -> Any:
    """Of a model such as T5, the encoder alone."""
    return AutoModelForTextEncoding if type(config) in MODEL_FOR_TEXT_ENCODING_MAPPING else AutoModel


def build_encoder(config: Any, depth: int) -> Any:
    """Build only the first `depth` layers and no pooler: parameters without gradients stop distributed training."""
    shortened = depth < config.num_hidden_layers
    if getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[:depth]
    if shortened:
        config.num_hidden_layers = depth
    if hasattr(config, "use_cache"):
        config.use_cache = False
    encoder_class: Any = MODEL_MAPPING[type(config)]
    has_pooler = inspect.isclass(encoder_class) and "add_pooling_layer" in inspect.signature(encoder_class).parameters
    encoder = auto_class(config).from_config(config, **({"add_pooling_layer": False} if has_pooler else {}))
    for name in set(FINAL_NORMS) & dict(encoder.named_modules()).keys() if shortened else ():
        encoder.set_submodule(name, nn.Identity())
    return encoder
