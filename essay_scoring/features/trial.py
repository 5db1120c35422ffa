"""Trying an encoder as soon as it is loaded, so that it either works or is refused with the true reason."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

import numpy as np
import torch

from essay_scoring.errors import InputError
from essay_scoring.features.runtime import quietly
from essay_scoring.reading.encoded import EncodedEssay
from essay_scoring.reading.part_source import own_parts_file
from essay_scoring.reading.saved_code import parts_outside
from modeling_aes import BertForEssayScoring, TokenPooler

TEXTS = [
    "Computers help people.",
    "Computers help people to learn, but they take up time that is better spent outside.",
]
TOLERANCE = 1e-3  # of the largest value


@contextmanager
def trying(source: str, circumstance: str = "") -> Iterator[None]:
    try:
        with quietly():
            yield
    except Exception as error:  # an unsuitable model fails inside transformers in any way at all
        raise InputError(f"{source} cannot be used{circumstance}: {str(error).strip().splitlines()[0]}") from error


@torch.no_grad()
def try_encoder(model: BertForEssayScoring, tokenizer: Any, source: str, precision: str) -> None:
    """Make one pass with no padding and one with it, and then one in the precision that is to be used."""
    essays = model.reader(tokenizer).encode(TEXTS)

    def states(count: int, precision: str = "fp32") -> torch.Tensor:
        inputs = model.collate(essays[:count])
        mask = inputs["attention_mask"].bool()
        layers = model.layer_states(inputs["input_ids"], mask, precision)
        if len(layers) != max(model.pooling.layers) or any(layer.shape[:3] != mask.shape for layer in layers):
            raise ValueError("it does not give one state for each token at each layer.")
        stacked = torch.stack(layers)[:, :, 0, : len(essays[0].windows[0])]
        if not stacked.isfinite().all():
            raise ValueError("its states are not finite.")
        return stacked

    def same(first: torch.Tensor, second: torch.Tensor) -> bool:
        return bool((first - second).abs().max() <= TOLERANCE * first.abs().max())

    with trying(source):
        alone, padded = states(1), states(2)
        if not same(alone[:, 0], padded[:, 0]):
            raise ValueError("padding changes its states, so a score would depend on the other essays in its batch.")
        if "cls" in model.pooling.tokens and torch.allclose(padded[:, 0, 0], padded[:, 1, 0], atol=1e-6):
            raise ValueError("its first token sees no other, so the cls pooler would read nothing. Try ahs-mm-cc.")
    _try_poolers(model, essays)
    _try_head_and_loss(model, essays)
    if precision != "fp32":
        with trying(source, f" in {precision}, so give `precision=fp32`"):
            states(2, precision)


def _try_poolers(model: BertForEssayScoring, essays: list[EncodedEssay]) -> None:
    """The head is built before any essay is read, from the widths that the poolers declare."""
    inputs, pooling = model.collate(essays), model.pooling
    mask = inputs["attention_mask"].bool()
    layers = model.layer_states(inputs["input_ids"], mask, "fp32")
    vectors = []
    for layer, pooler in zip(pooling.layers, pooling.token_poolers, strict=True):
        states = layers[layer - 1]
        vectors.append(pooler(states, mask))
        shape, hidden = tuple(vectors[-1].shape), states.shape[-1]
        widening = cast(TokenPooler, pooler).widening
        if shape != (len(essays), widening * hidden):
            is_wider = len(shape) == 2 and shape[1] % hidden == 0
            raise InputError(
                f"{type(pooler).__name__} gives the shape {shape} for {len(essays)} essays and a hidden "
                f"size of {hidden}.",
                hint=f"Add widening = {shape[1] // hidden} to its class."
                if is_wider
                else "Return one vector for each essay, as wide as the hidden size times the class's widening.",
            )
    shape = tuple(pooling.layer_pooler(vectors).shape)
    if shape != (len(essays), pooling.layer_pooler.width):
        raise InputError(
            f"{type(pooling.layer_pooler).__name__} gives the shape {shape} for {len(essays)} essays, and says that "
            f"its width is {pooling.layer_pooler.width}.",
            hint="Return one vector for each essay, and set self.width to its width in __init__(self, widths).",
        )


def _try_head_and_loss(model: BertForEssayScoring, essays: list[EncodedEssay]) -> None:
    """Training goes through `forward`, and scoring does not, so an edit to it must not part them."""
    config, inputs = model.config, model.collate(essays)
    with trying(f"The head {config.head}"):
        shape = tuple(model.head(model.head_inputs(model.pooled(essays), inputs["counts"])).shape)
        if shape not in ((len(essays),), (len(essays), 1)):
            raise ValueError(f"it gives the shape {shape} for {len(essays)} essays, and not one output for each.")
    with trying(f"The loss {config.loss}"):
        output = model(**inputs, labels=[config.score_min, config.score_max], precision="fp32")
        if output.loss.ndim:
            raise ValueError("it must give one number for the whole batch.")
    if not np.allclose(config.scale.to_unit(output.logits.tolist()), model.predict(essays), TOLERANCE, TOLERANCE):
        raise InputError(
            "The model's `forward` no longer gives the marks that its `score` does. Make the change in "
            "layer_states, the pooling or head_outputs, which both use."
        )
    own_parts = parts_outside(BertForEssayScoring.__module__, model.parts())
    with trying("A part of your own", ", since its source could not be saved with the scorer"), suppress(OSError):
        if own_parts:
            own_parts_file(own_parts)
