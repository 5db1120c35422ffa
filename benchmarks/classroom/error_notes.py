"""How many of the errors that pupils' sheets point out are right, together with any correction.

python -m benchmarks.classroom.error_notes source_based.parquet
"""

import random
from collections import Counter

from benchmarks.classroom.essays import assignment_of, class_flags, classes_in
from benchmarks.classroom.labels import judged
from benchmarks.study import command
from essay_scoring.classroom.feedback.pupil_sheet import ClassFeedback
from essay_scoring.classroom.feedback.writing_errors import WritingError
from essay_scoring.runs.tables import markdown_table

NOTES, CONTEXT = 100, 45


def described(text: str, error: WritingError) -> str:
    start, end = error.span
    passage = f"{text[max(start - CONTEXT, 0) : start]}[[{text[start:end]}]]{text[end : end + CONTEXT]}"
    return f"{error.pattern.title}: {' '.join(passage.split())} => {error.mended or ''}"


def main(argv: list[str]) -> None:
    notes = []
    for _, essays in classes_in(class_flags(__doc__, size=30).parse_args(argv)):
        feedback = ClassFeedback(assignment_of(essays))
        for essay in feedback.assignment.submissions:
            notes += [(essay.shown, error) for habit in feedback.sheet_of(essay).habits for error in habit.examples]
    sample = random.Random(0).sample(notes, NOTES)
    labels = judged("error_notes", [described(*note) for note in sample])
    sampled, right = Counter[str](), Counter[str]()
    for (_, error), is_right in zip(sample, labels, strict=True):
        kinds = ["All", error.pattern.title, *["With a correction"] * bool(error.mended)]
        sampled.update(kinds)
        right.update(kinds * is_right)
    rows = [[kind, str(count), str(right[kind])] for kind, count in sampled.most_common()]
    print(markdown_table([[f"Of {len(notes):,} notes", "Sampled", "Right (model-labelled)"], *rows]))


if __name__ == "__main__":
    command(main)
