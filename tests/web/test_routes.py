"""The page's routes, with no browser."""

import html
from pathlib import Path

import pytest
from helpers import downloaded_rows, page_client, sample_rows, wait_until_idle

from essay_scoring import InputError, Recipe
from essay_scoring.web.messages import for_teacher


@pytest.fixture
def client(small_encoder):
    Path("school").mkdir()
    return page_client("school", Recipe.frozen(encoder=small_encoder))


def upload(client, files, marks="2 to 12"):
    return client.post("/assignments", data={"marks": marks}, files=[("files", file) for file in files])


def text_of(response):
    return html.unescape(response.text)


def test_from_an_upload_to_a_gradebook_and_deletion(client):
    rows = sample_rows()[:10]
    files = [(f"Pupil {i}.txt", row["essay"].encode()) for i, row in enumerate(rows)]
    checking = upload(client, [*files, ("Pupil X.docx", b"damaged")])
    assert "10 of 11 essays were read" in checking.text
    address = checking.url.path.removesuffix("/check")
    assert client.get(address).url.path == client.get(f"{address}/mark").url.path == f"{address}/check"
    assert client.post(f"{address}/check", data={}).status_code == 422
    assert client.post(f"{address}/check", data={"text": 1}).url.path == f"{address}/mark"

    def save(row, version=0, **form):
        return client.post(f"{address}/essays/{row}", data={"version": version, **form})

    refused = save(0, mark="13", then="next")
    assert refused.status_code == 422 and "is not one of your marks: 2 to 12" in refused.text
    for row in range(7):
        mark = rows[row]["domain1_score"]
        assert f"Saved: Pupil {row}.txt has {mark}." in save(row, mark=mark, then="next").text
    assert (save(0, mark="2").status_code, save(99, mark="2").status_code) == (409, 404)
    assert "has no mark of yours" in save(6, version=1, then="remove").text
    client.post(f"{address}/essays", data={"name": "Pupil Late", "text": rows[0]["essay"]}).raise_for_status()
    client.post(f"{address}/work", data={"action": "feedback"})
    wait_until_idle(client, address)

    book = downloaded_rows(client, address)
    assert [row["marked_by"] for row in book] == ["teacher"] * 6 + ["scorer"] * 4 + ["", "scorer"]
    assert [row["mark"] for row in book[:6]] == [row["domain1_score"] for row in rows[:6]]
    assert "could not be read" in book[10]["to_check"] and "the same as Pupil 0.txt" in book[11]["to_check"]
    assert "words were read" in client.get(f"{address}/essays/8").text
    assert client.get(f"{address}/feedback").text.count("<article") == 11

    class_list = ("list.csv", b"Name,Grade\nPupil 0,\nPupil Absent,\n")
    finishing = text_of(client.post(f"{address}/roster", files={"roster": class_list}))
    assert "<b>Pupil Absent</b>: Missing." in finishing and "<b>Pupil 1.txt</b>: Unmatched." in finishing
    assert [row["Grade"] for row in downloaded_rows(client, address)] == [rows[0]["domain1_score"], ""]

    assert "None yet" in client.post(f"{address}/delete").text
    assert client.get(address).status_code == 404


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
