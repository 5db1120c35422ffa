"""Filling the report's template. Jinja escapes all that goes into it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from essay_scoring.data.splits import prompt_of
from essay_scoring.evaluation.advice import FEWEST_ESSAYS, Advice, advise
from essay_scoring.evaluation.raters import RaterAgreement
from essay_scoring.evaluation.review import SHARES, agreement_after, least_sure
from essay_scoring.evaluation.statistics import bootstrap, kappa, partial_correlation
from essay_scoring.reading.scale import format_score
from essay_scoring.training.report.evidence import Evidence
from essay_scoring.training.report.plots import data_uri
from essay_scoring.training.report.verdicts import AGREEMENT, MET, MISSED, Group, Verdict, judge
from essay_scoring.training.run_result import RunResult

FORMAT_VERSION = 1
LARGEST_ERRORS = 10
NO_ADVICE = Advice(
    "Nothing can be said from these essays.",
    "The scorer learnt from every one of them.",
    "Measure it on essays that it has not seen.",
    notes=[],
    is_unfit=False,
)

_TEMPLATES = Environment(
    loader=PackageLoader(__package__, "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "figure": lambda value: "\u2013" if value is None or np.isnan(value) else f"{round(value, 3) + 0:.3f}",
    "score": lambda value: f"{round(value, 2) + 0:g}",
    "percent": lambda value: f"{value:.0%}",
}


def advice_for(evidence: Evidence, runs: Sequence[RunResult]) -> Advice:
    details, is_unfit = runs[0].details, sum(bool(run.unfit) for run in runs) > len(runs) / 2
    if details.get("seen_in_training"):  # its own advice leaves those essays out
        return Advice(**details["advice"]) if "advice" in details else NO_ADVICE
    scores = evidence.human, evidence.predicted, evidence.baseline
    later, unmarked = details.get("error_after_more_marks"), details.get("unmarked_essays")
    return advise(*scores, evidence.scale, details.get("grades"), later, is_unfit, unmarked)


def render(
    evidence: Evidence,
    runs: Sequence[RunResult],
    raters: RaterAgreement | str,
    groups: dict[str, list[Group]],
    judged: list[Verdict],
    figures: dict[str, Figure],
) -> str:
    grades = runs[0].details.get("grades")
    human, predicted, essays = evidence.human, evidence.predicted, evidence.essays
    steps_apart = np.rint(np.abs(predicted - human) / evidence.scale.score_step)
    worst = np.argsort(-np.abs(evidence.continuous - human), kind="stable")[:LARGEST_ERRORS].tolist()
    return _TEMPLATES.get_template("report.html.jinja").render(
        format_version=FORMAT_VERSION,
        run=runs[0],
        folds=len(runs),
        prompt=prompt_of(runs[0].settings),
        evidence=evidence,
        advice=advice_for(evidence, runs),
        each_held_out=runs[0].is_leave_one_out,
        mark=lambda score: format_score(score, grades),
        count=len(human),
        warnings=list(
            dict.fromkeys(filter(None, (text for run in runs for text in (run.data["notice"], *run.warnings))))
        ),
        verdicts=judged,
        styles={MET: "met", MISSED: "missed"},
        fewest=FEWEST_ESSAYS,
        kappa=bootstrap(kappa, human, predicted),
        baseline=bootstrap(kappa, human, evidence.baseline),
        gain=bootstrap(lambda h, ours, base: kappa(h, ours) - kappa(h, base), human, predicted, evidence.baseline),
        exact=np.mean(steps_apart == 0),
        adjacent=np.mean(steps_apart <= 1),
        safeguards=_safeguards(runs) if evidence.part == "test" else None,
        raters=None if isinstance(raters, str) else raters,
        groups=groups,
        traits=[_trait(name, *rows) for name, rows in evidence.traits.items() if rows.size],
        damage=_damage(runs),
        review=_review(evidence),
        images={name: data_uri(figure) for name, figure in figures.items()},
        worst=[
            {**essays[i], "predicted": predicted[i], "words": evidence.words[i]}
            for i in worst
            if predicted[i] != human[i]
        ],
    )


def _trait(name: str, human: np.ndarray, predicted: np.ndarray, total: np.ndarray) -> dict[str, Any]:
    estimate = bootstrap(kappa, human, predicted)
    means = {"human_mean": human.mean(), "machine_mean": predicted.mean(), "exact": np.mean(human == predicted)}
    adds = bootstrap(partial_correlation, human, predicted, total).low > 0
    return {
        "name": name.replace("_", " "),
        "kappa": estimate,
        "outcome": judge(estimate, AGREEMENT),
        "adds": adds,
        **means,
    }


def _damage(runs: Sequence[RunResult]) -> list[dict[str, Any]]:
    """Sum the checks on damaged copies over all the runs."""
    copies, passed = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for check in (check for run in runs for check in run.details.get("damage_checks", [])):
        key = check["damage"], (check["criterion"] or "").replace("_", " ")
        copies[key] += check["copies"]
        passed[key] += check["passed"]
    return [
        {"kind": key[0], "criterion": key[1], "copies": copies[key], "passed": passed[key]} for key in sorted(copies)
    ]


def _review(evidence: Evidence) -> list[dict[str, float]]:
    if evidence.confidence is None:
        return []
    rows = []
    for share in SHARES:
        is_read = least_sure(evidence.confidence, share)
        expected, found = (
            agreement_after(x, is_read) for x in (evidence.confidence, evidence.human == evidence.predicted)
        )
        rows.append({"share": share, "expected": expected, "found": found})
    return rows


def _safeguards(runs: Sequence[RunResult]) -> dict[str, Any]:
    """The figures of the intervals and the flags, over all the runs' test essays."""
    sizes = [run.split["essays"]["test"] for run in runs]
    names = ("interval_coverage", "interval_width", "flagged")
    means = {name: np.average([run.figures["test"][name] for run in runs], weights=sizes) for name in names}
    return {**means, "flags": sum((Counter(run.figures["test"]["flags"]) for run in runs), Counter())}
