"""Scoring a pile with saved scorers."""

import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from accelerate import PartialState
from accelerate.utils import gather_object
from datasets import Dataset

from essay_scoring.data.marks import pass_score
from essay_scoring.errors import InputError, some
from essay_scoring.features.encoders import load_scorer, load_tokenizer
from essay_scoring.features.extractor import Extractor
from essay_scoring.features.runtime import on_main_process, resolve_precision
from essay_scoring.features.saved import saved_settings
from essay_scoring.model.configuration_aes import EssayScoringConfig
from essay_scoring.model.explanation import explanation
from essay_scoring.model.modeling_aes import ESSAYS_PER_CHUNK, BertForEssayScoring
from essay_scoring.progress import progress_of
from essay_scoring.runs.comparables import Comparables
from essay_scoring.runs.feedback import write_feedback
from essay_scoring.runs.gradebook import Gradebook
from essay_scoring.runs.pile import Pile, check_no_clash, companions
from essay_scoring.runs.results import read_json
from essay_scoring.runs.settings import RESULTS, RunSettings
from essay_scoring.training.recipe import Recipe
from essay_scoring.training.screening import question_runs

logger = logging.getLogger(__name__)

ESSAYS_PER_CALL = 32  # few enough for an early estimate of the time left


def score_texts(
    model: BertForEssayScoring, tokenizer: Any, texts: list[str], precision: str, explain: bool = False
) -> list[dict[str, Any]]:
    """`model.score`, with progress, and shared among the processes."""
    state, at_once = PartialState(), 1 if explain else ESSAYS_PER_CALL
    share = sorted(range(len(texts)), key=lambda i: -len(texts[i]))[state.process_index :: state.num_processes]
    progress, scored = progress_of("Scoring", sum(len(texts[i]) for i in share)), []
    for start in range(0, len(share), at_once):
        batch = [texts[i] for i in share[start : start + at_once]]
        scored += model.score(batch, tokenizer, precision, explain)
        progress(sum(map(len, batch)))
    return [score for _, score in sorted(gather_object(list(zip(share, scored, strict=True))), key=lambda x: x[0])]


def score_through(
    extractor: Extractor, tokenizer: Any, texts: list[str], explain: bool = False
) -> list[dict[str, Any]]:
    """The same scores, from the extractor's cache where it has the essays."""
    model, scores = extractor.model, []
    for start in range(0, len(texts), ESSAYS_PER_CHUNK):
        essays = model.encode(texts[start : start + ESSAYS_PER_CHUNK], tokenizer)
        scores += model.scores_from(essays, extractor.pooled([essay for essay in essays if essay.windows]))
        for at, essay in enumerate(essays if explain else [], start):
            scores[at]["explanation"] = explanation(
                model.reader(tokenizer), texts[at], essay, scores[at], lambda x: extractor.outputs(x)[:, 0].tolist()
            )
    return scores


def set_question(config: EssayScoringConfig, question: str | None) -> None:
    if question and not config.answer_only:
        raise InputError("`question` needs a scorer that leaves passages out, and this one reads every word.")
    config.question_runs = question_runs(question) if question else config.question_runs


@dataclass
class Source:
    """A saved scorer, and what the command that has just trained it knows."""

    name: str
    marked: Dataset | None = None
    cached: bool = False  # whether it has read the pile already

    @property
    def is_unfit(self) -> bool:
        """By its own record, or by the report beside it."""
        results = read_json(path) if (path := Path(self.name, RESULTS)).is_file() else {}
        record = (saved_settings(self.name) or {}).get("trained_on") or {}
        return bool(record.get("unfit") or results.get("advice", {}).get("is_unfit"))


def score_pile(
    pile: Pile, scorers: dict[str | None, Source], recipe: Recipe, output: RunSettings, destination: Path
) -> None:
    table = pile.table
    configs = [EssayScoringConfig.from_dict(saved_settings(source.name) or {}) for source in scorers.values()]
    fields = list(dict.fromkeys(name for config in configs for name in config.score_fields))
    if output.explain:
        fields += ["reasons", *["most_like", "most_like_above"] * any(x.marked for x in scorers.values())]
    if not pile.own_marks:
        check_no_clash(table, fields)
    grades = configs[0].grades if all(config.grades == configs[0].grades for config in configs) else None
    pass_mark, scores, unfit = pass_score(output.pass_mark, grades), dict[int, dict[str, Any]](), set()
    for prompt, rows in pile.rows_by_prompt.items():
        if rows:
            logger.info(f"Scoring {len(rows):,} essays with {scorers[prompt].name}.")
            scores |= dict(zip(rows, _score_rows(pile, rows, scorers[prompt], recipe, output.explain), strict=True))
            unfit |= set(rows if scorers[prompt].is_unfit else [])

    book = Gradebook(pile, scores, grades, pass_mark, unfit)
    if empty := [row for row, score in scores.items() if "empty" in score["flags"]]:
        logger.warning(f"{table.name}: {len(empty)} essays are empty and get no score, on {table.listing(empty)}.")
    if flagged := [score["flags"] for score in scores.values() if score["flags"]]:
        counts = Counter(name for flags in flagged for name in flags).most_common()
        logger.warning(f"A person should read {len(flagged):,} flagged essays: {some(f'{n} {x}' for x, n in counts)}.")
    on_main_process(lambda: book.write(destination, fields))
    if output.explain:
        on_main_process(lambda: write_feedback(book, companions(destination)[2]))
        logger.info(f"The pupils' pages are in {companions(destination)[2]}")


def _score_rows(pile: Pile, rows: list[int], source: Source, recipe: Recipe, explain: bool) -> list[dict[str, Any]]:
    device = PartialState().device
    model, tokenizer = load_scorer(source.name).to(device), load_tokenizer(source.name)
    set_question(model.config, recipe.question_text)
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
    precision = resolve_precision(recipe.precision or model.config.precision, device)
    if not explain:
        cached = Extractor(model, precision, cached=True) if source.cached else None
        return score_through(cached, tokenizer, texts) if cached else score_texts(model, tokenizer, texts, precision)
    scores = score_texts(model, tokenizer, texts, precision, explain=True)
    if marked := source.marked:
        alike = Comparables(Extractor(model, precision, cached=True), tokenizer, marked["text"][:], marked["score"][:])
        for text, score in zip(texts, scores, strict=True):
            found = alike.of(text, score["predicted_score"]).values()
            labels = (None if i is None else marked[i]["name"] or marked[i]["id"] for i in found)
            score |= zip(("most_like", "most_like_above"), labels, strict=True)
    return [score | {"reasons": " ".join(score["explanation"]["reasons"])} for score in scores]
