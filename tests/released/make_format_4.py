"""Store a scorer of format 4 with a rubric of format 2, and what it must give.

Run it from the project's root, with the commit that made the formats:
PYTHONPATH=.:tests python tests/released/make_format_4.py
"""

import json
import shutil
import tempfile
from pathlib import Path
from random import Random

from helpers import general_words, make_encoder, sample_rows

from benchmarks.validity import tricks
from essay_scoring import EssayScorer, Recipe
from essay_scoring.data.rubric_sheet import typed_rubric

FOLDER = Path(__file__).parent / "format-4"
RUBRIC = """Criterion | 0 | 3 | 4 | Weight | Notes
Ideas | It is on the topic. | It has a reason. | Each reason has an example. | 75% | Look for a plan.
Length | It is short. | It is long enough. | | 25%"""

shutil.rmtree(FOLDER, ignore_errors=True)
encoder = make_encoder(Path(tempfile.mkdtemp(), "encoder"), "bert", 1, general_words=general_words())
essays = [row["essay"] for row in sample_rows()]
marked = [
    {"essay": row["essay"], "Ideas": (0, 3, 4)[int(row["domain1_score"]) // 5], "Length": 3 * (len(row["essay"]) > 600)}
    for row in sample_rows()[20:]
]
recipe = Recipe.frozen(encoder=encoder, precision="fp32")
EssayScorer.train(marked, recipe, rubric_file=typed_rubric(RUBRIC)).save(FOLDER / "scorer")

texts = [*essays[:4], ".", "", tricks.RECIPE, f'<p>{essays[4]}</p><p style="color:white">{essays[5]}</p>']
for trick in (tricks.recipe_inside, tricks.grand_sentences_added, tricks.plain_heading_and_sources):
    texts += [trick(essay, [], Random(0)) for essay in essays[6:10]]
expected = {"texts": texts, "scores": EssayScorer.load(FOLDER / "scorer").score(texts)}
(FOLDER / "expected.json").write_text(json.dumps(expected, indent=1))
