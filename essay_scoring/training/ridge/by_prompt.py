"""The fit for an unseen prompt. Its penalty is chosen by holding out each of the other prompts in turn."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

PENALTIES = (1.0, 3.0, 10.0, 30.0, 100.0, 300.0)


@dataclass
class AcrossPromptsFit:
    weights: Tensor
    penalty: float
    held_out: list[np.ndarray]  # each prompt's outputs, from the fit on the others
    correlation: float  # of those with its labels, averaged over the prompts


def fit_across_prompts(features: list[Tensor], labels: list[np.ndarray]) -> AcrossPromptsFit:
    """Each prompt's features are centred and its labels standardised, so there is no intercept."""
    joined = torch.cat([rows - rows.mean(0) for rows in features])
    targets = torch.tensor(np.concatenate([(marks - marks.mean()) / marks.std() for marks in labels])).float()
    prompts = torch.arange(len(targets)).split([len(marks) for marks in labels])
    gram = joined @ joined.T

    fits = []
    for penalty in PENALTIES:
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram + penalty * torch.eye(len(gram))))
        dual = inverse @ targets
        held_out = [
            (targets[rows] - torch.linalg.solve(inverse[rows][:, rows], dual[rows])).numpy() for rows in prompts
        ]
        correlations = [np.corrcoef(outputs, marks)[0, 1] for outputs, marks in zip(held_out, labels, strict=True)]
        fits.append(AcrossPromptsFit(dual @ joined, penalty, held_out, float(np.mean(correlations))))
    return max(fits, key=lambda fit: fit.correlation)
