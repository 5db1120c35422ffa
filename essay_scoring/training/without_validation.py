"""Fitting a frozen scorer where no essay can be held out: on a few marks, or on none."""

import logging
from typing import Any

import numpy as np

from essay_scoring.data.splits import LeaveOneOutSplit, UnseenPromptSplit
from essay_scoring.errors import InputError
from essay_scoring.features.extractor import Extractor
from essay_scoring.reading.encoded import EncodedEssay
from essay_scoring.training import seen_essays
from essay_scoring.training.arguments import training_arguments
from essay_scoring.training.calibration import fit_interval
from essay_scoring.training.class_reading import encode_class
from essay_scoring.training.confidence_fit import fit_confidence
from essay_scoring.training.damage import damaged_copies
from essay_scoring.training.examples import examples_of
from essay_scoring.training.few_marks import fit_on_few_marks
from essay_scoring.training.learner import Learner, Trained, encoder_of, reading_options
from essay_scoring.training.mark_distribution import record_distribution
from essay_scoring.training.markers import allow_for_markers
from essay_scoring.training.recipe import Recipe
from essay_scoring.training.trait_heads import TraitFit
from essay_scoring.training.unseen import MOST_ESSAYS, MarkedPrompt, fit_unseen
from modeling_aes import BertForEssayScoring

logger = logging.getLogger(__name__)

MOST_UNMARKED = 2000  # essays that are learnt from
UNSEEN_NOTICE = (
    "No essay on this prompt was marked. The order of the essays is learnt from other prompts, and the average mark "
    "is a guess. Mark ten of them before any mark is given to a pupil. If the prompts share a rubric, use "
    "`pool_prompts` instead."
)


def fit_without_validation(learner: Learner, model: BertForEssayScoring, tokenizer: Any, split: Any) -> Trained:
    """Fit and calibrate by leave-one-out or, for an unseen prompt, by holding out each of the others."""
    fit: Any = _fit_unseen if isinstance(split, UnseenPromptSplit) else _fit_on_few
    return fit(learner, model, tokenizer, split)


def _with_text(texts: list[str], essays: list[EncodedEssay]) -> tuple[list[str], list[EncodedEssay]]:
    rows = [row for row, essay in enumerate(essays) if essay.windows]
    return [texts[row] for row in rows], [essays[row] for row in rows]


def _fit_on_few(learner: Learner, model: BertForEssayScoring, tokenizer: Any, split: LeaveOneOutSplit) -> Trained:
    texts = [*split.essays["text"][:], *split.unmarked[:MOST_UNMARKED]]
    essays = encode_class(model, texts, tokenizer, learner.recipe.question_text)
    marked = examples_of(split.essays, essays[: len(split.essays)], split.scale)
    texts, essays = _with_text(texts, essays)
    extractor = learner.extractor(model, learner.scoring_precision, cached=True)
    pooled = extractor.pooled(essays)
    fair = {"train": marked}
    markers = allow_for_markers(learner, model, fair, {"train": split.essays}, split.scale)
    earlier, labels = _earlier_scorer(learner, split), fair["train"].labels
    damage = learner.damage_fit(extractor, tokenizer, texts, essays, labels)
    held_out, history = fit_on_few_marks(model, essays, pooled, labels, learner.recipe.calibrate, earlier, damage)
    history |= markers
    record_distribution(model.config, model.counts(marked.essays).cpu().numpy(), labels)
    fit_interval(model.config, held_out, marked.scores)
    fit_confidence(model.config, held_out, marked.scores)

    examples = dict.fromkeys(split.parts, marked)
    traits = TraitFit(extractor, learner.corpus.trait_names, examples, damage)
    traits.fit(learner.recipe, learner.trait_range, leave_one_out=True)
    history["damage_checks"] = damage.checks() if damage else []
    rows = dict.fromkeys(("validation", "test"), np.column_stack([held_out, *traits.validation_outputs]))
    return Trained(extractor, tokenizer, examples, rows, history, traits.warnings, held_out)


def _earlier_scorer(learner: Learner, split: LeaveOneOutSplit) -> BertForEssayScoring | None:
    """Return the saved start, if its view can be a prior. It must not know these essays' marks."""
    saved = learner.encoder.saved
    if not saved or saved.get("kernel_head") or (saved["head"], saved["pooling"]) != ("ridge", learner.recipe.pooling):
        return None
    checksum = learner.corpus.checksums.get("data") or learner.corpus.checksums.get("train")
    seen = seen_essays.were_seen(learner.earlier_training, split.essays["text"][:], checksum)
    if seen is not None and seen.any():
        logger.warning(f"{learner.recipe.encoder} learnt from some of these essays, so this run starts afresh.")
        return None
    return learner.encoder.loaded.to(learner.args.device)


def _fit_unseen(learner: Learner, model: BertForEssayScoring, tokenizer: Any, split: UnseenPromptSplit) -> Trained:
    if not learner.recipe.is_ridge:
        raise InputError("`unseen_prompt` needs `recipe=frozen` with the ridge head.")
    sources, share = [], MOST_ESSAYS // len(split.other_prompts)
    for essays, scale in split.other_prompts:
        part = essays.shuffle(learner.recipe.seed, keep_in_memory=True).select(range(min(len(essays), share)))
        marked = examples_of(part, model.encode(part["text"][:], tokenizer), scale)
        sources.append(MarkedPrompt(marked.essays, np.array(marked.labels), scale))
    texts = list(split.unmarked[:MOST_UNMARKED])
    texts, unmarked = _with_text(texts, encode_class(model, texts, tokenizer, learner.recipe.question_text))
    extractor = learner.extractor(model, learner.scoring_precision, cached=True)
    logger.warning(UNSEEN_NOTICE)
    history = fit_unseen(extractor, sources, unmarked)
    expected = extractor.outputs(unmarked)[:, 0].tolist()  # which stand in for marks
    damage = learner.damage_fit(extractor, tokenizer, texts, unmarked, expected)
    if damage:
        damage.teach_head(expected)
    history["damage_checks"] = damage.checks() if damage else []
    return Trained(extractor, tokenizer, history=history, warnings=[UNSEEN_NOTICE])


def read_ahead(recipe: Recipe, texts: list[str]) -> None:
    """Fill the cache with essays that have no marks yet, as training on a few of them will read them."""
    encoder, args = encoder_of(recipe), training_arguments(recipe)
    model = encoder.scorer(pooling=recipe.pooling, head=recipe.head, trained_on={}, **reading_options(recipe))
    model.to(args.device)  # type: ignore[arg-type]
    texts, essays = _with_text(texts, encode_class(model, texts, encoder.tokenizer, recipe.question_text))
    essays += [copy.essay for copy in damaged_copies(model.reader(encoder.tokenizer), texts, 0)]
    Extractor(model, args.precision if recipe.precision else "fp32", cached=True, backend=recipe.backend).pooled(essays)
