"""Store a scorer and an assignment of format 3, a line of the service's log, and what they must give.

Run it from the project's root, with the commit that made the formats:
PYTHONPATH=.:tests python tests/released/make_format_3.py
"""

import json
import shutil
import tempfile
from pathlib import Path
from random import Random

from fastapi.testclient import TestClient
from helpers import general_words, make_encoder, sample_rows, wait_until_idle

from benchmarks.validity import tricks
from essay_scoring import EssayScorer, Recipe
from essay_scoring.web.server import create_app
from essay_scoring.web.settings import ServerSettings

FOLDER = Path(__file__).parent / "format-3"
VOLCANO = (
    "The volcano erupted at dawn, and the lava flowed down the slope. Sailors untied their boats while ash covered the "
    "vineyards. Geologists measured the crater. The lava cooled into basalt. Ash lay on the harbour for nine days."
)

shutil.rmtree(FOLDER, ignore_errors=True)
encoder = make_encoder(Path(tempfile.mkdtemp(), "encoder"), "bert", 1, general_words=general_words())
essays, recipe = [row["essay"] for row in sample_rows()], Recipe.frozen(encoder=encoder, precision="fp32")
marked = [
    {"essay": row["essay"], "score": row["domain1_score"], "spelling": len(row["essay"]) // 250}
    for row in sample_rows()[20:]
]
EssayScorer.train(marked, recipe, trait_columns=["spelling"]).save(FOLDER / "scorer")

texts = [*essays[:4], *(f"{essay} {VOLCANO}" for essay in essays[4:9]), ".", "", VOLCANO]
texts += [f"<title>My day\n{essays[9]}", f"<p>{essays[10]}</p><!-- hidden -->", f"Question: why?\n{essays[11]}"]
for trick in (
    tricks.doubled,
    tricks.doubled_with_changes,
    tricks.long_words_added,
    tricks.housekeeping_added,
    tricks.shuffled_copy_added,
):
    texts.append(trick(essays[12], tricks.FILLER, Random(0)))
expected = {"texts": texts, "scores": EssayScorer.load(FOLDER / "scorer").score(texts)}

app = create_app(FOLDER, recipe, ServerSettings(score_log=str(FOLDER / "scores.jsonl")), str(encoder))
client = TestClient(app, "http://127.0.0.1:8000")
client.post("/v1/scorers/scorer/score", json={"essays": [{"id": "a", "text": texts[4]}]}).raise_for_status()
sent = [("files", (f"Pupil {number}.txt", text.encode())) for number, text in enumerate([*texts[:10], *essays[13:20]])]
address = client.post("/assignments", data={"scorer": "scorer"}, files=sent).url.path.removesuffix("/check")
for screen, data in (("/check", {"text": 1}), ("/review", {"share": 0.3})):
    client.post(address + screen, data=data).raise_for_status()
    wait_until_idle(client, address)
(stored,) = app.state.worker.store.all()
stored.set_reading("encoder", recipe.pooling, recipe.precision)  # in place of a path of this machine
shutil.rmtree(stored.cache)
stored.copy_to(stored.folder / "copy")
(stored.folder / "copy").replace(stored.folder / "assignment.sqlite")
expected |= {"address": address, "gradebook": client.get(f"{address}/gradebook.csv").text}
shutil.rmtree(stored.cache, ignore_errors=True)
(FOLDER / "expected.json").write_text(json.dumps(expected, indent=1))
