"""Reading and writing what one assignment holds, inside somebody else's transaction."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, cast

from sqlalchemy import Connection, Row, delete, insert, select, update

from essay_scoring.classroom.assignment import Assignment, TrainingMarks
from essay_scoring.classroom.changes import restore_abandoned
from essay_scoring.classroom.erasure import erased_submission
from essay_scoring.classroom.records import Pupil, Submission
from essay_scoring.classroom.set_aside import set_aside
from essay_scoring.classroom.upload import Upload
from essay_scoring.data.tables import Table
from essay_scoring.web.store import standings
from essay_scoring.web.store.enrolment import enrol, forget_unenrolled
from essay_scoring.web.store.rows import Change, Stored, read_submissions, write_submissions
from essay_scoring.web.store.staff import Gone
from essay_scoring.web.store.tables import assignments, changes, documents, progress, submissions
from essay_scoring.web.store.tables import standings as standings_table
from essay_scoring.web.store.values import Download, Settings, Snapshot, as_json, checked

DOCUMENTS = {"upload": Upload, "roster": Table, "final_marks": TrainingMarks, "download": Download}
FINAL = TrainingMarks({}, [])  # an excerpt knows only that the marks are final


def _work_of(assignment: Assignment) -> tuple:
    """Return all that the scores depend on."""
    rows = [essay.row for essay in assignment.essays]
    return assignment.training_marks, rows, assignment.scheme.shape, assignment.question


def _ranking_of(assignment: Assignment) -> list[tuple]:
    return [(essay.row, essay.score and essay.score.continuous) for essay in assignment.essays]


def _present(assignment: Assignment) -> Iterator[Submission]:
    return (essay for essay in assignment.submissions if essay.decisions.removal != "erased")


class Contents:
    def __init__(self, db: Connection, assignment_id: int) -> None:
        self.db, self.id = db, assignment_id

    def head(self) -> Row:
        """Return the assignment's own row, with its progress."""
        found = self.db.execute(select(assignments.join(progress)).where(assignments.c.id == self.id)).first()
        if not found:
            raise Gone("This assignment has been deleted.")
        return found

    def set(self, **values: Any) -> None:
        self.db.execute(update(assignments).where(assignments.c.id == self.id).values(**values))

    def set_progress(self, **values: Any) -> None:
        self.db.execute(update(progress).where(progress.c.assignment_id == self.id).values(**values))

    def document(self, name: str) -> Any:
        content = self.db.scalar(
            select(documents.c.content).where(documents.c.assignment_id == self.id, documents.c.name == name)
        )
        return content and checked(DOCUMENTS[name], json.loads(content))

    def set_document(self, name: str, value: Any) -> None:
        self.db.execute(delete(documents).where(documents.c.assignment_id == self.id, documents.c.name == name))
        if value is not None:
            self.db.execute(insert(documents).values(assignment_id=self.id, name=name, content=as_json(value)))

    def _read(self, head: Row, rows: Collection[int] | None = None) -> dict[int, Submission]:
        return read_submissions(self.db, self.id, bool(head.learnt and head.learnt.scorer_is_unfit), rows)

    def _all(self, head: Row) -> list[Submission]:
        by_row = self._read(head)
        return [by_row.get(row) or erased_submission(row) for row in range(head.size)]

    def whole(self) -> Assignment:
        head = self.head()
        return head.settings.assignment(self._all(head), self.document("roster"), self.document("final_marks"))

    def excerpt(self, rows: Collection[int]) -> Assignment:
        """Return the assignment with only these rows, all else of the same pupils', and no class list."""
        head, own = self.head(), submissions.c.assignment_id == self.id
        rows = [row for row in rows if 0 <= row < head.size]
        their_pupils = select(submissions.c.pupil_id).where(own, submissions.c.row.in_(rows))
        by_row = {}
        if rows:
            ids = list(filter(None, self.db.scalars(their_pupils)))
            of_pupils = select(submissions.c.row, submissions.c.assignment_id).where(submissions.c.pupil_id.in_(ids))
            by_row = self._read(head, {*rows, *(row for row, its in self.db.execute(of_pupils) if its == self.id)})
        assignment = head.settings.assignment(
            cast(list[Submission], standings.Excerpt(by_row, head.size)), None, FINAL if head.is_final else None
        )
        named = select(standings_table.c.row, standings_table.c.pupil_name).where(
            standings_table.c.assignment_id == self.id
        )
        pupils: dict[int | None, Pupil] = {}
        for row, name in (
            self.db.execute(named.where(standings_table.c.row.in_(by_row)).order_by("row")) if by_row else ()
        ):
            pupils.setdefault(by_row[row].person, Pupil(name)).submissions.append(by_row[row])
        assignment.pupils = [replace(pupil, set_aside=set_aside(pupil.submissions)) for pupil in pupils.values()]
        return assignment

    def _write_settings(self, assignment: Assignment, before: str) -> bool:
        settings = Settings.of(assignment)
        if has_changed := as_json(settings) != before:
            self.set(settings=settings)
        return has_changed

    def _write_essays(
        self, change: Change, assignment: Assignment, before: dict[int, Stored], ranks_again: bool
    ) -> None:
        enrol(self.db, self.id, self.head().class_id, assignment)
        write_submissions(change, _present(assignment), before, assignment.scheme)
        forget_unenrolled(self.db)
        standings.write_all(self.db, self.id, assignment, ranks_again)
        pupils = sum(bool(pupil.candidates) or pupil.class_list_row is not None for pupil in assignment.pupils)
        self.set_progress(size=len(assignment.submissions), pupils=pupils, **standings.counts_of(assignment.essays))

    @contextmanager
    def editing(self, change: Change) -> Iterator[Assignment]:
        assignment = self.whole()
        before, settings = {x.row: Stored.of(x) for x in _present(assignment)}, as_json(Settings.of(assignment))
        work, ranking, shape = _work_of(assignment), _ranking_of(assignment), assignment.scheme.shape
        class_list, final_marks = assignment.class_list, assignment.final_training_marks
        yield assignment
        restore_abandoned(assignment)
        assignment = replace(assignment)
        # An earlier decision may name a row of the old list, or be a mark on the old scale.
        change.is_lasting |= assignment.class_list is not class_list or assignment.scheme.shape != shape
        self._write_essays(change, assignment, before, ranks_again=_ranking_of(assignment) != ranking)
        if assignment.class_list is not class_list:
            self.set_document("roster", assignment.class_list.table if assignment.class_list else None)
        if is_finalised := assignment.final_training_marks != final_marks:
            self.set_document("final_marks", assignment.final_training_marks)
            self.set(is_final=assignment.final_training_marks is not None)
        if self._write_settings(assignment, settings) or is_finalised or change.is_lasting:
            change.record()
        if _work_of(assignment) != work:
            self.set_progress(revision=progress.c.revision + 1)

    @contextmanager
    def editing_essay(self, change: Change, row: int) -> Iterator[Assignment]:
        """This is for an essay's marks, notes and sheet, on which it does not depend whose the other essays are."""
        assignment = self.excerpt([row])
        before, settings = {x.row: Stored.of(x) for x in assignment.submissions}, as_json(Settings.of(assignment))
        counts, essays = standings.counts_of(assignment.essays), assignment.essays
        yield assignment
        replace(assignment)  # which settles the marks again
        changed = write_submissions(change, assignment.submissions, before, assignment.scheme)
        standings.write_some(self.db, self.id, changed)
        self._write_settings(assignment, settings)
        if any(len(x.history) > before[x.row].marks for x in changed):
            rises = {
                name: progress.c[name] + count - counts[name] for name, count in standings.counts_of(essays).items()
            }
            self.set_progress(revision=progress.c.revision + int(not assignment.final_training_marks), **rises)
            if any(set_aside(pupil.submissions) != pupil.set_aside for pupil in assignment.pupils):
                whole = self.whole()  # a note that is given a mark is no longer set aside
                self._write_essays(change, whole, {x.row: Stored.of(x) for x in _present(whole)}, ranks_again=True)

    def snapshot(self) -> Snapshot:
        head = self.head()
        return Snapshot(
            head.settings,
            started=head.started,
            submissions=self._all(head),
            choices=head.choices,
            scorer=head.scorer,
            reading=head.reading,
            learnt=head.learnt,
            is_behind=head.learnt_revision != head.revision,
            stopped=head.stopped,
            **{name: self.document(name) for name in DOCUMENTS},
        )

    def fill(self, snapshot: Snapshot, change: Change) -> None:
        """Put this in place of all that the assignment holds. Its marks keep their history, and nothing else does."""
        for table in (changes, submissions, standings_table):
            self.db.execute(delete(table).where(table.c.assignment_id == self.id))
        self.set(settings=snapshot.settings, choices=snapshot.choices, is_final=snapshot.final_marks is not None)
        for name in DOCUMENTS:
            self.set_document(name, getattr(snapshot, name))
        revision = self.head().revision + 1
        self.set_progress(
            revision=revision,
            learnt_revision=None if snapshot.learnt is None else revision - snapshot.is_behind,
            is_confirmed=snapshot.choices is not None,
            **{name: getattr(snapshot, name) for name in ("stopped", "reading", "learnt")},
        )
        change.is_lasting = True
        change.record()
        self._write_essays(change, snapshot.assignment, {}, ranks_again=True)
