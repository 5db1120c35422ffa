"""Finding the saved scorer for each prompt."""

from typing import Any

from essay_scoring.data.cells import spelt_as_in
from essay_scoring.data.splits import POOLED, prompt_of
from essay_scoring.errors import InputError, some
from essay_scoring.features.saved import saved_settings, scorers_inside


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
        for name in wanted:
            if spelt_as_in(paths, name) not in paths:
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
