"""Fine-tuning only the top layers, from the frozen recipe's head, with the lower layers' states kept in memory.

python -m benchmarks.accuracy.top_layers --prompts 4 --fold 0

It needs an encoder laid out as BERT and RoBERTa are, and 3 kB of memory for each token of a prompt.
"""

import copy
from functools import cache

import torch
from torch import Tensor

from benchmarks.frozen_methods import FROZEN, Frozen, Task, outputs_of
from benchmarks.study import Scored, Study, command, logger, own_flags
from essay_scoring.data.splits import Split
from essay_scoring.errors import InputError
from essay_scoring.progress import progress_of
from essay_scoring.training.recipe import BATCH_SIZE, OPTIMIZERS


class TopLayers:
    def __init__(self, frozen: Frozen, count: int, epochs: int) -> None:
        learner = frozen.study.learner(frozen.recipe)
        self.frozen, self.count, self.epochs = frozen, count, epochs
        self.model, self.tokenizer = learner.start(frozen.study.splits[0]), learner.encoder.tokenizer
        if not hasattr(self.model.encoder, "encoder") or not 0 < count < frozen.depth:
            raise InputError(f"{frozen.recipe.encoder} must be laid out as BERT is, with more than {count} layers.")
        self.lower_states = cache(self._lower_states)

    @torch.no_grad()
    def _lower_states(self, text: str) -> list[Tensor]:
        """Return one tensor for each window."""
        encoder, windows = self.model.encoder, self.model.encode([text], self.tokenizer)[0].windows
        states = [encoder.embeddings(torch.tensor([window])) for window in windows]
        for layer in encoder.encoder.layer[: -self.count]:
            states = list(map(layer, states))
        return states

    def pooled(self, top: torch.nn.ModuleList, text: str) -> Tensor:
        """The last columns of ahs-mm-cc."""
        states, vectors = self.lower_states(text), []
        for layer in top:
            states = list(map(layer, states))
            tokens = torch.cat(states, 1)[0]
            vectors += [tokens.mean(0), tokens.amax(0)]
        return torch.cat(vectors)

    def __call__(self, split: Split) -> Scored:
        task = Task.of(split)
        trained = self.frozen.trained(split)
        start = outputs_of(trained, task.texts)
        model, width = trained.model, 2 * self.count * self.model.encoder.config.hidden_size
        frozen = trained.extractor.pooled(model.encode(task.texts, self.tokenizer))
        slopes = (model.head.state_dict()["weight"][0, : frozen.shape[1]] / model.standardizer.scale)[-width:]
        top = copy.deepcopy(self.model.encoder.encoder.layer[-self.count :])
        optimizer = torch.optim.AdamW(top.parameters(), OPTIMIZERS["adamw"]["learning_rate"], fused=True)

        def output(essay: int) -> Tensor:
            """The head is linear and stays fixed, so the output moves with the top layers' vectors alone."""
            return start[essay] + (self.pooled(top, task.texts[essay]) - frozen[essay, -width:]) @ slopes

        def validation_error(outputs: list[float]) -> float:
            return float((torch.tensor(outputs[: -task.tested]) - torch.tensor(task.validation_labels)).square().mean())

        candidates = [start[task.seen :]]
        progress = progress_of("Training", self.epochs * task.seen)
        for _ in range(self.epochs):
            top.train()
            for batch in torch.randperm(task.seen).split(BATCH_SIZE):
                for essay in batch.tolist():
                    ((output(essay) - task.labels[essay]) ** 2 / len(batch)).backward()
                optimizer.step()
                optimizer.zero_grad()
                progress(len(batch))
            top.eval()
            with torch.no_grad():
                candidates.append([float(output(essay)) for essay in range(task.seen, len(task.texts))])
        logger.info(f"Validation error by epoch, from 0: {[round(validation_error(x), 5) for x in candidates]}")
        best = min(candidates, key=validation_error)
        return self.frozen(split) if best is candidates[0] else task.calibrated_on_validation(best)


def main(argv: list[str]) -> None:
    parser = own_flags(__doc__)
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=2)
    own, rest = parser.parse_known_args(argv)
    study = Study(rest, own.prompts)
    frozen, label = Frozen(study, use_cpu=True), f"top {own.layers} layers, at most {own.epochs} epochs"
    for prompt in study.prompts:  # a new method for each prompt frees the last one's states
        study.run({FROZEN: frozen, label: TopLayers(frozen, own.layers, own.epochs)}, [prompt])
    print(study.table([FROZEN, label], FROZEN))


if __name__ == "__main__":
    command(main)
