"""What the text of one cell means."""

import re
from collections import Counter
from collections.abc import Iterable

from essay_scoring.reading.measures import in_normal_form

# How spreadsheets, R, pandas and teachers write that there is no mark.
MISSING = {
    *("", "na", "n/a", "#n/a", "nan", "null", "none", "?"),
    *(
        "absent",
        "abs",
        "missing",
        "excused",
        "ex",
        "exempt",
        "not submitted",
        "no submission",
        "not marked",
        "unmarked",
    ),
}


def is_missing(cell: str) -> bool:
    cell = cell.strip().strip("-.\u2010\u2012\u2013\u2014\u2212")
    return cell.casefold() in MISSING or bool(re.fullmatch(r" ?/ ?\d+", cell))  # Google Forms writes "-- / 10"


def parse_number(cell: str) -> float | None:
    """Read 3, -3, 3.5 or 3,5. The comma in 1,000 is ambiguous, so that is no number."""
    cell = cell.strip().replace("\u2212", "-")
    if re.fullmatch(r"[+-]?(\d+(\.\d*|,\d{1,2})?|\.\d+)([eE][+-]?\d{1,2})?", cell):
        return float(cell.replace(",", "."))
    return None


def identifier(cell: str) -> str:
    """An id or a prompt, without the ".0" that spreadsheets add to whole numbers."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", cell.strip())


def repeats(ids: Iterable[str]) -> list[str]:
    """The ids that occur more than once. A blank is no id."""
    return [key for key, count in Counter(ids).items() if key and count > 1]


def folded(name: str) -> str:
    """The same for two spellings of a prompt or a group that differ only in case, spacing or Unicode form."""
    return " ".join(in_normal_form("NFKC", name).casefold().split())


def spelt_as_in(known: Iterable[str], name: str) -> str:
    """The known spelling of `name`, if there is one."""
    return next((spelling for spelling in known if folded(spelling) == folded(name)), name)


def natural_order(name: str) -> tuple[float, str]:
    """A key that puts prompt 2 before prompt 10."""
    return parse_number(name) or 0, name
