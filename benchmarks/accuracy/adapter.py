"""Does an encoder that was first tuned on other people's marked essays serve the frozen recipe better?

python -m benchmarks.accuracy.adapter source_based.parquet adapted --data_file ellipse.csv --pool_prompts

The first file's essays must share one rubric. The tuned encoder is kept in the folder, and a later run reuses it.
"""

from pathlib import Path

from benchmarks.frozen_methods import FROZEN, Frozen
from benchmarks.study import Method, Study, command, own_flags
from essay_scoring.data.corpus import load_corpus
from essay_scoring.data.settings import DataSettings
from essay_scoring.data.splitting import make_splits
from essay_scoring.training import steps
from essay_scoring.training.learner import Learner
from essay_scoring.training.recipe import Recipe

VALIDATION_ESSAYS = 200


def adapt(source: str, essays: str, count: int, folder: Path) -> None:
    """Tune the encoder for one epoch of `finetune`."""
    data = DataSettings(data_file=essays, pool_prompts=True)
    corpus = load_corpus(data)
    split = make_splits(corpus, data, 42)[0]
    for name, most in (("train", count), ("validation", VALIDATION_ESSAYS)):
        part = split.parts[name].shuffle(0, keep_in_memory=True)
        split.parts[name] = part.select(range(min(most, len(part))))
    recipe = Recipe.finetune(encoder=source, answer_only=False, num_train_epochs=1)
    trained = steps.train(Learner(recipe, corpus, saves=False), split)
    trained.model.encoder.save_pretrained(folder)
    trained.tokenizer.save_pretrained(folder)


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
