"""The page's routes, with no browser."""

import html
import io
import mimetypes
import re
from pathlib import Path

import openpyxl
import pytest
from documents import zipped
from fastapi.testclient import TestClient
from helpers import downloaded_rows, page_client, sample_rows, wait_until_idle

from essay_scoring import InputError, Recipe
from essay_scoring.cli.arguments import parse_command
from essay_scoring.web.messages import for_teacher
from essay_scoring.web.server import create_app

ESSAYS = [row["essay"] for row in sample_rows()]
MARKS = [row["domain1_score"] for row in sample_rows()]


@pytest.fixture
def client(small_encoder):
    Path("school #1").mkdir()
    return page_client("school #1", Recipe.frozen(encoder=small_encoder))


def upload(client, files, marks="2 to 12", **fields):
    return client.post("/assignments", data={"marks": marks, **fields}, files=[("files", file) for file in files])


def text_of(response):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", response.text)).split())


def sheet_of(*rows):
    return "a.csv", "\n".join(",".join(f'"{cell}"' for cell in row) for row in rows).replace('""', "").encode()


class Class:
    """Pupil 0, Pupil 1 and so on, of whom the first have her marks."""

    def __init__(self, client, size=24, marked=8):
        rows = [[f"Pupil {i}", ESSAYS[i].replace('"', ""), MARKS[i] if i < marked else ""] for i in range(size)]
        checking = upload(client, [sheet_of(["name", "essay", "mark"], *rows)])
        self.client, self.address = client, checking.url.path.removesuffix("/check")
        self.post("/check", name=0, text=1, score=2)

    def get(self, screen=""):
        return self.client.get(self.address + screen)

    def post(self, screen, files=None, **fields):
        return self.client.post(self.address + screen, data=fields, files=files)

    def marks(self, column="mark"):
        wait_until_idle(self.client, self.address)
        return {next(iter(row.values())): row[column] for row in downloaded_rows(self.client, self.address)}


def test_from_an_upload_to_a_gradebook_and_deletion(client):
    files = [(f"Pupil {i}.txt", essay.encode()) for i, essay in enumerate(ESSAYS[:10])]
    checking = upload(client, [*files, ("Pupil X.docx", b"damaged")])
    assert "10 of 11 files were read" in checking.text
    address = checking.url.path.removesuffix("/check")
    assert client.get(address).url.path == client.get(f"{address}/mark").url.path == f"{address}/check"
    assert client.post(f"{address}/check", data={}).status_code == 422
    assert client.post(f"{address}/check", data={"text": 1}).url.path.startswith(f"{address}/mark/")

    def save(row, version=0, **form):
        return client.post(f"{address}/essays/{row}", data={"version": version, **form})

    refused = save(0, mark="13", then="next")
    assert refused.status_code == 422 and "is not one of your marks: 2 to 12" in refused.text
    assert 'name="mark" value="13"' in refused.text
    for row in [*range(7), 6]:
        assert f"Saved: Pupil {row} has {MARKS[row]}." in save(row, mark=MARKS[row], then="next").text
    assert (save(0, mark="2").status_code, save(99, mark="2").status_code) == (409, 404)
    assert "has no mark of yours" in save(6, version=1, then="remove").text
    for _ in range(2):
        client.post(f"{address}/essays", data={"name": "Pupil Late", "text": ESSAYS[0]}).raise_for_status()
    client.post(f"{address}/work", data={"action": "feedback"})
    wait_until_idle(client, address)

    book = downloaded_rows(client, address)
    assert [row["marked_by"] for row in book] == ["teacher"] * 6 + ["scorer"] * 4 + ["", "scorer"]
    assert [row["mark"] for row in book[:6]] == MARKS[:6]
    assert "could not be read" in book[10]["to_check"] and "the same as Pupil 0" in book[11]["to_check"]
    assert "words were read" in client.get(f"{address}/essays/8").text
    assert client.get(f"{address}/feedback").text.count("<article") == 11
    assert "12 pupils. 6 marked by you and 5 by the computer" in text_of(client.get("/"))

    class_list = ("list.csv", b"Name,Grade\nPupil 0,\nPupil Absent,\n")
    finishing = text_of(client.post(f"{address}/roster", files={"roster": class_list}))
    assert "Pupil Absent: Missing." in finishing and f"Pupil 1 ({MARKS[1]}): Unmatched." in finishing
    assert [row["Grade"] for row in downloaded_rows(client, address)] == [MARKS[0], ""]

    assert "was not deleted" in client.post(f"{address}/discard").text
    assert all("None yet" in client.post(f"{address}/delete").text for _ in range(2))
    assert client.get(address).status_code == 404


def test_a_form_that_is_sent_twice_starts_one_assignment(client):
    addresses = [upload(client, [("a.txt", text)], once="x").url for text in (b"An essay.", b"An essay.", b"Other.")]
    assert addresses[0] == addresses[1] != addresses[2]
    assert client.post("/sample", data={"once": "y"}).url == client.post("/sample", data={"once": "y"}).url
    for stored in client.app.state.worker.store.all():
        client.post(f"/assignments/{stored.key}/delete")


def test_further_zips_and_files_add_up(client):
    files = [(f"{name}.zip", zipped({"Ann.txt": ESSAYS[i], "photo.jpg": "x"})) for i, name in enumerate("ab")]
    checking = upload(client, [*files, ("8B/Bo.txt", b"")])
    assert "2 read, 1 empty, 2 unreadable and 0 left out make 5" in text_of(checking)


def test_a_sheet_with_no_header_and_a_second_worksheet_lose_nobody(client):
    book = openpyxl.Workbook()
    sheets = {"8A": [["Name", "Essay", "Target grade"], ["Ann", ESSAYS[0], 7], ["Average", None, 7]]}
    sheets |= {"8B": [["Mark", ESSAYS[1], 5], ["Cy", ESSAYS[2], 6]], "Notes": [["Due"], ["Friday"]]}
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    checking = upload(client, [("a.xlsx", content.getvalue())])
    assert "3 read, 0 empty, 0 unreadable and 2 left out make 5" in text_of(checking)
    assert not re.search(r'name="score".*?selected.*?</select>', checking.text, re.DOTALL)

    form = {"shape": re.search('name="shape" value="(.*?)"', checking.text)[1], "text": 1, "name": 0, "headed": [0, 2]}
    again = client.post(checking.url, data=form | {"sheet": [0]})
    assert again.url == checking.url and "1 read, 0 empty, 0 unreadable and 3 left out" in text_of(again)
    client.post(checking.url, data=form | {"sheet": [0, 1]})
    address = checking.url.path.removesuffix("/check")
    wait_until_idle(client, address)
    assert [row["essay"] for row in downloaded_rows(client, address)] == ["Ann", "Mark", "Cy"]


def test_an_override_says_what_it_moved_and_once_final_moves_nothing(client):
    year8 = Class(client)
    before = year8.marks()
    year8.post("/essays/8", version=0, mark="2")
    after = year8.marks()
    moved = [f"{name}, from {before[name]} to {after[name]}" for name in after if after[name] != before[name]]
    screen = text_of(year8.get())
    assert moved[1:] and all(move in screen for move in moved[1:]) and f"moved {len(moved) - 1} other" in screen

    year8.post("/final")
    year8.post("/essays/8", version=1, mark="12")
    year8.post("/essays", name="Late", text=ESSAYS[40])
    assert "downloaded is out of date. Since then the marks have changed for" in text_of(year8.get("/finish"))
    final = year8.marks()
    assert final.pop("Late") and final == after | {"Pupil 8": "12"}
    assert year8.post("/settings", marks="1 to 12").status_code == 422
    year8.post("/final", reopen="yes")
    assert {name: mark for name, mark in year8.marks().items() if name != "Late"} != final


def test_after_stop_nothing_is_silently_out_of_date(client):
    year8 = Class(client)
    year8.marks()
    year8.post("/work", action="stop")
    assert "has not learnt from your latest changes" in text_of(year8.post("/essays/9", version=0, mark="3"))
    assert "OUT-OF-DATE" in year8.get("/gradebook.csv").headers["content-disposition"]
    assert year8.post("/final").status_code == 409 and "Stopped" in client.get("/").text
    year8.post("/work", action="go")
    year8.marks()
    assert "OUT-OF-DATE" not in year8.get("/gradebook.csv").headers["content-disposition"]


def test_each_change_can_be_undone_and_loses_no_mark(client):
    year8 = Class(client, size=4, marked=4)
    given = year8.marks()

    def change(row, action, **fields):
        year8.post(f"/essays/{row}/change", action=action, **fields).raise_for_status()
        return year8.marks()

    assert change(0, "rename", value="Ann")["Ann"] == given["Pupil 0"] and change(0, "unassign") == given
    assert "Pupil 1" not in change(1, "remove") and change(1, "restore") == given
    assert change(2, "assign_beside", value=3)["Pupil 3"] == ""
    assert change(2, "choose")["Pupil 3"] == given["Pupil 2"]
    change(3, "restore")
    assert (
        change(2, "join", part=[2, 3]) == change(2, "join", part=[2, 3]) and year8.get("/essays/5").status_code == 404
    )
    change(3, "choose")
    change(2, "unassign")
    assert change(2, "choose") == given

    for _ in range(2):
        assert year8.post("/essays/0/text", text=ESSAYS[9]).url.path.endswith("/essays/5")
    assert year8.marks()["Pupil 0"] == "" and change(0, "choose") == given
    assert "Kept words" in year8.post("/essays", name=" ", text="Kept words").text


def test_the_columns_and_the_scale_change_later(client):
    year8 = Class(client, size=4, marked=2)
    year8.post("/essays/3", version=0, mark="5")
    given = year8.marks()
    year8.post("/columns", text=1, name=0)
    assert year8.marks() == given | {"Pupil 0": "", "Pupil 1": ""}
    year8.post("/columns", text=0, name=0)
    assert set(year8.marks().values()) == {""}
    year8.post("/columns", text=1, name=0, score=2)
    assert year8.marks() == given

    refused = year8.post("/settings", title="Mine", marks="1 to 4")
    assert refused.status_code == 422 and "not among 1 to 4: 5" in refused.text and 'value="Mine"' in refused.text
    assert (
        "are 0 to 50" in year8.post("/settings", title="Mine", marks="out of 50", pass_mark="20", convert="as_is").text
    )
    assert year8.marks() == given and "Mine" in client.get("/").text


def test_a_far_mark_is_queried_and_a_skipped_essay_comes_back(client):
    year8 = Class(client, size=5, marked=0)
    year8.post("/settings", marks="out of 100")
    assert "Skipped: Pupil 4." in text_of(year8.post("/essays/4", version=0, then="skip"))
    for row, mark in enumerate(["55", "70", "62", "5"]):
        screen = year8.post(f"/essays/{row}", version=0, mark=mark, then="next")
        assert ("Is it mistyped?" in screen.text) == (mark == "5")
    assert screen.url.path.endswith("/mark/4") and "Is it mistyped?" in year8.get("/finish").text
    year8.post("/essays/3/change", action="accept", value="5")
    assert "Is it mistyped?" not in year8.get("/finish").text
    year8.post("/essays/4", version=0, mark="60")
    year8.marks()
    assert "You have marked every essay" in year8.get().text and "Mark more" not in year8.get().text


def test_a_class_list_with_another_scale_is_asked_about(client):
    year8 = Class(client, size=2, marked=2)
    roster = "Student,ID,SIS Login ID,Section,Essay 1 (5)\n    Points Possible,,,,24\nPupil 0,1,a,A,\nPupil 1,2,b,A,3\n"
    assert year8.post("/roster", {"roster": ("a.csv", roster.encode())}).url.path.endswith("/class_list")
    assert "takes 0 to 24" in year8.post("/class_list/column", column="Essay 1 (5)").text
    assert year8.get("/gradebook.csv").status_code == 422
    assert 'value="99"' in year8.post("/class_list/conversion", rule="own", mark=["99"] * 11).text
    assert "already has 3" in year8.post("/class_list/conversion", rule="proportion").text
    year8.post("/essays/1/change", action="replace_list_mark")
    assert list(year8.marks("Essay 1 (5)").values()) == ["24", *(str(2 * int(mark)) for mark in MARKS[:2])]
    assert year8.post("/essays/1/change", action="assign", value=1, class_list="an earlier one").status_code == 409
    year8.post("/class_list/remove")
    assert list(year8.marks().values()) == MARKS[:2]


def test_a_pupil_s_name_is_not_taken_for_a_fault(client):
    sheet = ("a.csv", b"name,essay\nMissing.,Computers help people.\nAnn,Computers help people.\n")
    address = upload(client, [sheet]).url.path.removesuffix("/check")
    client.post(f"{address}/check", data={"name": 0, "text": 1})
    assert "<li><b>" not in client.get(f"{address}/finish").text
    wait_until_idle(client, address)


@pytest.mark.parametrize(
    ("marks", "message"),
    [("6 to 1", "lowest mark and then the highest"), ("A A", "each of your marks once"), ("", "Say what your marks")],
)
def test_marks_that_cannot_be_understood(client, marks, message):
    answer = upload(client, [("a.txt", b"An essay.")], marks)
    assert answer.status_code == 422 and message in text_of(answer)


def test_a_teacher_gets_the_whole_cause_and_a_hint_of_her_own():
    error = InputError("a.csv, line 3: the score '`7' is not a number.", hint="List every mark with `grades`.")
    assert str(error) == "a.csv, line 3: the score '`7' is not a number. List every mark with `grades`."
    assert for_teacher(error).startswith("a.csv, line 3: the score '`7' is not a number. Correct it in your file")
    assert for_teacher(InputError("It is locked.", hint="Save it again.")) == "It is locked. Save it again."


def test_the_system_s_type_for_scripts_is_not_trusted(small_encoder):
    mimetypes.add_type("text/plain", ".js")
    client = page_client(".", Recipe.frozen(encoder=small_encoder))
    assert client.get("/static/page.js").headers["content-type"].startswith("text/javascript")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", ("FacebookAI/roberta-base", "gf6-mm-cc", "int8")),
        ("--precision fp32", ("FacebookAI/roberta-base", "gf6-mm-cc", "fp32")),
        ("--model_name_or_path {}", ("{}", "ahs-mm-cc", None)),
    ],
)
def test_a_new_class_is_read_in_the_quick_way_unless_another_is_given(flags, expected, small_encoder):
    recipe = parse_command(["--serve", "school", *flags.format(small_encoder).split()]).page_recipe
    assert (recipe.encoder, recipe.pooling, recipe.precision) == (expected[0].format(small_encoder), *expected[1:])


def test_a_class_keeps_its_precision_when_the_default_changes(small_encoder):
    quick = Recipe.frozen(encoder=small_encoder, precision="int8")
    app = create_app(Path("school"), Recipe.frozen(), None, str(small_encoder), quick)
    pupils = Class(TestClient(app, "http://127.0.0.1:8000"))
    pupils.marks()
    (stored,) = app.state.worker.store.all()
    app.state.worker.page_recipe = Recipe.frozen(encoder="another", precision="fp32")
    pupils.post("/essays/9", version=0, mark=MARKS[9]).raise_for_status()
    assert all(pupils.marks().values()) and stored.state().reading.precision == "int8"
