"""The page's routes for rubrics, markers and next term."""

import io
import zipfile
from pathlib import Path

import pytest
from helpers import downloaded_rows, page_client, sample_rows, wait_until_idle

from essay_scoring import EssayScorer, Recipe

ESSAYS = [row["essay"] for row in sample_rows()]
RUBRIC = "Criterion,1,2,3\nIdeas,None,An opinion,Reasons\nOrder,Jumbled,Clear,Flowing\n"
MARKS = [(1, 1), (1, 2), (2, 1), (2, 2), (2, 3), (3, 2), (3, 3), (3, 3)]


@pytest.fixture
def open_school(small_encoder):
    def client_in(folder):
        Path(folder).mkdir()
        return page_client(folder, Recipe.frozen(encoder=small_encoder))

    return client_in


def start(client, essays, *files, **fields):
    sent = [("files", (f"Pupil {number:02}.txt", essay.encode())) for number, essay in enumerate(essays)]
    checking = client.post("/assignments", data=fields, files=[*sent, *files]).raise_for_status()
    address = checking.url.path.removesuffix("/check")
    client.post(f"{address}/check", data={"text": 1}).raise_for_status()
    wait_until_idle(client, address)
    return address


def give(client, address, row, criteria, version=0, then="next"):
    return client.post(f"{address}/essays/{row}", data={"version": version, "criterion": criteria, "then": then})


@pytest.fixture
def marked(open_school):
    client = open_school("school")
    address = start(client, sorted(ESSAYS[:14], key=len), ("rubric_file", ("rubric.csv", RUBRIC.encode())))
    for row, criteria in zip((0, 1, 3, 5, 7, 9, 11, 13), MARKS, strict=True):
        give(client, address, row, criteria).raise_for_status()
    client.post(f"{address}/essays/0/notes", data={"action": "attach", "text": "Say more."}).raise_for_status()
    wait_until_idle(client, address)
    return client, address


def test_a_rubric_s_marks_add_up_and_everyone_has_a_sheet(marked):
    client, address = marked
    refused = give(client, address, 2, [4, 1])
    assert refused.status_code == 422 and "no mark for Ideas" in refused.text
    book = downloaded_rows(client, address)
    assert [int(row["mark"]) for row in book] == [int(row["Ideas"]) + int(row["Order"]) for row in book]
    assert len(zipfile.ZipFile(io.BytesIO(client.get(f"{address}/feedback.zip").content)).namelist()) == 14
    assert client.get(f"{address}/rubric.csv").content.decode("utf-8-sig").splitlines() == RUBRIC.splitlines()


def test_next_term_starts_from_the_rubric_the_comments_and_the_marks(marked):
    client, earlier = marked
    address = start(client, ESSAYS[20:30], earlier=earlier.rsplit("/")[-1])
    marking = client.get(f"{address}/mark").text
    assert "An opinion" in marking and "Say more." in marking
    book = downloaded_rows(client, address)
    assert {row["marked_by"] for row in book} == {"scorer"} and "earlier assignment" in client.get(address).text

    client.post(f"{earlier}/delete")
    client.post(f"{address}/essays", data={"name": "Pupil Late", "text": ESSAYS[40]})
    wait_until_idle(client, address)
    after = downloaded_rows(client, address)
    assert after[:10] == book and after[10]["mark"]


def test_a_class_s_scorer_is_saved_and_gives_the_same_marks(marked):
    client, address = marked
    assert client.post(f"{address}/scorer", data={"name": "../up"}).status_code == 422
    client.post(f"{address}/scorer", data={"name": "year9"}).raise_for_status()
    wait_until_idle(client, address)
    scores = EssayScorer.load("school/year9").score(sorted(ESSAYS[:14], key=len))
    for row, score in zip(downloaded_rows(client, address), scores, strict=True):
        assert row["marked_by"] == "teacher" or int(row["mark"]) == score["predicted_score"]
    assert client.post(f"{address}/scorer", data={"name": "year9"}).status_code == 422


def test_an_exported_assignment_opens_whole_on_another_machine(marked, open_school):
    (client, address), other = marked, open_school("home")
    exported = client.get(f"{address}/export.zip").content
    for damaged in (exported[:-200], b"no zip"):
        assert other.post("/assignments/import", files={"file": ("a.zip", damaged)}).status_code == 422
    assert "None yet" in other.get("/").text

    there = other.post("/assignments/import", files={"file": ("a.zip", exported)}).raise_for_status().url.path
    wait_until_idle(other, there)
    for screen in ("/gradebook.csv", "/feedback"):
        assert other.get(there + screen).text == client.get(address + screen).text
