"""Following a recipe: from a split's training and validation essays to a calibrated scorer."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset
from transformers import TrainerCallback, set_seed

from essay_scoring.data.corpus import Corpus
from essay_scoring.data.splits import LeaveOneOutSplit, Split, UnseenPromptSplit, prompt_of
from essay_scoring.errors import InputError
from essay_scoring.features.encoders import Encoder
from essay_scoring.features.extractor import Extractor
from essay_scoring.features.runtime import resolve_precision
from essay_scoring.features.trial import try_encoder
from essay_scoring.model.encoded import EncodedEssay
from essay_scoring.model.head_only import source_record
from essay_scoring.model.heads import RidgeHead
from essay_scoring.model.modeling_aes import BertForEssayScoring
from essay_scoring.model.scale import ScoreScale
from essay_scoring.training import seen_essays
from essay_scoring.training.calibration import calibrate, fit_interval
from essay_scoring.training.confidence_fit import fit_confidence
from essay_scoring.training.damage import ALWAYS_AN_ANSWER, damaged_copies, shortest_answer
from essay_scoring.training.damage_fit import DamageFit, line_of_weak_head
from essay_scoring.training.examples import Examples, Fit, examples_of
from essay_scoring.training.few_marks import fit_on_few_marks
from essay_scoring.training.frozen import fit_head, refuse_learnt_poolers
from essay_scoring.training.markers import measure_markers, without_severity
from essay_scoring.training.recipe import Recipe, tuning_of
from essay_scoring.training.screening import encode_class
from essay_scoring.training.standard import record_standard
from essay_scoring.training.trainer import training_arguments
from essay_scoring.training.trait_heads import TraitFit
from essay_scoring.training.tuning import FROZEN_START, Tuning
from essay_scoring.training.unseen import MOST_ESSAYS, MarkedPrompt, fit_unseen

logger = logging.getLogger(__name__)

MODEL_SETTINGS = ("pooling", "head", "head_dropout", "clean_text", "whole_essay", "answer_only", "use_counts")
MOST_UNMARKED = 2000  # essays that are learnt from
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


def _model_settings(recipe: Recipe) -> dict[str, Any]:
    settings = {name: getattr(recipe, name) for name in MODEL_SETTINGS}
    return settings | {"writing_measures": recipe.use_counts and recipe.damaged_copies}


def _with_text(texts: list[str], essays: list[EncodedEssay]) -> tuple[list[str], list[EncodedEssay]]:
    rows = [row for row, essay in enumerate(essays) if essay.windows]
    return [texts[row] for row in rows], [essays[row] for row in rows]


def read_ahead(recipe: Recipe, texts: list[str]) -> None:
    """Fill the cache with essays that have no marks yet, as training on a few of them will read them."""
    encoder, device = Encoder(recipe.encoder), training_arguments(recipe).device
    model = encoder.scorer(True, **_model_settings(recipe)).to(device)  # type: ignore[arg-type]
    texts, essays = _with_text(texts, encode_class(model, texts, encoder.tokenizer, recipe.question_text))
    essays += [copy.essay for copy in damaged_copies(model.reader(encoder.tokenizer), texts, 0)]
    precision = resolve_precision(recipe.precision or "fp32", device)
    Extractor(model, precision, cached=True, backend=recipe.backend).pooled(essays)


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
        callbacks: Sequence[TrainerCallback] = (),
    ) -> None:
        if callbacks and not (recipe.trains_encoder or tuning_of(recipe)):
            raise InputError(f"`callbacks` would have no effect: `recipe={recipe.name}` does not use the Trainer.")
        self.callbacks = callbacks
        self.recipe, self.corpus, self.trait_range, self.saves = recipe, corpus, trait_range, saves
        self.encoder, self.args = encoder or Encoder(recipe.encoder), training_arguments(recipe)
        self.precision = resolve_precision(recipe.precision or "auto", self.args.device)
        self.scoring_precision = self.precision if recipe.precision or not saves else "fp32"
        self.earlier_training = (self.encoder.saved or {}).get("trained_on") or {}

    def _extractor(self, model: BertForEssayScoring, precision: str, cached: bool) -> Extractor:
        """Only an encoder that is cached stays as it is."""
        backend = self.recipe.backend if cached else "torch"
        return Extractor(model, precision, cached, self.args.per_device_eval_batch_size, backend=backend)

    def damage_fit(
        self, extractor: Extractor, texts: Sequence[str], essays: Sequence[EncodedEssay], labels: Sequence[float]
    ) -> DamageFit | None:
        """The marked essays come first. This also settles how few words are no answer."""
        model, shortest = extractor.model, shortest_answer(essays[: len(labels)], labels)
        if model.config.answer_only:
            model.config.fewest_words = min(shortest, ALWAYS_AN_ANSWER)
        reader = model.reader(self.encoder.tokenizer)
        copies = damaged_copies(reader, texts, shortest - 1) if self.recipe.damaged_copies else []
        return DamageFit(extractor, essays, len(labels), copies) if copies else None

    def check_saved_start(self, split: Split) -> None:
        """A saved scorer must not have seen this split's test essays."""
        source, before = self.recipe.encoder, self.earlier_training
        if seen_essays.is_training_file(before, self.corpus.checksums.get("test")):
            raise InputError(f"{source} was trained on this file. Measure it on essays that it has not seen.")
        prompts = {prompt_of(before), prompt_of(split.place)}
        shares_essays = len(prompts) == 1 or None in prompts
        if before.get("data_sha256") != self.corpus.sha256 or not shares_essays:
            return
        if before["split_sha256"] != split.sha256:
            raise InputError(
                f"{source} was trained on another split of these essays, so it has seen some that this run would "
                "test it on.",
                hint="Use the `prompt`, `fold` and `folds_dir` that it was trained with.",
            )
        if before.get("fit_on_validation"):
            logger.warning(f"{source} was fitted on these validation essays. Only test figures count.")

    def _record(self, split: Split) -> dict[str, Any]:
        """What a scorer that is trained on this split says of itself."""
        record = {
            **split.place,
            "data_kind": self.corpus.kind,
            "data_sha256": self.corpus.sha256,
            "split_sha256": split.sha256,
        }
        if self.recipe.fit_on_validation:
            record["fit_on_validation"] = True
        if isinstance(split, LeaveOneOutSplit):
            record["leave_one_out"] = True
        learnt_from = [part for name, part in split.parts.items() if name != "test"]
        if isinstance(split, UnseenPromptSplit):
            learnt_from = [essays for essays, _ in split.other_prompts]
        texts = (text for part in learnt_from for text in part["text"][:])
        return record | seen_essays.record_of(texts, self.earlier_training)

    def start(self, split: Split) -> BertForEssayScoring:
        """The untrained model."""
        self.check_saved_start(split)
        recipe, scale, saved = self.recipe, split.scale, self.encoder.saved
        if saved and saved.get("traits") and not self.corpus.trait_names:
            logger.warning(f"The traits of {recipe.encoder} are not kept. To fit them again, give `trait_columns`.")
        logger.info(f"The scale is {scale}.")
        self.encoder.loaded  # noqa: B018 (loading draws random numbers, so it comes before the seed)
        set_seed(recipe.seed)
        model = self.encoder.scorer(
            not recipe.trains_encoder,
            **_model_settings(recipe),
            **vars(scale),
            kernel_head=recipe.kernel_head,
            grades=self.corpus.grades,
            rubric=self.corpus.rubric,
            trained_on=self._record(split),
        )
        if not recipe.trains_encoder:
            refuse_learnt_poolers(model)
        model.config.precision = self.scoring_precision
        if recipe.head_only:
            if saved and not saved.get("encoder_source"):
                raise InputError("`head_only` needs a plain encoder as `encoder`, or a scorer that was saved so.")
            name = str(Path(recipe.encoder).resolve()) if Path(recipe.encoder).is_dir() else recipe.encoder
            name = saved["encoder_source"]["name"] if saved else name
            model.config.encoder_source = source_record(name, model.encoder, self.encoder.tokenizer)
        try_encoder(model.to(self.args.device), self.encoder.tokenizer, recipe.encoder, self.precision)  # type: ignore[arg-type]
        return model

    def train(self, split: Split, checkpoints: Path | None = None) -> Trained:
        """With `checkpoints`, a training that was cut short goes on from there."""
        if isinstance(split, UnseenPromptSplit):
            return self._train_unseen(split)
        if isinstance(split, LeaveOneOutSplit):
            return self._train_on_few(split)
        tuning = tuning_of(self.recipe)
        if not tuning or len(split.parts["train"]) < (self.recipe.tunes_from or 0):
            return self._train_held_out(split, checkpoints)

        tuner = Learner(tuning, self.corpus, self.trait_range, self.saves, self.encoder, self.callbacks)
        tuned = tuner.train(split, checkpoints)
        if tuned.history["kept"] != FROZEN_START:
            return tuned
        frozen = self._train_held_out(split, None)  # unlike that start, it may learn from the validation essays too
        frozen.history = tuned.history | frozen.history
        return frozen

    def _train_held_out(self, split: Split, checkpoints: Path | None) -> Trained:
        recipe, model = self.recipe, self.start(split)
        parts = {name: split.parts[name] for name in ("train", "validation")}
        texts = [text for part in parts.values() for text in part["text"][:]]
        essays = iter(self._encode_class(model, texts))
        examples = {
            name: examples_of(part, list(islice(essays, len(part))), split.scale) for name, part in parts.items()
        }
        markers = self._allow_for_markers(model, examples, parts, split.scale)
        validation = examples["validation"]
        train = examples["train"] + validation if recipe.fit_on_validation else examples["train"]
        fit = self._fit(model, train, validation, checkpoints)
        is_frozen = not recipe.trains_encoder or fit.history.get("kept") == FROZEN_START
        reading = self._extractor(model, self.precision, cached=is_frozen)
        damage = self.damage_fit(reading, texts[: len(train)], train.essays, train.labels)
        if damage and isinstance(model.head, RidgeHead):
            if fit.leave_one_out:
                line = line_of_weak_head(fit.leave_one_out, train.labels)
            else:
                line = line_of_weak_head(fit.validation_outputs or [], validation.labels)
            fit = Fit(fit.history, damage.teach_head(train.labels, fit.leave_one_out or [], line) or None)

        extractor = self._extractor(model, self.scoring_precision, cached=is_frozen)
        if recipe.fit_on_validation and fit.leave_one_out:
            outputs = fit.leave_one_out[-len(validation) :]
        elif fit.validation_outputs and self.scoring_precision == self.precision:
            outputs = fit.validation_outputs
        else:
            outputs = extractor.outputs(validation.essays)[:, 0].tolist()
        held_out, held_out_part = (fit.leave_one_out, train) if fit.leave_one_out else (outputs, validation)
        if recipe.calibrate:
            calibrate(model.config, held_out, held_out_part.labels)
        fit_interval(model.config, held_out, held_out_part.scores)
        fit_confidence(model.config, held_out, held_out_part.scores)
        traits = TraitFit(extractor, self.corpus.trait_names, examples, damage)
        fit.history |= markers
        record_standard(model.config, model.counts(train.essays).cpu().numpy(), train.labels)
        traits.fit(recipe, self.trait_range)
        fit.history["damage_checks"] = damage.checks() if damage else []
        rows = {"validation": np.column_stack([outputs, *traits.validation_outputs])}
        return Trained(
            extractor, self.encoder.tokenizer, examples, rows, fit.history, traits.warnings, fit.leave_one_out
        )

    def _allow_for_markers(
        self, model: BertForEssayScoring, examples: dict[str, Examples], parts: dict[str, Dataset], scale: ScoreScale
    ) -> dict[str, Any]:
        """Take each marker's severity out of these examples' labels, and give what the results are to say of it."""
        if not self.corpus.has_markers:
            return {}
        essays = [essay for part in examples.values() for essay in part.essays]
        pooled = self._extractor(model, self.scoring_precision, cached=True).pooled(essays)
        marks = [given for part in parts.values() for given in part["marks"][:]]
        markers = measure_markers(pooled, model.counts(essays).cpu().numpy(), marks)
        for name, part in parts.items():
            examples[name] = without_severity(examples[name], part["marks"][:], markers, scale)
        return {"markers": [vars(marker) for marker in markers]}

    def _earlier_scorer(self, split: LeaveOneOutSplit) -> BertForEssayScoring | None:
        """The saved scorer that this starts from, if its view can be a prior. It must not know these essays' marks."""
        saved = self.encoder.saved
        if not saved or saved.get("kernel_head") or (saved["head"], saved["pooling"]) != ("ridge", self.recipe.pooling):
            return None
        checksum = self.corpus.checksums.get("data") or self.corpus.checksums.get("train")
        seen = seen_essays.were_seen(self.earlier_training, split.essays["text"][:], checksum)
        if seen is not None and seen.any():
            logger.warning(f"{self.recipe.encoder} learnt from some of these essays, so this run starts afresh.")
            return None
        return self.encoder.loaded.to(self.args.device)

    def _encode_class(self, model: BertForEssayScoring, texts: list[str]) -> list[EncodedEssay]:
        return encode_class(model, texts, self.encoder.tokenizer, self.recipe.question_text)

    def _train_on_few(self, split: LeaveOneOutSplit) -> Trained:
        model = self.start(split)
        texts = [*split.essays["text"][:], *split.unmarked[:MOST_UNMARKED]]
        essays = self._encode_class(model, texts)
        marked = examples_of(split.essays, essays[: len(split.essays)], split.scale)
        texts, essays = _with_text(texts, essays)
        extractor = self._extractor(model, self.scoring_precision, cached=True)
        pooled = extractor.pooled(essays)
        fair = {"train": marked}
        markers = self._allow_for_markers(model, fair, {"train": split.essays}, split.scale)
        earlier, labels = self._earlier_scorer(split), fair["train"].labels
        damage = self.damage_fit(extractor, texts, essays, labels)
        held_out, history = fit_on_few_marks(model, essays, pooled, labels, self.recipe.calibrate, earlier, damage)
        history |= markers
        record_standard(model.config, model.counts(marked.essays).cpu().numpy(), labels)
        fit_interval(model.config, held_out, marked.scores)
        fit_confidence(model.config, held_out, marked.scores)

        examples = dict.fromkeys(split.parts, marked)
        traits = TraitFit(extractor, self.corpus.trait_names, examples, damage)
        traits.fit(self.recipe, self.trait_range, leave_one_out=True)
        history["damage_checks"] = damage.checks() if damage else []
        rows = dict.fromkeys(("validation", "test"), np.column_stack([held_out, *traits.validation_outputs]))
        return Trained(extractor, self.encoder.tokenizer, examples, rows, history, traits.warnings, held_out)

    def _train_unseen(self, split: UnseenPromptSplit) -> Trained:
        if not self.recipe.is_ridge:
            raise InputError("`unseen_prompt` needs `recipe=frozen` with the ridge head.")
        model, tokenizer = self.start(split), self.encoder.tokenizer
        sources, share = [], MOST_ESSAYS // len(split.other_prompts)
        for essays, scale in split.other_prompts:
            part = essays.shuffle(self.recipe.seed, keep_in_memory=True).select(range(min(len(essays), share)))
            marked = examples_of(part, model.encode(part["text"][:], tokenizer), scale)
            sources.append(MarkedPrompt(marked.essays, np.array(marked.labels), scale))
        texts = list(split.unmarked[:MOST_UNMARKED])
        texts, unmarked = _with_text(texts, self._encode_class(model, texts))
        extractor = self._extractor(model, self.scoring_precision, cached=True)
        logger.warning(UNSEEN_NOTICE)
        history = fit_unseen(extractor, sources, unmarked)
        expected = extractor.outputs(unmarked)[:, 0].tolist()  # which stand in for marks
        damage = self.damage_fit(extractor, texts, unmarked, expected)
        if damage:
            damage.teach_head(expected)
        history["damage_checks"] = damage.checks() if damage else []
        return Trained(extractor, tokenizer, history=history, warnings=[UNSEEN_NOTICE])

    def _fit(self, model: BertForEssayScoring, train: Examples, validation: Examples, checkpoints: Path | None) -> Fit:
        if model.count_features:
            model.count_features.fit(model.counts(train.essays))
        if self.recipe.trains_encoder:
            return Tuning(
                model, self.recipe, self.args, self.precision, train, validation, checkpoints, self.callbacks
            ).run()
        frozen = self._extractor(model, self.precision, cached=True)
        ridge = fit_head(frozen, train, validation, self.recipe.tune_counts)
        return Fit({"ridge_penalty": ridge.penalty}, ridge.leave_one_out) if ridge else Fit()
