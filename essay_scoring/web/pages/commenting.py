"""Comments on an essay, the places that are offered for them, and the errors that were found in it."""

import time
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Response

from essay_scoring.classroom.assignment import Assignment
from essay_scoring.classroom.feedback import comments
from essay_scoring.classroom.feedback.class_summary import CommentSummary, comment_summaries
from essay_scoring.classroom.feedback.offers import Offer, Offers, texts_to_encode
from essay_scoring.classroom.feedback.pieces import Marked, Piece, pieces_of
from essay_scoring.classroom.feedback.pupil_sheet import SheetNote, noted_passages, underlined
from essay_scoring.classroom.feedback.writing_errors import WritingError
from essay_scoring.classroom.records import Note, Span, Submission
from essay_scoring.errors import EssayScoringError, InputError
from essay_scoring.web.pages.screens import ForTeachers, ItsScreens, Screens, Text, own_screen, submission_at
from essay_scoring.web.store.staff import Gone

MOST_OFFERS, MOST_PLACES = 3, 12  # on an essay, and for a comment

NOTE_CHANGES = {"attach": "Added a comment", "decline": "Took off or declined a comment"}

router = APIRouter(prefix="/assignments/{key}", include_in_schema=False)


@dataclass(frozen=True)
class EssayNotes:
    """What a screen shows in and beside an essay."""

    pieces: list[Piece]
    notes: list[SheetNote]
    offers: list[Offer]
    errors: list[WritingError]
    bank: list[CommentSummary]


def _offers(screens: Screens, assignment: Assignment) -> Offers:
    """Return the offers that can be made now. The worker is asked for any vectors that are lacking."""
    sentences, cache = screens.worker.sentences, screens.stored.cache
    are_ready = all(sentences.has(cache, texts) for texts in texts_to_encode(assignment))
    if not (are_ready or screens.worker.offers_fault):
        screens.worker.prepare_soon(screens.stored)
    return Offers(assignment, partial(sentences.stored, cache))


def essay_notes(screens: Screens, assignment: Assignment, essay: Submission) -> EssayNotes:
    feedback = screens.feedback(assignment)
    notes, errors = feedback.notes_of(essay), feedback.errors_of(essay)
    offers = _offers(screens, assignment).on(essay)[:MOST_OFFERS]
    offered = [Marked(offer.note.span, "offered") for offer in offers[:1] if offer.note.span]
    marked = noted_passages(notes) + offered + underlined(errors)
    bank = comment_summaries(feedback, assignment.essays)
    return EssayNotes(pieces_of(essay.shown, marked), notes, offers, errors, bank)


@dataclass
class NoteForm:
    action: Text
    comment: Annotated[int | None, Form()] = None  # its place in the bank
    text: Text = ""  # or a new one
    praise: Text = ""
    passage: Text = ""
    start: Annotated[int | None, Form()] = None  # of the passage, or about there
    end: Annotated[int | None, Form()] = None  # given only with an exact start
    back: Text = ""

    def span_in(self, essay: Submission) -> Span | None:
        if self.start is None or self.end is None:
            return comments.find_passage(essay, self.passage, self.start or 0)
        if not 0 <= self.start < self.end <= len(essay.shown):
            raise InputError("That passage is not in this essay.")
        return self.start, self.end


def _banked(assignment: Assignment, comment: int) -> int:
    if not (0 <= comment < len(assignment.feedback.comments) and assignment.feedback.comments[comment].text):
        raise Gone("There is no such comment. It may have been deleted.")
    return comment


def _annotate(assignment: Assignment, essay: Submission, form: NoteForm, by: str) -> None:
    span = form.span_in(essay)
    if form.action == "dismiss" and span:
        comments.dismiss(essay, span)
    elif form.action == "allow" and span:
        comments.allow_words(assignment, [essay.shown[slice(*span)]])
    elif form.action == "undismiss":
        essay.annotations.dismissed = []
    elif form.action in ("attach", "decline"):
        is_new = form.comment is None
        comment = comments.banked(assignment, form.text, bool(form.praise)) if is_new else form.comment or 0
        note = Note(_banked(assignment, comment), span, by, time.time())
        (comments.attach if form.action == "attach" else comments.decline)(essay, note)
    else:
        raise InputError("That is nothing that can be done with a note.")


@router.post("/essays/{row}/notes")
def annotate(screens: ItsScreens, row: int, form: Annotated[NoteForm, Depends()]) -> Response:
    try:
        with screens.stored.editing_essay(
            screens.me, NOTE_CHANGES.get(form.action, "Changed which errors are shown"), row
        ) as assignment:
            _annotate(assignment, submission_at(assignment, row), form, screens.me.name)
    except InputError as error:
        return screens.show("fault", own_screen(form.back), screens.stored.excerpt(), error)
    return screens.go_to(own_screen(form.back, f"/essays/{row}"))


def _show_comment(screens: Screens, comment: int, error: EssayScoringError | None = None, **typed: str) -> Response:
    assignment = screens.stored.load()
    offers = _offers(screens, assignment).of(_banked(assignment, comment))[:MOST_PLACES]
    used = [(essay, note) for essay in assignment.essays for note in essay.annotations.notes if note.comment == comment]
    values = {"comment": assignment.feedback.comments[comment], "offers": offers, "used": used, "typed": typed}
    return screens.show("comment", f"/comments/{comment}", assignment, error, **values)


@router.get("/comments/{comment}")
def places_for(screens: ItsScreens, comment: int) -> Response:
    return _show_comment(screens, comment)


@router.post("/comments/{comment}")
def reword(screens: ForTeachers, comment: int, text: Text = "", praise: Text = "") -> Response:
    try:
        with screens.editing("Reworded a comment") as assignment:
            comments.reword(assignment, _banked(assignment, comment), text, bool(praise))
    except InputError as error:
        return _show_comment(screens, comment, error, text=text)
    return screens.go_to(f"/comments/{comment}" if text.strip() else "/sheets")
