"""Which language a class writes in, if it is not English."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

MULTILINGUAL_ENCODER = "FacebookAI/xlm-roberta-base"
MOST_ESSAYS, OPENING_CHARACTERS, FEWEST_WORDS = 20, 1000, 8
# Where these are so common, the text is English, and the identifier need not take a second to load.
ENGLISH_WORDS, ENGLISH_SHARE = {"the", "and", "that", "you", "it", "they", "with", "because"}, 0.05
LEAST_CHANCE = 0.8
NAMES = {
    **{"ar": "Arabic", "bn": "Bengali", "ca": "Catalan", "cs": "Czech", "cy": "Welsh", "da": "Danish", "de": "German"},
    **{"el": "Greek", "es": "Spanish", "fa": "Persian", "fi": "Finnish", "fr": "French", "ga": "Irish", "he": "Hebrew"},
    **{"hi": "Hindi", "hu": "Hungarian", "id": "Indonesian", "it": "Italian", "ja": "Japanese", "ko": "Korean"},
    **{"nl": "Dutch", "no": "Norwegian", "pl": "Polish", "pt": "Portuguese", "ro": "Romanian", "ru": "Russian"},
    **{"sv": "Swedish", "th": "Thai", "tr": "Turkish", "uk": "Ukrainian", "vi": "Vietnamese", "zh": "Chinese"},
}


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def sample_of(texts: Sequence[str]) -> list[str]:
    """Return the openings of some essays from all parts of the class."""
    openings = [text[:OPENING_CHARACTERS] for text in texts[:: len(texts) // MOST_ESSAYS + 1]]
    return [text for text in openings if len(text.encode()) >= 6 * FEWEST_WORDS]


def other_language(texts: Sequence[str]) -> str | None:
    """Name the language of most of these essays, or return None if it is English or is not clear."""
    sample = sample_of(texts)
    words = " ".join(sample).lower().split()
    if sum(word in ENGLISH_WORDS for word in words) >= ENGLISH_SHARE * len(words):
        return None
    found = Counter(code for code, chance in map(_identifier().classify, sample) if chance >= LEAST_CHANCE)
    code, count = found.most_common(1)[0] if found else ("en", 0)
    return None if code == "en" or 2 * count <= len(sample) else NAMES.get(code, f"the language whose code is {code}")
