"""The page's long work, on one thread. What is left to do is read from the store, so a restart loses none of it."""

import logging
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from essay_scoring.classroom import changes, learning
from essay_scoring.classroom.assignment import Assignment
from essay_scoring.classroom.feedback.offers import texts_to_encode
from essay_scoring.classroom.feedback.proofreader import lints_in
from essay_scoring.classroom.scoring.tables import score_submissions
from essay_scoring.errors import EssayScoringError, InputError, SaveError
from essay_scoring.features.device_thread import has_accelerator, on_device_thread
from essay_scoring.features.places import caching_in
from essay_scoring.features.sentences import SentenceVectors
from essay_scoring.files import writing
from essay_scoring.progress import Progress, watching
from essay_scoring.scorer import EssayScorer
from essay_scoring.training.recipe import Recipe
from essay_scoring.web.messages import for_teacher
from essay_scoring.web.registry import ScorerRegistry
from essay_scoring.web.store.assignment import State, StoredAssignment
from essay_scoring.web.store.school import Store
from essay_scoring.web.store.staff import Gone
from essay_scoring.web.store.values import Reading

logger = logging.getLogger(__name__)

READING = "Reading the essays"
LOOK_SECONDS = 1.0  # how often to look for what other processes have done


class _Stopped(BaseException):
    """This is not an Exception, which the library would report as a fault."""


@dataclass
class Job:
    stored: StoredAssignment
    doing: str = "Getting ready"
    share: float | None = None
    stop: bool = False
    looked: float = 0

    def is_stopped(self) -> bool:
        """She may have stopped it through another process."""
        if self.stored.database.is_shared and time.monotonic() - self.looked > LOOK_SECONDS:
            self.looked = time.monotonic()
            self.stop |= bool(self.stored.state().stopped)
        return self.stop


def _save_whole(scorer: EssayScorer, folder: Path) -> None:
    """A save that fails leaves nothing that would stand in the way of the next."""
    unfinished = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(unfinished, ignore_errors=True)
    try:
        scorer.save(unfinished)
        with writing(folder):
            unfinished.rename(folder)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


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
        self.job: Job | None = None
        self._last_scorer: dict[tuple[int, int], EssayScorer | None] = {}  # by assignment and revision
        self._wake, self._turn = threading.Event(), threading.Lock()
        self._is_closed = False
        threading.Thread(target=self._work, daemon=True).start()

    def wake(self) -> None:
        self._wake.set()

    def close(self) -> None:
        """End the thread. Any work in hand is left for the next start."""
        self._is_closed = True
        with self.paused():
            pass

    def prepare_soon(self, stored: StoredAssignment) -> None:
        with suppress(SaveError):  # a screen can still be read on a full disk
            if not stored.state().wants_feedback:
                stored.set_progress(wants_feedback=True)
        self.wake()

    def job_for(self, stored: StoredAssignment) -> Job | None:
        job = self.job
        return job if job and job.stored == stored else None

    def stop(self, stored: StoredAssignment) -> None:
        stored.set_progress(stopped="You stopped the work.")
        if job := self.job_for(stored):
            job.stop = True

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Inside, no work is in hand, so what is erased is neither written back nor left in memory."""
        if job := self.job:
            job.stop = True  # it starts again afterwards, if it is still wanted
        with self._turn:
            try:
                yield
            finally:
                self._last_scorer = {}
        self.wake()

    def scorer_folder(self, stored: StoredAssignment) -> Path | None:
        """Return the folder of the saved scorer that gives an assignment's marks, if there is one."""
        name = stored.details().scorer
        return stored.own_scorer if stored.own_scorer.is_dir() else self.registry.path_of(name) if name else None

    def _work(self) -> None:
        while not self._is_closed:
            self._wake.clear()
            worked = []
            with suppress(SaveError):  # the database may come back
                worked = [self._step(stored) for stored in self.store.with_work()]
            if not any(worked):
                self._wake.wait(LOOK_SECONDS if self.store.database.is_shared else None)

    def _step(self, stored: StoredAssignment) -> bool:
        """Do one piece of the assignment's work, unless another process is at it. Say whether it did."""
        with self._turn, self.store.database.working_on(stored.id) as is_ours, suppress(Gone):
            state = stored.state()
            if self._is_closed or not (is_ours and state.has_work):
                return False
            self.job = job = Job(stored)
            try:
                with caching_in(stored.cache), watching(self._watch):
                    self._do(stored, state, job)
            except (_Stopped, Gone):
                pass
            except Exception as error:  # the thread must outlive any one assignment's fault
                logger.error(f"The work on an assignment failed, with {type(error).__name__}.")
                cause = for_teacher(error) if isinstance(error, EssayScoringError) else type(error).__name__
                stored.set_progress(stopped=f"The work could not go on: {cause}")
            finally:
                self.job = None
                self._forget_if_erased(stored, state)
        return True

    def _forget_if_erased(self, stored: StoredAssignment, state: State) -> None:
        """Another process may have erased something while this one was writing its caches."""
        if self.store.database.is_shared:
            self.store.sweep()
            if stored.state().erasures != state.erasures:
                shutil.rmtree(stored.cache, ignore_errors=True)

    def _do(self, stored: StoredAssignment, state: State, job: Job) -> None:
        if state.is_behind:
            on_device_thread(partial(self._learn, stored, state, job))
        elif state.to_save_as:
            on_device_thread(partial(self._save, stored, state, job))
        elif state.wants_reasons or state.wanted_row is not None:
            on_device_thread(partial(self._explain, stored, state, job))
        else:
            self._prepare(stored, state, job)

    def _watch(self, task: str, total: float, done: float) -> Progress:
        def advance(amount: float) -> None:
            nonlocal done
            done += amount
            job = self.job
            if job and job.is_stopped():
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
        reading = stored.state().reading
        if reading:
            kept = dict(vars(reading))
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
        wanted = stored.id, state.revision
        if wanted in self._last_scorer:
            return self._last_scorer[wanted]
        self._last_scorer = {}  # so that two are never in memory
        name = stored.details().scorer
        if not name:
            scorer = learning.train_on_class(assignment, self._recipe_for(stored), self._earlier_scorer(stored))
        elif folder := self.scorer_folder(stored):
            scorer = learning.load_for_class(assignment, folder, self.recipe)
        else:
            raise InputError(f"The saved scorer {name} is no longer there.")
        self._last_scorer = {wanted: scorer}
        return scorer

    def _earlier_scorer(self, stored: StoredAssignment) -> Path | None:
        """The earlier assignment's scorer is learnt once. After that, the earlier assignment may change or go."""
        key = stored.details().earlier
        if key and not stored.earlier_scorer.is_dir():
            cause = "has been deleted"
            with suppress(Gone):
                if earlier := self.store.find(key):
                    cause = self._learn_earlier(earlier, stored.earlier_scorer)
            if not stored.earlier_scorer.is_dir():
                stored.forget_earlier(
                    f"The earlier assignment {cause}, so the computer learns from this one's marks alone."
                )
        return stored.earlier_scorer if stored.earlier_scorer.is_dir() else None

    def _learn_earlier(self, earlier: StoredAssignment, folder: Path) -> str:
        """Save its head in this folder. Return what to say of it if that cannot be done."""
        its_start = earlier.earlier_scorer if earlier.earlier_scorer.is_dir() else None
        with caching_in(earlier.cache):
            scorer = learning.train_on_class(earlier.load(), self._recipe_for(earlier).but(head_only=True), its_start)
        if scorer and not scorer.is_unfit:
            _save_whole(scorer, folder)
        return "gave a scorer that was not fit to use" if scorer else "has too few marks to learn from"

    def _save(self, stored: StoredAssignment, state: State, job: Job) -> None:
        job.doing = "Saving the scorer"
        try:
            scorer = self._scorer_for(stored, state, stored.load())
            if not (scorer and scorer.result):
                raise InputError("There are too few of your marks to learn from, so no scorer was saved.")
            _save_whole(scorer, self.registry.folder / str(state.to_save_as))
        finally:
            stored.set_progress(to_save_as=None)

    def _prepare(self, stored: StoredAssignment, state: State, job: Job) -> None:
        """Any other work comes first, and this goes on afterwards."""
        assignment, job.doing = stored.load(), "Getting the feedback ready"
        tasks: list[Callable[[], object]] = [
            partial(lints_in, essay.shown, assignment.feedback.dialect, stored.cache) for essay in assignment.essays
        ]
        tasks += [partial(self._encode, stored, sentences) for sentences in texts_to_encode(assignment)]
        for done, task in enumerate(tasks):
            if job.stop or stored.state() != state:
                return
            job.share = done / len(tasks)
            task()
        stored.set_progress(wants_feedback=False)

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
        reading = Reading(encoder, recipe.pooling, recipe.precision)
        scores = {essay.row: essay.score if scorer else None for essay in assignment.essays}
        stored.set_scores(scores, assignment.scheme, state, scorer.result if scorer else None, reading)

    def _explain(self, stored: StoredAssignment, state: State, job: Job) -> None:
        """The essay that she has asked about comes first."""
        assignment = stored.load()
        left = [essay.row for essay in assignment.essays if essay.score and not essay.score.explanation]
        row = state.wanted_row
        if row not in left:
            stored.set_progress(wanted_row=None)
            row = left[0] if left and state.wants_reasons else None
        if row is None:
            stored.set_progress(wants_reasons=False)
            return
        job.doing = "Working out reasons"
        job.share = 1 - len(left) / len(assignment.essays) if state.wants_reasons else None
        scorer = self._scorer_for(stored, state, assignment)
        if not scorer:
            raise InputError("There are too few marks to learn from.")
        explained = learning.explained_score(scorer, assignment, assignment.submissions[row])
        with stored.editing_essay(None, "Worked out reasons", row) as latest:
            changes.take_explanation(latest.submissions[row], explained)
