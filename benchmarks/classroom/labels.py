"""Judgements of what the product said, which a model made. Only a digest of each item is kept, so no essay is."""

import csv
from pathlib import Path

from essay_scoring.files import digest

FOLDER = Path(__file__).with_name("model_labelled")


def judged(name: str, items: list[str]) -> list[bool]:
    """Whether each is right. If any has no label, they are printed to be labelled, and no figure is given."""
    with (FOLDER / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        labels = {row["digest"]: row["right"] == "yes" for row in csv.DictReader(file)}
    keys = {item: digest(item)[:10] for item in items}
    unlabelled = [f"{key} {item}" for item, key in keys.items() if key not in labels]
    if unlabelled:
        print(*unlabelled, sep="\n")
        raise SystemExit(f"Add a row for each of those {len(unlabelled)} to {FOLDER.name}/{name}.csv.")
    return [labels[keys[item]] for item in items]
