"""The page's long work, on one thread. What is left to do is read from the store, so a restart loses none of it."""

import logging
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from essay_scoring.data.splitting import FEWEST_MARKS
from essay_scoring.errors import EssayScoringError, InputError
from essay_scoring.features.cache import caching_in
from essay_scoring.progress import Progress, watching
from essay_scoring.scorer import EssayScorer
from essay_scoring.training.learner import read_ahead
from essay_scoring.training.recipe import Recipe
from essay_scoring.web.classroom import Facts, in_her_words, marked_rows
from essay_scoring.web.shelf import Shelf
from essay_scoring.web.store import Assignment, Essay, Store

logger = logging.getLogger(__name__)


class _Stopped(BaseException):
    """Not an Exception, which the library would report as a fault."""


@dataclass
class Job:
    key: str
    doing: str = "Getting ready"
    share: float | None = None
    stop: bool = False


def is_behind(facts: Facts) -> bool:
    return bool(facts.get("confirmed")) and facts.get("learnt_revision") != facts["revision"]


class Worker:
    def __init__(self, store: Store, shelf: Shelf, recipe: Recipe) -> None:
        self.store, self.shelf, self.recipe = store, shelf, recipe
        self.job: Job | None = None
        self.wanted: dict[str, int] = {}  # the essay that is open in each assignment, and has no reasons yet
        self._scorer: tuple[object, EssayScorer | None] = None, None
        self._wake, self._turn = threading.Event(), threading.Lock()
        threading.Thread(target=self._work, daemon=True).start()

    def wake(self) -> None:
        self._wake.set()

    def stop(self, assignment: Assignment) -> None:
        assignment.note(stopped="You stopped the work.")
        if (job := self.job) and job.key == assignment.key:
            job.stop = True

    def delete(self, assignment: Assignment) -> None:
        """Once its work has stopped, so that nothing is written afterwards."""
        with suppress(EssayScoringError):
            self.stop(assignment)
        if (job := self.job) and job.key == assignment.key:
            with self._turn:
                pass
        self.store.delete(assignment)
        self._scorer = None, None

    def _work(self) -> None:
        while True:
            self._wake.clear()
            if not any([self._step(assignment) for assignment in self.store.all()]):
                self._wake.wait()

    def _step(self, assignment: Assignment) -> bool:
        """Do one piece of the assignment's work, if it has any."""
        with self._turn, suppress(EssayScoringError):  # it has been deleted, or its file cannot be used
            self.job = job = Job(assignment.key)
            try:
                facts = assignment.facts()
                if facts.get("stopped") or not (is_behind(facts) or facts.get("feedback") or job.key in self.wanted):
                    return False
                with caching_in(assignment.folder / "features"), watching(self._watch):
                    (self._learn if is_behind(facts) else self._explain)(assignment, facts, job)
            except _Stopped:
                pass
            except Exception as error:  # the thread must outlive any one assignment's fault
                logger.error(f"The work on an assignment failed, with {type(error).__name__}.")
                cause = in_her_words(error) if isinstance(error, EssayScoringError) else type(error).__name__
                assignment.note(stopped=f"The work could not go on: {cause}")
            finally:
                self.job = None
            return True
        return False

    def _watch(self, task: str, total: float, done: float) -> Progress:
        def advance(amount: float) -> None:
            nonlocal done
            done += amount
            if (job := self.job) and job.stop:
                raise _Stopped
            if job and job.doing == "Reading the essays":
                job.share = min(done / total, 1) if total else None

        advance(0)
        return advance

    def _scorer_for(self, essays: list[Essay], facts: Facts, key: str) -> EssayScorer | None:
        if self._scorer[0] != (key, facts["revision"]):
            self._scorer = None, None
            self._scorer = (key, facts["revision"]), self._new_scorer(essays, facts)
        return self._scorer[1]

    def _new_scorer(self, essays: list[Essay], facts: Facts) -> EssayScorer | None:
        question = facts["question"] + "\n" if facts["question"] else None
        if facts["scorer"]:
            if not (path := self.shelf.path_of(facts["scorer"])):
                raise InputError(f"The saved scorer {facts['scorer']} is no longer there.")
            scorer = EssayScorer.load(path, self.recipe.precision, question=question)
            if (vars(scorer.model.config.scale.with_calibration()), scorer.model.config.grades) != (
                facts["scale"],
                facts["grades"],
            ):
                raise InputError(f"The saved scorer {facts['scorer']} now gives other marks. Start a new assignment.")
            return scorer
        # A late essay stays out of the pile, so that adding one moves no other mark.
        recipe, pile = self.recipe.but(question=question), [essay.text for essay in essays if not essay.is_late]
        marked, scale = marked_rows(essays, facts), facts["scale"]
        if len(marked) < FEWEST_MARKS or len({row["score"] for row in marked}) < 2:
            if "learnt_revision" not in facts:
                read_ahead(recipe, pile)
            return None
        numbers = {"score_range": [scale["score_min"], scale["score_max"]], "score_step": scale["score_step"]}
        marks: dict[str, Any] = {"grades": facts["grades"]} if facts["grades"] else numbers
        return EssayScorer.train(marked, recipe, pile, text_column="essay", **marks)

    def _learn(self, assignment: Assignment, facts: Facts, job: Job) -> None:
        job.doing, essays = "Reading the essays", assignment.essays()
        scorer = self._scorer_for(essays, facts, job.key)
        scores: Any = scorer.score([essay.text for essay in essays]) if scorer else [None] * len(essays)
        advice = scorer.result.details["advice"] if scorer and scorer.result else None
        is_unfit = bool(scorer and (scorer.model.config.trained_on or {}).get("unfit"))
        assignment.note(dict(enumerate(scores)), advice=advice, is_unfit=is_unfit, learnt_revision=facts["revision"])

    def _explain(self, assignment: Assignment, facts: Facts, job: Job) -> None:
        essays = assignment.essays()
        left = [x.row for x in essays if x.score and "explanation" not in x.score]
        if (row := self.wanted.get(job.key)) not in left:
            self.wanted.pop(job.key, None)
            row = left[0] if left and facts.get("feedback") else None
        if row is None:
            return assignment.note(feedback=False)
        job.doing, job.share = "Working out reasons", 1 - len(left) / len(essays) if facts.get("feedback") else None
        if not (scorer := self._scorer_for(essays, facts, job.key)):
            raise InputError("There are too few marks to learn from.")
        marked = marked_rows(essays, facts)
        score = scorer.explain(
            essays[row].text, marked or None, text_column="essay", score_step=facts["scale"]["score_step"]
        )
        for name in ("same_mark", "next_mark"):
            score["explanation"][name] = (other := score["explanation"].get(name)) and int(other["id"])
        assignment.note({row: score})
