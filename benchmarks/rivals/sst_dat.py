"""Self-supervised tasks and domain-adversarial training (Cao, Jin, Wan and Yu, 2020), on a hierarchical LSTM or BERT.

Beside the score, a network tells how an essay's quarters were reordered and whether its words were corrupted, and a
prompt classifier sits behind a reversed gradient. Each step adds as many training essays of the other prompts.
"""

import random
import re
from collections.abc import Callable

import numpy as np
import torch
from accelerate import PartialState
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModel

from benchmarks.frozen_methods import Task
from benchmarks.rivals.networks import train
from benchmarks.rivals.recurrent import PADDING, Vocabulary
from essay_scoring.features.encoders import Encoder

ORDERS = ((0, 1, 2, 3), (3, 2, 1, 0), (1, 0, 3, 2), (2, 3, 0, 1))
NOISE, SIDE_WEIGHT, UNITS = 0.1, 0.1, 100


def _sentences(text: str) -> list[str]:
    return re.split(r"(?<=[.!?])\s+", text.strip())


def disturbed(text: str, order: int, corrupt: bool, rng: random.Random) -> str:
    quarters = np.array_split(np.array(_sentences(text), object), 4)
    words = " ".join(sentence for i in ORDERS[order] for sentence in quarters[i]).split()
    return " ".join(rng.choice(words) if corrupt and rng.random() < NOISE else word for word in words)


class _Attending(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, UNITS, batch_first=True)
        self.attention = nn.Sequential(nn.Linear(UNITS, UNITS), nn.Tanh(), nn.Linear(UNITS, 1))

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        states = self.lstm(inputs)[0]
        return (self.attention(states).masked_fill(~mask[..., None], -torch.inf).softmax(1) * states).sum(1)


def _hierarchical(encoder: Encoder, texts: list[str]) -> tuple[nn.Module, int, Callable[[list[str]], Tensor]]:
    words = Vocabulary(encoder, texts)
    lower, upper = _Attending(words.embedding.embedding_dim), _Attending(UNITS)

    def read(texts: list[str]) -> Tensor:
        essays = list(map(_sentences, texts))
        ids = words([sentence for essay in essays for sentence in essay])
        vectors = lower(words.embedding(ids), ids != PADDING).split(list(map(len, essays)))
        return upper(pad_sequence(list(vectors), True), pad_sequence([x.new_ones(len(x)) for x in vectors], True) > 0)

    return nn.ModuleList([words.embedding, lower, upper]), UNITS, read


def _bert(encoder: Encoder) -> tuple[nn.Module, int, Callable[[list[str]], Tensor]]:
    model = AutoModel.from_pretrained(encoder.source)

    def read(texts: list[str]) -> Tensor:
        longest = min(model.config.max_position_embeddings, 512)
        inputs = encoder.tokenizer(texts, padding=True, truncation=True, max_length=longest, return_tensors="pt")
        return model(**inputs.to(model.device)).last_hidden_state[:, 0]

    return model, model.config.hidden_size, read


def fit(task: Task, encoder: Encoder, others: list[Task], on_bert: bool, epochs: int | None = None) -> np.ndarray:
    tasks, rng, device = [task, *others], random.Random(torch.initial_seed()), PartialState().device
    body, width, read = (
        _bert(encoder) if on_bert else _hierarchical(encoder, [x for t in tasks for x in t.texts[: t.seen]])
    )
    score, order, noise, domain = (nn.Linear(width, size) for size in (len(tasks), len(ORDERS), 2, len(tasks)))
    model = nn.ModuleList([body, score, order, noise, domain]).to(device)

    def loss(rows: list[int]) -> Tensor:
        drawn = [rng.randrange(1, len(tasks)) for _ in rows if others]
        pairs = [*((0, row) for row in rows), *((prompt, rng.randrange(tasks[prompt].seen)) for prompt in drawn)]
        texts, prompts = [tasks[x].texts[row] for x, row in pairs], torch.tensor([x for x, _ in pairs], device=device)
        vectors, labels = read(texts), torch.tensor([tasks[x].labels[row] for x, row in pairs], device=device)
        changes = [(rng.randrange(len(ORDERS)), rng.random() < 0.5) for _ in rows]
        changed = read([disturbed(text, *change, rng) for text, change in zip(texts, changes, strict=False)])
        orders, noises = torch.tensor(changes, device=device).T
        reversed_gradient = 2 * vectors.detach() - vectors
        side = cross_entropy(order(changed), orders) + cross_entropy(noise(changed), noises)
        side = side + cross_entropy(domain(reversed_gradient), prompts)
        return mse_loss(score(vectors).gather(1, prompts[:, None])[:, 0].sigmoid(), labels) + SIDE_WEIGHT * side

    def predict(rows: list[int]) -> Tensor:
        return score(read([task.texts[row] for row in rows]))[:, 0].sigmoid()

    optimizer = torch.optim.Adam(model.parameters(), 2e-5 if on_bert else 1e-3)
    return train(task, model, optimizer, epochs or (10 if on_bert else 30), predict, loss)
