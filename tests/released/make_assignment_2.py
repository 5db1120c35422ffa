"""Store an assignment of format 2, with one of each thing that a teacher can decide, and what its screens must give.

Run it from the project's root, with the commit that made the format:
PYTHONPATH=.:tests python tests/released/make_assignment_2.py
"""

import json
import shutil
from pathlib import Path

from helpers import page_client, sample_rows, wait_until_idle

from essay_scoring import Recipe

HERE = Path(__file__).parent
FOLDER = HERE / "assignment-2"

shutil.rmtree(FOLDER, ignore_errors=True)
FOLDER.mkdir()
client = page_client(FOLDER, Recipe.frozen(encoder=HERE / "format-2/encoder", precision="fp32"))
essays = sample_rows()
names = [f"Pupil {letter}" for letter in "ABCDEFGHIJ"]
files = {f"{name}.txt": essay["essay"] for name, essay in zip(names, essays, strict=False)}
files |= {"Pupil K/1.txt": essays[10]["essay"], "Pupil K/2.txt": essays[11]["essay"], "Pupil K/3.txt": "Sorry!"}
files |= {"Pupil L.docx": "damaged", "scan 1.txt": essays[12]["essay"], "scan 2.txt": essays[13]["essay"]}
fields = {"title": "Year 9", "marks": "out of 12", "pass_mark": "7", "question": "What do computers do to people?"}
sent = [("files", (name, text.encode())) for name, text in files.items()]
address = client.post("/assignments", data=fields, files=sent).url.path.removesuffix("/check")


def post(screen, files=None, **data):
    client.post(address + screen, data=data, files=files).raise_for_status()
    wait_until_idle(client, address)


post("/check", text=2)
for row in range(7):
    post(f"/essays/{row}", version=0, mark=essays[row]["domain1_score"])
listed = [*names, "Pupil K", "Pupil L", "Pupil M", "Pupil N", "Pupil Late", "Pupil Absent"]
roster = "Name,Term 1,Term 2 /100\n" + "".join(f"{name},,{'1' if name < 'Pupil C' else ''}\n" for name in listed)
post("/roster", {"roster": ("list.csv", roster.encode())})
post("/class_list/column", column="Term 2 /100")
post("/class_list/conversion", rule="own", mark=[str(8 * mark) for mark in range(13)])
checksum = client.app.state.worker.store.all()[0].load().class_list.checksum
post("/essays/0/change", action="replace_list_mark")
post("/essays/1/change", action="keep_list_mark")
post("/essays/7", version=0, then="skip")
post("/essays/10/change", action="join", part=[10, 11])
post("/essays/13/text", text=essays[14]["essay"])
post("/essays/14/change", action="assign", value=12, class_list=checksum)
post("/essays/15/change", action="rename", value="Pupil N")
post("/essays/9/change", action="remove")
post("/essays/6/change", action="accept", value=essays[6]["domain1_score"])
post("/final")
post("/essays/8", version=0, mark="2")
post("/essays", name="Pupil Late", text=essays[15]["essay"])

expected = {"address": address, "gradebook": client.get(f"{address}/gradebook.csv").text}

# A second has a rubric, markers and feedback. It is kept as an export, beside its scorer.
sent = [("files", (f"{name}.txt", essay["essay"].encode())) for name, essay in zip(names, essays, strict=False)]
address = client.post("/assignments", data={"rubric": "argument"}, files=sent).url.path.removesuffix("/check")
post("/check", text=1)
post("/markers/for_all")
for version, (marker, rows) in enumerate({"Marker A": range(7), "Marker B": range(2)}.items()):
    post("/marker", name=marker)
    for row in rows:
        total = max(int(essays[row]["domain1_score"]), 3) + 3 * version
        post(f"/essays/{row}", version=version, then="next", criterion=[(total + place) // 3 for place in range(3)])
post("/markers/adjust", marker="Marker B", amount=-1)
post("/essays/0/notes", action="attach", text="Back this up.", passage="When you sit all day")
post("/essays/1/notes", action="decline", comment=0, start=0, end=10)
post("/essays/1/notes", action="attach", text="Lively.", praise="yes")
post("/sheets", dialect="british", known_words="becuse", reading="A set text.")
post("/essays/2/sheet", strength="You have an opinion.", step=["Say why."])
post("/essays/8/text", text=essays[8]["essay"] + " That is my view.", redraft="yes")
post("/scorer", name="scorer")
(FOLDER / "exported.zip").write_bytes(client.get(f"{address}/export.zip").content)
expected["exported"] = client.get(f"{address}/gradebook.csv").text
client.post(f"{address}/delete")
(FOLDER / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")
for features in FOLDER.glob(".assignments/*/features"):
    shutil.rmtree(features)
