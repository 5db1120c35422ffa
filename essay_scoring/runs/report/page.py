"""Filling the report's template. Jinja escapes all that goes into it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from essay_scoring.data.splits import prompt_of
from essay_scoring.evaluation.advice import FEWEST_ESSAYS, Advice, advise
from essay_scoring.evaluation.raters import rater_agreement
from essay_scoring.evaluation.statistics import bootstrap, kappa
from essay_scoring.model.scale import format_score
from essay_scoring.runs.report import plots
from essay_scoring.runs.report.evidence import Evidence
from essay_scoring.runs.report.verdicts import AGREEMENT, MET, MISSED, compare_groups, judge, verdicts
from essay_scoring.runs.results import RunResult

FORMAT_VERSION = 1
LARGEST_ERRORS = 10
NO_RATERS = "No markers' own scores were given. Name their columns with `rater_columns`."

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
    scores = evidence.human, evidence.predicted, evidence.baseline
    return advise(*scores, evidence.scale, details.get("grades"), details.get("error_after_more_marks"), is_unfit)


def render(evidence: Evidence, runs: Sequence[RunResult], group_names: list[str]) -> str:
    grades = runs[0].details.get("grades")
    human, predicted, essays = evidence.human, evidence.predicted, evidence.essays
    ratings, labels = np.array(essays["raters"][:], float), essays["groups"][:]
    raters = rater_agreement(ratings, human, evidence.continuous) if ratings.size else NO_RATERS
    groups = {name: compare_groups(evidence, [row[i] for row in labels]) for i, name in enumerate(group_names)}
    steps_apart = np.rint(np.abs(predicted - human) / evidence.scale.score_step)
    curves = [run.details["learning_curve"] for run in runs if "learning_curve" in run.details]
    worst = np.argsort(-np.abs(evidence.continuous - human), kind="stable")[:LARGEST_ERRORS].tolist()
    return _TEMPLATES.get_template("report.html.jinja").render(
        format_version=FORMAT_VERSION,
        run=runs[0],
        folds=len(runs),
        prompt=prompt_of(runs[0].settings),
        evidence=evidence,
        advice=advice_for(evidence, runs),
        each_held_out=runs[0].split["method"] == "leave-one-out",
        mark=lambda score: format_score(score, grades),
        count=len(human),
        warnings=list(
            dict.fromkeys(filter(None, (text for run in runs for text in (run.data["notice"], *run.warnings))))
        ),
        verdicts=verdicts(evidence, raters, groups),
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
        traits=[_trait(name, *pair) for name, pair in evidence.traits.items() if pair.size],
        confusion=plots.confusion(evidence, grades),
        distributions=plots.distributions(evidence, grades),
        error_by_length=plots.error_by_length(evidence),
        learning_curve=plots.learning_curves(curves) if curves else None,
        worst=[
            {**essays[i], "predicted": predicted[i], "words": evidence.words[i]}
            for i in worst
            if predicted[i] != human[i]
        ],
    )


def _trait(name: str, human: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    estimate = bootstrap(kappa, human, predicted)
    means = {"human_mean": human.mean(), "machine_mean": predicted.mean(), "exact": np.mean(human == predicted)}
    return {"name": name.replace("_", " "), "kappa": estimate, "outcome": judge(estimate, AGREEMENT), **means}


def _safeguards(runs: Sequence[RunResult]) -> dict[str, Any]:
    """The figures of the intervals and the flags, over all the runs' test essays."""
    sizes = [run.split["essays"]["test"] for run in runs]
    names = ("interval_coverage", "interval_width", "flagged")
    means = {name: np.average([run.figures["test"][name] for run in runs], weights=sizes) for name in names}
    return {**means, "flags": sum((Counter(run.figures["test"]["flags"]) for run in runs), Counter())}
