from dataclasses import replace

import numpy as np
import pytest
from classes import class_of
from sklearn.feature_extraction.text import HashingVectorizer

from essay_scoring import InputError
from essay_scoring.classroom import changes
from essay_scoring.classroom.feedback import comments
from essay_scoring.classroom.feedback.class_summary import summary_of
from essay_scoring.classroom.feedback.offers import Offers
from essay_scoring.classroom.feedback.pages import class_page, page_for_each
from essay_scoring.classroom.feedback.pupil_sheet import ClassFeedback
from essay_scoring.classroom.records import Mark, Note
from essay_scoring.classroom.scheme import MarkScheme
from essay_scoring.data.rubric_sheet import typed_rubric

RUBRIC = typed_rubric("Ideas | No opinion | An opinion | Reasons\nOrder | Jumbled | Clear | Flowing")
CLEAN = "We would like to visit the museum because it is near the school. The whole class could walk there together."


def class_with(*texts, marks="0 to 12"):
    return class_of({f"Pupil {chr(65 + row)}.txt": text for row, text in enumerate(texts)}, marks=marks)


def errors_of(assignment, row=0):
    essay = assignment.submissions[row]
    found = ClassFeedback(assignment).errors_of(essay)
    return [(error.pattern.title, error.words_in(essay.shown), error.mended) for error in found]


def comment_on(assignment, row, passage, text, is_praise=False):
    essay = assignment.submissions[row]
    comments.attach(essay, Note(comments.banked(assignment, text, is_praise), comments.find_passage(essay, passage)))


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("I want to vist the park.", ("Spelling", "vist", "visit")),
        ("It was a qwertish day.", ("Spelling", "qwertish", None)),
        ("We dont know.", ("Apostrophes", "dont", "don't")),
        ("Then i left.", ("The word I", "i", "I")),
        ("We saw a elephant.", ("A or an", "a", "an")),
        ("We went to the the park.", ("Doubled words", "the the", "the")),
        ("We left , and ran.", ("Spaces around punctuation", "left , and", "left, and")),
    ],
)
def test_an_error_has_its_place_and_only_a_sure_correction(sentence, expected):
    assert errors_of(class_with(f"\U0001f600 {CLEAN} {sentence}", CLEAN)) == [expected]


def test_a_run_on_sentence():
    run_on = "We went home and " + "we ate some food and then we played a game and " * 6 + "then we slept."
    assert errors_of(class_with(f"{CLEAN} {run_on}")) == [("Run-on sentences", run_on, None)]


@pytest.mark.parametrize(
    "text",
    [
        f"{CLEAN} My friend Oluwaseun likes the colour and the flavor, e.g. of tea.",
        "Nous voudrions visiter le château parce que ce n'est pas loin. Toute la classe pourrait y aller.",
        "Los estudiantes deben tener la oportunidad de aprender desde casa porque es mas comodo para las familias.",
    ],
)
def test_names_either_dialect_and_other_languages_have_no_errors(text):
    assert errors_of(class_with(text)) == []


def test_she_sets_the_dialect_and_dismisses_findings():
    assignment = class_with(*(f"{CLEAN} The color of the {thing} zorbex is red." for thing in ("big", "small")))
    assignment.feedback.dialect = "british"
    assert [words for _, words, _ in errors_of(assignment)] == ["color", "zorbex"]
    comments.allow_words(assignment, ["Zorbex"])
    comments.dismiss(assignment.submissions[0], comments.find_passage(assignment.submissions[0], "color"))
    assert errors_of(assignment) == [] and errors_of(assignment, 1) == [("Spelling", "color", "colour")]


@pytest.fixture
def marked():
    texts = f"{CLEAN} We dont know.", f"{CLEAN} They dont mind rain & snow.", "Cats are good pets for a small home."
    assignment = class_with(*texts, marks=MarkScheme.of_rubric(RUBRIC))
    for essay, criteria in zip(assignment.submissions, [(3, 1), (2, 1), (1, 2)], strict=True):
        essay.history = [Mark(sum(criteria), criteria=criteria)]
    return replace(assignment, title="<i>Trips")


def test_a_sheet_is_from_the_rubric_her_comments_and_the_errors(marked):
    def sheet():
        return ClassFeedback(marked).sheet_of(marked.submissions[0])

    assert (sheet().mark, sheet().strength) == ("4 out of 6", "Ideas: Reasons")
    aim, fix = sheet().next_steps
    assert aim == "For Order, aim for this: Clear" and "We dont know\u201d should be" in fix and "We don't know" in fix

    comment_on(marked, 0, "walk  there\ntogether", "Say how far it is.")
    comment_on(marked, 0, "", "A clear opinion.", is_praise=True)
    assert (sheet().strength, sheet().next_steps) == ("A clear opinion.", ["Say how far it is. (See note 1.)", aim])
    assert [piece.text for piece in sheet().pieces if piece.numbers] == ["walk there together"]
    assert "".join(piece.text for piece in sheet().pieces) == marked.submissions[0].text

    comments.edit_sheet(marked.submissions[0], "Mine.", ["One.", "", "Two.", "Three."])
    assert sheet().in_short == "Strength: Mine. Next step: One. Next step: Two."
    with pytest.raises(InputError, match="does not have the words"):
        comment_on(marked, 0, "zebra", "No.")


def test_a_pupil_s_page_has_no_other_pupil_and_a_late_essay_changes_none(marked):
    pages = page_for_each(ClassFeedback(marked))
    second = list(pages.values())[1].decode()
    assert "&lt;i&gt;Trips" in second and "rain &amp; snow" in second
    assert "Pupil A" not in second and "Cats" not in second
    changes.add_late_essay(marked, "Pupil Late", "We dont vist.")
    assert page_for_each(ClassFeedback(replace(marked))) == pages


def test_what_to_teach_again(marked):
    for row in (0, 1):
        comment_on(marked, row, "near the school", "Say how far it is.")
    summary = summary_of(ClassFeedback(marked))
    assert [(one.criterion.title, one.mean) for one in summary.criteria] == [("Order", 4 / 3), ("Ideas", 2)]
    assert summary.criteria[0].model_essay.row == 2
    assert [(one.pattern.title, one.pupils) for one in summary.patterns] == [("Apostrophes", 2)]
    assert [(one.comment.text, one.pupils) for one in summary.comments] == [("Say how far it is.", 2)]


def test_a_redraft_is_shown_with_what_changed(marked):
    redraft = changes.add_redraft(marked, marked.submissions[0], f"{CLEAN} We do not know.")
    feedback = ClassFeedback(replace(marked))
    assert feedback.since_first_draft(redraft) == (
        "2 words are new since the last draft, and 1 has gone. That draft's mark was 4. "
        "Apostrophes: 1 found then, and 0 now."
    )
    assert '<span class="added">do not</span>' in class_page(feedback)


def word_vectors(sentences):
    return HashingVectorizer(n_features=512, dtype=np.float32).transform(sentences).toarray()


def test_a_comment_is_offered_where_it_is_alike_and_learns_from_answers():
    assignment = class_with(
        "Bullies post cruel messages online daily. Trees need water every summer.",
        "Football keeps children very fit. Bullies send cruel messages online too.",
        "Teachers post homework online daily. Libraries lend many good books.",
        "Teachers post timetables online daily. Music makes people feel calm.",
        "Cooking dinner takes a long time. Rivers run toward the sea.",
    )
    comment_on(assignment, 0, "Bullies post cruel messages online daily.", "Give a case.")

    def offered():
        return {offer.row: offer for offer in Offers(assignment, word_vectors).of(0, least_fit=-9)}

    before = offered()
    assert 0 not in before and list(before)[-1] == 4
    assert assignment.submissions[1].shown[slice(*before[1].note.span)] == "Bullies send cruel messages online too."
    assert not any(essay.annotations.notes for essay in assignment.submissions[1:])

    comments.decline(assignment.submissions[2], before[2].note)
    after = offered()
    assert after[2].note != before[2].note
    assert after[3].fit < before[3].fit and after[3].fit - after[1].fit < before[3].fit - before[1].fit

    (kept,) = comments.kept_for_next_time(assignment).comments
    assert kept.fits == ("Bullies post cruel messages online daily.",)
    assert kept.does_not_fit == ("Teachers post homework online daily.",)


def test_a_weak_essay_gets_only_praise_that_is_true():
    text = "we try are best to get good grads but its not that easy for most of the kids in are class to do. " * 3
    assignment = class_with(
        text, marks=MarkScheme.of_rubric(typed_rubric("Ideas | a | b | c | d\nOrder | a | b | c | d"))
    )
    for criteria, strength in (((2, 1), "Your strongest criterion is Ideas."), ((1, 1), None)):
        assignment.submissions[0].history = [Mark(sum(criteria), criteria=criteria)]
        assert ClassFeedback(replace(assignment)).sheet_of(assignment.submissions[0]).strength == strength
