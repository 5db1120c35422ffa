"""EssayScorer, and the one path from essays to a scorer and from text to a score.

It prints nothing and never exits. The functions after the class are how the script, the page and the service reach
the same path with what they have already prepared.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from accelerate import PartialState
from datasets import Dataset, DatasetDict
from transformers import TrainerCallback

from essay_scoring.data.corpus import Corpus, check_grades, essays_of, load_corpus, scale_to_measure
from essay_scoring.data.essay_inputs import as_source, is_one_essay, is_table, texts_in
from essay_scoring.data.question import read_question
from essay_scoring.data.rows import essay_texts
from essay_scoring.data.rubric import Rubric
from essay_scoring.data.settings import DataSettings, Source
from essay_scoring.data.splits import POOLED, HeldOutSplit, Split, UnseenPromptSplit, prompt_of
from essay_scoring.data.splitting import training_split
from essay_scoring.data.unscored import read_unscored_table
from essay_scoring.errors import InputError
from essay_scoring.features.encoders import Encoder, load_scorer, scorer_from
from essay_scoring.features.extractor import Extractor
from essay_scoring.features.places import own_cache
from essay_scoring.features.runtime import resolve_precision
from essay_scoring.features.similar_essays import SimilarEssays
from essay_scoring.files import read_json
from essay_scoring.progress import progress_of
from essay_scoring.reading.encoded import EncodedEssay
from essay_scoring.reading.explanation import explanation
from essay_scoring.reading.text_scoring import ESSAYS_PER_CHUNK
from essay_scoring.training.class_reading import question_runs
from essay_scoring.training.export.saving import save_in_own_folder
from essay_scoring.training.identity import experiment_name, experiment_settings, run_name
from essay_scoring.training.learner import Learner, Trained
from essay_scoring.training.measuring import measure
from essay_scoring.training.recipe import Recipe
from essay_scoring.training.report.report import Report, report_on
from essay_scoring.training.run_result import RESULTS, RunResult
from essay_scoring.training.steps import train
from essay_scoring.training.tracking import Trackers
from modeling_aes import BertForEssayScoring

TENSORBOARD_RUNS = Path("runs", "tensorboard")  # for a training that has no folder of its own

Fields = dict[str, Any]  # the pipeline's dict for one essay


class EssayScorer:
    """A trained scorer. `result` has its figures if it was trained in this process."""

    def __init__(
        self,
        model: BertForEssayScoring,
        tokenizer: Any,
        precision: str | None = None,
        result: RunResult | None = None,
        backend: str = "auto",
    ) -> None:
        self.model, self.tokenizer, self.result, self.backend = model, tokenizer, result, backend
        self.precision = resolve_precision(precision or model.config.precision, model.device)
        self._advice = result.details.get("advice") if result else None
        self._make_report: Callable[[], Report] | None = None

    def __getstate__(self) -> dict[str, Any]:
        """The model's hooks cannot be pickled, and a pickle must not carry the essays that a report quotes."""
        weights = {name: tensor.cpu() for name, tensor in self.model.state_dict().items()}
        return vars(self) | {"model": (self.model.config, weights), "_make_report": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"backend": "auto"} | state, model=scorer_from(*state["model"]).to(PartialState().device))

    @classmethod
    def train(
        cls,
        essays: Source,
        recipe: Recipe | None = None,
        unmarked: Iterable[str] = (),
        *,
        callbacks: Sequence[TrainerCallback] = (),
        **settings: Any,
    ) -> "EssayScorer":
        """Train on one prompt or one rubric, by default with `Recipe.frozen()`. No essay is kept for a test.

        With few marks, it also learns from the essays that have none, and from the texts in `unmarked`.
        """
        data, recipe = DataSettings.of(essays, **settings), recipe or Recipe.frozen()
        corpus = load_corpus(data)
        split = training_split(corpus, data, recipe.split_seed, recipe.suits_few_marks)
        split = split.with_unmarked(texts_in(unmarked, {}))
        learner = Learner(recipe, corpus, data.trait_range)
        part = "test" if isinstance(split, UnseenPromptSplit) else "validation"
        return train_scorer(learner, split, experiment_settings(learner, data), [part], callbacks, cls)

    @classmethod
    def load(
        cls,
        source: str | os.PathLike,
        precision: str | None = None,
        trust_remote_code: bool = False,
        question: str | None = None,
        backend: str = "auto",
        *,
        revision: str | None = None,
        cache_dir: str | None = None,
    ) -> "EssayScorer":
        """Open a scorer in a folder or on the Hub. Its own parts' code runs only if it is trusted, and needed."""
        saved = Encoder(str(source), revision, cache_dir, trust_remote_code)
        model = load_scorer(saved).to(PartialState().device)
        if question and not model.config.answer_only:
            raise InputError("`question` needs a scorer that leaves passages out, and this one reads every word.")
        if question:
            model.config.question_runs = question_runs(read_question(question))
        scorer = cls(model, saved.tokenizer, precision)
        scorer.backend = backend
        if Path(source, RESULTS).is_file():
            scorer._advice = read_json(Path(source, RESULTS)).get("advice")
        return scorer

    def save(self, folder: str | os.PathLike) -> None:
        """An earlier scorer in the folder is replaced once this one is whole on the disk."""
        save_in_own_folder(self.model, self.tokenizer, self.result, Path(folder))

    @property
    def is_unfit(self) -> bool:
        """Whether its held-out essays showed that its marks must not be used."""
        record = self.model.config.trained_on or {}
        return bool(record.get("unfit") or (self._advice and self._advice["is_unfit"]))

    def score(self, essays: str | Iterable[str] | Source, **settings: Any) -> Any:
        """The pipeline's dict for one essay, or a list of them for a list of texts or a table."""
        if is_one_essay(essays):
            return self.score([essays], **settings)[0]
        essays = as_source(essays)
        if not is_table(essays):
            return score_texts(self, texts_in(essays, settings))
        return _score_table(self, essays, DataSettings.of(None, **settings))

    def explain(self, essays: str | Iterable[str], marked: Source | None = None, **settings: Any) -> Any:
        """Score with an `explanation`, which names the most similar `marked` essays at this mark and above."""
        if is_one_essay(essays):
            return self.explain([essays], marked, **settings)[0]  # type: ignore[list-item]
        if marked is None:
            return explain_texts(self, texts_in(essays, settings))
        return explain_texts(self, texts_in(essays, {}), self._marked_essays(marked, settings)[1])

    def embed(self, essays: str | Iterable[str] | Source, **settings: Any) -> np.ndarray:
        """The pooled vector that the head reads, before it is standardised. An empty essay's is all NaN."""
        if is_one_essay(essays):
            return self.embed([essays], **settings)[0]
        encoded = self.model.encode(texts_in(essays, settings), self.tokenizer)
        filled = [row for row, essay in enumerate(encoded) if essay.windows]
        vectors = np.full((len(encoded), self.model.pooling.layer_pooler.width), np.nan, np.float32)
        vectors[filled] = _extractor(self).pooled([encoded[row] for row in filled]).cpu().numpy()
        return vectors

    def gradebook(
        self,
        essays: Source,
        roster: Source | None = None,
        pass_mark: str | float | None = None,
        *,
        grade_column: str | None = None,
        convert_marks: Source | None = None,
        answers: Source | None = None,
        review_share: float = 0,
        **settings: Any,
    ) -> dict[str, pd.DataFrame]:
        """The tables `scores`, `to_check` and `class_list`, which is the roster filled in."""
        # This is the scorer's one door into the classroom, and it opens only here.
        from essay_scoring.classroom.scoring import tables

        encoding, data = settings.get("encoding"), DataSettings.of(None, **settings)
        request = tables.GradebookRequest(
            roster, pass_mark, grade_column, convert_marks, answers, encoding, review_share=review_share
        )
        return tables.gradebook_tables(self, as_source(essays), data, request)

    def evaluate(self, essays: Source, **settings: Any) -> dict[str, Any]:
        """Figures on every one of these marked essays. `seen_in_training` counts those that the scorer learnt from."""
        _, split, result = self._measured_on(essays, settings)
        figures = {"essays": len(split.parts["test"]), **result.figures["test"]}
        figures |= {name: result.details.get(name) for name in ("seen_in_training", "drift")}
        if result.traits:
            figures["traits"] = result.traits
        return figures

    def report(self, essays: Source | None = None, **settings: Any) -> Report:
        """Report on these marked essays or, for a scorer that was just trained, on its held-out ones."""
        if essays is not None:
            corpus, split, result = self._measured_on(essays, settings)
            return report_on([(split, result)], corpus.group_names)
        if not (self._make_report and self.result and self.result.figures):
            raise InputError("This scorer holds no marked essays to report on. Give some that it has not seen.")
        return self._make_report()

    def _marked_essays(self, essays: Source, settings: dict[str, Any]) -> tuple[Corpus, Dataset]:
        grades = self.model.config.grades
        if isinstance(grades, list):
            settings = {"grades": grades, **settings}
        if self.model.config.rubric and not ("score_column" in settings or Corpus.from_dataset(essays)):
            settings = {"rubric_file": Rubric.from_record(self.model.config.rubric), **settings}
        data = DataSettings.of(as_source(essays), **settings)
        corpus = load_corpus(data)
        check_grades(corpus, grades)
        return corpus, essays_of(corpus, data, one_model=True)

    def _measured_on(self, essays: Source, settings: dict[str, Any]) -> tuple[Corpus, Split, RunResult]:
        corpus, tested = self._marked_essays(essays, settings)
        scale = self.model.config.scale.with_calibration()
        marking_scale = scale_to_measure(scale, corpus, tested)
        split = HeldOutSplit(POOLED, 0, DatasetDict(test=tested), scale, marking_scale, "every essay", pooled=True)
        settings = {"model_name_or_path": Path(self.model.name_or_path or "").name or "this scorer"}
        return corpus, split, measure_scorer(self, corpus, split, settings, ["test"])


def train_scorer(
    learner: Learner,
    split: Split,
    settings: dict[str, Any],
    parts: list[str],
    callbacks: Sequence[TrainerCallback] = (),
    scorer_class: type[EssayScorer] = EssayScorer,
) -> EssayScorer:
    """Train and calibrate without the test essays, and then measure on these parts. `settings` identify the run."""
    recipe = learner.recipe
    if callbacks and not recipe.trains_encoder:
        raise InputError(f"`callbacks` would have no effect: `recipe={recipe.name}` does not use the Trainer.")
    name = run_name(learner.args.run_name or experiment_name(settings, learner.corpus), split)
    with Trackers(learner.args, name, TENSORBOARD_RUNS / name) as trackers:
        trained = train(learner, split, callbacks=[trackers, *callbacks])
        result = measure(trained, learner.corpus, split, settings, parts)
        trackers.log_result(trained.model, result)
    scorer = scorer_class(trained.model, trained.tokenizer, trained.extractor.precision, result)
    scorer.backend = recipe.backend
    scorer._make_report = partial(report_on, [(split, result)], learner.corpus.group_names)
    return scorer


def load_by_recipe(source: str | os.PathLike, recipe: Recipe, question: str | None = None) -> EssayScorer:
    """Open a saved scorer, with the recipe's settings for using one."""
    question = question or recipe.question
    return EssayScorer.load(source, recipe.precision, recipe.trust_remote_code, question, recipe.backend)


def measure_scorer(
    scorer: EssayScorer, corpus: Corpus, split: Split, settings: dict[str, Any], parts: list[str]
) -> RunResult:
    return measure(Trained(_extractor(scorer), scorer.tokenizer), corpus, split, settings, parts)


@dataclass
class ScoringRequest:
    scorer: EssayScorer
    texts: list[str]
    explain: bool = False


def score_together(requests: Sequence[ScoringRequest], shared: bool = True) -> list[list[Fields]]:
    """Score each request, in one pass through the encoder and the pooling, which their scorers must have in common.

    If `shared`, every process makes this same call, and they divide the work.
    """
    extractor = _extractor(requests[0].scorer, shared)
    encoded = [request.scorer.model.encode(request.texts, request.scorer.tokenizer) for request in requests]
    filled = [[essay for essay in essays if essay.windows] for essays in encoded]
    vectors = extractor.pooled([essay for essays in filled for essay in essays]).split(list(map(len, filled)))
    answers = []
    for request, essays, pooled in zip(requests, encoded, vectors, strict=True):
        answers.append(request.scorer.model.scores_from(essays, pooled, extractor.pooled))
        if request.explain:
            _add_explanations(request, essays, answers[-1], extractor)
    return answers


def _add_explanations(
    request: ScoringRequest, essays: list[EncodedEssay], scores: list[Fields], extractor: Extractor
) -> None:
    model = request.scorer.model

    def outputs(variants: list[EncodedEssay]) -> list[float]:
        return [row[0] for row in model.outputs_for(variants, extractor.pooled(variants))]

    reader, progress = model.reader(request.scorer.tokenizer), progress_of("Explaining", len(essays))
    for text, essay, score in zip(request.texts, essays, scores, strict=True):
        score["explanation"] = explanation(reader, text, essay, score, outputs)
        progress(1)


def score_texts(scorer: EssayScorer, texts: list[str], explain: bool = False, shared: bool = True) -> list[Fields]:
    """A chunk at a time, so that memory does not grow with the number of essays."""
    scores: list[Fields] = []
    progress = progress_of("Scoring", len(texts) if len(texts) > ESSAYS_PER_CHUNK else 0)
    for start in range(0, len(texts), ESSAYS_PER_CHUNK):
        chunk = texts[start : start + ESSAYS_PER_CHUNK]
        scores += score_together([ScoringRequest(scorer, chunk, explain)], shared)[0]
        progress(len(chunk))
    return scores


def _score_table(scorer: EssayScorer, essays: Source, data: DataSettings) -> list[Fields]:
    """Any fault in reading a file is among its flags, and a row for another prompt gets no score."""
    config = scorer.model.config
    prompt = prompt_of(config.trained_on or {})
    read = read_unscored_table(essays, data, [prompt])
    texts, rows = essay_texts(read.table, read.text_column), read.rows_by_prompt[prompt]
    scores = [dict.fromkeys(config.score_fields) | {"flags": ["other_prompt"]} for _ in texts]
    for row, score in zip(rows, score_texts(scorer, [texts[row] for row in rows]), strict=True):
        fault = read.table.faults.get(row)
        scores[row] = (score | {"flags": fault.beside(score["flags"])}) if fault else score
    return scores


def explain_texts(scorer: EssayScorer, texts: list[str], marked: Dataset | None = None) -> list[Fields]:
    scores = score_texts(scorer, texts, explain=True)
    if marked is not None:
        extractor = Extractor(scorer.model, scorer.precision, cached=True, backend=scorer.backend)
        similar = SimilarEssays(extractor, scorer.tokenizer, marked["text"][:], marked["score"][:])
        for text, score in zip(texts, scores, strict=True):
            for name, row in similar.of(text, score["predicted_score"]).items():
                essay = None if row is None else {key: marked[row][key] for key in ("id", "name", "text", "score")}
                score["explanation"][name] = essay
    return scores


def _extractor(scorer: EssayScorer, shared: bool = True) -> Extractor:
    """Essays that are only scored leave nothing on the disk, unless the caller has named a cache for them."""
    is_cached = own_cache.get() is not None
    return Extractor(scorer.model, scorer.precision, cached=is_cached, shared=shared, backend=scorer.backend)
