"""Fetching an encoder's weights ahead of their use, with a report of progress. This needs no torch."""

import io
from pathlib import Path
from typing import Any

from essay_scoring.progress import progress_of

WEIGHTS = "model.safetensors"


def download_encoder(name: str) -> None:
    """Into the Hub's cache, unless it is there or is a folder."""
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    from essay_scoring.reading.hub_cache import is_downloaded

    if Path(name).exists() or is_downloaded(name):
        return

    class Reporting(tqdm):
        def __init__(self, *args: Any, total: float | None = None, initial: float = 0, **kwargs: Any) -> None:
            super().__init__(total=total, initial=initial, file=io.StringIO())
            self.advance = progress_of("Downloading", total, initial) if total else None

        def update(self, n: float | None = 1) -> None:
            if self.advance and n:
                self.advance(n)

    hf_hub_download(name, WEIGHTS, tqdm_class=Reporting)
