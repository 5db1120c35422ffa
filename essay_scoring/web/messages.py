"""An error in a teacher's words. A hint that names the script's settings is replaced by one for the page."""

from essay_scoring.errors import EssayScoringError

HINTS = {
    "encoding": "It may be cut off. Save it again as a workbook (.xlsx).",
    "grades": "Correct it in your file, or list your marks from the lowest under Settings.",
    "grade_column": "Choose the column for the marks.",
    "convert_marks": "Say how your marks should be written there.",
    "score_range": "Check the marks that you described.",
    "score_step": "Check the marks that you described.",
}


def for_teacher(error: EssayScoringError) -> str:
    hint = error.hint
    if error.settings:
        hint = next((HINTS[name] for name in error.settings if name in HINTS), "")
    return f"{error.cause} {hint}".strip()
