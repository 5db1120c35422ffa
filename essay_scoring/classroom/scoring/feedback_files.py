"""The script's feedback: the pupils' sheets, what to teach again, and where her comments may fit."""

import logging
import tempfile
from functools import partial
from pathlib import Path

from essay_scoring.classroom.assignment import Assignment
from essay_scoring.classroom.feedback.comment_sheets import offers_sheet
from essay_scoring.classroom.feedback.offers import texts_to_encode
from essay_scoring.classroom.feedback.pages import class_page, essays_with_sheets, sheets_page, write_pages
from essay_scoring.classroom.feedback.pupil_sheet import ClassFeedback
from essay_scoring.classroom.scoring.destination import beside
from essay_scoring.data.formats import write_table
from essay_scoring.errors import InputError
from essay_scoring.features.sentences import SentenceVectors
from essay_scoring.files import write_atomically
from essay_scoring.progress import progress_of
from essay_scoring.runs.scoring_settings import ALL_SHEETS, FEEDBACK, OFFERS, TO_TEACH

logger = logging.getLogger(__name__)


def write_feedback(feedback: ClassFeedback, scores_file: Path, passage_encoder: str) -> None:
    folder, to_print, to_teach = (beside(scores_file, name) for name in (FEEDBACK, ALL_SHEETS, TO_TEACH))
    write_pages(feedback, folder)
    write_atomically(to_print, sheets_page(feedback, essays_with_sheets(feedback.assignment)).encode())
    write_atomically(to_teach, class_page(feedback).encode())
    logger.info(f"The pupils' sheets are in {folder}, and together in {to_print}. What to teach again is in {to_teach}")
    try:
        _write_offers(feedback.assignment, beside(scores_file, OFFERS), SentenceVectors(passage_encoder))
    except InputError as error:
        logger.warning(f"No other places were found for your comments. {error}")


def _write_offers(assignment: Assignment, path: Path, vectors: SentenceVectors) -> None:
    texts = list(texts_to_encode(assignment))
    if not texts:
        return
    progress = progress_of("Finding passages", len(texts))
    with tempfile.TemporaryDirectory() as folder:
        for sentences in texts:
            vectors.store(Path(folder), sentences)
            progress(1)
        header, *rows = offers_sheet(assignment, partial(vectors.stored, Path(folder)))
    write_table(path, header, rows)
    logger.info(f"{path} offers {len(rows)} places for your comments. Add those that you want to `comments_file`.")
