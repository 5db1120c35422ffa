"""Between a stored assignment and the library's piles, marks and gradebooks."""

import re
import shutil
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

from essay_scoring.data.cells import parse_number
from essay_scoring.data.columns import find_column, name_columns
from essay_scoring.data.formats import read_table
from essay_scoring.data.marks import Marks, pass_score
from essay_scoring.data.roster import Author, Roster
from essay_scoring.data.rows import essay_texts
from essay_scoring.data.scales import exact_thirds, infer_scale
from essay_scoring.data.settings import DataSettings
from essay_scoring.data.tables import Fault, Table
from essay_scoring.errors import InputError
from essay_scoring.model.scale import ScoreScale, format_score
from essay_scoring.runs.choice import ranked_by_length
from essay_scoring.runs.gradebook import Gradebook
from essay_scoring.runs.pile import Pile, authors_in
from essay_scoring.training.choosing import spanning
from essay_scoring.web.store import Essay

Facts = Mapping[str, Any]
Upload = tuple[str, IO[bytes]]

SHEETS = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".zip", ".jsonl", ".json", ".parquet", ".txt")
RANGE = re.compile(r"(-?[\d.]+) ?(?:to|-|\u2013) ?([\d.]+)(?:,? in (halves|thirds|steps of ([\d.]+)))?", re.IGNORECASE)


def in_her_words(error: Exception) -> str:
    """Without the sentences that name the script's settings."""
    return " ".join(x for x in re.split(r"(?<=\.) ", str(error)) if "`" not in x) or str(error).replace("`", "")


def marks_from(description: str) -> dict[str, Any]:
    """From "1 to 6", "0-20 in halves" or "E D C B A"."""
    if (found := RANGE.fullmatch(description.strip())) and None not in (
        ends := [*map(parse_number, found.group(1, 2))]
    ):
        step = {"halves": 0.5, "thirds": 1 / 3}.get((found[3] or "").lower()) or parse_number(found[4] or "1")
        data = DataSettings(score_range=ends, score_step=step)  # type: ignore[arg-type]
        return {"scale": asdict(infer_scale([], data.score_range, data.score_step)), "grades": None}
    grades = [x.strip() for x in description.split("," if "," in description else None) if x.strip()]
    if len(grades) < 2 or "to" in grades:
        raise InputError('Say what your marks are, as in "1 to 6", or list them from the lowest, as in "E D C B A".')
    if (usual := Marks.of(grades).grades) and [x for x in usual if x in grades] == grades[::-1]:
        grades.reverse()
    return {"scale": asdict(ScoreScale(1, len(grades))), "grades": Marks.of([], grades).grades}


def read_uploads(uploads: list[Upload], folder: Path) -> Table:
    """One sheet or zip, or any number of documents. Their own names never become paths."""
    if not uploads:
        raise InputError("Choose a zip, some documents or a spreadsheet.")
    name, suffix = uploads[0][0], Path(uploads[0][0]).suffix.lower()
    is_one = len(uploads) == 1 and suffix in SHEETS
    path, name = (folder / f"upload{suffix}", name) if is_one else (folder / "upload.zip", "The upload")
    try:
        with path.open("wb") as file:
            if is_one:
                shutil.copyfileobj(uploads[0][1], file)
            else:
                with zipfile.ZipFile(file, "w") as archive:
                    for own, content in uploads:
                        with archive.open(own, "w") as member:
                            shutil.copyfileobj(content, member)
        table = read_table(path)
    except InputError as error:
        raise InputError(str(error).replace(str(path), name)) from error
    finally:
        path.unlink(missing_ok=True)
    table.name = name
    return table


def stored_table(record: Facts) -> Table:
    return Table(**{**record, "faults": {int(row): Fault(*x) for row, x in record["faults"].items()}})


def guessed_columns(table: Table) -> dict[str, int | None]:
    """Where the library is in doubt, the teacher chooses."""
    guesses: dict[str, int | None] = dict.fromkeys(("text", "score", "id"))
    for role in guesses:
        with suppress(InputError):
            guesses[role] = find_column(table, role, None)
    names = name_columns(table)
    return guesses | {"name": names[0] if len(names) == 1 else None}


def essays_from(table: Table, columns: Mapping[str, int | None], facts: Facts) -> list[Essay]:
    if (text := columns["text"]) is None:
        raise InputError("Choose the column that holds the essays.")
    scores: dict[int, float] = {}
    if (column := columns["score"]) is not None:
        marks = Marks(facts["grades"]) if facts["grades"] else Marks.of(table.column(column))
        if isinstance(marks.grades, list) and not facts["grades"]:
            raise InputError("That column holds grades, and you said that your marks are numbers.")
        rows = [row for row, cells in enumerate(table.rows) if not marks.lacks(cells[column])]
        scores = dict(zip(rows, exact_thirds([marks.score(table, row, column) for row in rows]), strict=True))
    for row in (row for row, score in scores.items() if score not in ScoreScale(**facts["scale"])):
        raise InputError(f"{table.where(row)}: {scores[row]:g} is not one of your marks, {described(facts)}.")
    authors = authors_in(table, columns["id"])
    for author, cells in zip(authors, table.rows, strict=True):
        if (name := columns["name"]) is not None and cells[name].strip():
            author.label = author.name = cells[name].strip()
    faults = {row: list(fault) for row, fault in table.faults.items()}
    return [
        Essay(i, asdict(authors[i]), x, faults.get(i), mark=scores.get(i))
        for i, x in enumerate(essay_texts(table, text))
    ]


def described(facts: Facts) -> str:
    scale = ScoreScale(**facts["scale"])
    return (
        ", ".join(facts["grades"]) if isinstance(facts["grades"], list) else str(scale).removesuffix(" in steps of 1")
    )


def typed_mark(typed: str, facts: Facts) -> float:
    scale, score = ScoreScale(**facts["scale"]), Marks(facts["grades"]).value(typed.strip())
    for known in (known for known in scale.scores if score is not None and abs(known - score) < 0.006):
        return known
    raise InputError(f"\u201c{typed[:40]}\u201d is not one of your marks: {described(facts)}. Nothing was saved.")


def marked_rows(essays: list[Essay], facts: Facts) -> list[dict[str, Any]]:
    """What the library is to learn from."""
    grades = facts["grades"]
    return [
        {"id": x.row, "essay": x.text, "score": format_score(x.mark, grades) if isinstance(grades, list) else x.mark}
        for x in essays
        if x.mark is not None and x.text.strip() and "empty" not in (x.score or {}).get("flags", [])
    ]


def next_to_mark(essays: list[Essay]) -> Essay | None:
    ranked = [row for row in ranked_by_length([essay.text for essay in essays]) if not essays[row].skipped]
    if all((essays[row].score or {}).get("continuous_score") is not None for row in ranked):
        ranked.sort(key=lambda row: (essays[row].score or {})["continuous_score"])
    marked = {essay.row for essay in essays if essay.mark is not None}
    return next((essays[row] for row in spanning(ranked, marked, 1)), None)


def gradebook_of(essays: list[Essay], facts: Facts) -> Gradebook:
    faults = {x.row: Fault(*x.fault) for x in essays if x.fault}
    table = Table(facts["title"], "essay", [], [[] for _ in essays], range(1, len(essays) + 1), faults=faults)
    own = {x.row: x.mark for x in essays if x.mark is not None}
    roster = Roster(stored_table(facts["roster"])) if facts.get("roster") else None
    pile = Pile(table, [x.text for x in essays], {}, [Author(**x.author) for x in essays], own, roster)
    unread: dict[int, dict[str, Any]] = {row: {"flags": [], "score_low": None} for row in faults}
    scores = unread | {x.row: x.score for x in essays if x.score}
    # The page says once, at its top, that a scorer is unfit.
    scores = {
        row: x | {"flags": [flag for flag in x["flags"] or [] if flag != "unfit_scorer"]} for row, x in scores.items()
    }
    return Gradebook(pile, scores, facts["grades"], pass_score(facts["pass_mark"], facts["grades"]))
