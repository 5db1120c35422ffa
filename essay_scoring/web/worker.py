"""The page's long work, on one thread. What is left to do is read from the store, so a restart loses none of it."""

import logging
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from essay_scoring.classroom import changes, learning
from essay_scoring.classroom.assignment import Assignment
from essay_scoring.classroom.feedback.offers import texts_to_encode
from essay_scoring.classroom.feedback.proofreader import lints_in
from essay_scoring.classroom.scoring.tables import score_submissions
from essay_scoring.errors import EssayScoringError, InputError
from essay_scoring.features.device_thread import has_accelerator, on_device_thread
from essay_scoring.features.places import caching_in
from essay_scoring.features.sentences import SentenceVectors
from essay_scoring.progress import Progress, watching
from essay_scoring.scorer import EssayScorer
from essay_scoring.training.recipe import Recipe
from essay_scoring.web.messages import for_teacher
from essay_scoring.web.registry import ScorerRegistry
from essay_scoring.web.store import State, Store, StoredAssignment

logger = logging.getLogger(__name__)

READING = "Reading the essays"


class _Stopped(BaseException):
    """This is not an Exception, which the library would report as a fault."""


@dataclass
class Job:
    key: str
    doing: str = "Getting ready"
    share: float | None = None
    stop: bool = False


class Worker:
    def __init__(
        self,
        store: Store,
        registry: ScorerRegistry,
        recipe: Recipe,
        sentences: SentenceVectors,
        page_recipe: Recipe | None = None,
    ) -> None:
        self.page_recipe = page_recipe or recipe  # for a new class
        self.store, self.registry, self.recipe, self.sentences = store, registry, recipe, sentences
        self.offers_fault: str | None = None  # why no passages can be found for comments
        self._to_prepare: set[str] = set()  # assignments with essays to proofread, or with sentences to encode
        self.job: Job | None = None
        self._wanted: dict[str, int] = {}  # in each assignment, the essay whose reasons she has asked for
        self._last_scorer: dict[tuple[str, int], EssayScorer | None] = {}  # by assignment and revision
        self._wake, self._turn = threading.Event(), threading.Lock()
        threading.Thread(target=self._work, daemon=True).start()

    def wake(self) -> None:
        self._wake.set()

    def explain_soon(self, stored: StoredAssignment, row: int) -> None:
        self._wanted[stored.key] = row
        self.wake()

    def prepare_soon(self, stored: StoredAssignment) -> None:
        self._to_prepare.add(stored.key)
        self.wake()

    def has_work(self, stored: StoredAssignment, state: State) -> bool:
        is_wanted = state.wants_reasons or state.to_save_as or stored.key in (*self._wanted, *self._to_prepare)
        return not state.stopped and bool(state.is_behind or is_wanted)

    def job_for(self, stored: StoredAssignment) -> Job | None:
        job = self.job
        return job if job and job.key == stored.key else None

    def stop(self, stored: StoredAssignment) -> None:
        stored.set_stopped("You stopped the work.")
        if job := self.job_for(stored):
            job.stop = True

    def delete(self, stored: StoredAssignment) -> None:
        """Delete an assignment once its work has stopped, so that nothing is written afterwards."""
        with suppress(EssayScoringError):
            self.stop(stored)
        if self.job_for(stored):
            with self._turn:
                pass
        self.store.delete(stored)
        self._last_scorer = {}

    def _work(self) -> None:
        while True:
            self._wake.clear()
            worked = [self._step(stored) for stored in self.store.all()]
            if not any(worked):
                self._wake.wait()

    def _step(self, stored: StoredAssignment) -> bool:
        """Do one piece of the assignment's work, and say whether it had any."""
        with self._turn, suppress(EssayScoringError):  # it has been deleted, or its file cannot be used
            self.job = job = Job(stored.key)
            try:
                state = stored.state()
                if not self.has_work(stored, state):
                    return False
                with caching_in(stored.cache), watching(self._watch):
                    if state.is_behind:
                        on_device_thread(partial(self._learn, stored, state, job))
                    elif state.to_save_as:
                        on_device_thread(partial(self._save, stored, state, job))
                    elif state.wants_reasons or stored.key in self._wanted:
                        on_device_thread(partial(self._explain, stored, state, job))
                    else:
                        self._prepare(stored, state, job)
            except _Stopped:
                pass
            except Exception as error:  # the thread must outlive any one assignment's fault
                logger.error(f"The work on an assignment failed, with {type(error).__name__}.")
                cause = for_teacher(error) if isinstance(error, EssayScoringError) else type(error).__name__
                stored.set_stopped(f"The work could not go on: {cause}")
            finally:
                self.job = None
            return True
        return False

    def _watch(self, task: str, total: float, done: float) -> Progress:
        def advance(amount: float) -> None:
            nonlocal done
            done += amount
            job = self.job
            if job and job.stop:
                raise _Stopped
            if job and job.doing == READING:
                job.share = min(done / total, 1) if total else None

        advance(0)
        return advance

    def _recipe_for(self, stored: StoredAssignment) -> Recipe:
        """Only a CPU multiplies in int8. Elsewhere it is emulated, which is slower than fp32 and less exact."""
        recipe = self._usual_recipe(stored)
        is_emulated = recipe.precision == "int8" and not self.recipe.precision and has_accelerator()
        return recipe.but(precision="fp32") if is_emulated else recipe

    def _usual_recipe(self, stored: StoredAssignment) -> Recipe:
        """A class keeps its encoder and precision, and one that starts from another takes that one's."""
        kept = stored.reading()
        if kept:
            folder = Path(kept["encoder"])
            has_moved = folder.is_absolute() and not folder.exists()
            if has_moved and folder.name == Path(self.recipe.encoder).name:
                kept["encoder"] = self.recipe.encoder
            return self.recipe.but(**kept | {"precision": self.recipe.precision or kept["precision"]})
        if stored.state().learnt_revision is not None:  # by an earlier release, which did not note its encoder
            return self.recipe
        earlier = self.store.find(stored.details().earlier or "")
        return self._recipe_for(earlier) if earlier and earlier.key != stored.key else self.page_recipe

    def _scorer_for(self, stored: StoredAssignment, state: State, assignment: Assignment) -> EssayScorer | None:
        wanted = stored.key, state.revision
        if wanted in self._last_scorer:
            return self._last_scorer[wanted]
        self._last_scorer = {}  # so that two are never in memory
        name = stored.details().scorer
        if not name:
            scorer = learning.train_on_class(assignment, self._recipe_for(stored), self._earlier_scorer(stored))
        elif folder := self.registry.path_of(name):
            scorer = learning.load_for_class(assignment, folder, self.recipe)
        else:
            raise InputError(f"The saved scorer {name} is no longer there.")
        self._last_scorer = {wanted: scorer}
        return scorer

    def _earlier_scorer(self, stored: StoredAssignment) -> Path | None:
        """The earlier assignment's scorer is learnt once. After that, the earlier assignment may change or go."""
        key = stored.details().earlier
        earlier = self.store.find(key) if key else None
        if earlier and not stored.earlier_scorer.is_dir():
            its_start = earlier.earlier_scorer if earlier.earlier_scorer.is_dir() else None
            with caching_in(earlier.cache):
                scorer = learning.train_on_class(
                    earlier.load(), self._recipe_for(earlier).but(head_only=True), its_start
                )
            if scorer and not scorer.is_unfit:
                unfinished = stored.folder / ".earlier"
                shutil.rmtree(unfinished, ignore_errors=True)
                scorer.save(unfinished)
                unfinished.rename(stored.earlier_scorer)
        if key and not stored.earlier_scorer.is_dir():
            stored.forget_earlier()
        return stored.earlier_scorer if stored.earlier_scorer.is_dir() else None

    def _save(self, stored: StoredAssignment, state: State, job: Job) -> None:
        job.doing = "Saving the scorer"
        try:
            scorer = self._scorer_for(stored, state, stored.load())
            if not (scorer and scorer.result):
                raise InputError("There are too few of your marks to learn from, so no scorer was saved.")
            scorer.save(self.registry.folder / str(state.to_save_as))
        finally:
            stored.set_to_save_as(None)

    def _prepare(self, stored: StoredAssignment, state: State, job: Job) -> None:
        """Any other work comes first, and this goes on afterwards."""
        assignment, job.doing = stored.load(), "Getting the feedback ready"
        tasks: list[Callable[[], object]] = [
            partial(lints_in, essay.shown, assignment.feedback.dialect, stored.cache) for essay in assignment.essays
        ]
        tasks += [partial(self._encode, stored, sentences) for sentences in texts_to_encode(assignment)]
        for done, task in enumerate(tasks):
            if job.stop or stored.key in self._wanted or stored.state() != state:
                return
            job.share = done / len(tasks)
            task()
        self._to_prepare.discard(stored.key)

    def _encode(self, stored: StoredAssignment, sentences: list[str]) -> None:
        if self.offers_fault or self.sentences.has(stored.cache, sentences):
            return
        try:
            on_device_thread(partial(self.sentences.store, stored.cache, sentences))
        except InputError:  # marking goes on without offers
            self.offers_fault = f"The model {self.sentences.encoder} could not be loaded, so no places are offered."

    def _learn(self, stored: StoredAssignment, state: State, job: Job) -> None:
        job.doing, assignment = READING, stored.load()
        scorer = self._scorer_for(stored, state, assignment)
        if scorer:
            score_submissions(scorer, assignment.essays)
        elif state.learnt_revision is None:
            learning.read_class_ahead(assignment, self._recipe_for(stored))
        recipe = self._recipe_for(stored)
        folder = Path(recipe.encoder)
        encoder = str(folder.resolve()) if folder.is_dir() else recipe.encoder
        stored.set_reading(encoder, recipe.pooling, recipe.precision)
        scores = {essay.row: essay.score if scorer else None for essay in assignment.essays}
        self._to_prepare.add(stored.key)
        stored.set_scores(scores, assignment.scheme, state.revision, scorer.result if scorer else None)

    def _explain(self, stored: StoredAssignment, state: State, job: Job) -> None:
        """The essay that she has asked about comes first."""
        assignment = stored.load()
        left = [essay.row for essay in assignment.essays if essay.score and not essay.score.explanation]
        row = self._wanted.get(stored.key)
        if row not in left:
            self._wanted.pop(stored.key, None)
            row = left[0] if left and state.wants_reasons else None
        if row is None:
            stored.set_wants_reasons(False)
            return
        job.doing = "Working out reasons"
        job.share = 1 - len(left) / len(assignment.essays) if state.wants_reasons else None
        scorer = self._scorer_for(stored, state, assignment)
        if not scorer:
            raise InputError("There are too few marks to learn from.")
        explained = learning.explained_score(scorer, assignment, assignment.submissions[row])
        with stored.editing() as latest:
            changes.take_explanation(latest.submissions[row], explained)
