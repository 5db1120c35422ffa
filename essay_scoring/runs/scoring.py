"""Scoring a pile with saved scorers, and writing the scores beside the user's own columns."""

import logging
from collections import Counter
from pathlib import Path
from typing import Any

from accelerate import PartialState
from accelerate.utils import gather_object

from essay_scoring.data.formats import write_table
from essay_scoring.errors import some
from essay_scoring.features.encoders import load_scorer, load_tokenizer
from essay_scoring.features.runtime import on_main_process, resolve_precision
from essay_scoring.features.saved import saved_settings
from essay_scoring.model.configuration_aes import EssayScoringConfig
from essay_scoring.model.modeling_aes import BertForEssayScoring
from essay_scoring.progress import progress_of
from essay_scoring.runs.pile import Pile, check_no_clash

logger = logging.getLogger(__name__)

ESSAYS_PER_CALL = 32  # few enough for an early estimate of the time left
UNROUTED = {"flags": ["other_prompt"]}


def score_texts(model: BertForEssayScoring, tokenizer: Any, texts: list[str], precision: str) -> list[dict[str, Any]]:
    """`model.score`, with progress, and shared among the processes."""
    state = PartialState()
    share = sorted(range(len(texts)), key=lambda i: -len(texts[i]))[state.process_index :: state.num_processes]
    progress, scored = progress_of("Scoring", sum(len(texts[i]) for i in share)), []
    for start in range(0, len(share), ESSAYS_PER_CALL):
        batch = [texts[i] for i in share[start : start + ESSAYS_PER_CALL]]
        scored += model.score(batch, tokenizer, precision)
        progress(sum(map(len, batch)))
    return [score for _, score in sorted(gather_object(list(zip(share, scored, strict=True))), key=lambda x: x[0])]


def score_pile(pile: Pile, scorers: dict[str | None, str], precision: str | None, destination: Path) -> None:
    table = pile.table
    configs = [EssayScoringConfig.from_dict(saved_settings(source) or {}) for source in scorers.values()]
    fields = list(dict.fromkeys(name for config in configs for name in config.score_fields))
    check_no_clash(table, fields)
    scores: dict[int, dict[str, Any]] = {}
    for prompt, rows in pile.rows_by_prompt.items():
        if rows:
            logger.info(f"Scoring {len(rows):,} essays with {scorers[prompt]}.")
            scores |= zip(rows, _score_rows(pile, rows, scorers[prompt], precision), strict=True)

    if empty := [row for row, score in scores.items() if score["predicted_score"] is None]:
        logger.warning(f"{table.name}: {len(empty)} essays are empty and get no score, on {table.listing(empty)}.")
    if flagged := [score["flags"] for score in scores.values() if score["flags"]]:
        counts = Counter(name for flags in flagged for name in flags).most_common()
        logger.warning(f"A person should read {len(flagged):,} flagged essays: {some(f'{n} {x}' for x, n in counts)}.")
    output = [[*cells, *_added_cells(scores.get(row, UNROUTED), fields)] for row, cells in enumerate(table.rows)]
    on_main_process(lambda: write_table(destination, [*table.columns, *fields], output))
    logger.info(f"Wrote {len(output):,} rows, with {len(scores) - len(empty):,} scores, to {destination}")


def _added_cells(score: dict[str, Any], fields: list[str]) -> list[object]:
    return [";".join(score[name]) if name == "flags" else score.get(name) for name in fields]


def _score_rows(pile: Pile, rows: list[int], source: str, precision: str | None) -> list[dict[str, Any]]:
    device = PartialState().device
    model, tokenizer = load_scorer(source).to(device), load_tokenizer(source)
    record, texts = model.config.trained_on or {}, [pile.texts[row] for row in rows]
    if record.get("data_kind") == "sample":
        logger.warning("This model was trained on the model-written SAMPLE. Do not mark real essays with it.")
    if record.get("unfit"):
        logger.warning(record["unfit"])
    if not model.config.whole_essay:
        essays = (model.encode([text], tokenizer)[0] for text in texts)
        if cut := [row for row, essay in zip(rows, essays, strict=True) if essay.truncated]:
            notice = f"{len(cut)} essays were cut to {model.config.window_size} tokens"
            logger.warning(f"{pile.table.name}: {notice}, on {pile.table.listing(cut)}.")
    return score_texts(model, tokenizer, texts, resolve_precision(precision or model.config.precision, device))
