"""A head from a few marks and the unmarked essays beside them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from essay_scoring.model.modeling_aes import BertForEssayScoring
from essay_scoring.model.text import EncodedEssay
from essay_scoring.training.frozen import SPREAD_FLOOR
from essay_scoring.training.length_prior import length_ranks
from essay_scoring.training.ridge.few_marks import error_ratios, fit_few
from essay_scoring.training.ridge.fit import fit_ridge

# These were chosen on PERSUADE and ELLIPSE.
COUNTS_WEIGHT = 0.2  # beside the encoder's features, since the prior already speaks for length
WIDENING = 1.08  # QWK is best when the error in the mean is added to the spread
STEEPEST_LINE = 3.0
MOST_FOR_LENGTH = 300  # essays


def fit_on_few_marks(
    model: BertForEssayScoring, essays: Sequence[EncodedEssay], pooled: Tensor, labels: Sequence[float], calibrate: bool
) -> tuple[list[float], dict]:
    """Fit the head and its line, and give the held-out outputs of the marked essays, which come first."""
    count, counts, marks = len(labels), model.counts(essays), np.array(labels)
    model.standardizer.fit(pooled, SPREAD_FLOOR)
    if model.count_features:
        model.count_features.standardizer.fit(counts)
    features = model.head_inputs(pooled, counts).cpu()

    # The head has no input for length itself. The counts' features stand in, and they level off beyond the class's.
    of_length, offset = torch.zeros(features.shape[1]), 0.0
    mapping = model.count_features
    if mapping:
        sample = np.linspace(0, len(essays) - 1, min(len(essays), MOST_FOR_LENGTH)).astype(int)
        stand_in = fit_ridge(features[sample, -mapping.width :], length_ranks(counts.cpu().numpy())[sample].tolist())
        of_length[-mapping.width :], offset = torch.tensor(stand_in.weights), stand_in.intercept
    weighted = features[:count].clone()
    if mapping:
        weighted[:, -mapping.width :] *= COUNTS_WEIGHT
    length, gram = ((features[:count] @ other).double().numpy() for other in (of_length, weighted.T))
    length = length + offset
    fit = fit_few(gram, length, marks)
    weights = torch.tensor(fit.dual).float() @ weighted + fit.slope * of_length
    bias = fit.intercept + fit.slope * offset
    model.head.load_state_dict({"weight": weights[None], "bias": torch.tensor([bias])})

    # Over the class, the scores get the spread that its marks would have, around the head's own mean.
    outputs = np.r_[fit.leave_one_out, (features[count:] @ weights).numpy() + bias]
    if calibrate:
        spread = WIDENING * np.sqrt(outputs.var() + np.mean((fit.leave_one_out - marks) ** 2))
        slope = float(min(spread / max(outputs.std(), 1e-9), STEEPEST_LINE))
        model.config.calibration_slope, model.config.calibration_intercept = slope, float(outputs.mean() * (1 - slope))
    history = {"ridge_penalty": fit.penalty, "length_slope": fit.slope, "unmarked_essays": len(essays) - count}
    ratios = {str(more): ratio for more, ratio in error_ratios(gram, length, fit.penalty).items()}
    return fit.leave_one_out.tolist(), history | {"error_after_more_marks": ratios}
