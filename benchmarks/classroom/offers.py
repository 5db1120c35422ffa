"""How often the first three places that are offered for a comment fit it, beside sentences that are picked by chance.

python -m benchmarks.classroom.offers independent.parquet

Each comment is put on one sentence in a class of 40. Its first three offers are then accepted or declined as their
labels say, and it offers three more. The comments are model-written, and their first places are a model's choice. The
method was worked out on two other prompts.
"""

import random
from collections import defaultdict
from functools import partial

from benchmarks.classroom.essays import assignment_of, class_flags, classes_in
from benchmarks.classroom.labels import judged
from benchmarks.study import command
from essay_scoring.classroom.assignment import Assignment
from essay_scoring.classroom.feedback import comments
from essay_scoring.classroom.feedback.offers import Offer, Offers, Vectors, sentences_of, texts_to_encode
from essay_scoring.classroom.records import Note
from essay_scoring.features.places import cache_root
from essay_scoring.features.runtime import set_up
from essay_scoring.features.sentences import SentenceVectors
from essay_scoring.runs.tables import markdown_table

OFFERS, BY_CHANCE = 3, 10
COMMENTS = {  # for each prompt: what kind it is, the essay, the sentence and the comment
    "Grades for extracurricular activities": [
        ("point", 0, 4, "Good: the rule would make pupils work harder."),
        ("point", 3, 2, "You think about health."),
        ("point", 2, 4, "You look ahead to college."),
        ("move", 1, 1, "You say clearly where you stand."),
        ("move", 2, 10, "You suggest a rule of your own."),
        ("move", 1, 11, "You sum up your case."),
    ],
    "Seeking multiple opinions": [
        ("point", 0, 0, "Different points of view are a strong reason."),
        ("point", 2, 11, "Good: others may have been through the same thing."),
        ("point", 3, 3, "You see that some advice is bad."),
        ("move", 0, 4, "An example from your own life helps."),
        ("move", 0, 10, "A quotation brings this to life."),
        ("move", 1, 12, "Your conclusion returns to the question."),
    ],
}
Placed = tuple[Assignment, Offer]


def labels_of(places: list[Placed]) -> list[bool]:
    items = []
    for assignment, offer in places:
        text, (start, end) = assignment.submissions[offer.row].shown, offer.note.span or (0, 0)
        comment, passage = assignment.feedback.comments[offer.note.comment].text, " ".join(text[start:end].split())
        items.append(f"{comment} | at {start / len(text):.0%} | {passage}")
    return judged("offers", items)


def offered(assignment: Assignment, vectors: Vectors) -> list[Placed]:
    offers, bank = Offers(assignment, vectors), range(len(assignment.feedback.comments))
    return [(assignment, offer) for comment in bank for offer in offers.of(comment, float("-inf"))[:OFFERS]]


def by_chance(assignment: Assignment) -> list[Placed]:
    sentences = [(essay.row, span) for essay in assignment.submissions for span in sentences_of(essay.shown)]
    chance, bank = random.Random(0), range(len(assignment.feedback.comments))
    picked = [(comment, *sentence) for comment in bank for sentence in chance.sample(sentences, BY_CHANCE)]
    return [(assignment, Offer(row, Note(comment, span), 0)) for comment, row, span in picked]


def main(argv: list[str]) -> None:
    args = class_flags(__doc__, size=40).parse_args(argv)
    set_up()
    encoder, assignments, kinds = SentenceVectors(args.model_name_or_path), [], {}
    folder = cache_root() / "sentences"
    for prompt, essays in (its for its in classes_in(args) if its[0] in COMMENTS):
        assignments.append(assignment := assignment_of(essays))
        for kind, row, sentence, text in COMMENTS[prompt]:
            essay, kinds[text] = assignment.submissions[row], kind
            note = Note(comments.banked(assignment, text, False), sentences_of(essay.shown)[sentence])
            comments.attach(essay, note)
        for sentences in texts_to_encode(assignment):
            if not encoder.has(folder, sentences):
                encoder.store(folder, sentences)

    vectors = partial(encoder.stored, folder)
    first = [place for assignment in assignments for place in offered(assignment, vectors)]
    for (assignment, offer), fits in zip(first, labels_of(first), strict=True):
        (comments.attach if fits else comments.decline)(assignment.submissions[offer.row], offer.note)
    second = [place for assignment in assignments for place in offered(assignment, vectors)]

    random_places = [place for assignment in assignments for place in by_chance(assignment)]
    labels_of([*second, *random_places])
    rows = [["Places that fit (model-labelled)", "The same point", "The same move"]]
    for name, places in (("By chance", random_places), ("The first three", first), ("The next three", second)):
        labels = defaultdict(list)
        for (assignment, offer), fits in zip(places, labels_of(places), strict=True):
            labels[kinds[assignment.feedback.comments[offer.note.comment].text]].append(fits)
        rows.append([name, *(f"{sum(labels[kind])} of {len(labels[kind])}" for kind in ("point", "move"))])
    print(markdown_table(rows))


if __name__ == "__main__":
    command(main)
