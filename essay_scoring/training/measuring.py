"""From a trained scorer and a split to a result."""

import logging
import platform
from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import torch
from datasets import Dataset

from essay_scoring.data import asap
from essay_scoring.data.corpus import Corpus
from essay_scoring.data.splits import HeldOutSplit, Split
from essay_scoring.evaluation.advice import advise, drift, unfitness
from essay_scoring.evaluation.figures import figures, interval_figures, to_scores
from essay_scoring.evaluation.metrics import agreement
from essay_scoring.evaluation.statistics import bootstrap, kappa
from essay_scoring.features.extractor import Extractor
from essay_scoring.reading.scale import ScoreScale
from essay_scoring.training import seen_essays
from essay_scoring.training.baseline import length_baseline
from essay_scoring.training.calibration import calibrated
from essay_scoring.training.examples import Candidate, Examples, examples_of
from essay_scoring.training.identity import experiment_name
from essay_scoring.training.learner import Trained
from essay_scoring.training.predictions import Predictions
from essay_scoring.training.run_result import PREFIXES, RunResult
from essay_scoring.training.trait_heads import trait_scale
from essay_scoring.version import __version__
from modeling_aes import EssayScoringConfig

logger = logging.getLogger(__name__)

LIBRARIES = ("torch", "transformers", "datasets", "evaluate", "accelerate", "scikit-learn")
TUNED_FIGURES = ("qwk", "exact_agreement", "adjacent_agreement", "pearson", "rmse", "loss")
LOGGED = ("qwk", "qwk_uncalibrated", "qwk_length_only", "exact_agreement", "adjacent_agreement", "pearson", "rmse")


def blank_result(corpus: Corpus, split: Split, settings: dict[str, Any]) -> RunResult:
    """What is known of a run before it is measured."""
    data = {name: getattr(corpus, name) for name in ("name", "kind", "unscored_rows", "repeated_ids", "columns")}
    data |= {"sha256": corpus.checksums, "notice": asap.SAMPLE_NOTICE if corpus.kind == "sample" else None}
    sizes = {name: len(part) for name, part in split.parts.items()}
    division = {"method": split.method, "sha256": split.sha256, "essays": sizes}
    name = experiment_name(settings, corpus)
    return RunResult(name, split.prompt, split.fold, data, division, split.place | settings, {})


class Measurement:
    """A measurement gathers the figures and predictions for a split's parts, and then gives them as a result."""

    def __init__(self, trained: Trained, corpus: Corpus, split: Split, settings: dict[str, Any]) -> None:
        self.trained, self.corpus, self.split = trained, corpus, split
        self._result, model = blank_result(corpus, split, settings), trained.model
        self._result.traits = {name: {"scale": _bounds(scale)} for name, scale in model.config.trait_scales.items()}
        self.examples = dict(trained.examples)
        for name, part in split.parts.items():
            if name not in self.examples:
                essays = model.encode(part["text"][:], trained.tokenizer)
                self.examples[name] = examples_of(part, essays, model.config.scale)
            if cut := self.examples[name].truncated:
                logger.warning(f"{cut} of {len(part)} {name} essays are cut to {model.config.window_size} tokens.")

    def add(self, part: str) -> None:
        """Measure on the validation or the test essays, if the split has any."""
        if part in self.split.parts:
            _measure_part(self._result, self.trained, self.corpus, self.split, part, self.examples[part])

    def result(self) -> RunResult:
        """Judge the model, and record what it takes to repeat the run."""
        result, trained, corpus, split = self._result, self.trained, self.corpus, self.split
        config = trained.model.config
        result.details = dict(trained.history)
        if "kept" in trained.history:
            result.details["tuned"] = self._tuned_figures()
        _judge(result)
        if trained.examples:
            stamp(config, result)
        result.warnings = [*corpus.strays, *split.warnings(), *trained.warnings]
        if result.unfit:
            result.warnings.insert(0, result.unfit)
        is_only_tested = not trained.examples and isinstance(split, HeldOutSplit) and "train" not in split.parts
        verdict = (
            _verdict_on_new_essays(result, corpus, split, config) if is_only_tested else _advice(result, split, config)
        )
        result.details |= {
            "scale": _bounds(config.scale),
            "interval_radius": config.interval_radius,
            "confidence": config.confidence,
            **({"grades": config.grades} if config.grades else {}),
            **verdict,
            "repeated_texts": split.repeated_texts,
            "truncated": {name: part.truncated for name, part in self.examples.items()},
            "seed": result.settings.get("seed"),
            "scoring_precision": trained.extractor.precision,
            "device": trained.model.device.type,
            "world_size": torch.distributed.get_world_size() if torch.distributed.is_initialized() else 1,
            "threads": torch.get_num_threads(),
            "versions": {
                "essay-scoring": __version__,
                "python": platform.python_version(),
                **{name: version(name) for name in LIBRARIES},
            },
        }
        return result

    def _tuned_figures(self) -> dict[str, float]:
        """Return the tuned model's own figures, whichever weights `finetune` kept."""
        by_part, tuned = self._result.figures, self.trained.tuned
        if tuned:
            config, labels = self.trained.model.config, self.examples["validation"].labels
            scale = config.scale.with_calibration()
            scale = calibrated(scale, tuned.outputs, labels) if self._result.settings.get("calibrate") else scale
            outputs = {"validation": tuned.outputs}
            if "test" in by_part:
                outputs["test"] = self._outputs_with(tuned, self.examples["test"])
            marking = self.split.marking_scale
            by_part = {name: figures(scale, x, self.examples[name].scores, marking) for name, x in outputs.items()}
            for name, found in by_part.items():
                _log_figures(f"{name.capitalize()}, of the tuned model, which was not kept", found)
        return {PREFIXES[part] + name: found[name] for part, found in by_part.items() for name in TUNED_FIGURES}

    def _outputs_with(self, candidate: Candidate, examples: Examples) -> list[float]:
        model = self.trained.model
        kept = {name: weights.cpu().clone() for name, weights in model.state_dict().items()}
        model.load_state_dict(kept | candidate.weights)
        try:
            return Extractor(model, self.trained.extractor.precision).outputs(examples.essays)[:, 0].tolist()
        finally:
            model.load_state_dict(kept)


def measure(trained: Trained, corpus: Corpus, split: Split, settings: dict[str, Any], parts: list[str]) -> RunResult:
    measurement = Measurement(trained, corpus, split, settings)
    for part in parts:
        measurement.add(part)
    return measurement.result()


def _log_figures(title: str, found: dict[str, Any]) -> None:
    logger.info(f"{title}: " + ", ".join(f"{name} {found[name]:.4f}" for name in LOGGED if name in found))


def _advice(
    result: RunResult, split: Split, config: EssayScoringConfig, rows: Sequence[int] | None = None
) -> dict[str, Any]:
    """Advise from the test essays, or else the validation essays. `rows` keeps only some of them."""
    part = "test" if "test" in result.predictions else "validation"
    if part not in result.predictions:
        return {}
    scores, baseline = result.predictions[part], np.array(to_scores(*length_baseline(split, part))[0])
    if rows is not None:
        scores, baseline = scores.select(rows), baseline[list(rows)]
    later, scale = result.details.get("error_after_more_marks"), split.marking_scale
    is_unfit, unmarked = bool(result.unfit), result.details.get("unmarked_essays")
    advice = advise(scores.human, scores.predicted, baseline, scale, config.grades, later, is_unfit, unmarked)
    return {"advice": vars(advice)}


def _verdict_on_new_essays(
    result: RunResult, corpus: Corpus, split: Split, config: EssayScoringConfig
) -> dict[str, Any]:
    """The advice, and whether the scorer has drifted. An essay that it learnt from says nothing of either."""
    record, texts = config.trained_on or {}, split.parts["test"]["text"][:]
    seen = seen_essays.were_seen(record, texts, corpus.checksums.get("test") or corpus.checksums.get("data"))
    verdict: dict[str, Any] = {"seen_in_training": None if seen is None else int(seen.sum())}
    new_rows = list(range(len(texts))) if seen is None else np.flatnonzero(~seen).tolist()
    if len(new_rows) < len(texts):
        result.warnings.append(
            f"The scorer learnt from {len(texts) - len(new_rows):,} of these {len(texts):,} essays, so the figures "
            "flatter it. Measure it on essays that it has not seen."
        )
        logger.warning(result.warnings[-1])
    if not new_rows:
        return verdict
    if "figures" in record:
        scores = result.predictions["test"].select(new_rows)
        verdict["drift"] = drift(record["figures"], scores.human, scores.predicted, scores.continuous)
    return verdict | _advice(result, split, config, new_rows)


def _bounds(scale: ScoreScale) -> dict[str, float]:
    return {"low": scale.score_min, "high": scale.score_max, "step": scale.score_step}


def _measure_part(
    result: RunResult, trained: Trained, corpus: Corpus, split: Split, name: str, examples: Examples
) -> None:
    config, part = trained.model.config, split.parts[name]
    extractor, essays = trained.extractor, examples.essays
    pooled = extractor.pooled(essays) if name == "test" or name not in trained.held_out else torch.empty(0)
    raw = trained.held_out[name].tolist() if name in trained.held_out else trained.model.outputs_for(essays, pooled)
    rows = np.array([config.earned(essay, row) for essay, row in zip(essays, raw, strict=True)])
    outputs, *trait_outputs = rows.T.tolist()
    found: dict[str, Any] = figures(config.scale, outputs, examples.scores, split.marking_scale)
    if "train" in split.parts:
        baseline = to_scores(*length_baseline(split, name))
        found["qwk_length_only"] = agreement(examples.scores, *baseline, split.marking_scale)["qwk"]
    scores = list(map(config.scores_of, rows.tolist())) if config.traits else []
    given, unrounded = to_scores(config.scale, outputs)
    if config.rubric:  # with weights or uneven points, its criteria cannot make every mark of the scale
        given = [score["predicted_score"] for score in scores]
        found |= agreement(examples.scores, given, unrounded, split.marking_scale)
    predictions = Predictions.of(part, given, unrounded)
    if name == "test":  # the validation essays help to set the interval and the flags' limits
        scored = trained.model.scores_from(essays, pooled, extractor.pooled)
        flags = [[flag for flag in score["flags"] if flag not in config.scorer_flags] for score in scored]
        found |= interval_figures(
            [config.scale.interval(x, config.interval_radius) for x in predictions.continuous], examples.scores
        )
        found |= {"flagged": sum(map(bool, flags)) / len(flags), "flags": dict(Counter(x for y in flags for x in y))}
    for (trait, scale), values in zip(config.trait_scales.items(), trait_outputs, strict=True):
        human, continuous = _trait_marks(corpus, part, trait), np.array(to_scores(scale, values)[1])
        predicted = np.array([score[f"predicted_{trait}"] for score in scores])
        predictions.traits[trait] = np.array([human, predicted])
        known = ~np.isnan(human)
        if known.any():
            marking = trait_scale(trait, human[known].tolist() + scale.scores)
            own = agreement(human[known], predicted[known], continuous[known], marking) | {"essays": int(known.sum())}
            result.traits[trait] |= {PREFIXES[name] + figure: value for figure, value in own.items()}
    result.figures[name], result.predictions[name] = found, predictions
    _log_figures(name.capitalize(), found)


def _trait_marks(corpus: Corpus, part: Dataset, trait: str) -> np.ndarray:
    if trait not in corpus.trait_names:
        return np.full(len(part), np.nan)
    return np.array(part["traits"][:], float)[:, corpus.trait_names.index(trait)]


def stamp(config: EssayScoringConfig, result: RunResult) -> None:
    """Let a new scorer carry what its validation essays showed. Its test essays leave no trace in it."""
    config.trained_on = {**(config.trained_on or {}), "unfit": result.unfit}
    if held_out := result.predictions.get("validation"):
        agreement = bootstrap(kappa, held_out.human, held_out.predicted)
        config.trained_on["figures"] = {"qwk": agreement.value, "qwk_low": agreement.low, "essays": agreement.essays}


def _judge(result: RunResult) -> None:
    if "validation" not in result.figures:
        return
    held_out = result.predictions["validation"]
    scores = set(held_out.predicted)
    if len(scores) == 1:
        result.collapsed = True
        result.unfit = (
            f"The model collapsed: it gives every validation essay the score {scores.pop():g}. Do not use it. "
            "Train for longer, or with a lower learning rate."
        )
    else:
        result.unfit = unfitness(held_out.human, held_out.predicted)
    if result.unfit:
        logger.warning(result.unfit)
