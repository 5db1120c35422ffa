"""Fitting a head on a frozen encoder: all of the `frozen` recipe, and the start of `finetune`."""

import copy
import logging

import torch
from torch import Tensor

from essay_scoring.errors import InputError
from essay_scoring.features.extractor import Extractor
from essay_scoring.training.examples import Examples
from essay_scoring.training.kernel_choice import choose_kernels
from essay_scoring.training.ridge.exact import RidgeFit
from essay_scoring.training.ridge.fit import LARGEST_EXACT, LazyFeatures, fit_ridge
from essay_scoring.training.ridge.subspace import even_sample
from modeling_aes import BertForEssayScoring, HybridLayers, RidgeHead, WeightedLayers

logger = logging.getLogger(__name__)

# As a share of the median. A pooled feature with less spread than this holds mostly rounding error.
SPREAD_FLOOR = 0.01
MEASURES_GAIN = 1 / 3  # the writing measures are sized for damaged copies, and the marks would overfit them
HEAD_LEARNING_RATE = 1e-3
HEAD_BATCH_SIZE = 32
HEAD_MAX_EPOCHS = 200
HEAD_PATIENCE = 10


def learnable_poolers(model: BertForEssayScoring) -> list[str]:
    """Name the poolers whose weights mean nothing until they are trained. `wl` starts as the layers' mean."""
    pooling = model.pooling
    poolers = [*zip(pooling.tokens, pooling.token_poolers, strict=True), (pooling.join, pooling.layer_pooler)]
    learnable = (name for name, x in poolers if list(x.parameters()) and type(x) not in (WeightedLayers, HybridLayers))
    return list(dict.fromkeys(learnable))


def refuse_learnable_poolers(model: BertForEssayScoring) -> None:
    if names := learnable_poolers(model):
        raise InputError(
            f"`recipe=frozen` cannot use {model.config.pooling}: its pooler {names[0]} has weights to learn, and this "
            "recipe trains only the head.",
            hint="Use `recipe=finetune`, or poolers with no weights, such as cls, mean, max, mm and cc.",
        )
    if list(model.pooling.parameters()):
        logger.warning(f"Under a frozen recipe, {model.pooling.join} keeps equal weights, and so takes a plain mean.")


def fit_head(
    extractor: Extractor, train: Examples, validation: Examples, tune_counts: bool = False, floor: float = SPREAD_FLOOR
) -> RidgeFit | None:
    """Standardise on the training essays, then fit the head. Only a ridge head has a closed form to return."""
    model = extractor.model
    if not isinstance(model.head, RidgeHead):
        model.standardizer.fit(extractor.pooled(train.essays), floor)
        features, held_out = extractor.head_inputs(train.essays), extractor.head_inputs(validation.essays)
        scale = model.config.scale
        descend(model, features, train.marks_on(scale), held_out, validation.marks_on(scale))
        return None

    gains = _gains(model, _fit_scaling(extractor, train, tune_counts, floor))

    def weighted_rows(rows: list[int]) -> Tensor:
        return extractor.head_inputs([train.essays[row] for row in rows]).mul_(gains)

    fit = fit_ridge(LazyFeatures(weighted_rows), train.labels)
    fit.weights *= gains.cpu().numpy()  # the head reads its inputs as they are
    model.head.load_state_dict({"weight": torch.tensor(fit.weights)[None], "bias": torch.tensor([fit.intercept])})
    logger.info(f"Fitted the ridge head on {len(fit.weights):,} features, with penalty {fit.penalty:.3g}.")
    return fit


def _gains(model: BertForEssayScoring, counts_gain: float) -> Tensor:
    """What each of a ridge head's inputs is multiplied by while it is fitted."""
    gains = torch.ones_like(model.head.state_dict()["weight"][0])
    if model.count_features:
        of_counts = gains[-model.count_features.width :]
        of_counts *= counts_gain
        of_counts[: model.count_features.measures] *= MEASURES_GAIN
    return gains


def _fit_scaling(extractor: Extractor, train: Examples, tune_counts: bool, floor: float) -> float:
    """Fit the standardiser and any kernels, on as many essays as can be held. Return the gain of the counts."""
    model, sample = extractor.model, even_sample(len(train), LARGEST_EXACT)
    essays = [train.essays[row] for row in sample]
    pooled = extractor.pooled(essays)
    model.standardizer.fit(pooled, floor)
    return choose_kernels(model, pooled, model.counts(essays), [train.labels[row] for row in sample], tune_counts)


def descend(
    model: BertForEssayScoring, features: Tensor, marks: list[float], held_out: Tensor, answers: list[float]
) -> None:
    """Train the head on the model's loss by gradient descent, and leave it where that is least on held-out essays."""
    head, low, high = model.head, model.config.score_min, model.config.score_max
    targets, held_out_targets = features.new_tensor(marks), features.new_tensor(answers)

    def loss_of(rows: Tensor, labels: Tensor) -> Tensor:
        return model.loss_of(low + head(rows).flatten() * (high - low), labels)

    optimizer = torch.optim.AdamW(head.parameters(), lr=HEAD_LEARNING_RATE, fused=True)
    best_loss, best_epoch, best_weights = float("inf"), 0, head.state_dict()
    for epoch in range(HEAD_MAX_EPOCHS):
        head.train()
        for batch in torch.randperm(len(features)).split(HEAD_BATCH_SIZE):
            loss_of(features[batch], targets[batch]).backward()
            optimizer.step()
            optimizer.zero_grad()
        head.eval()
        with torch.no_grad():
            loss = loss_of(held_out, held_out_targets).item()
        if loss < best_loss:
            best_loss, best_epoch, best_weights = loss, epoch, copy.deepcopy(head.state_dict())
        elif epoch - best_epoch >= HEAD_PATIENCE:
            break
    head.load_state_dict(best_weights)
