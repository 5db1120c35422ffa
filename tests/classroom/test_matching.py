"""Whose each essay is, and which of a pupil's submissions counts."""

import random
from dataclasses import replace

import pytest
from classes import class_of, essay, filled, gradebook_of, kinds_of_check

from essay_scoring.classroom import changes
from essay_scoring.classroom.class_list import ClassList
from essay_scoring.classroom.tally import tally_of
from essay_scoring.errors import InputError

LIST = """Student ID,Name,Email,Mark
1,"Lee, Ann",ann@example.org,
2,Łukasz Nowak,lukasz@example.org,
0031,Bo Ng,bo@example.org,
0032,Bo Ng,bo2@example.org,
5,Lin An,lin@example.org,
6,सीता देवी,sita@example.org,
7,Max,max@example.org,
"""


def placed(assignment):
    """The row of the list that has the one essay, or else the rows that are offered."""
    pupil = assignment.pupil_of[0]
    return pupil.offers if pupil.class_list_row is None else pupil.class_list_row


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("ann lee.txt", 0),
        ("Lee_Ann essay FINAL (2).txt", 0),
        ("Ann Lee/draft2.txt", 0),
        ("Gardens - Ann Lee.txt", 0),
        ("ANN@example.org.txt", 0),
        ("0032.txt", 3),
        ("Max.txt", 6),
        ("leeann_44_55_a.txt", 0),
        ("Lukasz Nowak.txt", (1,)),
        ("Anne Lee.txt", (0,)),
        ("Bo Ng.txt", (2, 3)),
        ("Li Nan.txt", (4,)),
        ("सुता देवी.txt", (5,)),
        ("2.txt", (1,)),
        ("Max Page.txt", (6,)),
        ("0031/Ann Lee.txt", (0, 2)),
        ("Ann Lee Smith.txt", (0,)),
        ("Zed Quux_1_assignsubmission_file/Ann Lee.txt", ()),
    ],
)
def test_a_file_s_name(file, expected):
    assert placed(class_of({file: essay(9)}, LIST)) == expected


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("Email address", "BO2@example.org", 3),
        ("Student number,Name", "0031,Bo Ng", 2),
        ("Student ID,Name", "2,Lukasz Nowak", 1),
        ("Student ID,Name", "31,Bo Ng", 2),
        ("ID,Student ID", "1,2", 1),
        ("ID", "1", (0,)),
        ("Candidate number", "0031", (2,)),
        ("Student ID,Name", "2,Ann Lee", (0, 1)),
        ("Student ID,Name", "99,Ann Lee", (0,)),
        ("Student ID,Name", "1,Amy Lee", (0,)),
        ("Parent email", "ann@example.org", ()),
    ],
)
def test_a_sheet_s_row(header, cells, expected):
    assert placed(class_of(f"{header},essay\n{cells},{essay(9)}\n", LIST)) == expected


def test_a_form_s_response_numbers_are_not_the_list_s_ids():
    names = ["Ann Lee", "Bo Ng", "Cy Oz", "Di Po"]
    roster = "ID,Name,Mark\n" + "".join(f"{number},{name},\n" for number, name in enumerate(names, 1))
    rows = [f"{number},{name},{essay(number)}\n" for number, name in enumerate(reversed(names), 1)]
    assert filled(class_of("ID,Name,essay\n" + "".join(rows), roster)) == ["4", "3", "2", "1"]


def test_two_people_with_one_name_are_not_both_the_one_on_the_list():
    files = {"Ann Lee_7_assignsubmission_file/a.txt": essay(9), "Ann Lee_8_assignsubmission_file/a.txt": "Sorry, late."}
    assert filled(class_of(files, "Name,Mark\nAnn Lee,\n")) == [""]


def test_the_list_settles_a_zip_s_code_page():
    name = "Ярослав Мудрый"
    assert placed(class_of({f"{name.encode('cp866').decode('cp437')}.txt": essay(9)}, f"Name,Mark\n{name},\n")) == 0


def test_max_is_a_pupil_unless_his_row_sums_up_the_others():
    def pupils(last):
        return len(class_of({"a.txt": "a"}, f"Name,Test,Mark\nAnn Lee,7,\nBo Ng,9,\n{last}\n").class_list.people)

    assert [pupils(row) for row in ("Max,,", "Max,8,", "Max,9,", "Average,8,")] == [3, 3, 2, 2]


@pytest.mark.parametrize(
    ("other", "mark"),
    [
        ({"b.txt": ""}, "9"),
        ({"onlinetext.html": ""}, "9"),
        ({"b.txt": "Sorry that it is late, Miss. The printer broke, so I have attached it here instead."}, "9"),
        ({"b.txt": "Voilà mon devoir."}, "9"),
        ({"b.txt": essay(9)}, "9"),
        ({"b.txt": essay(4)}, ""),
        ({"b.txt": "Plan: first gardens, then bees, then the cost of it all, then what others say against it."}, ""),
        ({"b.jpg": "x"}, ""),
    ],
)
def test_what_lies_beside_an_essay(other, mark):
    files = {f"Ann Lee/{name}": text for name, text in ({"a.txt": essay(9)} | other).items()}
    assignment = class_of(files, "Name,Mark\nAnn Lee,\n")
    assert filled(assignment) == [mark] and ("doubled" in kinds_of_check(assignment).get(0, [])) == (not mark)


def test_a_note_beside_a_scan_is_not_the_essay():
    assignment = class_of({"Ann Lee/a.jpg": "x", "Ann Lee/b.txt": "2 pages attached."}, "Name,Mark\nAnn Lee,\n")
    assert filled(assignment) == [""] and kinds_of_check(assignment) == {0: ["unread"]}


def test_with_no_list_each_pupil_has_one_row():
    files = {"Ann Lee.txt": essay(9), "Ann Lee (1).txt": "Sorry it is late.", "8B/Ann Lee.txt": essay(4)}
    files |= {f"essay{number}.txt": essay(number) for number in (1, 2)}
    expected = [["8B/Ann Lee", "4"], ["Ann Lee", "9"], ["essay1", "1"], ["essay2", "2"]]
    assert [row[:2] for row in gradebook_of(class_of(files))[1:]] == expected
    namesakes = class_of(f"name,essay\nAnn Lee,{essay(3)}\nAnn Lee,{essay(4)}\n")
    assert filled(namesakes, 1) == ["3", "4"] and kinds_of_check(namesakes) == {0: ["namesake"], 1: ["namesake"]}


def test_answers_settle_each_question():
    files = {"Anne Lee.txt": essay(1), "Bo Ng.txt": essay(2), "Lin An (1).txt": essay(3), "Lin An.txt": essay(4)}
    files |= {"Max/1.txt": essay(5), "Max/2.txt": essay(6), "stray.txt": essay(7)}
    given = {"Anne Lee.txt": "Ann Lee", "essays.zip, file Bo Ng.txt": "0032", "Lin An.txt": "Counts"}
    given |= {"Max/1.txt": "join", "Max/2.txt": "join", "stray.txt": "remove"}
    assignment = class_of(files, LIST, answers=[{"where": where, "answer": text} for where, text in given.items()])
    assert filled(assignment) == ["1", "", "", "2", "4", "", "5"] and not kinds_of_check(assignment)
    assert assignment.pupils[6].essay.text == f"{essay(5)}\n\n{essay(6)}"
    for answer, message in (("Bo Ng", r"row 1: 'Bo Ng' could be Bo Ng \(0031\), Bo Ng \(0032\)"), ("yes", "nobody")):
        with pytest.raises(InputError, match=message):
            class_of(files, LIST, answers=[{"where": "Bo Ng.txt", "answer": answer}])


def test_an_assigned_essay_takes_its_note_along_and_survives_a_new_list():
    files = {"Anne Lee.txt": essay(9), "Anne Lee (1).txt": "Sorry it is late."}
    assignment = class_of(files, LIST)
    changes.assign(assignment, assignment.essays[0], 0)
    assignment = replace(assignment)
    assert filled(assignment)[0] == "9" and not assignment.unmatched_pupils
    table = assignment.class_list.table
    changes.set_class_list(assignment, ClassList(replace(table, rows=table.rows[::-1])))
    assert filled(replace(assignment)) == [""] * 6 + ["9"]


GIVEN = [
    "Ann",
    "Anna",
    "Amy",
    "Jon",
    "Jan",
    "Li",
    "Lin",
    "Łukasz",
    "Lukasz",
    "Zoë",
    "Zoe",
    "Max",
    "Thomas",
    "राम",
    "रीमा",
]
FAMILY = ["Lee", "Li", "An", "Nan", "Thomas", "O'Neil", "Smith-Jones", "शर्मा"]


def messy_class(chance):
    """Twins, namesakes, clashing ids, several files, absentees and strangers. A mark is its author's number."""
    people = [(chance.choice(GIVEN), chance.choice(FAMILY)) for _ in range(chance.randint(4, 14))]
    people += [people[0], (chance.choice(GIVEN), people[1][1])]
    names = [" ".join(person) for person in people]
    numbers = [str(number) for number in chance.sample(range(1, len(people) + 3), len(people))]
    listed = list(range(len(people) - chance.randint(0, 2)))  # the rest are strangers, whom an id gives away
    way = chance.choice(["moodle", "canvas", "blackboard", "names", "form"])
    header, row = {
        "moodle": ("Identifier,Full name", "Participant {number},{name}"),
        "canvas": ("Student,ID,SIS Login ID", '"{family}, {given}",{number},u{number}'),
        "blackboard": ("Last Name,First Name,Username", "{family},{given},u{number}"),
        "names": ("ID,Name", "{number},{name}"),
        "form": ("Student ID,Name,Email", "{number},{name},u{number}@example.org"),
    }[way]

    def fields(person):
        return {
            "given": people[person][0],
            "family": people[person][1],
            "name": names[person],
            "number": numbers[person],
        }

    roster = f"{header},Grade\n" + "".join(f"{row.format(**fields(person))},\n" for person in listed)
    files, rows = {}, []
    for person in chance.sample(range(len(people)), len(people) - 2):
        if way == "names" and person not in listed and names[person] in {names[other] for other in listed}:
            continue  # nothing at all could tell this stranger from the pupil
        extras = chance.sample(["", "Sorry it is late.", essay(person, "draft")], chance.choice([0, 0, 1, 2]))
        for count, text in enumerate([essay(person), *extras]):
            own = fields(person) | {"count": count, "folder": chance.choice(numbers), "other": chance.choice(names)}
            own["canvas"] = "".join(filter(str.isalpha, f"{own['family']}{own['given']}".lower()))
            pattern = {
                "moodle": "{name}_{number}_assignsubmission_file/{other} - {count}.txt",
                "canvas": "{canvas}_{number}_9{count}_{other}.txt",
                "blackboard": "Essay_u{number}_attempt_2026-03-02-10-15-4{count}_{other}.txt",
            }.get(way, "{folder}/{name} essay ({count}).txt")
            files[pattern.format(**own)] = text
            mistyped = chance.random() < 0.2 and person in listed and names.count(names[person]) == 1
            number = chance.choice(numbers) if mistyped else numbers[person]
            rows.append(f"{len(rows) + 1},{number},{own['name']},{text}")
    return ("ID,Student ID,Name,essay\n" + "\n".join(rows) if way == "form" else files), roster, listed


def test_no_mark_goes_to_the_wrong_pupil_and_nobody_is_lost():
    placed_marks = asked = 0
    for seed in range(300):
        essays, roster, listed = messy_class(random.Random(seed))
        assignment = class_of(essays, roster, "0 to 20")
        marks, checks, tally = filled(assignment), kinds_of_check(assignment), tally_of(assignment)
        assert all(mark in ("", str(person)) for person, mark in zip(listed, marks, strict=True)), seed
        for pupil, mark in zip(assignment.pupils, marks, strict=False):
            has_no_mark = all(not candidate.mark for candidate in pupil.candidates)
            assert mark or has_no_mark or all(candidate.row in checks for candidate in pupil.candidates), seed
        assert all(one.row in checks for pupil in assignment.unmatched_pupils for one in pupil.candidates), seed
        rows = [item.row for item in tally.read + tally.empty + tally.unreadable + tally.left_out]
        assert sorted(rows) == list(range(len(assignment.submissions))), seed
        assert len(tally.missing) == sum(not pupil.candidates for pupil in assignment.pupils[: len(listed)]), seed
        placed_marks, asked = placed_marks + sum(map(bool, marks)), asked + len(assignment.unmatched_pupils)
    assert placed_marks > 2 * asked > 0  # asking about everyone would pass the rest
