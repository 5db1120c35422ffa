"""Fit the weights that come with the library: the finder of padding, and the usual places of opening words.

python -m benchmarks.validity.general_weights source_based.parquet

The file has the columns `prompt` and `essay`, and must be one whose licence lets weights fitted on it be shared.
"""

import argparse
import json
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
import torch
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from torch import Tensor, nn

from benchmarks.study import command
from benchmarks.validity.padded_classes import Examples, classes, reader_for
from essay_scoring.reading import padding_weights
from essay_scoring.reading.markup import plain_text
from essay_scoring.reading.padding import standardised
from essay_scoring.reading.text import Reader
from essay_scoring.reading.words import Words, words_of
from essay_scoring.reading.writing import opening_words
from essay_scoring.settings import PASSAGE_ENCODER
from essay_scoring.training import subject
from essay_scoring.training.class_reading import SUBJECT_SHARES

CREDIT = (
    "Fitted on the source-based prompts of PERSUADE 2.0 (Crossley et al., 2024), which ASAP 2.0 releases under "
    "CC BY 4.0: see the-learning-agency-lab.com/?p=4467, and the README of "
    "github.com/scrosseye/ASAP_2.0 at commit 060ab22."
)
ENCODERS = [PASSAGE_ENCODER, "FacebookAI/roberta-base", "google/bert_uncased_L-2_H-128_A-2"]
PLACE_WORDS = 150
HIDDEN_UNITS, EPOCHS, BATCH_SIZE, LEARNING_RATE, WEIGHT_DECAY = 24, 6, 64, 1e-2, 0.3


def log_odds_of(network: nn.Module, essays: Sequence[Tensor]) -> Tensor:
    """An essay is padded if any of its candidates is the padding, so their odds add up."""
    of_candidates = network(torch.cat(list(essays)))[:, 0].split([len(essay) for essay in essays])
    return nn.utils.rnn.pad_sequence(list(of_candidates), batch_first=True, padding_value=-torch.inf).logsumexp(1)


def fit_network(honest: list[Tensor], padded: list[Tensor]) -> nn.Sequential:
    torch.manual_seed(0)
    essays, labels = honest + padded, torch.cat([torch.zeros(len(honest)), torch.ones(len(padded))])
    network = nn.Sequential(nn.Linear(essays[0].shape[1], HIDDEN_UNITS), nn.ReLU(), nn.Linear(HIDDEN_UNITS, 1))
    batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(essays)).split(BATCH_SIZE)]
    optimizer = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, len(batches))
    for batch in batches:
        log_odds = log_odds_of(network, [essays[row] for row in batch])
        nn.functional.binary_cross_entropy_with_logits(log_odds, labels[batch]).backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    return network.requires_grad_(False)


def fit_finder(examples: list[Examples]) -> tuple[dict[str, np.ndarray], dict[str, float]]:
    """Return the weights, and the limits that serve a class of which nothing more is known."""
    honest, padded, on_subject, off_subject = (
        [essay for found in examples for essay in getattr(found, kind) if len(essay)]
        for kind in ("honest", "padded", "on_subject", "off_subject")
    )
    candidates = np.concatenate([essay[::7] for essay in honest])
    means, spreads = candidates.mean(0), candidates.std(0) + 1e-3
    inputs = [[torch.from_numpy(standardised(x, means, spreads)) for x in essays] for essays in (honest, padded)]
    network = fit_network(*inputs)
    hidden, output = (np.vstack([layer.weight.T, layer.bias]) for layer in network if isinstance(layer, nn.Linear))
    whole = LogisticRegression(C=10, max_iter=1000)
    whole.fit(on_subject + off_subject, [0] * len(on_subject) + [1] * len(off_subject))

    weights = {"means": means, "spreads": spreads, "hidden": hidden, "output": output[:, 0]}
    weights["whole"] = np.r_[whole.coef_[0], whole.intercept_]
    of_honest = {"padding": log_odds_of(network, inputs[0]).numpy(), "off_subject": whole.decision_function(on_subject)}
    return weights, {name: round(float(np.quantile(x, 1 - SUBJECT_SHARES[name])), 2) for name, x in of_honest.items()}


def as_module(weights: dict[str, np.ndarray], limits: dict[str, float]) -> str:
    """The weights are code, because transformers loads only Python files from beside a saved scorer."""
    listed = str({name: values.astype(float).round(4).tolist() for name, values in weights.items()}).replace("'", '"')
    lines = ['"""The weights of the finder of padding, which `benchmarks.validity.general_weights` writes.', ""]
    lines += [*textwrap.wrap(CREDIT, 116), '"""', "", f"GENERAL_LIMITS = {json.dumps(limits)}", "# fmt: off"]
    wrapped = textwrap.wrap(f"WEIGHTS = {listed}", 120, subsequent_indent="    ", break_on_hyphens=False)
    return "\n".join([*lines, *wrapped, ""])


def usual_places(reader: Reader, prompts: dict[str, list[Words]]) -> dict[str, float]:
    """A ridge regression of a sentence's place on its opening words. Only words that every prompt uses are kept."""
    openings, places, used_in = [], [], defaultdict(set)
    for prompt, essays in prompts.items():
        for words in essays:
            sentences = reader.sentences(words)
            own: list[dict[str, int]] = [{} for _ in range(len(sentences))]
            for sentence, word in opening_words(words, sentences):
                own[sentence][word] = 1
                used_in[word].add(prompt)
            openings += own
            places += [(place + 0.5) / len(own) - 0.5 for place in range(len(own))]
    general = [{word: 1 for word in opening if len(used_in[word]) == len(prompts)} for opening in openings]
    columns = DictVectorizer()
    weights = Ridge(alpha=100).fit(columns.fit_transform(general), places).coef_
    strongest = np.argsort(-np.abs(weights))[:PLACE_WORDS]
    return {columns.feature_names_[column]: round(float(weights[column]), 3) for column in strongest}


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("essays")
    parser.add_argument("--encoders", nargs="+", default=ENCODERS, help="Only their word embeddings are used.")
    parser.add_argument("--classes", type=int, default=120)
    parser.add_argument("--output_dir", type=Path, help="By default, the library's own files are replaced.")
    args = parser.parse_args(argv)
    readers, table = list(map(reader_for, args.encoders)), pd.read_parquet(args.essays).groupby("prompt").head(500)
    prompts = {str(name): [plain_text(x).text for x in rows.essay] for name, rows in table.groupby("prompt")}

    places = usual_places(readers[0], {name: list(map(words_of, essays)) for name, essays in prompts.items()})
    finder = fit_finder(list(classes(readers, prompts, args.classes, Random(0))))
    written = {
        subject.GENERAL_WEIGHTS: json.dumps({"format_version": 2, "credit": CREDIT, "usual_places": places}) + "\n",
        Path(padding_weights.__file__): as_module(*finder),
    }
    for path, content in written.items():
        (args.output_dir / path.name if args.output_dir else path).write_text(content, "utf-8")


if __name__ == "__main__":
    command(main)
