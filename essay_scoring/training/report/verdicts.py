"""Verdicts against the thresholds of Williamson, Xi and Breyer (2012)."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from essay_scoring.data.cells import folded, natural_order
from essay_scoring.evaluation.advice import FEWEST_ESSAYS, STANDARD
from essay_scoring.evaluation.raters import RaterAgreement
from essay_scoring.evaluation.statistics import (
    Estimate,
    bootstrap,
    correlation,
    kappa,
    mean_difference,
    pooled_deviation,
)
from essay_scoring.training.report.evidence import Evidence

MET, MISSED, UNCLEAR = "Met", "Missed", "Too few essays to tell"
NO_RATERS = "No markers' own scores were given. Name their columns with `rater_columns`."

AGREEMENT = (STANDARD, math.inf)
DIFFERENCE = (-0.15, 0.15)
GROUP_DIFFERENCE = (-0.10, 0.10)
FALL = (-math.inf, 0.10)


def judge(estimate: Estimate, allowed: tuple[float, float]) -> str:
    """Met or missed only if the whole interval says so."""
    if estimate.essays >= FEWEST_ESSAYS:
        if allowed[0] <= estimate.low and estimate.high <= allowed[1]:
            return MET
        if estimate.high < allowed[0] or estimate.low > allowed[1]:
            return MISSED
    return UNCLEAR


@dataclass
class Verdict:
    question: str
    standard: str
    outcome: str
    estimate: Estimate | None = None
    remark: str = ""


@dataclass
class Group:
    name: str
    human_mean: float
    machine_mean: float
    kappa: float
    difference: Estimate
    outcome: str


def compare_groups(evidence: Evidence, labels: list[str]) -> list[Group]:
    """Labels that differ only in case or spacing are one group, under the first spelling."""
    keys = np.array([folded(label) for label in labels])
    everyone = pooled_deviation(evidence.human, evidence.continuous) if len(keys) > 1 else None
    groups = []
    for key in sorted(set(keys), key=natural_order):
        member = keys == key
        human, machine = evidence.human[member], evidence.continuous[member]
        difference = bootstrap(partial(mean_difference, deviation=everyone), human, machine)
        name = labels[member.argmax()] or "(not given)"
        agreement = float(kappa(human, evidence.predicted[member]))
        groups.append(
            Group(name, human.mean(), machine.mean(), agreement, difference, judge(difference, GROUP_DIFFERENCE))
        )
    return groups


def verdicts(evidence: Evidence, raters: RaterAgreement | str, groups: dict[str, list[Group]]) -> list[Verdict]:
    human, continuous = evidence.human, evidence.continuous
    found = [
        _verdict(
            "Does the model give the scores that people gave?",
            "QWK of 0.70 or more",
            bootstrap(kappa, human, evidence.predicted),
            AGREEMENT,
        ),
        _verdict(
            "Do its scores rise and fall with people's?",
            "Correlation (r) of 0.70 or more",
            bootstrap(correlation, human, continuous),
            AGREEMENT,
        ),
        _verdict(
            "Is it as strict as people, on average?",
            "Standardised mean difference within 0.15",
            bootstrap(mean_difference, human, continuous),
            DIFFERENCE,
        ),
    ]
    second_marker = ("Is it nearly as good as a second marker?", "QWK at most 0.10 below that between markers")
    if isinstance(raters, str):
        found.append(Verdict(*second_marker, UNCLEAR, remark=raters))
    else:
        found.append(_verdict(*second_marker, raters.fall, FALL))
    standard = "Standardised mean difference within 0.10 in each group"
    found += [
        _group_verdict(f"Is it as strict as people in each group of {name}?", standard, rows)
        for name, rows in groups.items()
    ]
    if not groups:
        remark = "No groups were given. Name their columns with `group_columns`."
        found.append(Verdict("Is it as strict as people in each group of students?", standard, UNCLEAR, remark=remark))
    return found


def _verdict(question: str, standard: str, estimate: Estimate, allowed: tuple[float, float]) -> Verdict:
    outcome = judge(estimate, allowed)
    remark = ""
    if outcome == UNCLEAR and estimate.essays >= FEWEST_ESSAYS:
        side = "meets" if allowed[0] <= estimate.value <= allowed[1] else "misses"
        remark = f"The figure {side} the standard, but its range lies on both sides."
    return Verdict(question, standard, outcome, estimate, remark)


def _group_verdict(question: str, standard: str, groups: list[Group]) -> Verdict:
    if missed := [group.name for group in groups if group.outcome == MISSED]:
        return Verdict(question, standard, MISSED, remark=f"Missed for: {', '.join(missed)}.")
    unclear = [group for group in groups if group.outcome == UNCLEAR]
    if not unclear:
        return Verdict(question, standard, MET, remark="Met in every group.")
    remark = f"Unclear for {len(unclear)} of {len(groups)} groups."
    sizeable = [group for group in unclear if group.difference.essays >= FEWEST_ESSAYS]
    if outside := [group.name for group in sizeable if abs(group.difference.value) > GROUP_DIFFERENCE[1]]:
        remark += f" Possibly missed for: {', '.join(outside)}."
    return Verdict(question, standard, UNCLEAR, remark=remark)
