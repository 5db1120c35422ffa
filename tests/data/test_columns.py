from pathlib import Path

import pytest
from helpers import sample_rows

from essay_scoring import load_essays
from essay_scoring.data.columns import find_column, listed_columns, require_column
from essay_scoring.data.formats import read_table
from essay_scoring.data.tables import Table
from essay_scoring.errors import InputError

PROSE = "word " * 30 + "{}"


def table_of(**columns):
    """Three rows. In a cell, {} stands for the row's number."""
    rows = [[str(cell).format(row) for cell in columns.values()] for row in range(3)]
    return Table("marks.csv", "line", [name.replace("_", " ") for name in columns], rows, [2, 3, 4])


@pytest.mark.parametrize(
    ("role", "columns", "expected"),
    [
        ("text", {"Essay": "{}", "Body": PROSE}, "Body"),
        ("text", {"Comments": PROSE, "ESSAY": PROSE}, "ESSAY"),
        ("text", {"Question": PROSE, "Writing": PROSE}, "Writing"),
        ("text", {"name": "Ann", "essay": "NA{}"}, "essay"),
        ("text", {"essay": "The same in every row.", "Body": PROSE}, "Body"),
        ("score", {"grade": 8, "Cohesion": 3, "Overall": 3, "Grammar": 2}, "Overall"),
        ("score", {"Grammar_score": 3, "Total_words": 300, "Final_mark": 3}, "Final mark"),
        ("score", {"Student_ID": "{}", "Band": 3}, "Band"),
        ("score", {"essay": PROSE, "age": 13}, None),
        ("id", {"text_id_kaggle": "a{}", "School_ID": "1"}, "text id kaggle"),
        ("prompt", {"task": "Independent", "prompt": "Phones"}, "prompt"),
        ("prompt", {"Topic": "Phones"}, "Topic"),
    ],
)
def test_plain_columns(role, columns, expected):
    table = table_of(**columns)
    found = find_column(table, role, None)
    assert (None if found is None else table.columns[found]) == expected


@pytest.mark.parametrize(
    ("role", "columns"),
    [
        ("text", {"Draft": PROSE, "Revision": PROSE}),
        ("score", {"Grade": 8, "Marker": 3}),
        ("score", {"Grammar_score": 3, "Content_score": 3}),
        ("id", {"Student_ID": "{}", "Script_ID": "{}"}),
    ],
)
def test_ambiguous_columns_are_listed_with_the_flag(role, columns):
    table = table_of(**columns)
    with pytest.raises(InputError, match=f"'{table.columns[0]}', '{table.columns[1]}'. Choose with `{role}_column`"):
        find_column(table, role, None)
    assert find_column(table, role, table.columns[1].upper()) == 1


def test_a_title_above_unusual_names_is_skipped_and_an_essay_is_never_a_header():
    Path("titled.csv").write_text(f"Year 8,\nPupil,Writing\nAnn,{PROSE}\n")
    assert read_table("titled.csv").columns == ["Pupil", "Writing"]
    Path("bare.csv").write_text(f"1,{PROSE}\n2,{PROSE}\n")
    with pytest.raises(InputError, match="no header row"):
        require_column(read_table("bare.csv"), "text", None)


def test_lists_of_columns():
    table = table_of(gender="f", SES="low")
    assert (
        listed_columns(table, "group_columns", ["ses,gender"]) == listed_columns(table, "", ["SES", "gender"]) == [1, 0]
    )
    with pytest.raises(InputError, match=r"no column 'race' \(`group_columns`\)"):
        listed_columns(table, "group_columns", ["race"])


@pytest.mark.parametrize(("title", "blank"), [("Points - {}", ""), ("{} [Score]", "-- / 10"), ("Points - {}", "EX")])
def test_a_half_marked_quiz_teaches_the_essay_s_own_points(title, blank):
    points = ["3", "7", blank, "5"]
    rows = [
        {
            "Total points": 2 + place,
            "Year?": "1066",
            title.format("Year?"): 2,
            "Why?": row["essay"],
            title.format("Why?"): mark,
        }
        for place, (row, mark) in enumerate(zip(sample_rows(), points, strict=False))
    ]
    assert load_essays(rows)["score"][:] == [3, 7, 5]


def test_beside_a_constant_total_the_error_names_the_bands():
    rows = [{"essay": row["essay"], "Attainment": "ABC"[i % 3], "Total": 20} for i, row in enumerate(sample_rows()[:9])]
    with pytest.raises(InputError, match=r"'Total' is the same in every row. The marks may be in 'Attainment'"):
        load_essays(rows)
