"""A filled class list, read back by the rules of each platform's importer."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from classes import class_of, essay, filled, gradebook_of, kinds_of_check

from essay_scoring.classroom import changes
from essay_scoring.classroom.checks import holding_back
from essay_scoring.classroom.scheme import MarkScheme
from essay_scoring.classroom.sheets import gradebook_bytes
from essay_scoring.errors import InputError
from essay_scoring.reading.scale import ScoreScale

MOODLE_FILES = {"Ann Lee_71_assignsubmission_file/a.txt": essay(4), "Bo Ng_72_assignsubmission_file/a.txt": essay(1)}
ENGLISH = "Identifier,Full name,Status,Grade,{},Last modified (grade),Feedback comments"
CANVAS = """Student,ID,SIS User ID,SIS Login ID,Section,Quiz (301),Essay 1 (555),Current Score
,,,,,Manual Posting,,
    Points Possible,,,,,10.00,20.00,(read only)
"Lee, Ann",41,0041,u41,8A,7.00,,70.00
"Student, Test",49,,x,8A,,,
"""
CANVAS_FILES = {"leeann_41_9_a.txt": essay(9)}


def worksheet(scale, grades=("", ""), header=None, word="Participant "):
    header = header or ENGLISH.format("Scale" if "\n" in scale else "Maximum Grade")
    pupils = zip((71, 72), ("Ann Lee", "Bo Ng"), grades, strict=True)
    rows = [f'{word}{number},{name},Submitted,"{grade}","{scale}",-,- a good start' for number, name, grade in pupils]
    return "\r\n".join([header, *rows]) + "\r\n"


def as_moodle_imports(assignment):
    """By mod/assign/feedback/offline: a scale's item by its exact text, and otherwise a float in range."""
    imported = {}
    for identifier, _, _, grade, scale, *_ in gradebook_of(assignment)[1:]:
        if "\n" in scale:
            value = scale.split("\n").index(grade) + 1 if grade in scale.split("\n") else None
        else:
            number = re.match(r"[\d.]+", grade.replace(",", "."))
            value = None if not grade else float(number[0]) if number else 0
            value = None if value and value > float(scale.replace(",", ".")) else value
        imported[int(re.sub(r"\D", "", identifier))] = value
    return imported


def as_canvas_imports(assignment):
    """By lib/gradebook_importer.rb: a column by the id in its title or else by its title, and the last one wins."""
    header, *rows = gradebook_of(assignment)
    known, imported = {"Quiz": 301, "Essay 1": 555}, {}
    for row in rows[2:]:
        for title, cell in zip(header[5:], row[5:], strict=True):
            numbered = re.fullmatch(r".* \((\d+)\)", title)
            if "Current Score" not in title and row[1] == "41":
                imported[int(numbered[1]) if numbered else known.get(title, title)] = cell
    return imported


LEVELS = "Level 1\nLevel 2\nLevel 3\nLevel 4"
LETTERS = {"D": "25", "C": "50", "B": "70", "A": "90"}


@pytest.mark.parametrize(
    ("marks", "scale", "conversion", "expected"),
    [
        ("0 to 12", "12.00", None, [4, 1]),
        ("out of 20", "100.00", None, [20, 5]),
        (MarkScheme(ScoreScale(1, 15), "{}/20"), "100.00", None, [20, 5]),
        (MarkScheme(ScoreScale(1, 90), "{}%"), "20.00", None, [0.8, 0.2]),
        ("1 to 12", "100.00", "proportion", [33.33, 8.33]),
        ("1 to 12", "100.00", "as_is", [4, 1]),
        ("D C B A", "100.00", LETTERS, [90, 25]),
        ("d c b a", "D\nC\nB\nA", None, [4, 1]),
        (MarkScheme(ScoreScale(1, 4), "Level {}"), LEVELS, None, [4, 1]),
        ("1 to 4", LEVELS, "as_is", [4, 1]),
        ("1 to 4", "Fail\nPass", "proportion", [2, 1]),
    ],
)
def test_moodle_takes_each_mark(marks, scale, conversion, expected):
    assignment = class_of(MOODLE_FILES, worksheet(scale), marks, convert_marks=conversion)
    assert as_moodle_imports(assignment) == dict(zip((71, 72), expected, strict=True))


@pytest.mark.parametrize(
    ("marks", "scale", "conversion", "message"),
    [
        ("1 to 12", "100.00", None, "1 to 12.*0 to 100"),
        ("D C B A", "100.00", None, "D, C, B, A.*0 to 100"),
        ("D C B A", "100.00", "as_is", "no mark that the list takes for D, C, B, A"),
        ("D C B A", "100.00", "proportion", "no mark that the list takes"),
        ("D C B A", "80.00", LETTERS, "takes for A"),
        ("1 to 12", "10.00", "as_is", "takes for 11, 12"),
        ("1 to 4", LEVELS, None, "1 to 4.*Level 1, Level 2"),
        ("1 to 4", LEVELS, "proportional", "does not exist"),
    ],
)
def test_any_other_mismatch_is_asked_about(marks, scale, conversion, message):
    with pytest.raises(InputError, match=f"{message}.*`convert_marks`"):
        class_of(MOODLE_FILES, worksheet(scale), marks, convert_marks=conversion)


def test_a_file_of_conversions_needs_no_header():
    Path("to.csv").write_text("D,25\nC,50\nB,70\nA,90\n")
    assert filled(class_of(MOODLE_FILES, worksheet("100.00"), "D C B A", convert_marks="to.csv"), 3) == ["90", "25"]


@pytest.mark.parametrize("word", ["Teilnehmer/in", "Deltaker "])
def test_a_translated_worksheet(word):
    roster = worksheet("10,00", header="Kennung,Navn,Stand,Note,Höchstnote,Geändert,Kommentar", word=word)
    assignment = class_of(MOODLE_FILES, roster, "out of 8")
    assert filled(assignment, 3) == ["5", "1,25"] and assignment.pupils[0].name == "Ann Lee"


def test_only_the_filled_cells_change():
    roster = worksheet("12.00", ["", "1.00"]).replace('""', "").replace('"', "").replace("Submitted", " =Submitted")
    expected = roster.replace("Submitted,,", "Submitted,4,")
    assert gradebook_bytes(class_of(MOODLE_FILES, roster)).decode() == expected


def test_another_mark_in_the_list_stays_until_she_answers():
    assignment = class_of(MOODLE_FILES, worksheet("12.00", ["0.00", "1.00"]))
    assert filled(assignment, 3) == ["0.00", "1.00"] and kinds_of_check(assignment) == {0: ["other_mark"]}
    for replaces, cell in ((True, "4"), (False, "0.00")):
        changes.settle_list_mark(assignment, assignment.submissions[0], replaces)
        assert filled(assignment, 3)[0] == cell and not kinds_of_check(assignment)
    assignment.class_list.table.rows[0][3] = "7.00"
    assert kinds_of_check(replace(assignment)) == {0: ["other_mark"]}


@pytest.mark.parametrize("column", ["Essay 1 (555)", "Essay 1", "essay 1"])
def test_canvas_gets_no_twin_of_its_column(column):
    assignment = class_of(CANVAS_FILES, CANVAS, "out of 10", grade_column=column)
    assert as_canvas_imports(assignment) == {555: "18"} and not assignment.missing_pupils


def test_canvas_s_other_columns():
    assert as_canvas_imports(class_of(CANVAS_FILES, CANVAS)) == {"Essay mark": "9"}
    for column in ("Current Score", "ID"):
        with pytest.raises(InputError, match="cannot take marks"):
            class_of(CANVAS_FILES, CANVAS, grade_column=column)


def test_blackboard_keeps_its_column_s_id_and_quotes_every_cell():
    header = "Last Name,First Name,Username,Total [Total Pts: up to 50 Score] |7,Essay [Total Pts: 24 Score] |8"
    files = {"Essay_alee_attempt_2026-03-02-10-15-40_a.txt": essay(9)}
    assignment = class_of(files, f"{header}\nLee,Ann,alee,,Needs Grading\n", "out of 12", grade_column="Essay")
    assert assignment.class_list.columns_to_offer == ["Essay [Total Pts: 24 Score] |8"]
    quoted = ",".join(f'"{title}"' for title in header.split(","))
    assert gradebook_bytes(assignment).decode() == f'{quoted}\r\n"Lee","Ann","alee","","18"\r\n'


def test_a_teacher_s_own_list_may_give_its_scale():
    with pytest.raises(InputError, match="0 to 20"):
        class_of({"Ann Lee.txt": essay(9)}, "Name,Mark /20\nAnn Lee,\n")


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("out of 20", "0 to 20"),
        ("/20 in halves", "0 to 20 in steps of 0.5"),
        ("Percent", "0 to 100"),
        ("from 1 to 6 marks", "1 to 6"),
        ("Distinction Merit Pass Fail", "Fail, Pass, Merit, Distinction"),
        ("Excellent, Very good, Good, Poor", "Poor, Good, Very good, Excellent"),
        ("A* A B C", "C, B, A, A*"),
        ("Not yet, Pass, Merit", "Not yet, Pass, Merit"),
    ],
)
def test_a_scale_in_a_teacher_s_words(typed, shown):
    scheme = MarkScheme.from_description(typed)
    again = MarkScheme.from_description(scheme.description)
    assert str(scheme) == shown and (again, again.out_of) == (scheme, scheme.out_of)


@pytest.mark.parametrize("typed", ["low to high", "marks out of twenty", "between 1 and 6", "6 to 1"])
def test_a_sentence_is_no_list_of_grades(typed):
    with pytest.raises(InputError):
        MarkScheme.from_description(typed)


def test_her_own_unfinished_column_is_filled_and_a_school_year_is_not():
    files = {"Ann Lee.txt": essay(9), "Bo Ng.txt": essay(4)}
    begun = class_of(files, "Name,Grade,Mark\nAnn Lee,8,3\nBo Ng,8,\nCy Oz,,\n")
    assert gradebook_of(begun)[1:3] == [["Ann Lee", "8", "3"], ["Bo Ng", "8", "4"]]
    assert kinds_of_check(begun) == {0: ["other_mark"]}


def test_anonymous_marking_and_a_worksheet_of_one_pupil():
    files = {"Teilnehmer_in_71_assignsubmission_file/a.txt": essay(9)}
    roster = 'ID,Status,E-Mail,Matrikel,Marker,Bewertung,Bestwertung\nTeilnehmer/in71,Fertig,,4711,,,"12,00"\n'
    assignment = class_of(files, roster)
    assert filled(assignment, 5) == ["9"] and assignment.pupils[0].name == "Teilnehmer/in71"


@pytest.mark.parametrize("header", [None, "Kennung,Navn,Stand,Note,Höchstnote,Geändert,Kommentar"])
def test_a_row_of_totals_or_a_spoilt_maximum_does_not_hide_the_scale(header):
    with_total = worksheet("100.00", header=header) + "Total,,,,200,,\r\n"
    assert filled(class_of(MOODLE_FILES, with_total, "out of 20"), 3) == ["20", "5", ""]
    with pytest.raises(InputError, match="takes about 100"):
        class_of(MOODLE_FILES, worksheet("about 100"), "out of 20")


def test_canvas_gets_back_only_who_the_pupils_are_and_our_column():
    header, _, points, ann, _ = gradebook_of(class_of(CANVAS_FILES, CANVAS, "out of 20", grade_column="Essay 1"))
    assert header == ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "Essay 1 (555)"]
    assert (points[-1], ann) == ("20.00", ["Lee, Ann", "41", "0041", "u41", "8A", "9"])


def test_moodle_gets_a_sign_as_it_wrote_it_and_what_it_would_skip_is_listed():
    assignment = class_of(MOODLE_FILES, worksheet("--\n-\n+\n++"), "1 to 4", convert_marks="proportion")
    assert as_moodle_imports(assignment) == {71: 4, 72: 1}
    header, ann, bo = worksheet("12.00").splitlines()
    locked = "\n".join([f"{header},Grade can be changed", f"{ann},No", f"{bo},Yes"])
    files = MOODLE_FILES | {"Bo Ng_72_assignsubmission_file/a.txt": essay(0)}
    reasons = [check.sentence for _, check in holding_back(class_of(files, locked, "0 to 12"))]
    assert len(reasons) == 2 and "mark of 4, because this grade is locked" in reasons[0] and "mark of 0" in reasons[1]
    assert not list(holding_back(class_of(MOODLE_FILES, worksheet("12.00"), "0 to 12")))


@pytest.mark.parametrize(
    ("shown", "conversion", "written"), [("Percentage", "proportion", "45"), ("Letter", "as_is", "9")]
)
def test_a_blackboard_column_that_does_not_show_points_is_asked_about(shown, conversion, written):
    roster, files = f"Last Name,First Name,Essay [Total Pts: 20 {shown}] |7\nLee,Ann,\n", {"Ann Lee.txt": essay(9)}
    with pytest.raises(InputError, match=f"shows the column 'Essay' as {shown}.*`convert_marks`"):
        class_of(files, roster, "out of 20", grade_column="Essay")
    assert filled(class_of(files, roster, "out of 20", grade_column="Essay", convert_marks=conversion), 2) == [written]


def test_google_classroom_s_points_are_the_column_s_scale():
    roster = 'Last Name,First Name,Email Address,Essay\nDate,,,"May 4, 2026"\nPoints,,,50\nLee,Ann,a@x.example,\n'
    with pytest.raises(InputError, match="takes 0 to 50"):
        class_of({"Ann Lee.txt": essay(9)}, roster, "0 to 12", grade_column="Essay")
    assignment = class_of(
        {"Ann Lee.txt": essay(9)}, roster, "0 to 12", grade_column="Essay", convert_marks="proportion"
    )
    assert filled(assignment, 3)[-1] == "37.5" and not assignment.missing_pupils


@pytest.mark.parametrize(
    ("typed", "understood"),
    [
        *[("Levels 1-4", "1 to 4"), ("Band 1-6", "1 to 6"), ("Level 1 to Level 5", "1 to 5"), ("1-5 scale", "1 to 5")],
        *[("12 max", "out of 12"), ("max 12", "out of 12"), ("30 marks maximum", "out of 30")],
        *[("A-E", "E, D, C, B, A"), ("grades D to A*", "D, C, B, A, A*"), ("A2-B2", "A2, B1, B2")],
        ("1st 2nd 3rd", "3rd, 2nd, 1st"),
    ],
)
def test_marks_as_teachers_describe_them(typed, understood):
    assert MarkScheme.from_description(typed).description == understood


@pytest.mark.parametrize("typed", ["A-F", "Stage 1-4", "12 tops"])
def test_a_description_that_is_in_doubt_is_asked_about(typed):
    with pytest.raises(InputError, match="as in"):
        MarkScheme.from_description(typed)
