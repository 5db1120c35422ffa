"""Choosing the kernels of a frozen ridge head by leave-one-out."""

import logging

from torch import Tensor

from essay_scoring.reading.head_inputs import AxisFeatures, CountFeatures
from essay_scoring.training.ridge.additions import Additions
from modeling_aes import BertForEssayScoring

logger = logging.getLogger(__name__)

# The kernel's reach, and its weight beside the encoder's features. These were first tried on ASAP.
COUNT_KERNELS = ((1, 1), (1, 0.25), (2, 0.5), (2, 2), (4, 2), (4, 8))
# The number of axes, and the weight. The first is no kernel at all. These were fixed on PERSUADE and ELLIPSE.
AXIS_KERNELS = ((8, 0), (8, 0.5), (8, 2), (32, 0.5), (32, 2))
AXIS_REACH = 2


def choose_kernels(
    model: BertForEssayScoring, pooled: Tensor, counts: Tensor, labels: list[float], tune_counts: bool
) -> float:
    """Leave the chosen kernels in the model, and return what to multiply the counts' features by for the fit."""
    if not (tune_counts or model.axis_features):
        return 1.0
    standardised = model.standardizer(pooled)
    additions = Additions(standardised, labels)
    counts_weight = 1.0
    if model.count_features:
        kernels = COUNT_KERNELS if tune_counts else COUNT_KERNELS[:1]
        counts_weight = _choose_for_counts(model.count_features, counts, additions, kernels)
    if model.axis_features:
        _choose_for_axes(model.axis_features, standardised, additions)
    return counts_weight**0.5


def _choose_for_counts(mapping: CountFeatures, counts: Tensor, additions: Additions, kernels: tuple) -> float:
    def block(reach: float, weight: float) -> Tensor:
        mapping.set_reach(reach)
        return mapping(counts) * weight**0.5

    reach, weight = kernels[additions.add_best(block(*kernel) for kernel in kernels)]
    block(reach, weight)
    logger.info(f"The counts' kernel has reach {reach} and weight {weight}.")
    return weight


def _choose_for_axes(mapping: AxisFeatures, standardised: Tensor, additions: Additions) -> None:
    axes, variances = additions.main_axes(mapping.most_axes)

    def block(count: int, weight: float) -> Tensor:
        kept = axes[:, :count] / (variances[:count].sum().sqrt() * AXIS_REACH)
        mapping.axes.zero_()[:, : kept.shape[1]] = kept
        mapping.gain.fill_(weight**0.5)
        return mapping(standardised)

    count, weight = AXIS_KERNELS[additions.add_best(block(*kernel) for kernel in AXIS_KERNELS)]
    block(count, weight)
    logger.info(f"The kernel on {count} main axes has weight {weight}.")
