"""Where what is worked out from essays and encoders is kept."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from huggingface_hub.constants import HF_HOME

own_cache: ContextVar[Path | None] = ContextVar("own_cache", default=None)


@contextmanager
def caching_in(folder: Path) -> Iterator[None]:
    """Keep features here, those of essays that are only scored too, so that they can be deleted together."""
    token = own_cache.set(folder)
    try:
        yield
    finally:
        own_cache.reset(token)


def shared_cache() -> Path:
    return Path(os.environ.get("ESSAY_SCORING_CACHE") or Path(HF_HOME) / "essay-scoring")


def cache_root() -> Path:
    return own_cache.get() or shared_cache()
