"""An assignment: a question, the marks that it may get, and a class. Every front end builds this same value."""

from dataclasses import dataclass
from functools import cached_property

from essay_scoring.marking.class_list import ClassList
from essay_scoring.marking.records import Pupil, Submission
from essay_scoring.marking.scheme import MarkScheme


@dataclass
class Assignment:
    submissions: list[Submission]
    scheme: MarkScheme
    class_list: ClassList | None = None
    pass_mark: float | None = None
    question: str | None = None

    @cached_property
    def candidates(self) -> list[set[int]]:
        """For each submission, the rows of the class list that could be its author's."""
        if not self.class_list:
            return []
        return [self.class_list.matches(submission.author) for submission in self.submissions]

    @cached_property
    def pupils(self) -> list[Pupil]:
        """Those on the class list, with each submission that can only be theirs. With no list, each has one."""
        if not self.class_list:
            return [Pupil(submission.author.label, [submission]) for submission in self.submissions]
        pupils = {row: Pupil(name, [], row) for row, name in self.class_list.labels.items()}
        for submission, rows in zip(self.submissions, self.candidates, strict=True):
            if len(rows) == 1:
                pupils[min(rows)].submissions.append(submission)
        return list(pupils.values())

    @property
    def missing_pupils(self) -> list[Pupil]:
        return [pupil for pupil in self.pupils if not pupil.submissions]

    def written_mark(self, submission: Submission) -> str:
        """As the teacher would write it, or blank."""
        return self.scheme.format(submission.mark.value) if submission.mark else ""
