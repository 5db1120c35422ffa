"""The LSTM and the convolutional network of Taghipour and Ng (2016).

Their 50-wide pretrained embeddings are here the first principal components of the encoder's input embeddings.
"""

from collections import Counter

import numpy as np
import torch
from accelerate import PartialState
from sklearn.decomposition import PCA
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from benchmarks.frozen_methods import Task
from benchmarks.rivals.boswe import embeddings_of, tokens_of
from benchmarks.rivals.networks import train
from essay_scoring.features.encoders import Encoder

WORDS, WIDTH, UNITS, FILTERS, EPOCHS = 4000, 50, 300, 50, 50
PADDING, UNKNOWN = 0, 1


class Vocabulary:
    def __init__(self, encoder: Encoder, texts: list[str]) -> None:
        common = [token for token, _ in Counter(x for ids in tokens_of(encoder, texts) for x in ids).most_common(WORDS)]
        vectors = embeddings_of(encoder)[common]
        vectors = PCA(min(WIDTH, *vectors.shape), whiten=True, random_state=0).fit_transform(vectors) / 4
        self.encoder, self.numbers = encoder, {token: i for i, token in enumerate(common, 2)}
        self.embedding = nn.Embedding.from_pretrained(torch.tensor(np.pad(vectors, ((2, 0), (0, 0)))), freeze=False)

    def __call__(self, texts: list[str]) -> Tensor:
        rows = [
            torch.tensor([self.numbers.get(x, UNKNOWN) for x in ids] or [UNKNOWN])
            for ids in tokens_of(self.encoder, texts)
        ]
        return pad_sequence(rows, True, PADDING).to(self.embedding.weight.device)


def fit(task: Task, encoder: Encoder, convolutional: bool = False, epochs: int | None = None) -> np.ndarray:
    words = Vocabulary(encoder, task.texts[: task.seen])
    width = words.embedding.embedding_dim
    layer = nn.Conv1d(width, FILTERS, 3, padding=1) if convolutional else nn.LSTM(width, UNITS, batch_first=True)
    output = nn.Linear(FILTERS if convolutional else UNITS, 1)
    output.bias.data.fill_(float(torch.tensor(task.labels).mean().logit()))
    dropout = nn.Dropout(0.5)
    model = nn.ModuleList([words.embedding, layer, dropout, output]).to(PartialState().device)

    def predict(rows: list[int]) -> Tensor:
        ids = words([task.texts[row] for row in rows])
        mask = (ids != PADDING)[..., None]
        inputs = words.embedding(ids) * mask
        states = layer(inputs.mT).mT if convolutional else layer(inputs)[0]
        return output((dropout(states) * mask).sum(1) / mask.sum(1)).sigmoid()[:, 0]

    return train(task, model, torch.optim.RMSprop(model.parameters(), 1e-3, 0.9, 1e-6), epochs or EPOCHS, predict)
