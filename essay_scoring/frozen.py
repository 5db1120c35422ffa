"""Fitting a head on a frozen encoder: all of the `frozen` recipe, and the start of `finetune`."""

import copy
import logging
from collections.abc import Sequence

import torch
from accelerate import PartialState
from torch import Tensor, nn

from essay_scoring.errors import InputError
from essay_scoring.examples import Examples
from essay_scoring.feature_cache import FeatureCache
from essay_scoring.progress import Progress
from essay_scoring.ridge import RidgeFit, best_addition, fit_ridge
from modeling_aes import BertForEssayScoring, CountFeatures, EncodedEssay, RidgeHead, micro_batches, reused_casts

logger = logging.getLogger(__name__)

HEAD_LEARNING_RATE = 1e-3
HEAD_BATCH_SIZE = 32
HEAD_MAX_EPOCHS = 200
HEAD_PATIENCE = 10

# What --tune_counts tries: the reach of the counts' kernel, and its weight beside the encoder's features.
COUNT_KERNELS = ((1, 1), (1, 0.25), (2, 0.5), (2, 2), (4, 2), (4, 8))


def counts_of(essays: Sequence[EncodedEssay], device: torch.device) -> Tensor:
    return torch.tensor([essay.counts for essay in essays], device=device)


def refuse_learnt_poolers(model: BertForEssayScoring) -> None:
    if any(True for _ in model.pooling.token_poolers.parameters()):
        raise InputError(
            f"--recipe frozen cannot use {model.config.pooling}: its token pooler has weights to learn from every "
            "token, and this recipe keeps only pooled vectors. Use --recipe finetune, or cls, mean, max or mm."
        )


class FrozenEncoder:
    """A model whose encoder and pooling do not change, so that each essay is read once."""

    def __init__(self, model: BertForEssayScoring, precision: str, cached: bool = True) -> None:
        self.model, self.precision = model.eval(), precision
        self.cache = FeatureCache(model, precision) if cached and all(model.pooling.statistics) else None

    @torch.no_grad()
    def pooled(self, essays: Sequence[EncodedEssay]) -> Tensor:
        if self.cache:
            state = PartialState()
            if state.num_processes > 1:
                if share := essays[state.process_index :: state.num_processes]:
                    self.cache.pooled(share)
                state.wait_for_everyone()
            return self.cache.pooled(essays)
        vectors: dict[int, Tensor] = {}
        progress = Progress("Encoding", sum(essay.tokens for essay in essays))
        with reused_casts(self.model.device):
            for group in micro_batches(essays, self.model.device):
                inputs = self.model.collate([essays[i] for i in group])
                mask = inputs["attention_mask"].bool()
                states = self.model.layer_states(inputs["input_ids"], mask, self.precision)
                vectors.update(zip(group, self.model.pooling(states, mask), strict=True))
                progress(sum(essays[i].tokens for i in group))
        return torch.stack([vectors[i] for i in range(len(essays))])

    @torch.no_grad()
    def head_inputs(self, essays: Sequence[EncodedEssay]) -> Tensor:
        return self.model.head_inputs(self.pooled(essays), counts_of(essays, self.model.device))

    @torch.no_grad()
    def outputs(self, essays: Sequence[EncodedEssay]) -> list[float]:
        return self.model.head(self.head_inputs(essays)).squeeze(-1).tolist()

    def fit_head(self, train: Examples, validation: Examples, tune_counts: bool = False) -> RidgeFit | None:
        """Standardise on the training essays, then fit the head. Only a ridge head has a closed form to return."""
        model = self.model
        pooled, counts = self.pooled(train.essays), counts_of(train.essays, model.device)
        model.standardizer.fit(pooled)
        features = model.head_inputs(pooled, counts)
        del pooled  # it is as large as the features
        if not isinstance(model.head, RidgeHead):
            descend(model.head, features, train.labels, self.head_inputs(validation.essays), validation.labels)
            return None
        if tune_counts and model.count_features:
            fit = fit_with_tuned_counts(features, model.count_features, counts, train.labels)
        else:
            fit = fit_ridge(features, train.labels)
        model.head.load_state_dict({"weight": torch.tensor(fit.weights)[None], "bias": torch.tensor([fit.intercept])})
        logger.info(f"Fitted the ridge head on {features.shape[1]:,} features, with penalty {fit.penalty:.3g}.")
        return fit


def fit_with_tuned_counts(features: Tensor, mapping: CountFeatures, counts: Tensor, labels: list[float]) -> RidgeFit:
    """Choose the counts' kernel by leave-one-out, and leave it in `mapping`, whose output ends `features`."""

    def block(reach: float, weight: float) -> Tensor:
        mapping.reset_parameters()
        mapping.frequencies /= reach
        return mapping(counts) * weight**0.5

    encoded = features[:, : -mapping.width]
    reach, weight = COUNT_KERNELS[best_addition(encoded, (block(*kernel) for kernel in COUNT_KERNELS), labels)]
    logger.info(f"The counts' kernel has reach {reach} and weight {weight}.")
    features[:, -mapping.width :] = block(reach, weight)
    fit = fit_ridge(features, labels)
    fit.weights[-mapping.width :] *= weight**0.5  # the head reads the counts' features unweighted
    return fit


def descend(head: nn.Module, features: Tensor, labels: list[float], held_out: Tensor, answers: list[float]) -> None:
    """Train the head by gradient descent, and leave it at its lowest validation error."""
    targets, held_out_targets = features.new_tensor(labels)[:, None], features.new_tensor(answers)[:, None]
    optimizer = torch.optim.AdamW(head.parameters(), lr=HEAD_LEARNING_RATE, fused=True)
    best_loss, best_epoch, best_weights = float("inf"), 0, head.state_dict()
    for epoch in range(HEAD_MAX_EPOCHS):
        head.train()
        for batch in torch.randperm(len(features)).split(HEAD_BATCH_SIZE):
            nn.functional.mse_loss(head(features[batch]), targets[batch]).backward()
            optimizer.step()
            optimizer.zero_grad()
        head.eval()
        with torch.no_grad():
            loss = nn.functional.mse_loss(head(held_out), held_out_targets).item()
        if loss < best_loss:
            best_loss, best_epoch, best_weights = loss, epoch, copy.deepcopy(head.state_dict())
        elif epoch - best_epoch >= HEAD_PATIENCE:
            break
    head.load_state_dict(best_weights)
