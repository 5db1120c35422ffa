"""A recipe made ready for one corpus: its arguments, its precision, and how each of its models starts."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from transformers import set_seed

from essay_scoring.data.corpus import Corpus
from essay_scoring.data.splits import LeaveOneOutSplit, Split, UnseenPromptSplit, prompt_of
from essay_scoring.errors import InputError
from essay_scoring.features.encoders import Encoder
from essay_scoring.features.extractor import Extractor
from essay_scoring.features.trial import try_encoder
from essay_scoring.reading.encoded import EncodedEssay
from essay_scoring.reading.head_only import source_record
from essay_scoring.training import seen_essays
from essay_scoring.training.arguments import training_arguments
from essay_scoring.training.damage import ALWAYS_AN_ANSWER, damaged_copies, shortest_answer
from essay_scoring.training.damage_fit import DamageFit
from essay_scoring.training.examples import Candidate, Examples
from essay_scoring.training.frozen import refuse_learnable_poolers
from essay_scoring.training.language_check import language_warnings
from essay_scoring.training.recipe import Recipe
from modeling_aes import BertForEssayScoring

logger = logging.getLogger(__name__)

READING_SETTINGS = ("head_dropout", "clean_text", "whole_essay", "answer_only", "use_counts")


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
    tuned: Candidate | None = None  # the tuned model, if other weights were kept

    @property
    def model(self) -> BertForEssayScoring:
        return self.extractor.model


def encoder_of(recipe: Recipe) -> Encoder:
    return Encoder(recipe.encoder, recipe.model_revision, recipe.cache_dir, recipe.trust_remote_code)


def reading_options(recipe: Recipe) -> dict[str, Any]:
    """Return the config's options for how an essay is read."""
    options = {name: getattr(recipe, name) for name in (*READING_SETTINGS, "window_size")}
    return options | {"writing_measures": recipe.use_counts and recipe.damaged_copies}


class Learner:
    """A learner holds what every training by one recipe on one corpus shares.

    A scorer that will be saved is measured in the precision that it will score in, and any other in the quickest.
    """

    def __init__(
        self, recipe: Recipe, corpus: Corpus, trait_range: list[float] | None = None, saves: bool = True
    ) -> None:
        self.recipe, self.corpus, self.trait_range = recipe, corpus, trait_range
        self.encoder, self.args = encoder_of(recipe), training_arguments(recipe)
        self.precision = self.args.precision
        self.scoring_precision = self.precision if recipe.precision or not saves else "fp32"
        self.earlier_training = (self.encoder.saved or {}).get("trained_on") or {}

    def other_options(self, split: Split) -> dict[str, Any]:
        """Return the config's options, but for the pooling, the head, the loss and the ends of the scale."""
        return reading_options(self.recipe) | {
            "score_step": split.scale.score_step,
            "kernel_head": self.recipe.kernel_head,
            "precision": self.scoring_precision,
            "grades": self.corpus.grades,
            "rubric": self.corpus.rubric,
            "trained_on": self._record(split),
        }

    def start(self, split: Split) -> BertForEssayScoring:
        """Return the untrained model."""
        recipe, scale = self.recipe, split.scale
        parts = {"pooling": recipe.pooling, "head": recipe.head, "loss": recipe.loss_name}
        set_seed(recipe.seed)
        options = self.other_options(split) | {"score_min": scale.score_min, "score_max": scale.score_max}
        model = self.encoder.scorer(**parts, **options)
        self.check_start(model, self.encoder.tokenizer, split)
        return model

    def check_start(self, model: BertForEssayScoring, tokenizer: Any, split: Split) -> None:
        """Move a new model to its device and try it, so that whatever cannot work is refused before the long work."""
        recipe, saved = self.recipe, self.encoder.saved
        self.check_saved_start(split)
        self.encoder.check_tokenizer(tokenizer)
        if saved and saved.get("traits") and not self.corpus.trait_names:
            logger.warning(f"The traits of {recipe.encoder} are not kept. To fit them again, give `trait_columns`.")
        if recipe.max_seq_length and model.config.window_size != recipe.window_size:
            logger.warning(f"`max_seq_length` is too long, so windows hold {model.config.window_size} tokens.")
        for warning in self.warnings_of_language(split):
            logger.warning(warning)
        logger.info(f"The scale is {split.scale}.")
        if not recipe.trains_encoder:
            refuse_learnable_poolers(model)
        if recipe.head_only:
            model.config.encoder_source = self._encoder_source(model, tokenizer)
        try_encoder(model.to(self.args.device), tokenizer, recipe.encoder, self.precision)  # type: ignore[arg-type]

    def warnings_of_language(self, split: Split) -> list[str]:
        texts = split.unmarked if isinstance(split, UnseenPromptSplit) else split.parts["train"]["text"][:]
        return language_warnings(texts, self.encoder.tokenizer)

    def _encoder_source(self, model: BertForEssayScoring, tokenizer: Any) -> dict[str, str]:
        name, revision, saved = self.recipe.encoder, self.recipe.model_revision, self.encoder.saved
        if saved and not saved.get("encoder_source"):
            raise InputError("`head_only` needs a plain encoder as `encoder`, or a scorer that was saved so.")
        if saved:
            name, revision = saved["encoder_source"]["name"], saved["encoder_source"].get("revision")
        elif Path(name).is_dir():
            name = str(Path(name).resolve())
        return source_record(name, revision, model.encoder, tokenizer)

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
        """Return what a scorer that is trained on this split says of itself."""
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
            record["level_is_guessed"] = True
            learnt_from = [essays for essays, _ in split.other_prompts]
        texts = (text for part in learnt_from for text in part["text"][:])
        return record | seen_essays.record_of(texts, self.earlier_training)

    def extractor(self, model: BertForEssayScoring, precision: str, cached: bool) -> Extractor:
        """Only an encoder that is cached stays as it is."""
        backend = self.recipe.backend if cached else "torch"
        return Extractor(model, precision, cached, self.args.per_device_eval_batch_size, backend=backend)

    def damage_fit(
        self,
        extractor: Extractor,
        tokenizer: Any,
        texts: Sequence[str],
        essays: Sequence[EncodedEssay],
        labels: Sequence[float],
    ) -> DamageFit | None:
        """The marked essays come first. This also settles how few words are no answer."""
        model, shortest = extractor.model, shortest_answer(essays[: len(labels)], labels)
        if model.config.answer_only:
            model.config.fewest_words = min(shortest, ALWAYS_AN_ANSWER)
        reader = model.reader(tokenizer)
        copies = damaged_copies(reader, texts, shortest - 1) if self.recipe.damaged_copies else []
        return DamageFit(extractor, essays, len(labels), copies) if copies else None
