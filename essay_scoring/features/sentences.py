"""Vectors of sentences, for finding passages that are alike in meaning. No score depends on them."""

import io
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from essay_scoring.files import digest, write_atomically
from essay_scoring.settings import PASSAGE_ENCODER

FORMAT_VERSION = 1
LONGEST, AT_ONCE = 128, 32  # tokens, and sentences


class SentenceVectors:
    """Each essay's vectors are kept in a file, so that looking them up needs neither the encoder nor torch."""

    def __init__(self, encoder: str = PASSAGE_ENCODER) -> None:
        self.encoder = encoder

    def _path(self, folder: Path, sentences: Sequence[str]) -> Path:
        return folder / f"sentences-{digest([FORMAT_VERSION, self.encoder, sentences])[:32]}.npy"

    def has(self, folder: Path, sentences: Sequence[str]) -> bool:
        return self._path(folder, sentences).is_file()

    def stored(self, folder: Path, sentences: Sequence[str]) -> np.ndarray | None:
        return np.load(self._path(folder, sentences)).astype(np.float32) if self.has(folder, sentences) else None

    def store(self, folder: Path, sentences: Sequence[str]) -> None:
        content = io.BytesIO()
        np.save(content, self._encode(list(sentences)).astype(np.float16))
        write_atomically(self._path(folder, sentences), content.getvalue())

    @cached_property
    def _loaded(self) -> Any:
        from essay_scoring.features.encoders import Encoder

        return Encoder(self.encoder)

    def _encode(self, sentences: list[str]) -> np.ndarray:
        """The mean of the last layer, as that encoder was trained to be read."""
        import torch

        tokenizer, model, vectors = self._loaded.tokenizer, self._loaded.loaded, []
        longest = min(LONGEST, model.config.max_position_embeddings)
        for start in range(0, len(sentences), AT_ONCE):
            batch = sentences[start : start + AT_ONCE]
            inputs = tokenizer(batch, padding=True, truncation=True, max_length=longest, return_tensors="pt")
            with torch.no_grad():
                states, mask = model(**inputs).last_hidden_state, inputs["attention_mask"][..., None]
            vectors.append(torch.nn.functional.normalize((states * mask).sum(1)))
        return torch.cat(vectors).numpy()
