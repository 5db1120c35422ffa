"""What each int8 costs in accuracy: one head is fitted in fp32, and reads the test essays' vectors from each.

python -m benchmarks.speed.rounding --prompts 4 --fold 0 --peer_python peers/bin/python

The vector is the last layer's mean, which is what sentence-transformers gives for a plain encoder.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from benchmarks.frozen_methods import Frozen
from benchmarks.speed.contenders import Job, back_ends
from benchmarks.study import Method, Scored, Study, command, own_flags
from essay_scoring.data.splits import Split
from essay_scoring.features.extractor import Extractor

EXACT = "fp32"


def methods(study: Study, peer_python: str | None) -> dict[str, Method]:
    plain = Frozen(study, pooling="lhs-mean", use_counts=False, answer_only=False, whole_essay=False, precision="fp32")

    def scored(peer: Callable | None, split: Split) -> Scored:
        trained, texts = plain.trained(split), split.parts["test"]["text"][:]
        model, essays = trained.model, trained.model.encode(texts, trained.tokenizer)
        if peer:
            job = Job(plain.recipe.encoder, "cpu", torch.get_num_threads(), split.parts["train"]["text"][:], "int8")
            vectors = torch.tensor(peer(job)(texts, 4))
        else:
            vectors = Extractor(model, "int8", backend=plain.recipe.backend).pooled(essays)
        return model.config.scale, [row[0] for row in model.outputs_for(essays, vectors.to(model.device))]

    peers = {f"{name}, int8": partial(scored, peer) for (name, _), peer in back_ends(peer_python, ["int8"]).items()}
    return {EXACT: plain, "ours, int8": partial(scored, None), **peers}


def main(argv: list[str]) -> None:
    parser = own_flags(__doc__)
    parser.add_argument("--peer_python", help="One with benchmarks/speed/requirements-peers.txt.")
    own, rest = parser.parse_known_args(argv)
    study = Study(rest, own.prompts)
    rows = methods(study, own.peer_python)
    study.run(rows)

    def marks(label: str) -> np.ndarray:
        return np.concatenate([run.predictions_for("test").predicted for run in study.results(label)])

    print(study.table(rows, EXACT, **{"marks changed": lambda x: f"{(marks(x) != marks(EXACT)).mean():.1%}"}))


if __name__ == "__main__":
    command(main)
