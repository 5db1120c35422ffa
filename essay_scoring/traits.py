"""Scoring traits: a ridge head for each, on the features that the overall score's head reads."""

import dataclasses
import logging
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from essay_scoring.calibration import fit_line
from essay_scoring.command_line import Arguments
from essay_scoring.errors import InputError
from essay_scoring.evaluation import to_scores
from essay_scoring.examples import Examples
from essay_scoring.frozen import FrozenEncoder
from essay_scoring.metrics import agreement
from essay_scoring.ridge import RidgeFit, fit_ridges
from essay_scoring.scale import Scale, gap_warnings, infer_scale
from essay_scoring.splits import FEWEST_ESSAYS
from modeling_aes import ScoreScale, Standardizer

logger = logging.getLogger(__name__)


def _known(scores: np.ndarray) -> list[float]:
    return scores[~np.isnan(scores)].tolist()


class TraitRun:
    """One run's traits. `names` are the corpus's, of which a prompt may have only some."""

    def __init__(self, encoder: FrozenEncoder, names: list[str], examples: dict[str, Examples]) -> None:
        self.encoder, self.model, self.examples = encoder, encoder.model, examples
        self.human = {
            part: dict(zip(names, np.array(given.traits, float).T, strict=True)) for part, given in examples.items()
        }
        self.outputs: dict[str, dict[str, np.ndarray]] = {}  # by part, then by trait
        self.warnings: list[str] = []

    def fit(self, args: Arguments, encoder_trained: bool) -> None:
        """Add the traits to the model. An encoder that was trained has seen the training essays, so it cannot be
        calibrated on them."""
        parts = ["train", "validation"] if args.model.fit_on_validation else ["train"]
        scores = {name: np.concatenate([self.human[part][name] for part in parts]) for name in self.human["train"]}
        scales = {name: scale for name in scores if (scale := self._scale(name, scores[name], args.data.trait_range))}
        if not scales:
            return
        labels = {name: np.array(scale.to_unit(scores[name])) for name, scale in scales.items()}
        features = self.encoder.head_inputs([essay for part in parts for essay in self.examples[part].essays])
        fits = (
            _fit_standardised(features, labels.values())
            if encoder_trained
            else fit_ridges(features, [*labels.values()])
        )
        validation = self.encoder.head_inputs(self.examples["validation"].essays)

        kept, self.outputs["validation"] = [], {}
        for (name, scale), fit in zip(scales.items(), fits, strict=True):
            outputs, answers = np.array(fit.predict(validation)), self.human["validation"][name]
            labelled = ~np.isnan(answers)
            held_out = fit.leave_one_out, _known(labels[name])
            if encoder_trained:
                held_out = outputs[labelled].tolist(), scale.to_unit(answers[labelled].tolist())
            elif args.model.fit_on_validation and labelled.any():
                outputs[labelled] = fit.leave_one_out[-labelled.sum() :]
            if len(held_out[0]) < FEWEST_ESSAYS["validation"] or not (line := fit_line(*held_out)):
                self._warn(f"The trait {name} is left out: its held-out predictions are too few, or show no learning.")
                continue
            self.outputs["validation"][name] = outputs
            kept.append((name, ScoreScale(*dataclasses.astuple(scale), *(line if args.model.calibrate else ())), fit))
        if kept:
            self._add_head(*zip(*kept, strict=True))

    def _scale(self, name: str, fitted_on: np.ndarray, bounds: list[float] | None) -> Scale | None:
        """From the training and validation scores. None if the trait cannot be learnt for this prompt."""
        seen, count = _known(fitted_on) + _known(self.human["validation"][name]), len(_known(fitted_on))
        if count < FEWEST_ESSAYS["train"] or len(set(_known(fitted_on))) == 1:
            if any(_known(part[name]) for part in self.human.values()):
                needs = f"{FEWEST_ESSAYS['train']} training essays and two different scores"
                self._warn(f"The trait {name} is left out: it needs {needs}, and has {count} essays.")
            return None
        for warning in gap_warnings(seen, f"{name} score"):
            self._warn(warning)
        return _inferred(name, seen, bounds)

    def _warn(self, warning: str) -> None:
        logger.warning(warning)
        self.warnings.append(warning)

    def _add_head(self, names: Sequence[str], scales: Sequence[ScoreScale], fits: Sequence[RidgeFit]) -> None:
        weights = torch.tensor(np.array([fit.weights for fit in fits]))
        self.model.trait_head = nn.Linear(weights.shape[1], len(fits), device=self.model.device)
        self.model.trait_head.load_state_dict({"weight": weights, "bias": torch.tensor([f.intercept for f in fits])})
        pairs = zip(names, scales, strict=True)
        self.model.config.traits = [{"name": name, "scale": dataclasses.asdict(scale)} for name, scale in pairs]

    @torch.no_grad()
    def predict(self, parts: Iterable[str]) -> None:
        if self.model.trait_head:
            for part in (part for part in parts if part not in self.outputs):
                outputs = self.model.trait_head(self.encoder.head_inputs(self.examples[part].essays))
                self.outputs[part] = dict(zip(self.model.config.trait_scales, outputs.cpu().numpy().T, strict=True))

    def columns(self, part: str) -> dict[str, tuple[Sequence[float], Sequence[float]]]:
        """People's scores and the model's, for each of its traits."""
        unmarked = np.full(len(self.examples[part]), np.nan)
        return {
            name: (
                self.human[part].get(name, unmarked).tolist(),
                to_scores(scale, self.outputs[part][name].tolist())[0],
            )
            for name, scale in self.model.config.trait_scales.items()
        }

    def figures(self, prefixes: dict[str, str]) -> dict[str, dict[str, Any]]:
        """Each trait's figures on the essays that people scored for it."""
        results: dict[str, dict[str, Any]] = {}
        for name, scale in self.model.config.trait_scales.items():
            own = Scale(scale.score_min, scale.score_max, scale.score_step)
            results[name] = {"scale": dataclasses.asdict(own)}
            for part, outputs in self.outputs.items():
                if name in self.human[part] and (human := _known(self.human[part][name])):
                    scores = to_scores(scale, outputs[name][~np.isnan(self.human[part][name])].tolist())
                    found = {**agreement(human, *scores, _inferred(name, human + own.scores)), "essays": len(human)}
                    results[name] |= {f"{prefixes[part]}_{figure}": value for figure, value in found.items()}
        return results


def _inferred(name: str, scores: list[float], bounds: list[float] | None = None) -> Scale:
    try:
        return infer_scale(scores, bounds)
    except InputError as error:
        raise InputError(f"The {name} scores lie on no short, even scale. Look for a mistyped score.") from error


def _fit_standardised(features: Tensor, label_sets: Iterable[np.ndarray]) -> list[RidgeFit]:
    """Training moves the features away from the model's own scaling, and the paper's recipe has none."""
    standardizer = Standardizer(features.shape[1]).to(features.device)
    standardizer.fit(features)
    fits = fit_ridges(standardizer(features), list(label_sets))
    for fit in fits:
        fit.weights /= standardizer.scale.cpu().numpy()
        fit.intercept -= float(fit.weights @ standardizer.center.cpu().numpy())
    return fits
