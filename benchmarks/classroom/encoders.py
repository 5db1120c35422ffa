"""Agreement for each second, with few marks, for each encoder that the page might use.

python -m benchmarks.classroom.encoders independent.parquet ellipse.csv

The first file is PERSUADE's, with the columns `prompt`, `essay` and `score`. A class is the first essays of one of its
prompts, or of ELLIPSE. Some are marked, and the rest test the scorer.
"""

import argparse
import time
from collections.abc import Iterator
from random import Random

import numpy as np
import pandas as pd

from benchmarks.study import command
from essay_scoring import Recipe
from essay_scoring.data.corpus import load_corpus
from essay_scoring.data.settings import DataSettings
from essay_scoring.data.splitting import training_split
from essay_scoring.evaluation.figures import to_scores
from essay_scoring.evaluation.statistics import kappa
from essay_scoring.features.extractor import Extractor
from essay_scoring.runs.tables import markdown_table
from essay_scoring.settings import PASSAGE_ENCODER
from essay_scoring.training import steps
from essay_scoring.training.learner import Learner, Trained

RECIPES = {
    "BERT-base in torch, with no damaged copies": Recipe.frozen(damaged_copies=False, backend="torch"),
    "RoBERTa, 6 layers": Recipe.frozen(encoder="FacebookAI/roberta-base", pooling="gf6-mm-cc"),
    "RoBERTa, 3 layers": Recipe.frozen(encoder="FacebookAI/roberta-base", pooling="gf3-mm-cc"),
    "MiniLM": Recipe.frozen(encoder=PASSAGE_ENCODER),
}
TIMED = 4  # essays of each class


def trials(
    recipe: Recipe, essays: pd.DataFrame, scale: list[float], marks: int, draws: int
) -> Iterator[tuple[float, Trained]]:
    """Each draw's QWK, and its scorer."""
    for draw in range(draws):
        marked = essays.iloc[Random(draw).sample(range(len(essays)), marks)]
        rest = essays.drop(marked.index)
        data = DataSettings.of(marked, score_range=scale[:2], score_step=scale[2])
        corpus = load_corpus(data)
        split = training_split(corpus, data, recipe.split_seed, True).with_unmarked(list(rest.essay))
        trained = steps.train(Learner(recipe, corpus), split)
        outputs = trained.extractor.outputs(trained.model.encode(list(rest.essay), trained.tokenizer))[:, 0]
        predicted = np.array(to_scores(trained.model.config.scale, outputs.tolist())[0])
        yield float(kappa(rest.score.to_numpy(float), predicted)), trained


def seconds_to_read(trained: Trained, texts: list[str]) -> float:
    extractor = Extractor(trained.model, trained.extractor.precision, backend=trained.extractor.backend)
    essays = trained.model.encode(texts, trained.tokenizer)
    extractor.pooled(essays[:1])
    started = time.process_time()
    extractor.pooled(essays)
    return time.process_time() - started


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("persuade")
    parser.add_argument("ellipse")
    for name, default in (("prompts", 3), ("size", 120), ("marks", 20), ("draws", 6)):
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args(argv)
    persuade = pd.read_parquet(args.persuade)
    ellipse = pd.read_csv(args.ellipse).rename(columns={"full_text": "essay", "Overall": "score"})
    classes = [
        ("PERSUADE", persuade[persuade.prompt == x], [1.0, 6, 1]) for x in persuade.prompt.unique()[: args.prompts]
    ]
    classes.append(("ELLIPSE", ellipse, [1, 5, 0.5]))

    found, seconds = [], dict.fromkeys(RECIPES, 0.0)
    for name, recipe in RECIPES.items():
        for number, (data, table, scale) in enumerate(classes):
            essays = table[["essay", "score"]].head(args.size)
            for draw, (qwk, trained) in enumerate(trials(recipe, essays, scale, args.marks, args.draws)):
                found.append({"encoder": name, "data": data, "trial": (number, draw), "qwk": qwk})
                seconds[name] += 0 if draw else seconds_to_read(trained, list(essays.essay[:TIMED]))
    qwks, first = (
        pd.DataFrame(found).pivot(index=["data", "trial"], columns="encoder", values="qwk"),
        next(iter(RECIPES)),
    )
    rows = [[f"QWK with {args.marks} marks", "PERSUADE", "ELLIPSE", "against the first (standard error)", "speed"]]
    for name in RECIPES:
        gains, means = qwks[name] - qwks[first], (f"{qwks[name][data].mean():.3f}" for data in rows[0][1:3])
        rows.append([name, *means, f"{gains.mean():+.3f} ({gains.sem():.3f})", f"{seconds[first] / seconds[name]:.1f}"])
    print(markdown_table(rows))


if __name__ == "__main__":
    command(main)
