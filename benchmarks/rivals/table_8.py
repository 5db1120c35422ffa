"""Every system in the paper's Table 8, on our folds, each beside its published figures.

python -m benchmarks.rivals
python -m benchmarks.rivals --systems lstm bert --prompts 4 --fold 0 --epochs 5

By default it runs those that two cores can afford on all of ASAP. `--systems all` needs a GPU.
"""

from functools import partial

import numpy as np

from benchmarks import published
from benchmarks.frozen_methods import Task, on_test_essays
from benchmarks.rivals import recurrent, sst_dat, stock_classifier
from benchmarks.rivals.boswe import Boswe
from benchmarks.rivals.ease import ease
from benchmarks.rivals.networks import Network, mean_of
from benchmarks.rivals.string_kernel import Hisk, under_svr
from benchmarks.study import Method, Scored, Study, own_flags
from essay_scoring.data import asap
from essay_scoring.data.splits import Split
from essay_scoring.runs.tables import markdown_table
from essay_scoring.training import steps
from essay_scoring.training.recipe import Recipe

AFFORDABLE = ["ease-svr", "ease-blrr", "hisk", "boswe", "hisk+boswe"]


def methods(study: Study, xlnet: str, epochs: int | None, members: int | None) -> dict[str, Method]:
    source, given = study.args.recipe.encoder, {"num_train_epochs": epochs} if epochs else {}
    encoder = study.encoder(source)
    hisk, boswe = Hisk(), Boswe(encoder)
    lstm, cnn = (
        Network(partial(recurrent.fit, encoder=encoder, convolutional=x, epochs=epochs)) for x in (False, True)
    )
    bert, xl = (Network(partial(stock_classifier.fit, source=x, epochs=epochs)) for x in (source, xlnet))

    def across_prompts(task: Task, on_bert: bool) -> np.ndarray:
        others = [Task.of(x) for x in study.splits if x.fold == task.split.fold and x.prompt != task.split.prompt]
        return sst_dat.fit(task, encoder, others, on_bert, epochs)

    def ours(recipe: Recipe, split: Split) -> Scored:
        return on_test_essays(steps.train(study.learner(recipe.but(encoder=source, **given)), split), split)

    last_layer = {"pooling": "lhs-cls", "head": "double", "use_counts": False}
    return {
        "ease-svr": partial(ease, with_svr=True),
        "ease-blrr": ease,
        "lstm": mean_of(lstm),
        "lstm+cnn": mean_of(lstm, cnn, members=members or 10),
        "bert": mean_of(bert),
        "xlnet": mean_of(xl),
        "bert-ensemble": mean_of(bert, members=members or 6),
        "xlnet-ensemble": mean_of(xl, members=members or 6),
        "bert+xlnet": mean_of(bert, xl, members=members or 6),
        "hisk": under_svr(hisk),
        "boswe": under_svr(boswe),
        "hisk+boswe": under_svr(hisk, boswe),
        "adapters": partial(ours, Recipe.finetune(**last_layer, lora_rank=8)),
        "ha-lstm+sst+dat": mean_of(Network(partial(across_prompts, on_bert=False))),
        "bert+sst+dat": mean_of(Network(partial(across_prompts, on_bert=True))),
        "r2bert": partial(ours, Recipe.finetune(**last_layer, ranking_loss=True)),
        "ahs-cls-wlcc": partial(ours, Recipe.paper(pooling="ahs-cls-wlcc")),
        "ahs-max-wlcc": partial(ours, Recipe.paper()),
    }


def main(argv: list[str]) -> None:
    parser = own_flags(__doc__)
    parser.add_argument("--systems", nargs="+", choices=["all", *published.TABLE_8], default=AFFORDABLE)
    parser.add_argument("--epochs", type=int, help="Default: each network's own.")
    parser.add_argument("--members", type=int, help="Networks of each kind in an ensemble. Default: as published.")
    parser.add_argument("--xlnet", default="xlnet/xlnet-base-cased")
    own, rest = parser.parse_known_args(argv)
    study, names = Study(rest, own.prompts), list(published.TABLE_8) if "all" in own.systems else own.systems
    known = methods(study, own.xlnet, own.epochs, own.members)
    cut = "".join(f", {x} {name}" for name, x in (("epochs", own.epochs), ("members", own.members)) if x)
    rows = {name if name in AFFORDABLE else name + cut: known[name] for name in names}
    study.run(rows)
    print(study.table(rows, uncalibrated=lambda row: f"{study.figure(row, 'qwk_uncalibrated'):.3f}"))
    if study.corpus.kind == "asap":
        figures = [[name, *(f"{value:.3f}" for value in published.TABLE_8[name])] for name in names]
        print("", markdown_table([["Published", *asap.SCALES, "mean"], *figures]), sep="\n")
