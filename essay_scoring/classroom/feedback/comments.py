"""What a teacher can do with comments, errors and sheets. Doing a thing twice is the same as doing it once."""

import re
from dataclasses import replace

from essay_scoring.classroom.assignment import Assignment
from essay_scoring.classroom.records import Comment, FeedbackSettings, Note, Span, Submission
from essay_scoring.errors import InputError
from essay_scoring.files import digest
from essay_scoring.reading.typography import PlainText, in_plain_characters

LONGEST_COMMENT = 1000
MOST_STEPS = 2
MOST_EXAMPLES = 10  # of each kind, that a comment takes to the next assignment


def checked_words(text: str) -> str:
    text = " ".join(text.split())
    if len(text) > LONGEST_COMMENT:
        raise InputError(f"A comment may have {LONGEST_COMMENT:,} characters, and that one has {len(text):,}.")
    return text


def find_passage(essay: Submission, passage: str, near: int = 0) -> Span | None:
    """Whatever its spacing. If it is there twice, the one that starts nearest. No passage means the whole essay."""
    words = in_plain_characters(PlainText(passage)).text.split()
    if not words:
        return None
    spans = [found.span() for found in re.finditer(r"\s+".join(map(re.escape, words)), essay.shown)]
    if not spans:
        raise InputError(f"The essay does not have the words \u201c{' '.join(words)[:60]}\u201d.")
    return min(spans, key=lambda span: abs(span[0] - near))


def banked(assignment: Assignment, text: str, is_praise: bool) -> int:
    """Return the comment's place in the bank, which it joins if it is new."""
    comments, text = assignment.feedback.comments, checked_words(text)
    if not text:
        raise InputError("Write a comment, or pick one from the bank.")
    for place, comment in enumerate(comments):
        if comment.text.casefold() == text.casefold():
            return place
    comments.append(Comment(text, is_praise))
    return len(comments) - 1


def reword(assignment: Assignment, comment: int, text: str, is_praise: bool) -> None:
    """Reword a comment on every essay that has it. With no words, it leaves the bank and them."""
    comments, text = assignment.feedback.comments, checked_words(text)
    comments[comment] = replace(comments[comment], text=text, is_praise=is_praise) if text else Comment("")
    for annotations in [] if text else (submission.annotations for submission in assignment.submissions):
        annotations.notes = [note for note in annotations.notes if note.comment != comment]


def attach(essay: Submission, note: Note) -> None:
    annotations = essay.annotations
    annotations.declined = [other for other in annotations.declined if other != note]
    if note not in annotations.notes:
        annotations.notes.append(note)


def decline(essay: Submission, note: Note) -> None:
    """Or take it off again. Either way the comment learns that it does not belong here."""
    annotations = essay.annotations
    annotations.notes = [other for other in annotations.notes if other != note]
    if note.span and note not in annotations.declined:
        annotations.declined.append(note)


def dismiss(essay: Submission, span: Span) -> None:
    if span not in essay.annotations.dismissed:
        essay.annotations.dismissed.append(span)


def allow_words(assignment: Assignment, words: list[str]) -> None:
    """Allow these words for the whole class."""
    allowed = (" ".join(word.lower().split()) for word in words)
    assignment.feedback.known_words = sorted({*assignment.feedback.known_words, *filter(None, allowed)})


def sheet_version(essay: Submission) -> str:
    """This changes whenever someone edits the sheet's words."""
    return digest([essay.annotations.strength, essay.annotations.next_steps])[:12]


def edit_sheet(essay: Submission, strength: str | None, next_steps: list[str] | None) -> None:
    """Set a sheet's own words. None goes back to what the sheet would say by itself."""
    annotations = essay.annotations
    annotations.strength = None if strength is None else checked_words(strength)
    steps = list(filter(None, map(checked_words, next_steps or [])))
    annotations.next_steps = None if next_steps is None else steps[:MOST_STEPS]


def kept_for_next_time(assignment: Assignment) -> FeedbackSettings:
    """The dialect, the known words, and the bank with the passages that each comment has learnt from."""

    def passages(comment: int, declined: bool) -> list[str]:
        return [
            essay.shown[slice(*note.span)]
            for essay in assignment.submissions
            for note in (essay.annotations.declined if declined else essay.annotations.notes)
            if note.comment == comment and note.span
        ]

    bank = []
    for place, comment in enumerate(assignment.feedback.comments):
        fits, misfits = (*comment.fits, *passages(place, False)), (*comment.does_not_fit, *passages(place, True))
        if comment.text:
            bank.append(replace(comment, fits=fits[-MOST_EXAMPLES:], does_not_fit=misfits[-MOST_EXAMPLES:]))
    return FeedbackSettings(bank, assignment.feedback.dialect, list(assignment.feedback.known_words))
