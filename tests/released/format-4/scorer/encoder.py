"""Building just the part of a stock encoder that a pooling reads, and passing tokens through it."""

import copy
import inspect
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import MODEL_FOR_TEXT_ENCODING_MAPPING, MODEL_MAPPING, AutoModel, AutoModelForTextEncoding
from transformers.initialization import no_init_weights

from .arithmetic import HALVES, PRECISIONS, fastest_multiply
from .batching import token_budget

LONGEST_WINDOW = 8190
# Some families normalise their last layer alone, which a layer that is last only by the cut must not be.
FINAL_NORMS = ("final_norm", "norm", "ln_f", "final_layer_norm", "encoder.final_layer_norm")


def auto_class(config: Any) -> Any:
    """Return the class that builds the encoder alone, even of a model such as T5."""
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


def first_layers(encoder: Any, depth: int) -> Any:
    """Return an encoder that shares this one's weights, but for its pooler and the layers above `depth`."""
    if depth > encoder.config.num_hidden_layers:
        raise ValueError(f"The pooling reads layer {depth}, and the encoder keeps {encoder.config.num_hidden_layers}.")
    with no_init_weights():  # drawing weights, only to replace them, would take seconds
        shortened = build_encoder(copy.deepcopy(encoder.config), depth)
    weights = encoder.state_dict()
    shortened.load_state_dict({name: weights[name] for name in shortened.state_dict()}, assign=True)
    shortened.tie_weights()
    return shortened.eval()


def first_position(encoder: Any) -> int:
    """RoBERTa numbers its positions from padding_idx + 1, and others from 0."""
    return (getattr(getattr(encoder, "embeddings", None), "padding_idx", None) or -1) + 1


def longest_window(encoder: Any) -> int:
    """Return how many of an essay's tokens the encoder can read. One with no limit was trained on as many as BERT."""
    positions = max(getattr(encoder.config, "max_position_embeddings", 0), 0) or 512
    return min(positions - first_position(encoder) - 2, LONGEST_WINDOW)


def mask_of_unpadded(input_ids: Tensor, pad_token_id: int | None) -> Tensor:
    if pad_token_id is not None and (input_ids == pad_token_id).any():
        raise ValueError("These tokens are padded, so the model needs their `attention_mask`.")
    return torch.ones_like(input_ids)


def read_batch(
    encoder: Any, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None, with_attentions: bool
) -> tuple[list[Tensor], Tensor, dict[str, Any]]:
    """Read (essays, tokens) as one window each. Return each layer's states, their mask, and the encoder's own outputs.

    Any padding on the left moves to the right, since the first token is the one that the cls pooler reads.
    """
    if not attention_mask.any(1).all():
        raise ValueError("Every essay needs a token.")
    inputs = {"input_ids": input_ids, "attention_mask": attention_mask}
    if token_type_ids is not None and getattr(encoder.config, "type_vocab_size", 0) > 1:
        inputs["token_type_ids"] = token_type_ids
    order = (attention_mask == 0).long().argsort(dim=1, stable=True)
    inputs = {name: tensor.gather(1, order) for name, tensor in inputs.items()}
    output = encoder(**inputs, output_hidden_states=True, output_attentions=with_attentions)
    layers = [states[:, None].float() for states in output.hidden_states[1:]]  # the embeddings are not a layer
    extras = {"hidden_states": output.hidden_states, "attentions": output.attentions}
    return layers, inputs["attention_mask"].bool()[:, None], extras


def read_windows(
    encoder: Any, input_ids: Tensor, mask: Tensor, precision: str | None, int8_weight_limit: int, training: bool
) -> list[Tensor]:
    """Read (essays, windows, tokens) in passes of bounded size, and return each layer's states in fp32."""
    if precision not in (None, *PRECISIONS):
        raise ValueError(f"The precision {precision!r} is unknown. Choose from {', '.join(PRECISIONS)}.")
    if not mask[:, 0, 0].all():
        raise ValueError("Every essay needs a token, and the padding of windows must be on the right.")
    device = input_ids.device

    def read(ids: Tensor, ids_mask: Tensor) -> tuple[Tensor, ...]:
        with ExitStack() as arithmetic:
            if precision:  # otherwise the caller's own autocast holds
                arithmetic.enter_context(torch.autocast(device.type, HALVES.get(precision), precision in HALVES))
                arithmetic.enter_context(fastest_multiply(device, precision, int8_weight_limit))
            output = encoder(input_ids=ids, attention_mask=ids_mask.long(), output_hidden_states=True)
        return output.hidden_states[1:]

    real = mask[..., 0]
    per_pass = max(1, token_budget(device, training) // input_ids.shape[-1])
    passes = list(zip(input_ids[real].split(per_pass), mask[real].split(per_pass), strict=True))
    # A very long essay trains in bounded memory if each pass is recomputed for its gradient. On MPS, torch would
    # not draw the same dropout again.
    recompute = len(passes) > 1 and torch.is_grad_enabled() and device.type != "mps"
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
