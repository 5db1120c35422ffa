"""From a scored pile to what a teacher takes away: the scores, the essays to read by hand and the class list."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from essay_scoring.data.formats import write_table
from essay_scoring.errors import some
from essay_scoring.model.format2_measures import hashed_words
from essay_scoring.model.format2_passages import without
from essay_scoring.model.scale import Grades, format_score
from essay_scoring.runs.pile import Pile, companions

logger = logging.getLogger(__name__)

Sheet = list[list[Any]]  # the header first

# Most urgent first. An essay with no mark comes before one whose mark may have been bought, or may be wrong.
REASONS = {
    "unread": "It could not be read.",
    "empty": "It has no text.",
    "roster": "",
    "partly_read": "Part of it could not be read.",
    "copy": "Much of it is word for word the same as {}.",
    "off_topic": "Some or all of it seems to be on another subject.",
    "repetitive": "It repeats itself.",
    "incoherent": "Some of its words do not read as sentences.",
    "copied_question": "Most of it is not an answer, but the question or the like.",
    "unusual": "Its words or punctuation are unlike those of the marked essays.",
    "pass_mark": "Its likely marks lie on both sides of the pass mark.",
    "too_long": "It is much longer than any marked essay.",
    "too_short": "It is shorter than nearly all the marked essays.",
    "unfit_scorer": "The scorer's own report says not to use its marks.",
}
RUN = 5  # words
COPIED_SHARE = 0.6
FEWEST_RUNS = 15


def near_copies(texts: Sequence[str]) -> dict[int, int]:
    """For each essay that shares most of its runs of words with another, that other. Each run is looked up once."""
    first_user: dict[int, int] = {}
    sizes, copies = [], dict[int, int]()
    for row, text in enumerate(texts):
        words = hashed_words(text)
        runs = set(map(hash, zip(*(words[offset:] for offset in range(RUN)), strict=False)))
        sizes.append(len(runs))
        for other, shared in Counter(first_user.setdefault(run, row) for run in runs).most_common(4):
            if other != row and shared >= max(COPIED_SHARE * min(sizes[row], sizes[other]), FEWEST_RUNS):
                copies.setdefault(row, other)
                copies.setdefault(other, row)
    return copies


def answer_of(text: str, score: dict[str, Any]) -> str:
    return without(text, [(passage["start"], passage["end"]) for passage in score.get("left_out") or []])


def _cell(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    return ";".join(x if isinstance(x, str) else f"{x['reason']} {x['start']}-{x['end']}" for x in value)


@dataclass
class Gradebook:
    pile: Pile
    scores: dict[int, dict[str, Any]]  # by row, as the scorer gave them
    grades: Grades = None
    pass_mark: float | None = None
    unfit_rows: set[int] = field(default_factory=set)  # scored by a scorer that its own report says not to use

    def __post_init__(self) -> None:
        self.roster, self.own_marks = self.pile.roster, self.pile.own_marks  # the teacher's marks always win
        for row, (flag, _) in self.pile.table.faults.items():
            if score := self.scores.get(row):
                self.scores[row] = score | {"flags": [flag, *(score["flags"] if flag != "unread" else [])]}
        self.matches = [self.roster.matches(author) for author in self.pile.authors] if self.roster else []
        self.essays_of = defaultdict(list)  # by row of the class list
        for row, pupils in enumerate(self.matches):
            if len(pupils) == 1:
                self.essays_of[min(pupils)].append(row)

    def score_of(self, row: int) -> float | None:
        return self.own_marks.get(row, self.scores.get(row, {}).get("predicted_score"))

    def mark_of(self, row: int) -> str:
        return "" if (score := self.score_of(row)) is None else format_score(score, self.grades)

    def score_sheet(self, fields: list[str]) -> Sheet:
        """The user's own rows and columns, and then the scorer's. Rows that have her mark are left out."""
        table, unrouted = self.pile.table, {"flags": ["other_prompt"]}
        kept = [i for i, title in enumerate(table.columns) if title not in fields]
        sheet: Sheet = [[*(table.columns[i] for i in kept), *fields, *["cause"] * bool(table.faults)]]
        for row in (row for row in range(len(table.rows)) if row not in self.own_marks):
            cause = [table.faults[row].cause if row in table.faults else ""] * bool(table.faults)
            added = (_cell(self.scores.get(row, unrouted).get(name)) for name in fields)
            sheet.append([*(table.rows[row][i] for i in kept), *added, *cause])
        return sheet

    def _roster_faults(self) -> tuple[dict[int, str], list[str]]:
        """What is wrong with each essay's match, and the pupils who have no essay."""
        if not (roster := self.roster):
            return {}, []
        faults = {}
        for row, pupils in enumerate(self.matches):
            if len(pupils) != 1:
                could_be = f"It could be the work of {some(sorted(roster.labels[x] for x in pupils))}."
                faults[row] = "Unmatched. " + (could_be if pupils else "It matches nobody on the class list.")
            elif (count := len(self.essays_of[pupil := min(pupils)])) > 1:
                faults[row] = f"Doubled. {roster.labels[pupil]} has {count} submissions, so no mark was filled in."
        return faults, [label for pupil, label in roster.labels.items() if not self.essays_of.get(pupil)]

    def reasons(self) -> dict[int, list[str]]:
        """The essays that a person should read, most urgent first."""
        found: dict[int, dict[str, str]] = defaultdict(dict)
        for row, score in ((row, score) for row, score in self.scores.items() if row not in self.own_marks):
            found[row] |= {flag: REASONS[flag] for flag in score["flags"] + ["unfit_scorer"] * (row in self.unfit_rows)}
            if fault := self.pile.table.faults.get(row):
                found[row][fault.flag] += f" {fault.cause}"
            if (
                None not in (self.pass_mark, score["score_low"])
                and score["score_low"] < self.pass_mark <= score["score_high"]
            ):
                found[row]["pass_mark"] = REASONS["pass_mark"]
        answers = [answer_of(text, self.scores.get(row, {})) for row, text in enumerate(self.pile.texts)]
        for row, other in near_copies(answers).items():
            found[row]["copy"] = REASONS["copy"].format(self.pile.authors[other].label)
        for row, mismatch in self._roster_faults()[0].items():
            found[row]["roster"] = mismatch
        order = list(REASONS)

        def urgency(row: int) -> tuple[int, float, int]:
            continuous = self.scores.get(row, {}).get("continuous_score")
            distance = 0 if None in (continuous, self.pass_mark) else abs(continuous - self.pass_mark)  # type: ignore[operator]
            return min(map(order.index, found[row])), distance, row

        listed = sorted((row for row in found if found[row]), key=urgency)
        return {row: [found[row][kind] for kind in order if kind in found[row]] for row in listed}

    def to_check(self) -> Sheet:
        rows = [
            [self.pile.authors[row].label, self.pile.table.where(row), self.mark_of(row), " ".join(reasons)]
            for row, reasons in self.reasons().items()
        ]
        missing = [[name, "", "", "Missing. No submission matches this pupil."] for name in self._roster_faults()[1]]
        return [["essay", "where", "mark", "reason"], *missing, *rows]

    def class_list(self) -> Sheet:
        """In the shape that it came in. A mark that is already there stays."""
        if not (roster := self.roster):
            return [["essay", "mark", "marked_by"]] + [
                [
                    author.label,
                    self.mark_of(row),
                    "teacher" if row in self.own_marks else "scorer" * bool(self.mark_of(row)),
                ]
                for row, author in enumerate(self.pile.authors)
            ]
        is_new, grades = (
            roster.column is None,
            None if roster.is_platforms and isinstance(self.grades, str) else self.grades,
        )
        sheet, column = (
            [[*roster.table.columns, *[roster.title] * is_new]],
            -1 if roster.column is None else roster.column,
        )
        for pupil, cells in enumerate(roster.table.rows):
            sheet.append(cells := [*cells, *[""] * is_new])
            rows = self.essays_of.get(pupil, [])
            is_free = not cells[column].strip(" -")
            if len(rows) == 1 and is_free and (score := self.score_of(rows[0])) is not None:
                cells[column] = format_score(score, grades)
        return sheet

    def write(self, path: Path, fields: list[str]) -> None:
        to_check, class_list = companions(path)[:2]
        sheets = {path: self.score_sheet(fields), to_check: self.to_check()}
        if self.roster:
            sheets[class_list] = self.class_list()
            faults, missing = self._roster_faults()
            logger.info(f"The marks are in the column {self.roster.title!r} of {class_list}")
            if missing:
                logger.warning(f"{len(missing)} pupils have no submission: {some(missing)}.")
            if faults:
                labels = some(self.pile.authors[row].label for row in faults)
                logger.warning(f"{len(faults)} essays are doubled or unmatched, and are not filled in: {labels}.")
        for destination, (header, *rows) in sheets.items():
            write_table(destination, header, rows)
        logger.info(
            f"Wrote {len(sheets[path]) - 1:,} rows to {path}, and {len(sheets[to_check]) - 1:,} to check to {to_check}"
        )
