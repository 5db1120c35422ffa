"""Headings and lists of sources as pupils write them, with no colons and no form of citation."""

import re
from collections.abc import Iterator

from .housekeeping import CITATION, DAY, MONTH, MOST_HEADING_LINES, NAME_LABEL, SOURCES, WORD_COUNT, Span, is_prose

LINE = re.compile(r"\S(?:[^\n]*\S)?")
LONGEST_LINE, MOST_SOURCES = 300, 40  # characters, and lines
SEPARATOR = re.compile(r" [/-] |(?<!\d)/|/(?!\d)| ?[|;,] ?|\t| {2,}")
LABEL = rf"(?:{NAME_LABEL}|cent(?:re|er)|roll|seat|set|room|section|block|english)(?: (?:number|no\.?|id))?"
FIELD = re.compile(
    rf"{LABEL} ?[:#]? ?[a-z]{{0,3}}\d[\w./-]*(?: \w)?"
    rf"|(?:date:? )?(?:\w+day )?(?:\d{{1,4}}[-/.]\d\d?[-/.]\d{{2,4}}|(?:{DAY} (?:of )?{MONTH}|{MONTH} {DAY})(?: \d{{4}})?)",
    re.IGNORECASE,
)
LABELLED_NAME = re.compile(rf"{LABEL} ?[:#] ?", re.IGNORECASE)
NAME_WORDS, ENTRY_WORDS, LOWER_CASE_ENTRY_WORDS = 4, 15, 4
BULLET = re.compile(r"(?:[-*\u2022]|\[?\d{1,2}[.)\]]) ?")
OWN_SOURCES = re.compile(r"(?:my|the|list of) | (?:i used|consulted)(?= ?:|$)", re.IGNORECASE)


def _is_name(piece: str) -> bool:
    words = LABELLED_NAME.sub("", piece, count=1).split()
    return len(words) <= NAME_WORDS and all(x[0].isupper() or x[0].isdigit() for x in words) and piece[-1] not in '.!?"'


def plain_heading(text: str) -> Iterator[Span]:
    """Yield the opening lines that are made of fields, such as "Form 9C" and "12 March", and of names among them."""
    lines, end = list(LINE.finditer(text)), 0
    for line in lines[:-1][:MOST_HEADING_LINES]:
        pieces = [piece.strip() for piece in SEPARATOR.split(line[0][:LONGEST_LINE]) if piece.strip()]
        if len(line[0]) > LONGEST_LINE or not all(FIELD.fullmatch(piece) or _is_name(piece) for piece in pieces):
            break
        if any(map(FIELD.fullmatch, pieces)):  # a line of capitals after the last field is a title
            end = line.end()
    if end:
        yield lines[0].start(), end, "name_block"


def _is_entry(line: str) -> bool:
    bullet = BULLET.match(line)
    entry = line[bullet.end() if bullet else 0 :]
    if not entry or WORD_COUNT.fullmatch(line):
        return True
    if is_prose(entry):
        return False
    is_named = bullet or not entry[0].islower() or CITATION.search(entry)
    return len(entry.split()) <= (ENTRY_WORDS if is_named else LOWER_CASE_ENTRY_WORDS)


def plain_sources(text: str) -> Iterator[Span]:
    """Yield a closing list that has a heading, if nothing under it is a sentence."""
    lines = list(LINE.finditer(text))[1:][-MOST_SOURCES:]
    for line in reversed(lines):
        heading, _, listed = line[0].partition(":")
        if SOURCES.fullmatch(OWN_SOURCES.sub("", heading[:LONGEST_LINE])):
            entries = [entry.strip() for entry in re.split("[,;]", listed)]
            if all(map(_is_entry, entries)) and not (listed.strip() and is_prose(listed.strip())):
                yield line.start(), lines[-1].end(), "sources"
            return
        if not _is_entry(line[0]):
            return
