"""Facts about ASAP, and the sample that stands in for it."""

import hashlib
from pathlib import Path

from essay_scoring.reading.scale import ScoreScale

FILE_NAME = "training_set_rel3.tsv"
DEFAULT_FILES = (Path("data") / FILE_NAME, Path("data/asap-aes.zip"))
DEFAULT_FOLDS = Path("data/folds")
COLUMNS = {"id": "essay_id", "prompt": "essay_set", "text": "essay", "score": "domain1_score"}
SHA256 = "cf04127eaff3224ce4aab64654e62e5738d3d672c61bb998546dd1674c60d312"
FIRST_ESSAY_SHA256 = "d32bd4b7426ae3fa1ea513c09be02bf639a7236dbe51b1f9f0e26388ff4cac7c"
ESSAYS_BY_PROMPT = (1783, 1800, 1726, 1772, 1805, 1800, 1569, 723)
ESSAYS = sum(ESSAYS_BY_PROMPT)

# The official ranges. Those of prompts 7 and 8 are wider than the scores in the file.
SCALES = {
    "1": ScoreScale(2, 12),
    "2": ScoreScale(1, 6),
    "3": ScoreScale(0, 3),
    "4": ScoreScale(0, 3),
    "5": ScoreScale(0, 4),
    "6": ScoreScale(0, 4),
    "7": ScoreScale(0, 30),
    "8": ScoreScale(0, 60),
}

# The file has these for each rater, as rater1_trait1 and so on. A trait's score is the sum of the first two raters'.
TRAITS = {
    "7": ("content", "organization", "style", "conventions"),
    "8": ("content", "organization", "voice", "word_choice", "sentence_fluency", "conventions"),
}

# Test QWK on prompts 1 to 8, then the mean, from Tables 7 and 8 of Boquio and Naval (2024).
PUBLISHED = {
    "published: lhs-cls": (0.8277, 0.6400, 0.7096, 0.7975, 0.7924, 0.8134, 0.8107, 0.7591, 0.7688),
    "published: ahs-max-wlcc": (0.8338, 0.6884, 0.7080, 0.8214, 0.8320, 0.8277, 0.8172, 0.7714, 0.7875),
    "published: R2BERT": (0.817, 0.719, 0.698, 0.845, 0.841, 0.847, 0.839, 0.744, 0.794),
}

HOW_TO_GET = (
    f"To use ASAP, download it from https://www.kaggle.com/c/asap-aes/data and save it as {DEFAULT_FILES[0]}, "
    "or name it with `data_file`."
)
SAMPLE_NOTICE = (
    "This run uses the SAMPLE of model-written, model-labelled essays, not ASAP. Its figures show that the "
    f"software runs and say nothing about real essays. {HOW_TO_GET}"
)


def is_cut_off(first_essay: str, prompts: list[str]) -> bool:
    """Whether these rows are the start of Kaggle's file, and not the whole of it."""
    whole = [prompt for prompt, count in zip(SCALES, ESSAYS_BY_PROMPT, strict=True) for _ in range(count)]
    same_start = hashlib.sha256(first_essay.encode()).hexdigest() == FIRST_ESSAY_SHA256
    return same_start and len(prompts) < ESSAYS and prompts == whole[: len(prompts)]


def sample_file() -> Path:
    """A wheel carries the sample inside the package; a checkout has it in `data/`."""
    package = Path(__file__).parent.parent
    installed = package / "sample_essays.tsv"
    return installed if installed.exists() else package.parent / "data" / installed.name
