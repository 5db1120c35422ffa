"""What column names look like."""

import re

from essay_scoring.data.cells import parse_number

USUAL_NAMES = {
    "text": ("essay", "text", "fulltext", "essaytext", "response", "answer"),
    "score": ("domain1score", "score", "overall", "overallscore", "holisticscore", "mark", "label"),
    "id": ("essayid", "id", "textid"),
    "prompt": ("essayset", "prompt", "promptid", "promptname"),
}
CRITERION_NAMES = ("criterion", "criteria")  # over the first column of a rubric
HEADER_WORDS = {"name", "surname", "timestamp", "email", "username", "id"}
LONGEST_NAME = 60


def bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def words_in(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).casefold()))


def has_usual_name(cells: list[str]) -> bool:
    usual = [*USUAL_NAMES.values(), CRITERION_NAMES]
    return any(bare(cell) in names for cell in cells if len(cell) < 40 for names in usual)


def could_be_header(cells: list[str]) -> bool:
    return all(len(cell) <= LONGEST_NAME and parse_number(cell) is None for cell in cells)


def is_header(cells: list[str]) -> bool:
    """A form's header may hold a whole question, and a pupil's row may start with the name Mark."""
    if could_be_header(cells):
        return True
    others = [cell for cell in cells if cell.strip() != "Mark" and len(cell) < 40]
    return has_usual_name(others) or any(words_in(cell) & HEADER_WORDS for cell in others if "@" not in cell)
