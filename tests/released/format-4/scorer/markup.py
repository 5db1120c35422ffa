"""Reading HTML, and leaving alone a text that only mentions it."""

import re
from collections import Counter
from dataclasses import dataclass
from html.parser import HTMLParser
from itertools import accumulate, pairwise

from .legibility import Look
from .typography import BLOCK_TAGS, INLINE_TAGS, Edit, PlainText, in_plain_characters

UNSEEN_TAGS = ("script", "style", "head", "title")
LONE_TAGS = ("br", "hr", "img", "p", "li", "meta", "link", "wbr", "col")  # which need no closing tag
EMPTY_TAGS = set(LONE_TAGS) - {"p", "li"}
LONGEST_STYLE, DEEPEST_UNCLOSED = 1000, 50  # characters, and tags; these keep the reading linear
LONE_ATTRIBUTES = ("nowrap", "noshade", "reversed", "async", "defer", "download", "itemscope")


@dataclass
class _Part:
    start: int
    kind: str  # "text", "block", "inline", "unseen", or "illegible" for text that its style hides


def _style_rules(text: str) -> dict[str, str]:
    """Return the style that a text's own sheets give to each tag, class and id, with no regard to where it stands."""
    rules: dict[str, str] = {}
    for sheet in re.split("<style", text, flags=re.IGNORECASE)[1:]:
        for block in sheet.partition(">")[2].partition("</")[0].split("}"):
            selectors, _, style = block.rpartition("{")
            for selector in selectors.rpartition("*/")[2].split(",") if "@media print" not in selectors else ():
                name = re.split(r"[\s>{]|(?=[.#])", selector.strip())[-1]
                rules[name] = f"{rules.get(name, '')};{style}"[-LONGEST_STYLE:]
    return rules


class _Parts(HTMLParser):
    """Where each part of a text starts. What is no known tag, such as "<name>" or "<b and c>", is text."""

    def __init__(self, text: str, heeds_styles: bool) -> None:
        super().__init__()
        self.rules, self.heeds_styles = _style_rules(text), heeds_styles
        self.open: list[tuple[str, Look]] = [("", Look())]
        self.parts: list[_Part] = []
        self.unclosed: Counter[str] = Counter()
        self.line_starts = list(accumulate((len(line) + 1 for line in text.split("\n")), initial=0))
        self.feed(text + "\n")  # and never closed: the parser would then search again from each fault

    def _add(self, kind: str) -> None:
        line, column = self.getpos()
        is_unseen = any(self.unclosed[tag] > 0 for tag in UNSEEN_TAGS)
        self.parts.append(_Part(self.line_starts[line - 1] + column, "unseen" if is_unseen else kind))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        lone = (*LONE_ATTRIBUTES, "hidden") if self.heeds_styles else LONE_ATTRIBUTES
        has_words = any(value is None and name not in lone for name, value in attrs)
        kind = "text" if has_words else _kind_of(tag)
        self.unclosed[tag] += kind != "text"
        self._add(kind)
        if tag in ("p", "li") and self.open[-1][0] == tag:  # the next one closes the last
            self.open.pop()
        if kind != "text" and tag not in EMPTY_TAGS:
            given = {name: value or "" for name, value in attrs}
            names = [tag, *(f".{name}" for name in given.get("class", "").split()), f"#{given.get('id')}"]
            style = ";".join([*(self.rules.get(name, "") for name in names), given.get("style", "")])
            self.open.append((tag, self.open[-1][1].inside(given | {"style": style})))

    def handle_endtag(self, tag: str) -> None:
        self._add(_kind_of(tag))
        self.unclosed[tag] -= _kind_of(tag) != "text"
        tags = [name for name, _ in self.open[-DEEPEST_UNCLOSED:]]
        if tag in tags:
            del self.open[-1 - tags[::-1].index(tag) :]

    def handle_data(self, data: str) -> None:
        self._add("illegible" if self.heeds_styles and data.strip() and not self.open[-1][1].shows else "text")

    def handle_comment(self, data: str) -> None:
        self._add("unseen")

    def handle_decl(self, decl: str) -> None:
        self._add("inline")

    def handle_pi(self, data: str) -> None:
        self._add("inline")

    def unknown_decl(self, data: str) -> None:
        self._add("unseen")


def _kind_of(tag: str) -> str:
    if tag in UNSEEN_TAGS:
        return "unseen"
    if re.fullmatch(BLOCK_TAGS, tag):
        return "block"
    return "inline" if re.fullmatch(INLINE_TAGS, tag) else "text"


def _stands_as_a_word(text: str, start: int, end: int) -> bool:
    """Tell whether a tag is used as a word, as in: the <p> tag, or "<br>"."""
    before, after = text[max(start - 2, 0) : start], text[end : end + 2]
    return bool(
        re.search(r"[\w,] $|[\"'(`\u201c\u2018]$", before) and re.match(r" \w|[.,;:!?)\"'`\u201d\u2019]", after)
    )


def _markup_in(text: str, heeds_styles: bool) -> list[tuple[int, int, str]]:
    """Nothing unless the text is HTML: it is wrapped in tags, or they all pair up and none is used as a word."""
    try:
        parser = _Parts(text, heeds_styles)
    except AssertionError:  # how the parser refuses a malformed "<!["
        return []
    unclosed = {tag for tag, count in parser.unclosed.items() if count and tag not in LONE_TAGS}
    if parser.rawdata or unclosed & set(UNSEEN_TAGS):
        return []
    parts = [*parser.parts, _Part(len(text), "text")]
    markup = [(part.start, after.start, part.kind) for part, after in pairwise(parts) if part.kind != "text"]
    if not markup:
        return []
    is_wrapped = not text[: markup[0][0]].strip("\ufeff \t\r\n") and not text[markup[-1][1] :].strip()
    tags = [part for part in markup if part[2] != "illegible"]
    is_plainly_markup = all(kind != "unseen" and not _stands_as_a_word(text, start, end) for start, end, kind in tags)
    return markup if is_wrapped or (is_plainly_markup and not unclosed) else []


def read_markup(text: str, heeds_styles: bool = True) -> tuple[PlainText, list[tuple[int, int]], bool]:
    """Return the plain text, the places in `text` that a browser would not show, and whether a style hides any."""
    pieces: list[str] = []
    edits: list[Edit] = []
    unseen: list[tuple[int, int]] = []
    read = written = 0
    markup = _markup_in(text, heeds_styles) if "<" in text else []
    for start, end, kind in markup:
        replacement = "\n" if kind == "block" else ""
        pieces += [text[read:start], replacement]
        written += start - read
        edits.append((written, written + len(replacement), start, end))
        read, written = end, written + len(replacement)
        if kind in ("unseen", "illegible"):
            unseen.append((unseen.pop()[0] if unseen and unseen[-1][1] == start else start, end))
    without_tags = PlainText("".join(pieces) + text[read:], (edits,) if edits else ())
    return in_plain_characters(without_tags), unseen, any(kind == "illegible" for _, _, kind in markup)


def plain_text(text: str) -> PlainText:
    """Keep the pupil's spelling, case, punctuation and line breaks, in their plainest characters."""
    return read_markup(text)[0]
