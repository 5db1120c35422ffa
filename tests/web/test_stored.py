"""An assignment of format 2 opens whole. tests/test_release_2.py has one of format 1."""

import csv
import json
import shutil

from helpers import ROOT, downloaded_rows, page_client, sample_rows, wait_until_idle

from essay_scoring import EssayScorer, Recipe

RELEASED = ROOT / "tests/released"


def test_an_assignment_of_format_2_keeps_every_decision():
    shutil.copytree(RELEASED / "assignment-2", "school")
    expected = json.loads((RELEASED / "assignment-2/expected.json").read_text())
    client = page_client("school", Recipe.frozen(encoder=RELEASED / "format-2/encoder", precision="fp32"))
    address = expected["address"]
    assert "Final, with 8 marked by you" in client.get("/").text
    assert "out of date" not in client.get(f"{address}/finish").text
    assert client.get(f"{address}/gradebook.csv").text == expected["gradebook"]
    for screen in ("", "/pupils", "/columns", "/class_list", "/settings", *(f"/essays/{row}" for row in range(19))):
        assert client.get(address + screen).status_code == 200, screen
    assert "Skipped: <a" in client.get(f"{address}/mark").text

    before = downloaded_rows(client, address)
    client.post(f"{address}/essays/9/change", data={"action": "restore"}).raise_for_status()
    wait_until_idle(client, address)
    after = downloaded_rows(client, address)
    assert after.pop(9)["Term 2 /100"] and not before.pop(9)["Term 2 /100"] and after == before


def test_an_export_of_format_1_keeps_its_rubric_markers_and_feedback():
    expected = json.loads((RELEASED / "assignment-2/expected.json").read_text())["exported"]
    client = page_client(".", Recipe.frozen(encoder=RELEASED / "format-2/encoder", precision="fp32"))
    exported = (RELEASED / "assignment-2/exported.zip").read_bytes()
    address = client.post("/assignments/import", files={"file": ("a.zip", exported)}).raise_for_status().url.path
    assert client.get(f"{address}/gradebook.csv").text == expected
    for screen, phrases in {
        "/feedback": ["Back this up.", "Lively.", "You have an opinion.", "Say why.", "Since your last draft"],
        "/sheets": ['"british" selected', "becuse", "A set text."],
        "/markers": ["Marker A gave", "adjust each of these marks by -1", "Each marker is given these first"],
    }.items():
        assert [phrase for phrase in phrases if phrase not in client.get(address + screen).text] == []
    wait_until_idle(client, address)


def test_a_stored_scorer_with_a_rubric_gives_its_criteria():
    exported = json.loads((RELEASED / "assignment-2/expected.json").read_text())["exported"]
    row = list(csv.DictReader(exported.lstrip("\ufeff").splitlines()))[9]
    score = EssayScorer.load(RELEASED / "assignment-2/scorer").score(sample_rows()[9]["essay"])
    titles = {"score": "mark", "ideas": "Ideas", "organisation": "Organisation", "accuracy": "Accuracy"}
    assert [score[f"predicted_{name}"] for name in titles] == [int(row[title]) for title in titles.values()]
