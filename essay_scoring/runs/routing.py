"""Sending each new essay to the scorer for its prompt."""

import logging
from typing import Any

from essay_scoring.data.cells import folded, identifier, spelt_as_in
from essay_scoring.data.splits import POOLED, prompt_of
from essay_scoring.data.tables import Table
from essay_scoring.errors import InputError, some
from essay_scoring.features.saved import saved_settings, scorers_inside

logger = logging.getLogger(__name__)


def scorers_by_prompt(source: str, wanted: list[str], fold: int | None) -> dict[str | None, str]:
    """The saved scorer, or those of a folder of them. None is the prompt of one that covers all prompts."""
    configs: dict[str, Any] = scorers_inside(source) or {source: saved_settings(source) or {}}
    records = {path: config.get("trained_on") or {} for path, config in configs.items()}
    paths: dict[Any, list[str]] = {}
    for path, record in records.items():
        paths.setdefault(prompt_of(record), []).append(path)
    if None in paths and len(paths) > 1:
        raise InputError(f"{source} mixes scorers for one prompt with a pooled one, {paths[None][0]}. Move it out.")
    if wanted and None not in paths:
        for name in (name for name in wanted if spelt_as_in(paths, name) not in paths):
            raise InputError(f"{source} scores prompt {some(paths)}, not `prompt={name}`.")
        paths = {name: paths[name] for name in (spelt_as_in(paths, name) for name in wanted)}

    chosen = {}
    for prompt, candidates in paths.items():
        matching = candidates
        if len(candidates) > 1 or fold is not None:
            matching = [path for path in candidates if records[path].get("fold") == (fold or 0)]
        if len(matching) != 1:
            raise InputError(
                f"{source} holds {len(matching)} scorers for prompt {prompt or POOLED}, fold {fold or 0}, "
                f"among {some(candidates, 4)}.",
                hint="Name a folder with one for each prompt, or choose with `fold`.",
            )
        chosen[prompt] = matching[0]
    return chosen


def route(
    table: Table, column: int | None, prompts: list[Any], only_one_wanted: bool, part: bool = False
) -> dict[Any, list[int]]:
    """The rows for each prompt. A row for another prompt is an error, unless the user asked for one prompt.

    Even then some row must be for it, unless the table is only a `part` of the essays.
    """
    if column is None:
        if len(prompts) > 1:
            raise InputError(
                f"{table.name} has no prompt column, and there are scorers for {some(prompts)}.",
                hint="Name the column with `prompt_column`, or the essays' one prompt with `prompt`.",
            )
        return {prompts[0]: list(range(len(table.rows)))}
    routes: dict[str, list[int]] = {prompt: [] for prompt in prompts}
    by_folded = {folded(prompt): rows for prompt, rows in routes.items()}
    others: list[int] = []
    for row, cell in enumerate(table.column(column)):
        by_folded.get(folded(identifier(cell)), others).append(row)
    if others and (not only_one_wanted or (len(others) == len(table.rows) and not part)):
        raise InputError(
            f"{table.where(others[0])}: the essay is for prompt {table.rows[others[0]][column][:40]!r}, and "
            f"there is a scorer only for {some(map(repr, prompts))}.",
            hint="With `prompt`, that prompt's rows are scored and the rest left blank.",
        )
    if others:
        logger.warning(f"{table.name}: {len(others)} essays are for other prompts, and get no score.")
    return routes
