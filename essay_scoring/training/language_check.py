"""Whether an encoder knows the language of the essays that it is to learn from."""

from collections.abc import Sequence
from typing import Any

from essay_scoring.data.language import MULTILINGUAL_ENCODER, other_language, sample_of

ENGLISH = "Many people think that school should start later in the morning, because tired children learn very little."
LEAST_SHARE = 0.75  # of the bytes that a token holds of English; a tokenizer spells out a language that it lacks


def language_warnings(texts: Sequence[str], tokenizer: Any) -> list[str]:
    language = other_language(texts)
    if not language:
        return []
    theirs, english = (
        len(text.encode()) / max(len(tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]), 1)
        for text in (" ".join(sample_of(texts)), ENGLISH)
    )
    if theirs >= LEAST_SHARE * english:
        return []
    return [
        f"These essays are in {language}, which this encoder does not know, so it can judge little but their length. "
        f"Use one that does, such as `encoder={MULTILINGUAL_ENCODER}`."
    ]
