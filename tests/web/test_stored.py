"""An assignment of format 2 opens whole. tests/test_release_2.py has one of format 1."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from helpers import ROOT, downloaded_rows, page_client, sample_rows, wait_until_idle

from essay_scoring import EssayScorer, Recipe
from essay_scoring.web.store import Store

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


def test_a_note_stays_on_its_words_when_a_typed_tag_comes_to_be_shown():
    shutil.copytree(RELEASED / "assignment-2", "school")
    (stored,) = Store(Path("school")).all()
    with closing(sqlite3.connect(stored.folder / "assignment.sqlite")) as db, db:
        about = json.loads(db.execute("SELECT about FROM essays WHERE row = 0").fetchone()[0])
        about["annotations"] |= {"notes": [[0, [9, 15]], [0, None]], "dismissed": [[0, 3]]}  # in "Use the  tag is"
        db.execute("UPDATE essays SET text = 'Use the <b> tag is', about = ? WHERE row = 0", [json.dumps(about)])
    essay = stored.load().submissions[0]
    assert essay.shown == "Use the <b> tag is" and essay.annotations.dismissed == [(0, 3)]
    assert [note.span and essay.shown[slice(*note.span)] for note in essay.annotations.notes] == ["tag is", None]
