"""Classes of real essays, drawn from a file with the columns prompt, essay and score, such as PERSUADE's."""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd

from essay_scoring import Recipe, load_essays, qwk
from essay_scoring.classroom.assignment import Assignment
from essay_scoring.classroom.records import Author, Submission
from essay_scoring.classroom.scheme import MarkScheme
from essay_scoring.features.runtime import set_up

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def class_flags(description: str | None, size: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data_file")
    parser.add_argument("--prompts", type=int, help="How many of them. Default: all.")
    parser.add_argument("--size", type=int, default=size, help="Essays for each prompt.")
    parser.add_argument("--seed", type=int, default=0, help="Of the sample of essays.")
    parser.add_argument("--score_range", type=float, nargs=2, default=[1, 6])
    parser.add_argument("--model_name_or_path", default=MINILM)
    return parser


def classes_in(args: argparse.Namespace) -> Iterator[tuple[str, pd.DataFrame]]:
    """A seeded sample of each prompt that has enough essays."""
    essays = load_essays(args.data_file, pool_prompts=True).to_pandas()[["prompt", "text", "score"]]
    groups = [(prompt, group) for prompt, group in essays.groupby("prompt") if len(group) >= args.size]
    for prompt, group in groups[: args.prompts]:
        yield str(prompt), group.sample(frac=1, random_state=args.seed).head(args.size).reset_index(drop=True)


def assignment_of(essays: pd.DataFrame) -> Assignment:
    submissions = [Submission(row, Author(str(row)), text) for row, text in enumerate(essays.text)]
    return Assignment(submissions, MarkScheme.from_description("1 to 6"))


def recipe_of(args: argparse.Namespace) -> Recipe:
    set_up()
    return Recipe.frozen(encoder=args.model_name_or_path, precision="fp32")


def agreement(scores: list[dict], marks: pd.Series) -> float:
    return qwk(marks.to_numpy(), np.array([score["predicted_score"] for score in scores]))
