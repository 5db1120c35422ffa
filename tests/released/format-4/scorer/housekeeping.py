"""Lines around an essay that are no part of it."""

import re
from collections.abc import Iterator
from itertools import groupby

Span = tuple[int, int, str]

MOST_HEADING_LINES = 10
NAME_WORDS = 7
QUESTION_WORDS = 200
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
DAY = r"\d\d?(?:st|nd|rd|th)?"
NAME_LABEL = (
    r"(?:(?:full|first|last|student|pupil|candidate)(?:'s)? )?"
    r"(?:name|surname|student|pupil|candidate|id|number|class|form|group|period|year|grade|teacher|instructor|course"
    r"|subject|school|date|due date|by)"
)
# What shows that a few short lines are a name block, and not a title or a poem.
NAME_CUE = re.compile(
    rf"^{NAME_LABEL} ?[:#]|\b\d{{1,4}}[-/.]\d\d?[-/.]\d{{2,4}}\b"
    rf"|\b{DAY} (?:of )?{MONTH},? \d{{4}}|\b{MONTH} {DAY},? \d{{4}}"
    r"|^(?:mrs?|ms|miss|mx|dr|prof(?:essor)?)\.? [\w' -]+$|^(?:english|class|period|year|grade|form) \d\w*\b",
    re.IGNORECASE,
)
GREETING = re.compile(r"(?:dear|hello|hi|to whom)\b", re.IGNORECASE)
QUESTION = re.compile(
    r"(?:(?:essay|writing) )?(?:question|prompt|task|assignment|instructions) ?\d{0,2} ?:", re.IGNORECASE
)
FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|me)\b")
INSTRUCTION = re.compile(
    r"\b(?:your?|write|explain|discuss|describe|support|use|give|include|argue|justify|refer|marks|words)\b",
    re.IGNORECASE,
)
FEWEST_PROSE_WORDS = 6
SOURCES = re.compile(
    r"(?:works? cited|references?|reference list|bibliography|sources?(?: used)?|citations) ?(?::.*)?", re.IGNORECASE
)
CITATION = re.compile(
    r"\((?:1[6-9]|20)\d\d[a-z]?(?:, [^()]{1,20})?\)[.,]|\(n\.d\.\)|https?://|\bwww\.|\bdoi\b|\bpp?\. ?\d|\bvol\. ?\d"
    r"|, (?:1[6-9]|20)\d\d[.,]"
)
ENTRY = re.compile(r"(?:\[\d+\] |\d+\. )?(?:[A-Z][\w'-]+, [A-Z][\w]*\.|https?://\S+$|www\.\S+$)")
WORD_COUNT = re.compile(
    r"(?:^|(?<=[.!?] ))[(\[]?(?:(?:total )?(?:word count|words) ?[:=-] ?\d[\d,]{0,6}(?: words)?|word count \d{1,6}"
    r"|\d[\d,]{0,6} words)[)\]]?\.?[ \t]*$",
    re.IGNORECASE | re.MULTILINE,
)


def _answers_itself(passage: str) -> bool:
    """Whether "Question: ..." is the pupil's own opening. A set question goes on, if at all, with an instruction."""
    _, mark, after = passage.partition("?")
    if not mark:
        after = "".join(re.split(r"[.!] ", passage, maxsplit=1)[1:])
    is_statement = bool(mark) and after.rstrip().endswith((".", "!"))
    return bool(FIRST_PERSON.search(after)) or (is_statement and not INSTRUCTION.search(after))


def is_prose(passage: str) -> bool:
    """Whole sentences, mostly in small letters, as no title is."""
    words = passage.split()
    is_sentence = passage[0].isupper() and passage.rstrip("\"')")[-1:] in (".", "!", "?")
    return is_sentence and len(words) >= FEWEST_PROSE_WORDS and 3 * sum(x[0].islower() for x in words) >= 2 * len(words)


def _without_prose(lines: list[re.Match[str]]) -> Iterator[Span]:
    """A list of sources, but for any sentences of the pupil's own that follow one of its entries."""

    def is_entry(line: re.Match[str]) -> bool:
        return bool(SOURCES.fullmatch(line[0]) or ENTRY.match(line[0]) or CITATION.search(line[0]))

    for are_entries, group in groupby(lines, is_entry):
        run = list(group)
        start, end = run[0].start(), run[-1].end()
        if are_entries or not is_prose(run[0].string[start:end]):
            yield start, end, "sources"


def _heading(lines: list[re.Match[str]]) -> Iterator[Span]:
    top, position = lines[: min(MOST_HEADING_LINES, len(lines) - 1)], 0
    short: list[re.Match[str]] = []
    while position < len(top):
        line = top[position][0]
        if GREETING.match(line):
            break
        if QUESTION.match(line):
            # It may be wrapped, and ends with the first line that ends a sentence.
            last = next((i for i in range(position, len(lines) - 1) if re.search(r"[.?!]\W?$", lines[i][0])), position)
            last = position if len(line.split()) > 1 and len(line) < 50 else last
            passage = lines[0].string[top[position].start() : lines[last].end()]
            if len(passage.split()) > QUESTION_WORDS or _answers_itself(passage):
                break
            yield top[position].start(), lines[last].end(), "question"
            position = last
        elif len(line.split()) <= NAME_WORDS * max(line.count(":"), 1) and (
            NAME_CUE.match(line) or line[-1] not in ".!?"
        ):
            short.append(top[position])
        else:
            break
        position += 1
    # A title may follow the last line that has a cue.
    if cued := [line for line in short if NAME_CUE.search(line[0])]:
        yield from ((*line.span(), "name_block") for line in short if line.start() <= cued[-1].start())


def _sources(lines: list[re.Match[str]]) -> Iterator[Span]:
    for position in range(max(len(lines) - 200, 1), len(lines)):
        line, rest = lines[position], lines[position].string[lines[position].start() :]
        headed = SOURCES.fullmatch(line[0])
        if headed or (ENTRY.match(line[0]) and CITATION.search(line[0])):
            entries = all(len(x[0].split()) <= 15 and x[0][-1] not in ".!?" for x in lines[position + 1 :])
            if 40 * len(CITATION.findall(rest)) >= len(rest.split()) or (headed and entries):
                yield from _without_prose(lines[position:])
                return


def housekeeping(text: str) -> list[Span]:
    """A name block, a labelled question, a list of sources and a word count, in a plain text."""
    lines = list(re.finditer(r"\S(?:[^\n]*\S)?", text))
    counts = [(*found.span(), "word_count") for found in WORD_COUNT.finditer(text)] if "ord" in text.lower() else []
    return [*_heading(lines), *_sources(lines), *counts]
