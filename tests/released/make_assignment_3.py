"""Store an assignment of format 3 and its export of format 1, with all that a department does to one.

Run it from the root of commit 72fd8b3, with the folder to write:
PYTHONPATH=.:tests python make_assignment_3.py tests/released/assignment-3
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from helpers import make_encoder, page_client, sample_rows, wait_until_idle

from essay_scoring import Recipe

FOLDER, ESSAYS = Path(sys.argv[1]), sorted((row["essay"] for row in sample_rows()[:16]), key=len)
NAMES = [f"Pupil {letter}" for letter in "ABCDEFGHIJKLMN"]
shutil.rmtree(FOLDER, ignore_errors=True)
recipe = Recipe.frozen(encoder=make_encoder(Path(tempfile.mkdtemp(), "encoder"), "bert", 1), precision="fp32")
client = page_client(FOLDER, recipe)
sent = [("files", (f"{name}.txt", essay.encode())) for name, essay in zip(NAMES, ESSAYS, strict=False)]
address = client.post("/assignments", data={"rubric": "argument", "title": "Letters"}, files=sent).url.path
address = address.removesuffix("/check")


def post(screen, files=None, **fields):
    client.post(address + screen, data=fields, files=files).raise_for_status()


post("/check", text=1)
post("/roster", {"roster": ("list.csv", "\n".join(["Name,Mark", *(f"{x}," for x in NAMES[:-1]), "Pupil Z,"]).encode())})
post(
    "/essays/13/change",
    action="assign",
    value=13,
    class_list=client.app.state.worker.store.all()[0].load().class_list.checksum,
)
post("/essays/9", version=0, criterion=[3, 3, 2], then="next")  # with no name
for marker, lower in (("Marker A", 0), ("Marker B", 1)):
    post("/marker", name=marker)
    for row in (0, 2, 4, 6, 8, 10 + lower):
        post(
            f"/essays/{row}", version=lower * (row < 10), criterion=[2 + row // 5 - lower, 2 + row // 8, 2], then="next"
        )
post("/essays/4", version=2, criterion=[4, 4, 3], then="stay")  # the agreed mark
post("/markers/adjust", marker="Marker B", amount=1)
post("/essays/0/notes", action="attach", text="Back this up.", passage=" ".join(ESSAYS[0].split()[:6]))
post("/essays/2/notes", action="attach", text="Lively.", praise="yes")
post("/essays/6/sheet", strength="You have an opinion.", step=["Say why."])
post("/essays/2/text", text=ESSAYS[15], redraft="yes")
post("/essays/12/change", action="remove")
wait_until_idle(client, address)
post("/final")
wait_until_idle(client, address)

(stored,) = client.app.state.worker.store.all()
stored.set_reading("encoder", recipe.pooling, recipe.precision)  # in place of a path of this machine
expected = {"address": address, "gradebook": client.get(f"{address}/gradebook.csv").text, "essays": []}
assignment = stored.load()
for essay in assignment.submissions:
    given = [[mark.marker, mark.value, list(mark.criteria), mark.time] for mark in essay.marks]
    notes = [[assignment.feedback.comments[note.comment].text, note.span] for note in essay.annotations.notes]
    standing = [assignment.name_of(essay), essay.mark and essay.mark.value, list(assignment.criteria_of(essay))]
    expected["essays"].append({"standing": standing, "given": given, "notes": notes})
(FOLDER / "exported.zip").write_bytes(client.get(f"{address}/export.zip").content)
stored.copy_to(stored.folder / "copy")
(stored.folder / "copy").replace(stored.folder / "assignment.sqlite")
shutil.rmtree(stored.cache)
(FOLDER / "expected.json").write_text(json.dumps(expected, indent=1))
