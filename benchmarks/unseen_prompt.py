"""Scoring a prompt with none of its scores: a ridge head is trained on all the essays of the other prompts.

python -m benchmarks.unseen_prompt

One row standardises the features on the unseen prompt's own unscored essays. The other uses nothing of that prompt
but its scale, so it can score one essay alone. The scale must be official or given, since scores would reveal it.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from benchmarks import published
from benchmarks.study import Method, Scored, Study, command, own_flags
from essay_scoring.data.splits import Split
from essay_scoring.errors import InputError
from essay_scoring.features.extractor import Extractor
from essay_scoring.model.heads import Standardizer
from essay_scoring.model.scale import ScoreScale

POOLING = "ahs-mm-mean-hs"  # narrow, so that a penalty can be tried on each held-out prompt
PENALTIES = torch.logspace(-1, 4, 11, dtype=torch.float64)
WITH_ESSAYS, WITHOUT_ESSAYS = "unseen prompt, with its unscored essays", "unseen prompt, without its essays"


@dataclass
class Source:
    features: Tensor
    labels: Tensor  # on [0, 1]
    scale: ScoreScale


def ridge_path(sources: list[Source]) -> Tensor:
    """The weights for each penalty. Each prompt has its own intercept, and its scores are standardised."""
    features = torch.cat([source.features - source.features.mean(0) for source in sources])
    labels = torch.cat([(source.labels - source.labels.mean()) / source.labels.std() for source in sources])
    squares, axes = torch.linalg.eigh((features.T @ features).double())
    return (axes @ ((axes.T @ (labels @ features).double())[:, None] / (squares[:, None] + PENALTIES))).float()


def fit_across_prompts(sources: list[Source]) -> Tensor:
    """The penalty is the one whose outputs correlate best with the scores of each source in turn, left out."""
    correlations = torch.zeros(len(PENALTIES))
    for left_out in sources:
        outputs = left_out.features @ ridge_path([source for source in sources if source is not left_out])
        correlations += torch.corrcoef(torch.column_stack([left_out.labels, outputs]).T)[0, 1:]
    return ridge_path(sources)[:, correlations.argmax()]


def expected_moments(sources: list[Source], scale: ScoreScale) -> tuple[float, float]:
    """The mean and spread, on [0, 1], to give scores on this scale. Markers use less of a scale that has more steps.

    QWK is best when the variance given is the markers' own plus the squared error in the mean.
    """
    steps = np.log([len(source.scale.scores) - 1 for source in sources])
    spreads = np.log([float(source.labels.std()) for source in sources])
    slope = np.polyfit(steps, spreads, 1)[0] if np.ptp(steps) else 0
    spread = np.exp(spreads.mean() + slope * (np.log(len(scale.scores) - 1) - steps.mean()))
    means = [float(source.labels.mean()) for source in sources]
    return float(np.mean(means)), float(np.hypot(spread, np.std(means, ddof=1)))


def standardised(seen: Tensor, features: Tensor) -> Tensor:
    (standardizer := Standardizer(seen.shape[1])).fit(seen)
    return standardizer(features)


def methods(study: Study) -> dict[str, Method]:
    learner = study.learner(study.args.recipe.but(pooling=POOLING))
    model = learner.start(study.splits[0])
    splits = {split.prompt: split for split in study.splits}
    if len(splits) < 3:
        raise InputError("An unseen prompt needs data with three prompts or more.")
    if not (study.args.data.score_range or all(map(study.corpus.official_scale, splits))):
        raise InputError("Give --score_range. A scale inferred from the unseen prompt's scores would use them.")

    def column(prompt: str, name: str) -> list:
        return [value for part in splits[prompt].parts.values() for value in part[name][:]]

    @cache
    def blocks(prompt: str) -> tuple[Tensor, Tensor]:
        essays = model.encode(column(prompt, "text"), learner.encoder.tokenizer)
        return Extractor(model, learner.precision, cached=True).pooled(essays).cpu(), model.counts(essays).cpu()

    def features(prompt: str, standard: list[str]) -> Tensor:
        """Standardised on the essays of the `standard` prompts."""
        seen = [torch.cat(parts) for parts in zip(*map(blocks, standard), strict=True)]
        pairs = zip(seen, blocks(prompt), strict=True)
        return torch.cat([standardised(*pair) for pair in pairs], 1)

    @cache
    def outputs(unseen: str, with_essays: bool) -> dict[str, float]:
        others, scale = [prompt for prompt in splits if prompt != unseen], splits[unseen].scale
        sources = [
            Source(
                features(prompt, [prompt] if with_essays else others),
                torch.tensor(splits[prompt].scale.to_unit(column(prompt, "score"))),
                splits[prompt].scale,
            )
            for prompt in others
        ]
        weights = fit_across_prompts(sources)
        raw = features(unseen, [unseen] if with_essays else others) @ weights
        deviation = raw.std() if with_essays else torch.stack([(x.features @ weights).std() for x in sources]).mean()
        mean, spread = expected_moments(sources, scale)
        return dict(zip(column(unseen, "text"), (mean + spread * raw / deviation).tolist(), strict=True))

    def method(with_essays: bool) -> Method:
        def score(split: Split) -> Scored:
            by_text, scale = outputs(split.prompt, with_essays), split.scale
            return ScoreScale(scale.score_min, scale.score_max, scale.score_step), [
                by_text[x] for x in split.parts["test"]["text"][:]
            ]

        return score

    # The sources are part of the method, so they are part of its name.
    names = ", ".join(splits)
    return {f"{WITH_ESSAYS} ({names})": method(True), f"{WITHOUT_ESSAYS} ({names})": method(False)}


def main(argv: list[str]) -> None:
    own, rest = own_flags(__doc__).parse_known_args(argv)
    study = Study(rest, own.prompts)
    study.run(rows := methods(study))
    print(study.table(rows))
    if study.corpus.kind == "asap":
        print(f"\nPublished for PMAES, which also reads the unseen prompt's unscored essays: {published.PMAES}")


if __name__ == "__main__":
    command(main)
