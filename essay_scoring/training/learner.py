"""Following a recipe: from a split's training and validation essays to a calibrated scorer."""

import logging
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from transformers import set_seed

from essay_scoring.data.corpus import Corpus
from essay_scoring.data.splits import Split, prompt_of
from essay_scoring.errors import InputError
from essay_scoring.features.encoders import Encoder
from essay_scoring.features.extractor import Extractor
from essay_scoring.features.runtime import resolve_precision
from essay_scoring.features.trial import try_encoder
from essay_scoring.files import digest
from essay_scoring.model.head_only import source_record
from essay_scoring.model.modeling_aes import BertForEssayScoring
from essay_scoring.model.text import EncodedEssay
from essay_scoring.training.calibration import calibrate, fit_interval
from essay_scoring.training.examples import Examples, Fit, examples_of
from essay_scoring.training.few_marks import fit_on_pile
from essay_scoring.training.frozen import fit_head, refuse_learnt_poolers
from essay_scoring.training.recipe import Recipe
from essay_scoring.training.screening import encode_class
from essay_scoring.training.trainer import training_arguments
from essay_scoring.training.trait_heads import TraitFit
from essay_scoring.training.tuning import FROZEN_START, Tuning
from essay_scoring.training.unseen import MOST_ESSAYS, Source, fit_unseen

logger = logging.getLogger(__name__)

MODEL_SETTINGS = ("pooling", "head", "head_dropout", "clean_text", "whole_essay", "answer_only", "use_counts")
LARGEST_PILE = 2000  # unmarked essays that are learnt from
UNSEEN_NOTICE = (
    "No essay on this prompt was marked. The order of the essays is learnt from other prompts, and the average mark "
    "is a guess. Mark ten of them before any mark is given to a pupil."
)


@dataclass
class Trained:
    """A scorer, and what is already known of the essays that it was trained on."""

    extractor: Extractor  # in the precision that the figures are for
    tokenizer: Any
    examples: dict[str, Examples] = field(default_factory=dict)
    held_out: dict[str, np.ndarray] = field(default_factory=dict)  # by part, rows as `Extractor.outputs` gives them
    history: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    leave_one_out: list[float] | None = None  # for each essay that a ridge head was fitted on

    @property
    def model(self) -> BertForEssayScoring:
        return self.extractor.model


def read_ahead(recipe: Recipe, texts: list[str]) -> None:
    """Fill the cache with a pile that has no marks yet, as training on a few of them will read it."""
    encoder, device = Encoder(recipe.encoder), training_arguments(recipe).device
    model = encoder.scorer(True, **{name: getattr(recipe, name) for name in MODEL_SETTINGS}).to(device)  # type: ignore[arg-type]
    essays = encode_class(model, texts, encoder.tokenizer, recipe.question_text)
    extractor = Extractor(model, resolve_precision(recipe.precision or "fp32", device), cached=True)
    extractor.pooled([essay for essay in essays if essay.windows])


class Learner:
    """Trains any number of scorers on one corpus. The encoder is loaded once, when the first is trained.

    A scorer that will be saved is measured in the precision that it will score in, and any other in the quickest.
    """

    def __init__(
        self,
        recipe: Recipe,
        corpus: Corpus,
        trait_range: list[float] | None = None,
        saves: bool = True,
        encoder: Encoder | None = None,
    ) -> None:
        self.recipe, self.corpus, self.trait_range, self.saves = recipe, corpus, trait_range, saves
        self.encoder, self.args = encoder or Encoder(recipe.encoder), training_arguments(recipe)
        self.precision = resolve_precision(recipe.precision or "auto", self.args.device)
        self.scoring_precision = self.precision if recipe.precision or not saves else "fp32"

    def _extractor(self, model: BertForEssayScoring, precision: str, cached: bool) -> Extractor:
        return Extractor(model, precision, cached, self.args.per_device_eval_batch_size)

    def _record(self, split: Split) -> dict[str, Any]:
        """What a scorer trained on this split says of itself. A saved start must not have seen its test essays."""
        record = {
            **split.place,
            "data_kind": self.corpus.kind,
            "data_sha256": digest(self.corpus.checksums),
            "split_sha256": split.sha256,
            **({"fit_on_validation": True} if self.recipe.fit_on_validation else {}),
        }
        record |= {"leave_one_out": True} if split.leave_one_out else {}
        before = (self.encoder.saved or {}).get("trained_on") or {}
        if before.get("data_sha256") in [digest({x: self.corpus.checksums.get("test")}) for x in ("data", "train")]:
            raise InputError(
                f"{self.recipe.encoder} was trained on this file. Measure it on essays that it has not seen."
            )
        prompts = {prompt_of(before), prompt_of(record)}
        if before.get("data_sha256") == record["data_sha256"] and (len(prompts) == 1 or None in prompts):
            if before["split_sha256"] != split.sha256:
                raise InputError(
                    f"{self.recipe.encoder} was trained on another split of these essays, so it has seen some that "
                    "this run would test it on. Use the `prompt`, `fold` and `folds_dir` that it was trained with."
                )
            if before.get("fit_on_validation"):
                logger.warning(f"{self.recipe.encoder} was fitted on these validation essays. Only test figures count.")
        return record

    def as_saved(self, split: Split) -> Trained:
        """The recipe's encoder is a saved scorer. Give it as it is, to be measured on this split."""
        self._record(split)
        model = self.encoder.loaded.to(self.args.device)
        precision = self.precision if self.recipe.precision else model.config.precision
        return Trained(self._extractor(model, precision, cached=False), self.encoder.tokenizer)

    def start(self, split: Split) -> BertForEssayScoring:
        """The untrained model."""
        recipe, scale, saved = self.recipe, split.scale, self.encoder.saved
        if saved and saved.get("traits") and not self.corpus.trait_names:
            logger.warning(f"The traits of {recipe.encoder} are not kept. To fit them again, give `trait_columns`.")
        logger.info(f"The scale is {scale}.")
        self.encoder.loaded  # noqa: B018 (loading draws random numbers, so it comes before the seed)
        set_seed(recipe.seed)
        settings = {name: getattr(recipe, name) for name in MODEL_SETTINGS}
        model = self.encoder.scorer(
            not recipe.trains_encoder,
            **settings,
            **vars(scale),
            kernel_head=recipe.kernel_head,
            grades=self.corpus.grades,
            trained_on=self._record(split),
        )
        if not recipe.trains_encoder:
            refuse_learnt_poolers(model)
        model.config.precision = self.scoring_precision
        if recipe.head_only:
            if saved:
                raise InputError("`head_only` needs a plain encoder as `encoder`, not a saved scorer.")
            name = str(Path(recipe.encoder).resolve()) if Path(recipe.encoder).is_dir() else recipe.encoder
            model.config.encoder_source = source_record(name, model.encoder, self.encoder.tokenizer)
        try_encoder(model.to(self.args.device), self.encoder.tokenizer, recipe.encoder, self.precision)  # type: ignore[arg-type]
        return model

    def train(self, split: Split, checkpoints: Path | None = None) -> Trained:
        """With `checkpoints`, a training that was cut short goes on from there."""
        tuning = None if split.other_prompts else self.recipe.tuning_for(len(split.parts["train"]))
        if not tuning:
            return self._train(split, checkpoints)
        tuned = Learner(tuning, self.corpus, self.trait_range, self.saves, self.encoder).train(split, checkpoints)
        if tuned.history["kept"] != FROZEN_START:
            return tuned
        frozen = self._train(split, checkpoints)  # unlike that start, it may learn from the validation essays too
        frozen.history = tuned.history | frozen.history
        return frozen

    def _train(self, split: Split, checkpoints: Path | None) -> Trained:
        recipe, model, tokenizer = self.recipe, self.start(split), self.encoder.tokenizer
        if split.other_prompts:
            return self._train_unseen(model, split)
        if split.leave_one_out:
            return self._train_on_few(model, split)
        parts = split.without_test().parts
        essays = iter(self._encode_class(model, [text for part in parts.values() for text in part["text"][:]]))
        examples = {name: examples_of(x, list(islice(essays, len(x))), split.scale) for name, x in parts.items()}
        validation = examples["validation"]
        train = examples["train"] + validation if recipe.fit_on_validation else examples["train"]
        fit = self._fit(model, train, validation, checkpoints)

        extractor = self._extractor(model, self.scoring_precision, cached=not recipe.trains_encoder)
        if recipe.fit_on_validation and fit.leave_one_out:
            outputs = fit.leave_one_out[-len(validation) :]
        elif fit.validation_outputs and self.scoring_precision == self.precision:
            outputs = fit.validation_outputs
        else:
            outputs = extractor.outputs(validation.essays)[:, 0].tolist()
        held_out, part = (fit.leave_one_out, train) if fit.leave_one_out else (outputs, validation)
        if recipe.calibrate:
            calibrate(model.config, held_out, part.labels)
        fit_interval(model.config, held_out, part.scores)
        traits = TraitFit(extractor, self.corpus.trait_names, examples)
        traits.fit(recipe, self.trait_range)
        rows = np.column_stack([outputs, *traits.validation_outputs])
        return Trained(
            extractor, tokenizer, examples, {"validation": rows}, fit.history, traits.warnings, fit.leave_one_out
        )

    def _encode_class(self, model: BertForEssayScoring, texts: list[str]) -> list[EncodedEssay]:
        return encode_class(model, texts, self.encoder.tokenizer, self.recipe.question_text)

    def _train_on_few(self, model: BertForEssayScoring, split: Split) -> Trained:
        part, tokenizer = split.parts["train"], self.encoder.tokenizer
        essays = self._encode_class(model, [*part["text"][:], *split.unmarked[:LARGEST_PILE]])
        marked, pile = examples_of(part, essays[: len(part)], split.scale), [x for x in essays if x.windows]
        extractor = self._extractor(model, self.scoring_precision, cached=True)
        held_out, history = fit_on_pile(model, pile, extractor.pooled(pile), marked.labels, self.recipe.calibrate)
        fit_interval(model.config, held_out, marked.scores)
        traits = TraitFit(extractor, self.corpus.trait_names, examples := dict.fromkeys(split.parts, marked))
        traits.fit(self.recipe, self.trait_range)
        rows = dict.fromkeys(("validation", "test"), np.column_stack([held_out, *traits.validation_outputs]))
        return Trained(extractor, tokenizer, examples, rows, history, traits.warnings, held_out)

    def _train_unseen(self, model: BertForEssayScoring, split: Split) -> Trained:
        if not self.recipe.is_ridge:
            raise InputError("`unseen_prompt` needs `recipe=frozen` with the ridge head.")
        sources, share = [], MOST_ESSAYS // len(split.other_prompts)
        for essays, scale in split.other_prompts:
            part = essays.shuffle(self.recipe.seed, keep_in_memory=True).select(range(min(len(essays), share)))
            known = examples_of(part, model.encode(part["text"][:], self.encoder.tokenizer), scale)
            sources.append(Source(known.essays, np.array(known.labels), scale))
        pile = [essay for essay in self._encode_class(model, list(split.unmarked[:LARGEST_PILE])) if essay.windows]
        extractor = self._extractor(model, self.scoring_precision, cached=True)
        logger.warning(UNSEEN_NOTICE)
        history = fit_unseen(extractor, sources, pile)
        return Trained(extractor, self.encoder.tokenizer, history=history, warnings=[UNSEEN_NOTICE])

    def _fit(self, model: BertForEssayScoring, train: Examples, validation: Examples, checkpoints: Path | None) -> Fit:
        if model.count_features:
            model.count_features.standardizer.fit(model.counts(train.essays))
        if self.recipe.trains_encoder:
            return Tuning(model, self.recipe, self.args, self.precision, train, validation, checkpoints).run()
        frozen = self._extractor(model, self.precision, cached=True)
        ridge = fit_head(frozen, train, validation, self.recipe.tune_counts)
        return Fit({"ridge_penalty": ridge.penalty}, ridge.leave_one_out) if ridge else Fit()
