"""Store a database of revision 1, an export of format 2, a pupil's record of format 1, and a score log of format 2.

Run it from the project's root, with the commit that made the formats:
PYTHONPATH=.:tests python tests/released/make_database_1.py
"""

import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from helpers import make_encoder
from school import ESSAYS, School

from essay_scoring import Recipe

FOLDER = Path(__file__).parent / "database-1"
shutil.rmtree(FOLDER, ignore_errors=True)
shutil.copytree(FOLDER.with_name("format-4") / "scorer", FOLDER / "scorer")
recipe = Recipe.frozen(encoder=make_encoder(Path(tempfile.mkdtemp(), "encoder"), "bert", 1), precision="fp32")
with School(FOLDER, recipe, score_log=str(FOLDER / "scores.jsonl")) as school:
    head = school.start(8, marks="", rubric="argument", title="Letters", class_name="9C")
    head.post(
        "/roster", {"roster": ("list.csv", "\n".join(["Name,Mark", *(f"Pupil {i}," for i in range(9))]).encode())}
    )
    for row in range(5):
        head.mark(row, [1 + row % 4, 2, 2]).raise_for_status()
    head.post("/essays/0/notes", action="attach", text="Back this up.", passage=" ".join(ESSAYS[0].split()[:6]))
    marker = school.invite(head, "Mr Mark", "marker")
    for criteria in ([4, 4, 3], [3, 3, 3]):
        marker.mark(0, criteria).raise_for_status()
    head.mark(0, [2, 3, 3], "stay").raise_for_status()
    head.post("/essays/2/text", text=ESSAYS[15], redraft="yes").raise_for_status()
    head.marks("Mark")
    head.post("/final").raise_for_status()
    head.post(
        "/essays/1/sheet",
        version=head.get("/essays/1/sheet").text.split('"version" value="')[1][:12],
        strength="Clear.",
    )
    head.marks("Mark")
    bearer = {"authorization": f"Bearer {school.store.accounts.token_for_program('Reports')}"}
    school.browser().post("/v1/scorers/scorer/score", json={"essays": ESSAYS[:1]}, headers=bearer).raise_for_status()

    head.stored.set_progress(reading=replace(head.stored.state().reading, encoder="encoder"))  # no path of this machine
    assignment = head.stored.load()
    pupil = f"/people/{assignment.submissions[0].person}"
    expected = {"address": head.address, "gradebook": head.get("/gradebook.csv").text, "pupil": pupil, "essays": []}
    expected |= {
        "record": school.client.get(f"{pupil}/data.json").json(),
        "entries": [len(x.history) for x in assignment.submissions],
    }
    for essay in assignment.submissions:
        given = [[mark.marker, mark.value, list(mark.criteria), mark.time] for mark in essay.marks]
        notes = [[assignment.feedback.comments[note.comment].text, note.span] for note in essay.annotations.notes]
        standing = [assignment.name_of(essay), essay.mark and essay.mark.value, list(assignment.criteria_of(essay))]
        expected["essays"].append({"standing": standing, "given": given, "notes": notes})
    (FOLDER / "exported.zip").write_bytes(head.get("/export.zip").content)
    (FOLDER / "expected.json").write_text(json.dumps(expected, indent=1))
    for folder in (head.stored.folder, FOLDER / "scorer"):
        shutil.rmtree(folder)
