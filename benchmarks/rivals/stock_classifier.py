"""BERT and XLNet as in Rodriguez, Jafari and Ormerod (2019): the stock classifier, with a class for each score."""

import numpy as np
import torch
from accelerate import PartialState
from torch import Tensor
from transformers import AutoModelForSequenceClassification

from benchmarks.frozen_methods import Task
from benchmarks.rivals.networks import train
from essay_scoring.features.encoders import load_tokenizer

EPOCHS, LEARNING_RATE = 10, 2e-5


def fit(task: Task, source: str, epochs: int | None = None) -> np.ndarray:
    steps, tokenizer = len(task.split.scale.scores) - 1, load_tokenizer(source)
    model = AutoModelForSequenceClassification.from_pretrained(source, num_labels=steps + 1).to(PartialState().device)
    classes = (torch.tensor(task.labels) * steps).round().long().to(model.device)
    longest = min(max(getattr(model.config, "max_position_embeddings", 0), 0) or 512, 512)  # XLNet's is -1

    def logits(rows: list[int]) -> Tensor:
        inputs = tokenizer(
            [task.texts[i] for i in rows], padding=True, truncation=True, max_length=longest, return_tensors="pt"
        )
        return model(**inputs.to(model.device)).logits

    def loss(rows: list[int]) -> Tensor:
        return torch.nn.functional.cross_entropy(logits(rows), classes[rows])

    def predict(rows: list[int]) -> Tensor:
        """The expected score, which unlike the likeliest can be calibrated and averaged."""
        return logits(rows).softmax(1) @ torch.linspace(0, 1, steps + 1, device=model.device)

    return train(task, model, torch.optim.AdamW(model.parameters(), LEARNING_RATE), epochs or EPOCHS, predict, loss)
