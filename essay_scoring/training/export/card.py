"""The model card. It may be published, so it holds no essay, no id and no local path."""

import re
from typing import Any

from huggingface_hub import EvalResult, ModelCardData

from essay_scoring.data.splits import prompt_of
from essay_scoring.training.run_result import RunResult
from modeling_aes import EssayScoringConfig

METRICS = {
    "qwk": "Quadratic weighted kappa (QWK)",
    "qwk_uncalibrated": "QWK without calibration",
    "qwk_length_only": "QWK of a baseline that knows only the length",
    "exact_agreement": "Exact agreement",
    "adjacent_agreement": "Agreement within one step",
    "pearson": "Pearson's r",
    "rmse": "RMSE",
}
DATA_NAMES = {
    "asap": "ASAP (The Hewlett Foundation)",
    "asap-modified": "A file in ASAP's layout that differs from Kaggle's",
    "sample": "The essay-scoring sample (model-written, model-labelled)",
}

TEMPLATE = """\
---
{metadata}
---

# Essay scorer

{notices}It scores essays {coverage} from {scale}. It was trained with essay-scoring {version}, which builds on
Boquio and Naval (LREC-COLING 2024).

## Use

Run this in the model's folder, or put the folder's path or its Hub name in place of `"."`.

```python
from transformers import pipeline

scorer = pipeline("essay-scoring", model=".", trust_remote_code=True)
print(scorer("Computers help people learn, because they put a library in every home."))
```

`predicted_score` is the nearest score of the scale, and `continuous_score` is unrounded. `score_low` to `score_high`
is a 90% interval for a person's score. `flags` lists the reasons why a person should read the essay; an empty essay
gets a flag and no score. `confidence` is the chance that a person would give that very mark.

## Data and split

{data}. {division}.

## Figures

The validation essays may have chosen the epoch and the calibration, or joined the fit. The test essays decided nothing.

{figures}
{traits}
## Settings

| Setting | Value |
|---|---|
{settings}

## Intended use and limits

- It is meant for research, and as a second reader beside a person. Do not let it alone decide a student's mark.
- It knows one rubric and the prompts it was trained on. It scores any other text too, and its flags miss some.
- It learnt from its training scores, with whatever bias they have. Check its fairness on your own students.
- Longer essays tend to score higher, so padding that it does not notice can raise a score. It does not check facts.
- It holds no essay. It holds weights and hashes for words that three or more training essays use, and hashes of the
  question and of each training essay. Someone who guesses such a word, such as a teacher's name, or who has a whole
  essay, can confirm it from these files.
- {reading}
- Its finder of padding was fitted on the source-based prompts of PERSUADE 2.0 (Crossley et al., 2024). ASAP 2.0
  releases them under CC BY 4.0: see the-learning-agency-lab.com/?p=4467, and the README of
  github.com/scrosseye/ASAP_2.0 at commit 060ab22.
"""


def as_text(value: object) -> str:
    """Make a user's text inert in Markdown and HTML."""
    return re.sub(r"[\\`*_\[\]<>|&!#~$@:]", lambda match: f"&#{ord(match[0])};", " ".join(str(value).split()))


def _metadata(result: RunResult, data_name: str) -> str:
    source = result.settings["model_name_or_path"]
    listed = [
        EvalResult(
            task_type="text-classification",
            task_name="Automated essay scoring",
            dataset_type=result.data["kind"],
            dataset_name=data_name,
            dataset_config=" ".join(f"prompt {result.prompt}, fold {result.fold}".split()),
            dataset_split=part,
            metric_type=metric,
            metric_name=title,
            metric_value=round(figures[metric], 4),
        )
        for part, figures in reversed(result.figures.items())
        for metric, title in METRICS.items()
        if metric in figures
    ]
    return ModelCardData(
        model_name=result.experiment,
        library_name="transformers",
        base_model=None if "@" in source else source,  # "@" marks a local folder
        tags=["essay-scoring"],
        eval_results=listed or None,
    ).to_yaml()


def _figures_table(result: RunResult) -> str:
    parts = result.figures
    rows = [["", *map(str.capitalize, parts)], ["---"] * (len(parts) + 1)]
    rows += [
        [title, *(f"{part[name]:.4f}" for part in parts.values())]
        for name, title in METRICS.items()
        if parts and all(name in part for part in parts.values())
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _traits_table(config: EssayScoringConfig, result: RunResult) -> str:
    if not config.traits:
        return ""
    rows = [["Trait", "Scale", "Validation QWK", "Test QWK"], ["---"] * 4]
    for name, scale in config.trait_scales.items():
        known = result.traits.get(name, {})
        qwks = [f"{known[key]:.4f}" if key in known else "-" for key in ("eval_qwk", "test_qwk")]
        rows.append([f"`predicted_{name}`", str(scale), *qwks])
    return "\nIt also scores these traits.\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def division(result: RunResult) -> str:
    sizes = result.split["essays"]
    if result.is_leave_one_out:
        return f"All {sizes['train']} marked essays were used, and each was held out in turn for the figures"
    listed = ", ".join(f"{count} {name} essays" for name, count in sizes.items())
    return f"Fold {result.fold}, from {result.split['method']}: {listed or 'no essays were tested'}"


def model_card(config: EssayScoringConfig, result: RunResult) -> str:
    data, split = result.data, result.split
    data_name = DATA_NAMES.get(data["kind"], " ".join(data["name"].split()))
    chosen: dict[str, Any] = {
        name: result.details[name] for name in ("best_epoch", "kept", "ridge_penalty") if name in result.details
    }
    chosen |= {name: value for name, value in result.details.get("schedule", {}).items() if value is not None}
    settings: dict[str, Any] = {**result.settings, "data_sha256": ", ".join(data["sha256"].values()), **chosen}
    reading = f"It reads a long essay whole, in windows of at most {config.window_size} tokens."
    if not config.whole_essay:
        cut, essays = sum(result.details["truncated"].values()), sum(split["essays"].values())
        reading = f"It reads only the first {config.window_size} tokens, which cut {cut} of these {essays} essays."
    return TEMPLATE.format(
        metadata=_metadata(result, data_name),
        notices="".join(f"> **Warning.** {notice}\n\n" for notice in (data["notice"], *result.warnings) if notice),
        coverage="on one rubric" if prompt_of(result.settings) is None else f"for prompt {as_text(result.prompt)}",
        scale=config.scale,
        version=result.details["versions"]["essay-scoring"],
        data=as_text(data_name),
        division=division(result),
        figures=_figures_table(result),
        traits=_traits_table(config, result),
        settings="\n".join(f"| `{name}` | {as_text(value)} |" for name, value in settings.items()),
        reading=reading,
    )
