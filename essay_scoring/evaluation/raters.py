"""How the model compares with a second marker."""

from dataclasses import dataclass

import numpy as np

from essay_scoring.evaluation.statistics import Estimate, bootstrap, correlation, kappa, prmse

# How far the final scores' mean may lie from what the markers' scores imply, in the final scores' deviations.
SCALE_MISMATCH = 0.5


@dataclass
class RaterAgreement:
    summed: int  # how many markers' scores add up to a final score; 1 if they share its scale
    human_kappa: Estimate
    human_correlation: float
    human_exact: float
    machine_kappa: Estimate  # with one marker, averaged over the two
    fall: Estimate
    prmse: float | None


def rater_agreement(ratings: np.ndarray, final: np.ndarray, continuous: np.ndarray) -> RaterAgreement | str:
    """`ratings` is (essays, markers), with NaN for a gap. Returns the reason if they allow no comparison."""
    rated = ~np.isnan(ratings)
    twice = rated.sum(1) >= 2
    if twice.sum() < 2:
        return "Fewer than two of these essays have two markers' scores."
    summed = _markers_summed(ratings[twice], final[twice])
    if summed is None:
        return "The final scores match neither the markers' scale nor their sum, so the two cannot be compared."
    first, second = np.array([row[~np.isnan(row)][:2] for row in ratings[twice]]).T
    # A final score is steadier than one marker's, so the model is held to one marker's scale and scores.
    machine = continuous / summed
    rounded = _nearest_rating(machine[twice], np.unique(ratings[rated]))

    def machine_kappa(first: np.ndarray, second: np.ndarray, rounded: np.ndarray) -> np.ndarray:
        return (kappa(first, rounded) + kappa(second, rounded)) / 2

    return RaterAgreement(
        summed=summed,
        human_kappa=bootstrap(kappa, first, second),
        human_correlation=float(correlation(first, second)),
        human_exact=float(np.mean(first == second)),
        machine_kappa=bootstrap(machine_kappa, first, second, rounded),
        fall=bootstrap(lambda *scores: kappa(*scores[:2]) - machine_kappa(*scores), first, second, rounded),
        prmse=prmse(ratings, machine),
    )


def _markers_summed(ratings: np.ndarray, final: np.ndarray) -> int | None:
    means = np.nanmean(ratings, 1)
    summed = min(range(1, ratings.shape[1] + 1), key=lambda count: np.mean((count * means - final) ** 2))
    return summed if abs(np.mean(summed * means - final)) <= SCALE_MISMATCH * final.std() + 1e-9 else None


def _nearest_rating(scores: np.ndarray, used: np.ndarray) -> np.ndarray:
    step = np.diff(used).min() if len(used) > 1 else 1
    return used[0] + np.floor((scores - used[0]) / step + 0.5) * step
