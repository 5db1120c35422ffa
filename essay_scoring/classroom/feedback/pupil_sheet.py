"""What a pupil gets: the mark, a strength, at most two next steps, and the essay with its notes."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from essay_scoring.classroom.assignment import Assignment
from essay_scoring.classroom.checks import is_accepted
from essay_scoring.classroom.feedback.comments import MOST_STEPS
from essay_scoring.classroom.feedback.pieces import Marked, Piece, changes_between, pieces_of
from essay_scoring.classroom.feedback.proofreader import is_english, lints_in
from essay_scoring.classroom.feedback.spelling import ClassWords, class_words
from essay_scoring.classroom.feedback.writing_errors import (
    CAPITALS,
    RUN_ON,
    SPELLING,
    Pattern,
    WritingError,
    by_pattern,
    errors_in,
)
from essay_scoring.classroom.records import Comment, Span, Submission
from essay_scoring.data.rubric import Criterion

MOST_PATTERNS, MOST_EXAMPLES = 3, 4
FEWEST_WORDS = 40  # for a lack of errors to mean something


@dataclass(frozen=True)
class Reached:
    criterion: Criterion
    mark: float

    @property
    def share(self) -> float:
        return self.criterion.scale.to_unit([self.mark])[0]

    @property
    def descriptor(self) -> str:
        return self.criterion.level_at(self.mark).descriptor

    @property
    def aim(self) -> str | None:
        above = self.criterion.level_above(self.mark)
        return above.descriptor if above else None


@dataclass(frozen=True)
class SheetNote:
    comment: Comment
    place: int  # in the bank
    span: Span | None
    number: int | None  # beside its passage
    by: str | None = None
    time: float | None = None


@dataclass(frozen=True)
class Habit:
    """A habit is one of a pupil's commonest patterns."""

    pattern: Pattern
    errors: list[WritingError]
    examples: list[WritingError]  # with no word twice


@dataclass(frozen=True)
class PupilSheet:
    name: str
    essay: Submission
    mark: str | None
    is_unchecked: bool  # whether it is the scorer's, and in doubt
    criteria: list[Reached]
    strength: str | None
    next_steps: list[str]
    notes: list[SheetNote]
    habits: list[Habit]
    pieces: list[Piece]
    since_first_draft: str | None

    @property
    def in_short(self) -> str:
        """Give the sheet in short, for a gradebook's cell."""
        lines = [f"Strength: {self.strength}"] if self.strength else []
        lines += [f"Next step: {step}" for step in self.next_steps]
        return re.sub(r" \(See note \d+\.\)", "", " ".join(lines))


class ClassFeedback:
    """With a `folder`, each essay is proofread only once. An excerpt of a class needs the whole class's `words`."""

    def __init__(self, assignment: Assignment, folder: Path | None = None, words: ClassWords | None = None) -> None:
        self.assignment, self.folder, self._known_words = assignment, folder, words

    @cached_property
    def _words(self) -> ClassWords:
        """The class's words. A late essay's are not among them, so that adding one changes no other sheet."""
        return self._known_words or class_words(
            tuple(essay.shown for essay in self.assignment.submissions if not essay.is_late)
        )

    @cached_property
    def _given_words(self) -> set[str]:
        given = f"{self.assignment.question or ''} {self.assignment.feedback.reading or ''}"
        return set(re.findall(r"\w+", given.lower()))

    def errors_of(self, essay: Submission) -> list[WritingError]:
        lints = lints_in(essay.shown, self.assignment.feedback.dialect, self.folder)
        allowed = set(self.assignment.feedback.known_words)
        errors = errors_in(essay.answer, lints, self._words, allowed, essay.annotations.dismissed)
        misspelt = [error for error in errors if error.pattern is SPELLING]
        of_the_subject = [error for error in misspelt if error.words_in(essay.shown).lower() in self._given_words]
        return [error for error in errors if error not in of_the_subject]

    def criteria_of(self, essay: Submission) -> list[Reached]:
        rubric = self.assignment.scheme.rubric
        return list(map(Reached, rubric.criteria, self.assignment.criteria_of(essay))) if rubric else []

    def notes_of(self, essay: Submission) -> list[SheetNote]:
        """List an essay's notes: first those on the whole, and then in the essay's order."""
        comments, notes, number = self.assignment.feedback.comments, [], 0
        for note in sorted(essay.annotations.notes, key=lambda note: note.span or (-1, -1)):
            number += bool(note.span)
            notes.append(
                SheetNote(
                    comments[note.comment], note.comment, note.span, number if note.span else None, note.by, note.time
                )
            )
        return notes

    def sheet_of(self, essay: Submission) -> PupilSheet:
        assignment, edits, score = self.assignment, essay.annotations, essay.score
        criteria, notes, errors = self.criteria_of(essay), self.notes_of(essay), self.errors_of(essay)
        habits = [_habit(essay, *group) for group in list(by_pattern(errors).items())[:MOST_PATTERNS]]
        is_in_doubt = bool(essay.flags or (score and score.scorer_is_unfit))
        is_unchecked = is_in_doubt and not (essay.marks or is_accepted(essay))
        trusted = [] if is_unchecked else criteria
        marked = noted_passages(notes) + underlined([error for habit in habits for error in habit.errors])
        return PupilSheet(
            name=assignment.name_of(essay),
            essay=essay,
            mark=assignment.scheme.with_scale(essay.mark.value) if essay.mark else None,
            is_unchecked=is_unchecked,
            criteria=criteria,
            strength=self._strength(essay, trusted, notes, errors) if edits.strength is None else edits.strength,
            next_steps=_next_steps(essay, trusted, notes, habits) if edits.next_steps is None else edits.next_steps,
            notes=notes,
            habits=habits,
            pieces=pieces_of(essay.shown, marked),
            since_first_draft=self.since_first_draft(essay),
        )

    def _strength(
        self, essay: Submission, criteria: list[Reached], notes: list[SheetNote], errors: list[WritingError]
    ) -> str | None:
        praise = [note for note in notes if note.comment.is_praise]
        if praise:
            return _with_its_place(praise[0])
        # A descriptor in the lower half of a rubric says what is missing.
        best = max(criteria, key=lambda reached: reached.share, default=None)
        if best and best.share >= 0.5:
            return f"{best.criterion.title}: {best.descriptor}"
        stands_out = best and any(reached.share < best.share for reached in criteria)
        in_comparison = f"Your strongest criterion is {best.criterion.title}." if best and stands_out else None
        return self._what_is_right(essay, errors) or in_comparison

    def _what_is_right(self, essay: Submission, errors: list[WritingError]) -> str | None:
        """Praise only what can be counted, and never spelling, since a checker passes "grads" for "grades"."""
        text = essay.answer
        words = text.split()
        is_flagged = any(flag not in ("unfit_scorer", "guessed_level") for flag in essay.flags)
        if len(words) < FEWEST_WORDS or is_flagged or not is_english(text):
            return None
        patterns = by_pattern(errors)
        starts = re.findall(r"(?:\A\s*|[.!?][\"')]*\s+)[\"'(]*(\w)", text)
        paragraphs = [part for part in re.split(r"(?<=[.!?\"])\s*\n", text) if len(part.split()) >= FEWEST_WORDS / 2]
        if len(paragraphs) >= 3:
            return "You divided your writing into paragraphs, which helps a reader to follow it."
        if len(starts) >= 3 and not any(map(str.islower, starts)) and not patterns.keys() & {CAPITALS, RUN_ON}:
            return "You started each of your sentences with a capital letter."
        return None

    def since_first_draft(self, essay: Submission) -> str | None:
        first, scheme = self.assignment.first_draft_of(essay), self.assignment.scheme
        if not first:
            return None
        changes = changes_between(first.shown, essay.shown)
        added = "1 word is" if changes.added == 1 else f"{changes.added:,} words are"
        removed = "1 has" if changes.removed == 1 else f"{changes.removed:,} have"
        sentences = [f"{added} new since the last draft, and {removed} gone."]
        if first.mark:
            sentences.append(f"That draft's mark was {scheme.format(first.mark.value)}.")
        now = by_pattern(self.errors_of(essay))
        for pattern, errors in list(by_pattern(self.errors_of(first)).items())[:MOST_PATTERNS]:
            sentences.append(f"{pattern.title}: {len(errors)} found then, and {len(now.get(pattern, []))} now.")
        return " ".join(sentences)


def noted_passages(notes: list[SheetNote]) -> list[Marked]:
    return [Marked(note.span, "noted", note.comment.text, note.number) for note in notes if note.span]


def underlined(errors: list[WritingError]) -> list[Marked]:
    return [Marked(error.span, "long" if error.pattern is RUN_ON else "slip", error.pattern.title) for error in errors]


def _habit(essay: Submission, pattern: Pattern, errors: list[WritingError]) -> Habit:
    """The examples that have a correction come first, since those are the easiest to act on."""
    different = {error.words_in(essay.shown).lower(): error for error in reversed(errors)}.values()
    examples = sorted(different, key=lambda error: (not error.mended, error.span))
    return Habit(pattern, errors, examples[: 2 if pattern is RUN_ON else MOST_EXAMPLES])


def _with_its_place(note: SheetNote) -> str:
    return f"{note.comment.text} (See note {note.number}.)" if note.number else note.comment.text


def _next_steps(essay: Submission, criteria: list[Reached], notes: list[SheetNote], habits: list[Habit]) -> list[str]:
    """Her own advice comes first, then the next level of the weakest criterion, and then the commonest error."""
    advice = {note.place: note for note in reversed(notes) if not note.comment.is_praise}
    steps = [_with_its_place(note) for note in reversed(advice.values())]
    with_room = sorted((reached for reached in criteria if reached.aim), key=lambda reached: reached.share)
    aims = [f"For {reached.criterion.title}, aim for this: {reached.aim}" for reached in with_room]
    fixes = [_fix(essay, habit) for habit in habits]
    return [*steps, *aims[:1], *fixes, *aims[1:]][:MOST_STEPS]


def _fix(essay: Submission, habit: Habit) -> str:
    error = habit.examples[0]
    before, passage, after = error.example_in(essay.shown)
    if habit.pattern is RUN_ON:
        return f"{habit.pattern.advice} Start with \u201c{passage}\u2026\u201d."
    if not error.mended:
        return f"{habit.pattern.advice} Start with \u201c{passage}\u201d."
    # Whether "there" should be "their" depends on the words around it.
    wrong, right = (f"\u201c{before}{words}{after}\u201d" for words in (passage, error.mended))
    return f"{habit.pattern.advice} For example, {wrong} should be {right}."
