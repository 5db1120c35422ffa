"""The model that a run starts with."""

import logging
from typing import Any

from essay_scoring.command_line import Arguments
from essay_scoring.corpus import POOLED, Corpus, check_scores
from essay_scoring.errors import InputError
from essay_scoring.frozen import refuse_learnt_poolers
from essay_scoring.models import build_scorer, load_scorer, saved_scorer_config
from essay_scoring.scale import Scale
from essay_scoring.splits import Split, digest
from modeling_aes import BertForEssayScoring

logger = logging.getLogger(__name__)

MODEL_SETTINGS = ("pooling", "head", "head_dropout", "clean_text", "whole_essay", "use_counts")


def starting_model(args: Arguments, corpus: Corpus, split: Split) -> BertForEssayScoring:
    """A scorer to train on this split or, without --do_train, a saved one to evaluate on it."""
    source = args.model.model_name_or_path
    record: dict[str, Any] = {
        "prompt": split.prompt,
        "fold": split.fold,
        "data_kind": corpus.kind,
        "data_sha256": digest(corpus.checksums),
        "split_sha256": split.sha256,
        **({"fit_on_validation": True} if args.model.fit_on_validation else {}),
    }
    saved = saved_scorer_config(source)
    before = (saved and saved.trained_on) or {}
    same_data = before.get("data_sha256") == record["data_sha256"]
    same_essays = same_data and (before["prompt"] == split.prompt or POOLED in (before["prompt"], split.prompt))
    if same_essays and before["split_sha256"] != split.sha256:
        raise InputError(
            f"{source} was trained on another split of these essays, so it has seen some that this run would test "
            "it on. Use the --prompt, --fold and --folds_dir that it was trained with."
        )

    if not args.training.do_train:
        if same_essays and before.get("fit_on_validation"):
            logger.warning(f"{source} was fitted on these validation essays, so only its test figures count.")
        model = load_scorer(source)
        config = model.config
        split.scale = split.marking_scale = Scale(config.score_min, config.score_max, config.score_step)
        for part in split.parts.values():
            check_scores(part, split.scale)
        return model

    if saved and saved.traits and not corpus.trait_names:
        logger.warning(f"The traits of {source} are not kept. To fit them again, give --trait_columns.")
    scale = split.scale
    logger.info(f"The scale is {scale}.")
    model = build_scorer(
        source,
        **{name: getattr(args.model, name) for name in MODEL_SETTINGS},
        score_min=scale.low,
        score_max=scale.high,
        score_step=scale.step,
        trained_on=record,
    )
    if args.model.recipe == "frozen":
        refuse_learnt_poolers(model)
    return model
