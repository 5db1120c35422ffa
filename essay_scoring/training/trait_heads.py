"""Scoring traits: a ridge head for each, on the features that the overall score's head reads."""

import dataclasses
import logging
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from essay_scoring.data.rubric import Rubric
from essay_scoring.data.scales import gap_warnings, infer_scale
from essay_scoring.data.splitting import FEWEST_IN_PART
from essay_scoring.errors import InputError
from essay_scoring.features.extractor import Extractor
from essay_scoring.reading.head_inputs import Standardizer
from essay_scoring.reading.scale import ScoreScale
from essay_scoring.training.calibration import fit_line
from essay_scoring.training.damage_fit import DamageFit
from essay_scoring.training.examples import Examples
from essay_scoring.training.recipe import Recipe
from essay_scoring.training.ridge.exact import RidgeFit
from essay_scoring.training.ridge.fit import LazyFeatures, fit_ridges

logger = logging.getLogger(__name__)


def _known(scores: np.ndarray) -> list[float]:
    return scores[~np.isnan(scores)].tolist()


class TraitFit:
    """Adds traits to a model. `names` are the corpus's, of which a prompt may have only some."""

    def __init__(
        self, extractor: Extractor, names: list[str], examples: dict[str, Examples], damage: DamageFit | None
    ) -> None:
        self.extractor, self.model, self.examples, self.damage = extractor, extractor.model, examples, damage
        self.human = {
            part: dict(zip(names, np.array(given.traits, float).T, strict=True)) for part, given in examples.items()
        }
        self.validation_outputs: list[np.ndarray] = []  # for each trait that is kept
        self.warnings: list[str] = []
        rubric = Rubric.from_record(self.model.config.rubric)
        # A criterion is never left out, since they must add up.
        self.criteria = {criterion.name: criterion.scale for criterion in rubric.criteria} if rubric else {}

    def fit(self, recipe: Recipe, bounds: list[float] | None, leave_one_out: bool = False) -> None:
        """With `leave_one_out`, the validation essays are the training essays."""
        parts = ["train", "validation"] if recipe.fit_on_validation else ["train"]
        scales, labels = {}, {}
        for name in self.human["train"]:
            scores = np.concatenate([self.human[part][name] for part in parts])
            scale = self.criteria.get(name) or self._scale(name, scores, bounds)
            if scale:
                scales[name], labels[name] = scale, np.array(scale.to_unit(scores))
        if not scales:
            return
        essays = [essay for part in parts for essay in self.examples[part].essays]
        if recipe.trains_encoder:
            fits = _fit_standardised(self.extractor.head_inputs(essays), labels.values())
        else:
            features = LazyFeatures(lambda rows: self.extractor.head_inputs([essays[row] for row in rows]))
            fits = fit_ridges(features, list(labels.values()))
        if self.damage:
            fits = [self.damage.taught(fit, labels[name], name) for name, fit in zip(scales, fits, strict=True)]
        validation = self.extractor.head_inputs(self.examples["validation"].essays)

        kept = []
        for (name, scale), fit in zip(scales.items(), fits, strict=True):
            outputs, answers = np.array(fit.predict(validation)), self.human["validation"][name]
            labelled = ~np.isnan(answers)
            held_out, held_out_labels = fit.leave_one_out, _known(labels[name])
            if recipe.trains_encoder:  # it has seen the training essays, so it cannot be calibrated on them
                held_out, held_out_labels = outputs[labelled].tolist(), scale.to_unit(answers[labelled].tolist())
            elif (recipe.fit_on_validation or leave_one_out) and labelled.any():
                outputs[labelled] = fit.leave_one_out[-labelled.sum() :]
            line = fit_line(held_out, held_out_labels) if len(held_out) >= FEWEST_IN_PART["validation"] else None
            if not line and name not in self.criteria:
                self._warn(f"The trait {name} is left out: its held-out predictions are too few, or show no learning.")
                continue
            self.validation_outputs.append(outputs)
            kept.append((name, scale.with_calibration(*line) if line and recipe.calibrate else scale, fit))
        if kept:
            self._add_head(*zip(*kept, strict=True))

    def _scale(self, name: str, fitted_on: np.ndarray, bounds: list[float] | None) -> ScoreScale | None:
        """Infer a trait's scale without the test essays, or return None if it cannot be learnt for this prompt."""
        seen, count = _known(fitted_on) + _known(self.human["validation"][name]), len(_known(fitted_on))
        if count < FEWEST_IN_PART["train"] or len(set(_known(fitted_on))) == 1:
            if any(_known(part[name]) for part in self.human.values()):
                needs = f"{FEWEST_IN_PART['train']} training essays and two different scores"
                self._warn(f"The trait {name} is left out: it needs {needs}, and has {count} essays.")
            return None
        for warning in gap_warnings(seen, f"{name} score"):
            self._warn(warning)
        return trait_scale(name, seen, bounds)

    def _warn(self, warning: str) -> None:
        logger.warning(warning)
        self.warnings.append(warning)

    def _add_head(self, names: Sequence[str], scales: Sequence[ScoreScale], fits: Sequence[RidgeFit]) -> None:
        weights = torch.tensor(np.array([fit.weights for fit in fits]))
        self.model.trait_head = nn.Linear(weights.shape[1], len(fits), device=self.model.device)
        self.model.trait_head.load_state_dict({"weight": weights, "bias": torch.tensor([f.intercept for f in fits])})
        pairs = zip(names, scales, strict=True)
        self.model.config.traits = [{"name": name, "scale": dataclasses.asdict(scale)} for name, scale in pairs]


def trait_scale(name: str, scores: list[float], bounds: list[float] | None = None) -> ScoreScale:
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
