"""An assignment of format 2 opens whole. tests/test_release_2.py has one of format 1."""

import json
import shutil

from helpers import ROOT, downloaded_rows, page_client, wait_until_idle

from essay_scoring import Recipe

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
