"""Attempts to make fine-tuning pay, each beside the `finetune` recipe's frozen start.

python -m benchmarks.fine_tuning --model_name_or_path sentence-transformers/all-MiniLM-L6-v2 --prompts 3 4 5 6

Every attempt is tested as it stands after its last epoch, so none can hide behind the start. The encoder must be laid
out as BERT is.
"""

import copy
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random

import torch
from transformers import set_seed

from benchmarks.frozen_methods import Task
from benchmarks.study import Method, Scored, Study, command, own_flags
from essay_scoring.data.splits import Split
from essay_scoring.features.cache import caching_in
from essay_scoring.features.extractor import Extractor
from essay_scoring.features.runtime import quietly
from essay_scoring.model.modeling_aes import BertForEssayScoring as Model
from essay_scoring.training.callbacks import Checkpoints, TimeLeft
from essay_scoring.training.examples import Examples, examples_of
from essay_scoring.training.frozen import HEAD_LEARNING_RATE, fit_head
from essay_scoring.training.learner import Learner
from essay_scoring.training.recipe import BATCH_SIZE, Recipe
from essay_scoring.training.trainer import EssayTrainer

START, FROZEN_RIDGE = "the frozen start", "frozen, with a ridge head"
TOP_RATE, RATE_DECAY = 1e-4, 0.7  # layer-wise: the top layer's rate, and each layer's share of the one above


def layer_wise(model: Model) -> list[dict]:
    """Parameter groups. The head moves quickest, and the embeddings stay as they are."""
    model.encoder.embeddings.requires_grad_(False)
    layers = enumerate(reversed(model.encoder.encoder.layer))
    groups = [{"params": layer.parameters(), "lr": TOP_RATE * RATE_DECAY**depth} for depth, layer in layers]
    return [*groups, {"params": [*model.head.parameters(), *model.pooling.parameters()], "lr": HEAD_LEARNING_RATE}]


def tuned(learner: Learner, source: Model, train: Examples, by_layer: bool = False) -> Model:
    model, args = copy.deepcopy(source), copy.copy(learner.args)
    with tempfile.TemporaryDirectory() as args.output_dir, quietly():
        args.eval_strategy = args.save_strategy = "no"
        trainer = EssayTrainer(model, args, train, train, lambda _: {}, BATCH_SIZE, learner.precision)
        if by_layer:
            trainer.optimizer = torch.optim.AdamW(layer_wise(model), fused=True)
        for callback in (Checkpoints, TimeLeft):
            trainer.remove_callback(callback)
        trainer.train()
    return model.eval()


class Attempts:
    """The models of one split. Each is trained once, however many rows read it."""

    def __init__(self, study: Study, split: Split, epochs: int) -> None:
        recipe = Recipe.finetune(encoder=study.args.recipe.encoder, answer_only=False, num_train_epochs=epochs)
        self.study, self.split, self.learner = study, split, study.learner(recipe)
        self.unfitted, self.task = self.learner.start(split), Task.of(split)
        self.train, self.validation = self.examples(split, "train"), self.examples(split, "validation")
        self.held_out = self.unfitted.encode(self.task.texts[self.task.seen :], self.learner.encoder.tokenizer)
        self.start = copy.deepcopy(self.unfitted)
        fit_head(self.extractor(self.start), self.train, self.validation)
        self.unfitted.standardizer = self.start.standardizer
        self.kept: dict[Callable, Model] = {}

    def model(self, make: Callable[["Attempts"], Model]) -> Model:
        if make not in self.kept:
            set_seed(self.learner.recipe.seed)
            self.kept[make] = make(self)
        return self.kept[make]

    def examples(self, split: Split, name: str) -> Examples:
        part = split.parts[name]
        return examples_of(part, self.unfitted.encode(part["text"][:], self.learner.encoder.tokenizer), split.scale)

    def extractor(self, model: Model) -> Extractor:
        return Extractor(model, self.learner.precision, cached=True)  # the cache is keyed by the encoder's weights

    def scored(self, model: Model) -> Scored:
        return self.task.calibrated_on_validation(self.extractor(model).outputs(self.held_out)[:, 0].tolist())

    def under_ridge(self, model: Model) -> Scored:
        """A tuned encoder has seen the training labels, so leave-one-out would flatter it: calibrate on validation."""
        recipe = Recipe.frozen(encoder=self.learner.recipe.encoder, answer_only=False)
        refitted = self.study.learner(recipe).start(self.split)
        refitted.encoder = model.encoder
        if refitted.count_features:
            refitted.count_features.standardizer.fit(refitted.counts(self.train.essays))
        fit_head(self.extractor(refitted), self.train, self.validation)
        return self.scored(refitted)


def start(x: Attempts) -> Model:
    return x.start


def from_the_start(x: Attempts) -> Model:
    return tuned(x.learner, x.start, x.train)


def half_way(x: Attempts) -> Model:
    model, trained = copy.deepcopy(x.start), x.model(from_the_start)
    for own, other in zip(model.parameters(), trained.parameters(), strict=True):
        own.data.lerp_(other.data, 0.5)
    return model


def new_head(x: Attempts) -> Model:
    return tuned(x.learner, x.unfitted, x.train, by_layer=True)


def on_other_prompts(x: Attempts) -> Model:
    """As many of their training essays as this prompt has."""
    others = [split for split in x.study.splits if split.fold == x.split.fold and split.prompt != x.split.prompt]
    pool = sum((x.examples(split, "train") for split in others), Examples([], [], []))
    drawn = Random(0).sample(range(len(pool)), min(len(pool), len(x.train)))
    return tuned(
        x.learner, x.unfitted, Examples(*([column[i] for i in drawn] for column in vars(pool).values())), by_layer=True
    )


def methods(study: Study, epochs: int) -> dict[str, Method]:
    last: list[Attempts] = []

    def row(make: Callable[[Attempts], Model], refit: bool, split: Split) -> Scored:
        if not last or last[0].split.sha256 != split.sha256:
            last[:] = [Attempts(study, split, epochs)]
        x = last[0]
        return (x.under_ridge if refit else x.scored)(x.model(make))

    ways = {
        "the recipe": (from_the_start, False),
        "its weights averaged with the start's": (half_way, False),
        "a new head, with layer-wise rates": (new_head, False),
        "that encoder, with a ridge head": (new_head, True),
    }
    if len(study.prompts) > 1:
        ways["tuned on the other prompts, with a ridge head"] = on_other_prompts, True
    rows: dict[str, Method] = {START: partial(row, start, False), FROZEN_RIDGE: partial(row, start, True)}
    return rows | {f"{label}, {epochs} epochs": partial(row, *how) for label, how in ways.items()}


def main(argv: list[str]) -> None:
    parser = own_flags(__doc__)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--tested", nargs="+", help="Default: all of --prompts. The rest are only learnt from.")
    own, rest = parser.parse_known_args(argv)
    study = Study(rest, own.prompts)
    with tempfile.TemporaryDirectory() as folder, caching_in(Path(folder)):  # a tuned encoder is never read again
        study.run(rows := methods(study, own.epochs), own.tested)
    study.splits = [split for split in study.splits if split.prompt in (own.tested or study.prompts)]
    print(study.table(rows, START, **{"Pearson's r": lambda row: f"{study.figure(row, 'pearson'):.3f}"}))


if __name__ == "__main__":
    command(main)
