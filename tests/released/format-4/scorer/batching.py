"""Grouping essays into passes through the encoder."""

from collections.abc import Iterator, Sequence

import torch

from .encoded import EncodedEssay

# Tokens in one pass through the encoder. On a CPU, training BERT-base then stays under 8 GB.
CPU_TOKEN_BUDGET = 2048
GPU_TOKEN_BUDGET = 8192
# On a CPU, one more pass costs about as much as this many padding tokens.
CPU_PADDING_BUDGET = 64


def token_budget(device: torch.device, training: bool) -> int:
    if device.type != "cpu":
        return GPU_TOKEN_BUDGET
    # Small passes reuse memory that larger ones must get afresh from the system. Training gains more from large ones.
    return CPU_TOKEN_BUDGET if training else CPU_TOKEN_BUDGET // 4


def micro_batches(
    essays: Sequence[EncodedEssay],
    device: torch.device,
    packed: bool = False,
    training: bool = False,
    most_essays: int | None = None,
) -> Iterator[list[int]]:
    """Indices of essays of like size, in groups whose padded windows fit one pass. Padding is free if packed."""
    max_tokens = token_budget(device, training)
    max_padding = CPU_PADDING_BUDGET if device.type == "cpu" and not packed else max_tokens
    group: list[int] = []
    windows = longest = tokens = 0
    for index in sorted(range(len(essays)), key=lambda i: (-len(essays[i].windows), -essays[i].tokens)):
        essay, own = essays[index], max(map(len, essays[index].windows))
        padded = (windows + len(essay.windows)) * max(longest, own)
        if group and (padded > max_tokens or padded - tokens - essay.tokens > max_padding or len(group) == most_essays):
            yield group
            group, windows, longest, tokens = [], 0, 0, 0
        group.append(index)
        windows, longest, tokens = windows + len(essay.windows), max(longest, own), tokens + essay.tokens
    if group:
        yield group
