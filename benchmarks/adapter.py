"""Does an encoder that was first tuned on other people's marked essays serve the frozen recipe better?

python -m benchmarks.adapter source_based.parquet adapted --data_file ellipse.csv --pool_prompts --score_range 1 5

The first file's essays must share one rubric. The tuned encoder is kept in the folder, and a later run reuses it.
"""

from pathlib import Path

from benchmarks.fine_tuning import tuned
from benchmarks.frozen_methods import FROZEN, Frozen
from benchmarks.study import Method, Study, command, own_flags
from essay_scoring.data.corpus import load_corpus
from essay_scoring.data.settings import DataSettings
from essay_scoring.data.splits import make_splits
from essay_scoring.features.extractor import Extractor
from essay_scoring.training.examples import examples_of
from essay_scoring.training.learner import Learner
from essay_scoring.training.recipe import Recipe

SCALING_ESSAYS = 64


def adapt(source: str, essays: str, count: int, folder: Path) -> None:
    """One epoch, with a new head and layer-wise rates."""
    corpus = load_corpus(data := DataSettings(data_file=essays, pool_prompts=True))
    split = make_splits(corpus, data, 42)[0]
    learner = Learner(Recipe.finetune(encoder=source, answer_only=False, num_train_epochs=1), corpus, saves=False)
    model, tokenizer = learner.start(split), learner.encoder.tokenizer
    part = split.parts["train"].shuffle(0, keep_in_memory=True).select(range(min(count, len(split.parts["train"]))))
    train = examples_of(part, model.encode(part["text"][:], tokenizer), split.scale)
    model.standardizer.fit(Extractor(model, learner.precision).pooled(train.essays[:SCALING_ESSAYS]))
    tuned(learner, model, train, by_layer=True).encoder.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def main(argv: list[str]) -> None:
    parser = own_flags(__doc__)
    parser.add_argument("essays")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=1000, help="Essays to tune on.")
    own, rest = parser.parse_known_args(argv)
    study = Study(rest, own.prompts)
    if not own.folder.exists():
        adapt(study.args.recipe.encoder, own.essays, own.count, own.folder)
    rows: dict[str, Method] = {FROZEN: Frozen(study), own.folder.name: Frozen(study, encoder=own.folder)}
    study.run(rows)
    print(study.table(rows, FROZEN, **{"Pearson's r": lambda row: f"{study.figure(row, 'pearson'):.3f}"}))


if __name__ == "__main__":
    command(main)
