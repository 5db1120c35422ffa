"""Knowing again the essays that a scorer learnt from. It keeps a short digest of each, and no text."""

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from essay_scoring.data.cells import folded
from essay_scoring.files import digest

DIGEST_BYTES = 5  # with 200,000 training essays, one new essay in five million is taken for one of them
KEY = "essay_digests"  # in a config's `trained_on`


def _digest(text: str) -> bytes:
    """Case and spacing make no difference."""
    plain = folded(text).replace(" ", "")
    return hashlib.sha256(plain.encode("utf-8", "replace")).digest()[:DIGEST_BYTES]


def _recorded(trained_on: Mapping[str, Any]) -> set[bytes]:
    joined = base64.b64decode(trained_on.get(KEY, ""))
    return {joined[start : start + DIGEST_BYTES] for start in range(0, len(joined), DIGEST_BYTES)}


def record_of(texts: Iterable[str], earlier: Mapping[str, Any]) -> dict[str, str]:
    """What to add to `trained_on`. `earlier` is that of any scorer which this one started from."""
    digests = _recorded(earlier) | {_digest(text) for text in texts}
    return {KEY: base64.b64encode(b"".join(sorted(digests))).decode()}


def is_training_file(trained_on: Mapping[str, Any], checksum: str | None) -> bool:
    return trained_on.get("data_sha256") in [digest({part: checksum}) for part in ("data", "train")]


def were_seen(trained_on: Mapping[str, Any], texts: Sequence[str], checksum: str | None) -> np.ndarray | None:
    """Tell for each text whether the scorer learnt from it. `checksum` is that of their file.

    A scorer from a release that kept no digests knows only its own file. For any other, the answer is None.
    """
    if KEY in trained_on:
        recorded = _recorded(trained_on)
        return np.array([_digest(text) in recorded for text in texts])
    return np.ones(len(texts), bool) if is_training_file(trained_on, checksum) else None
