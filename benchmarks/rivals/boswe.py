"""BOSWE (Cozma, Butnaru and Ionescu, 2018): an essay is its histogram over 500 clusters of word embeddings.

The encoder's own input embeddings stand in for word2vec's, so a word is one of its tokens.
"""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from benchmarks.frozen_methods import Task
from essay_scoring.features.encoders import Encoder

CLUSTERS = 500


def embeddings_of(encoder: Encoder) -> np.ndarray:
    return encoder.loaded.get_input_embeddings().weight.detach().numpy()


def tokens_of(encoder: Encoder, texts: list[str]) -> list[list[int]]:
    return encoder.tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]


def intersection_kernel(histograms: np.ndarray) -> np.ndarray:
    """The sum of the smaller counts, over the root of both essays' lengths, as HISK's kernel is normalised.

    Turning each histogram into shares first would hide an essay's length.
    """
    lengths = histograms.sum(1)
    shared = (np.add.outer(lengths, lengths) - cdist(histograms, histograms, "cityblock")) / 2
    return shared / np.sqrt(np.outer(lengths, lengths)).clip(1)


class Boswe:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder, self.last = encoder, ("", np.zeros(0))

    def __call__(self, task: Task) -> np.ndarray:
        if self.last[0] != task.split.sha256:
            self.last = task.split.sha256, self._kernel(task)
        return self.last[1]

    def _kernel(self, task: Task) -> np.ndarray:
        essays, vectors = tokens_of(self.encoder, task.texts), normalize(embeddings_of(self.encoder))
        seen, used = (np.unique(np.concatenate(part)) for part in (essays[: task.seen], essays))
        means = KMeans(min(CLUSTERS, len(seen) // 2), init="random", n_init=1, max_iter=10, random_state=0)
        clusters = np.zeros(len(vectors), int)
        clusters[used] = means.fit(vectors[seen]).predict(vectors[used])
        histograms = np.array([np.bincount(clusters[ids], minlength=CLUSTERS) for ids in essays])
        return intersection_kernel(histograms)[:, : task.seen]
