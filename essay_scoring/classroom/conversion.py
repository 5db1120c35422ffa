"""How each mark is written in a class list's column, which may have a scale of its own."""

from collections.abc import Iterable, Mapping
from typing import Literal, TypeAlias

from essay_scoring.classroom.mark_columns import MarkColumn
from essay_scoring.classroom.scheme import MarkScheme
from essay_scoring.data.cells import parse_number
from essay_scoring.data.formats import read_table
from essay_scoring.data.marks import mark_value, number_in, same_mark
from essay_scoring.data.settings import Source
from essay_scoring.errors import InputError, some
from essay_scoring.reading.scale import format_score

Conversion: TypeAlias = Literal["proportion", "as_is"] | Mapping[str, str]  # or from each of our marks to the list's

RULES: tuple[Conversion, ...] = ("proportion", "as_is")
HINT = "Give `convert_marks` as proportion, as_is, or a file with each of your marks and the list's beside it."


def read_conversion(given: Source | None) -> Conversion | None:
    """A rule's name, a dict, or a table whose first two columns are our marks and the list's."""
    if given is None or (isinstance(given, str) and given in RULES):
        return given  # type: ignore[return-value]
    if isinstance(given, Mapping):
        return {str(ours): str(theirs) for ours, theirs in given.items()}
    try:
        table = read_table(given)
    except InputError as error:
        raise InputError(error.cause, HINT) from error
    if len(table.columns) < 2:
        raise InputError(f"{table.name} needs two columns: your marks, and the class list's.")
    pairs: dict[str, str] = {}
    for ours, theirs, *_ in [table.columns, *table.rows]:  # it may have no header
        if pairs.setdefault(ours.strip(), theirs.strip()) != theirs.strip():
            raise InputError(f"{table.name} gives the mark {ours} twice.")
    return pairs


def _wanted(value: float, scheme: MarkScheme, column: MarkColumn, conversion: Conversion) -> str | None:
    """What the conversion makes of a mark, whether or not the column takes that."""
    scale = scheme.scale
    if isinstance(conversion, Mapping):
        for ours, theirs in conversion.items():
            read = mark_value(ours, scheme.grades)
            if same_mark(ours, scheme.format(value)) or (read is not None and abs(read - value) < 0.006):
                return theirs
        return None
    if conversion == "as_is":
        is_an_option = any(same_mark(option, scheme.format(value)) for option in column.options)
        return scheme.format(value) if scheme.is_graded or is_an_option else format_score(value, None)
    if column.options:
        return column.options[int(scale.to_unit([value])[0] * (len(column.options) - 1) + 0.5)]
    if scheme.is_graded or not column.maximum or scale.score_max <= 0:
        return None
    return format_score(value / (scheme.out_of or scale.score_max) * column.maximum, None)


def _as_taken(mark: str | None, column: MarkColumn) -> str | None:
    """Return the mark in the column's own spelling, or None if its platform would skip it or read another."""
    if mark and column.options:
        equal = [option for option in column.options if same_mark(option, mark)]
        numbered = [option for option in column.options if number_in(option) == parse_number(mark) is not None]
        return next(iter(equal), numbered[0] if len(numbered) == 1 else None)
    if mark and column.maximum:
        points = parse_number(mark)
        is_taken = points is not None and 0 <= points <= column.maximum
        return format_score(points or 0, None).replace(".", column.decimal_mark) if is_taken else None
    return mark or None


def _sure_conversion(values: list[float], scheme: MarkScheme, column: MarkColumn) -> Conversion | None:
    if column.options:
        marks = map(scheme.format, values)
        return "as_is" if all(any(same_mark(mark, option) for option in column.options) for mark in marks) else None
    if scheme.out_of:
        return "proportion"
    return "as_is" if not scheme.is_graded and scheme.scale.score_max == column.maximum else None


def written_marks(
    scheme: MarkScheme, column: MarkColumn, conversion: Conversion | None, others: Iterable[float] = ()
) -> dict[float, str]:
    """Spell each mark of the scheme, and any `others` between them. A conversion that is not sure must be given."""
    values = sorted({*scheme.scale.scores, *others})
    has_scale = bool(column.maximum or column.options)
    if column.shown_as and not conversion:
        raise InputError(
            f"Your marks are {scheme}, and Blackboard shows the column {column.name!r} as {column.shown_as}, so it may "
            "not read a mark as points. Have it show the Score and download the list again, or say how to convert.",
            HINT,
        )
    if not has_scale and conversion == "proportion":
        raise InputError(f"The class list does not say which marks its column {column.title!r} takes.", HINT)
    if not has_scale and not conversion:
        return {value: scheme.format(value) for value in values}

    scales = f"Your marks are {scheme}"
    if has_scale:
        scales += f", and the class list's column {column.title!r} takes {column.scale}"
    conversion = conversion or _sure_conversion(values, scheme, column)
    if not conversion:
        raise InputError(f"{scales}.", HINT)
    written = {value: _as_taken(_wanted(value, scheme, column, conversion), column) for value in values}
    unfit = [scheme.format(value) for value, mark in written.items() if mark is None]
    if unfit:
        raise InputError(f"{scales}. That conversion gives no mark that the list takes for {some(unfit)}.", HINT)
    return {value: mark for value, mark in written.items() if mark is not None}
