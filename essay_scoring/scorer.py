"""The Python API. It prints nothing and never exits; `docs/api.md` has examples."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd
from accelerate import PartialState
from datasets import Dataset, DatasetDict

from essay_scoring.data.corpus import check_grades, check_scores, essays_of, load_corpus
from essay_scoring.data.formats import read_table
from essay_scoring.data.marks import pass_score
from essay_scoring.data.question import read_question
from essay_scoring.data.roster import Roster
from essay_scoring.data.settings import DataSettings, Source
from essay_scoring.data.splits import POOLED, HeldOutSplit, UnseenPromptSplit, prompt_of
from essay_scoring.data.splitting import make_splits, training_split
from essay_scoring.errors import InputError
from essay_scoring.features.cache import own_cache
from essay_scoring.features.encoders import load_scorer, load_tokenizer, save_scorer
from essay_scoring.features.extractor import Extractor
from essay_scoring.features.runtime import resolve_precision
from essay_scoring.features.saved import saved_settings
from essay_scoring.files import staged
from essay_scoring.model.modeling_aes import BertForEssayScoring
from essay_scoring.model.text import checked_texts
from essay_scoring.runs.card import save_with_card
from essay_scoring.runs.choice import choice_sheet
from essay_scoring.runs.comparables import Comparables
from essay_scoring.runs.comparison import System, compare_systems
from essay_scoring.runs.folder import move_in
from essay_scoring.runs.gradebook import Gradebook
from essay_scoring.runs.hub import MODEL_FILES
from essay_scoring.runs.identity import experiment_settings
from essay_scoring.runs.measuring import measure
from essay_scoring.runs.pile import Pile, read_pile
from essay_scoring.runs.results import RunResult, find_results
from essay_scoring.runs.scoring import score_texts, score_through, set_question
from essay_scoring.runs.settings import IDENTITY
from essay_scoring.training.learner import Learner, Trained
from essay_scoring.training.recipe import Recipe


def _settings(essays: Source, **settings: Any) -> DataSettings:
    for name in settings.keys() - {field.name for field in fields(DataSettings)}:
        raise InputError(f"`{name}` is no setting of the essays. A setting of the training goes in the Recipe.")
    return DataSettings(**{"data_file": essays, **settings})


def _texts(essays: Iterable[str]) -> list[str]:
    try:
        return checked_texts(essays)
    except (TypeError, ValueError) as error:
        raise InputError(str(error)) from error


def choose(essays: Source, count: int, recipe: Recipe | None = None, **settings: Any) -> pd.DataFrame:
    """The pile with each essay's `rank`, and "yes" in `mark_first` for those to mark next. Any marks in it count."""
    data = _settings(None, **settings)
    header, *rows = choice_sheet(read_pile(essays, data, [None]), essays, count, data, recipe or Recipe.frozen())
    return pd.DataFrame(rows, columns=header)


class EssayScorer:
    """A trained scorer. `result` has its figures if it was trained in this process."""

    def __init__(
        self, model: BertForEssayScoring, tokenizer: Any, precision: str | None = None, result: RunResult | None = None
    ) -> None:
        self.model, self.tokenizer, self.result = model, tokenizer, result
        self.precision = resolve_precision(precision or model.config.precision, model.device)

    @classmethod
    def train(
        cls, essays: Source, recipe: Recipe | None = None, unmarked: Iterable[str] = (), **settings: Any
    ) -> "EssayScorer":
        """On one prompt, or one rubric, by default with `Recipe.frozen()`. No essay is kept for a test.

        With few marks, it also learns from the essays that have none, and from the texts in `unmarked`.
        """
        data, recipe = _settings(essays, **settings), recipe or Recipe.frozen()
        corpus = load_corpus(data)
        split = training_split(corpus, data, recipe.split_seed, recipe.suits_few_marks).with_unmarked(_texts(unmarked))
        learner = Learner(recipe, corpus, data.trait_range)
        trained = learner.train(split)
        result = measure(
            trained,
            corpus,
            split,
            experiment_settings(learner, data),
            ["test" if isinstance(split, UnseenPromptSplit) else "validation"],
        )
        return cls(trained.model, trained.tokenizer, trained.extractor.precision, result)

    @classmethod
    def load(
        cls,
        source: str | os.PathLike,
        precision: str | None = None,
        trust_remote_code: bool = False,
        question: str | None = None,
    ) -> "EssayScorer":
        """From a folder or the Hub. No code of its own runs unless it is trusted, and needed for a pooler."""
        model = load_scorer(str(source), trust_remote_code).to(PartialState().device)
        set_question(model.config, question and read_question(question))
        return cls(model, load_tokenizer(str(source)), precision)

    def save(self, folder: str | os.PathLike) -> None:
        """An earlier scorer in the folder is replaced once this one is whole on the disk."""
        folder = Path(folder)
        holds_scorer = (folder / "config.json").exists() and saved_settings(str(folder))
        if folder.is_file() or (folder / IDENTITY).exists() or (any(folder.glob("[!.]*")) and not holds_scorer):
            raise InputError(f"{folder} holds a run or other files. Save the scorer in a folder of its own.")
        with staged(folder) as stage:
            if self.result:
                save_with_card(self.model, self.tokenizer, self.result, stage)
            else:
                if (source := self.model.name_or_path) and (card := Path(source, "README.md")).is_file():
                    shutil.copy(card, stage)
                save_scorer(self.model, self.tokenizer, stage)
            move_in(stage, folder, MODEL_FILES, last="config.json")

    def score(self, essays: str | Iterable[str] | Source, **settings: Any) -> Any:
        """The pipeline's dict for one text, or a list of them for a list of texts, a Path, a DataFrame or a Dataset."""
        if isinstance(essays, str):
            return self.score([essays])[0]
        if isinstance(essays, os.PathLike | pd.DataFrame | Dataset):
            book = Gradebook(pile := self._pile(essays, settings), self._scores_of(pile))
            unrouted = dict.fromkeys(self.model.config.score_fields) | {"flags": ["other_prompt"]}
            return [book.scores.get(row, unrouted) for row in range(len(pile.texts))]
        return self._score(_texts(essays))

    def explain(self, essays: str | Iterable[str], marked: Source | None = None, **settings: Any) -> Any:
        """As `score`, with an `explanation`. With `marked` essays, it names the most similar at this mark and above."""
        if isinstance(essays, str):
            return self.explain([essays], marked, **settings)[0]
        scores = self._score(texts := _texts(essays), explain=True)
        if marked is not None:
            corpus = load_corpus(data := _settings(marked, **self._with_grades(settings)))
            check_grades(corpus, self.model.config.grades)
            known = essays_of(corpus, data, one_model=True)
            alike = Comparables(
                Extractor(self.model, self.precision, cached=True), self.tokenizer, known["text"][:], known["score"][:]
            )
            for text, score in zip(texts, scores, strict=True):
                for name, i in alike.of(text, score["predicted_score"]).items():
                    score["explanation"][name] = (
                        None if i is None else {x: known[i][x] for x in ("id", "name", "text", "score")}
                    )
        return scores

    def gradebook(
        self, essays: Source, roster: Source | None = None, pass_mark: str | float | None = None, **settings: Any
    ) -> dict[str, pd.DataFrame]:
        """The tables `scores`, `to_check` and `class_list`, which is the roster filled in."""
        pile, config = self._pile(essays, settings), self.model.config
        pile.roster = None if roster is None else Roster(read_table(roster, settings.get("encoding")))
        passing = pass_score(pass_mark, config.grades)
        book = Gradebook(pile, self._scores_of(pile), config.grades, passing)
        sheets = {
            "scores": book.score_sheet(list(config.score_fields)),
            "to_check": book.to_check(),
            "class_list": book.class_list(),
        }
        return {name: pd.DataFrame(sheet[1:], columns=sheet[0]) for name, sheet in sheets.items()}

    def _score(self, texts: list[str], explain: bool = False) -> list[dict[str, Any]]:
        if own_cache.get():
            return score_through(Extractor(self.model, self.precision, cached=True), self.tokenizer, texts, explain)
        return score_texts(self.model, self.tokenizer, texts, self.precision, explain)

    def _pile(self, essays: Source, settings: dict[str, Any]) -> Pile:
        return read_pile(essays, _settings(None, **settings), [prompt_of(self.model.config.trained_on or {})])

    def _scores_of(self, pile: Pile) -> dict[int, dict[str, Any]]:
        (rows,) = pile.rows_by_prompt.values()
        return dict(zip(rows, self.score([pile.texts[row] for row in rows]), strict=True))

    def _with_grades(self, settings: dict[str, Any]) -> dict[str, Any]:
        return {"grades": grades, **settings} if isinstance(grades := self.model.config.grades, list) else settings

    def evaluate(self, essays: Source, **settings: Any) -> dict[str, Any]:
        """Figures on every one of these marked essays, which the scorer should not have been trained on."""
        data, scale = _settings(essays, **self._with_grades(settings)), self.model.config.scale.with_calibration()
        check_grades(corpus := load_corpus(data), self.model.config.grades)
        check_scores(tested := essays_of(corpus, data, one_model=True), scale)
        split = HeldOutSplit(POOLED, 0, DatasetDict(test=tested), scale, scale, "every essay", pooled=True)
        trained = Trained(Extractor(self.model, self.precision), self.tokenizer)
        result = measure(trained, corpus, split, {}, ["test"])
        found = {"essays": len(tested), **result.figures["test"], "drift": result.details.get("drift")}
        return found | ({"traits": result.traits} if result.traits else {})


def cross_validate(essays: Source, recipe: Recipe | None = None, **settings: Any) -> pd.DataFrame:
    """A row for each prompt and fold: its test figures, its `predictions` as a table, and its whole `result`."""
    data, recipe = _settings(essays, **{"fold": "all", **settings}), recipe or Recipe.frozen()
    corpus = load_corpus(data)
    if not data.prompt and not data.pool_prompts:
        data.prompt = ["all"]
    splits = make_splits(corpus, data, recipe.split_seed)
    learner = Learner(recipe, corpus, data.trait_range, saves=False)
    identity, rows = experiment_settings(learner, data), []
    for split in splits:
        result = measure(learner.train(split), corpus, split, identity, ["validation", "test"])
        predictions = pd.DataFrame(result.predictions["test"].columns)
        place = {"prompt": split.prompt, "fold": split.fold, "seed": recipe.seed}
        rows.append({**place, **result.figures["test"], "predictions": predictions, "result": result})
    return pd.DataFrame(rows)


def compare(*systems: str | os.PathLike | pd.DataFrame, **named: str | os.PathLike | pd.DataFrame) -> pd.DataFrame:
    """Each system beside the first. A system is a table from `cross_validate`, or a folder of runs."""
    listed = []
    for name, system in [*((None, system) for system in systems), *named.items()]:
        if isinstance(system, pd.DataFrame):
            listed.append(System(name or system["result"].iloc[0].experiment, list(system["result"])))
        else:
            listed.append(System(name or str(system), find_results(Path(system))))
    if not listed:
        raise InputError("Give a system to compare.")
    return compare_systems(listed)
