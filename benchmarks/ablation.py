"""What each part of the frozen recipe adds, as test QWK averaged over folds. It takes run_aes.py's data flags.

python -m benchmarks.ablation --prompt all --fold all
"""

import sys
from collections import defaultdict
from statistics import fmean
from typing import Any

import torch

from essay_scoring.baseline import length_baseline
from essay_scoring.calibration import calibrate
from essay_scoring.command_line import parse_arguments
from essay_scoring.corpus import load_corpus
from essay_scoring.errors import InputError
from essay_scoring.evaluation import figures
from essay_scoring.examples import Examples, encode_part
from essay_scoring.frozen import FrozenEncoder, counts_of, fit_ridge
from essay_scoring.models import build_scorer, load_tokenizer
from essay_scoring.runtime import resolve_precision, set_up
from essay_scoring.splits import make_splits
from essay_scoring.summary import markdown_table
from modeling_aes import BertForEssayScoring, EncodedEssay

LENGTH, COUNTS = "length alone", "counts alone"
ROWS: dict[str, dict[str, Any]] = {
    LENGTH: {"pooling": "gf1-cc"},  # these two use the model only to read the essays and count
    COUNTS: {"pooling": "gf1-cc", "use_counts": True},
    "`lhs-cls`": {"pooling": "lhs-cls"},
    "`ahs-max-wlcc`": {"pooling": "ahs-max-wlcc"},
    "`ahs-mm-cc`, first 510 tokens": {"pooling": "ahs-mm-cc", "whole_essay": False},
    "`ahs-mm-cc`": {"pooling": "ahs-mm-cc"},
    "`ahs-mm-cc` and counts": {"pooling": "ahs-mm-cc", "use_counts": True},
}


def fit_and_predict(
    row: str, model: BertForEssayScoring, train: Examples, test: Examples, precision: str
) -> list[float]:
    """Fit and calibrate on the training essays, then give the outputs for the test essays."""
    seen, unseen = (counts_of(part.essays, model.device) for part in (train, test))
    if model.count_features:
        model.count_features.standardizer.fit(seen)
    if row == COUNTS and (features := model.count_features):
        fit: Any = fit_ridge(features(seen), train.labels)
        outputs = (features(unseen).cpu().numpy() @ fit.weights + fit.intercept).tolist()
    else:
        frozen = FrozenEncoder(model, precision)
        fit = frozen.fit_head(train, validation=train)  # a ridge head does not look at validation essays
        outputs = frozen.outputs(test.essays)
    calibrate(model.config, fit.leave_one_out, train.labels)
    return outputs


@torch.no_grad()
def main(argv: list[str]) -> None:
    args = parse_arguments(["--recipe", "frozen", *argv])
    set_up(args.training, args.run.num_threads)
    source, precision = (
        args.model.model_name_or_path,
        resolve_precision(args.run.precision or "auto", args.training.device),
    )
    splits = make_splits(load_corpus(args.data), args.data, args.split_seed)
    tokenizer = load_tokenizer(source)
    table = [["Features", *dict.fromkeys(split.prompt for split in splits), "mean", "uncalibrated"]]
    for row, settings in ROWS.items():
        model = build_scorer(source, head="ridge", **settings).to(args.training.device)  # type: ignore[arg-type]
        by_prompt = defaultdict(list)
        encoded: dict[str, EncodedEssay] = {}
        for split in splits:
            scale = split.scale
            model.config.update({"score_min": scale.low, "score_max": scale.high, "score_step": scale.step})
            train, test = (
                encode_part(name, split.parts[name], model, tokenizer, encoded) for name in ("train", "test")
            )
            if row == LENGTH:
                config, outputs = length_baseline(split, "test")
            else:
                config, outputs = model.config, fit_and_predict(row, model, train, test, precision)
            by_prompt[split.prompt].append(figures(config, outputs, test, split.marking_scale))
        qwks, plain = (
            [fmean(f[name] for f in folds) for folds in by_prompt.values()] for name in ("qwk", "qwk_uncalibrated")
        )
        table.append([row, *(f"{value:.3f}" for value in (*qwks, fmean(qwks), fmean(plain)))])
    print(markdown_table(table))


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except InputError as error:
        sys.exit(f"error: {error}")
