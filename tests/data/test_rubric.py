from pathlib import Path

import pytest

from essay_scoring import InputError
from essay_scoring.data.rubric import Rubric, built_in_rubrics, read_rubric, typed_rubric
from essay_scoring.reading.scale import ScoreScale


def rubric_of(text):
    Path("rubric.csv").write_text(text)
    return read_rubric("rubric.csv")


@pytest.mark.parametrize(
    "sheet",
    [
        "Criterion,1,2,3\nIdeas,low,middle,high\n",
        "Criterion,3 - Strong,2 - Fair,1 - Weak\nIdeas,high,middle,low\nTotal,,,\n",
        "Criterion,Level 7 (1),Level 8 (2),Level 9 (3)\nIdeas,low,middle,high\n",
        "Year 9 letters,,,\n,,,\nCriteria,1,2,3\nIdeas,low,middle,high\n",
        "Criterion,A,B,C\nIdeas,high,middle,low\n",
    ],
)
def test_levels_are_read_in_either_order(sheet):
    (criterion,) = rubric_of(sheet).criteria
    assert [(level.mark, level.descriptor) for level in criterion.levels] == [(1, "low"), (2, "middle"), (3, "high")]


def test_bands_share_a_descriptor_and_a_criterion_may_be_out_of_less():
    rubric = rubric_of("Criterion,1-2,3-4,5-6\nIdeas,low,middle,high\nSpelling,poor,good,\n")
    ideas, spelling = rubric.criteria
    assert rubric.scale == ScoreScale(2, 10, 1)
    assert (ideas.level_at(3).descriptor, ideas.level_above(3).descriptor) == ("middle", "high")
    assert spelling.level_above(3) is None
    with pytest.raises(InputError, match="no mark for Spelling, which takes 1 to 4"):
        rubric.parse(["6", "5"])


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("Criterion,1,2,4\nIdeas,a,b,c\n", "even steps"),
        ("Criterion,1,2,3\nIdeas,a,,c\n", "line 2: Ideas needs descriptors"),
        ("Criterion,1,2\nIdeas,a,b\nideas,a,b\n", "a name of its own"),
        ("Criterion,Weight,1,2\nIdeas,2,a,b\n", "'Weight' is not one level"),
        ("Criterion,Red,Blue\nIdeas,a,b\n", "which mark each level is worth"),
    ],
)
def test_a_rubric_that_is_in_doubt_is_refused(sheet, message):
    with pytest.raises(InputError, match=message):
        rubric_of(sheet)


@pytest.mark.parametrize("name", built_in_rubrics())
def test_a_rubric_survives_being_stored_typed_and_pasted(name):
    rubric = read_rubric(name)
    pasted = "\n".join(map("\t".join, rubric.sheet()))
    assert Rubric.from_record(rubric.record()) == typed_rubric(rubric.as_text()) == typed_rubric(pasted) == rubric
