"""Undoing what a word processor or a web form did to a text."""

import html
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass

from .measures import in_normal_form

BLOCK_TAGS = (
    "address|article|aside|blockquote|body|br|caption|center|d[dlt]|div|figcaption|figure|footer|h[1-6]|header|hr|html"
    "|li|main|nav|[ou]l|p|pre|section|table|tbody|t[dhr]|tfoot|thead"
)
INLINE_TAGS = (
    "a|abbr|b|big|cite|code|col|colgroup|del|em|font|i|img|ins|link|mark|meta|[ovw]:\\w+|q|s|small|span|strike|strong"
    "|su[bp]|tt|u|wbr"
)
PLAIN = {
    **dict.fromkeys(map(ord, "\u2018\u2019\u201a\u201b\u2032\u02bc\u00b4\u2039\u203a"), "'"),
    **dict.fromkeys(map(ord, "\u201c\u201d\u201e\u201f\u2033\u00ab\u00bb"), '"'),
    **dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013\u2014\u2015\u2212"), "-"),
    **dict.fromkeys(map(ord, "\x0b\x0c\x85\u2028\u2029"), "\n"),
    **dict.fromkeys(map(ord, "\u2800\u3164\uffa0\u1680"), " "),  # blanks that Unicode does not call spaces
    **dict.fromkeys([0x34F, *range(0xFE00, 0xFE10)]),  # marks that do not show
}

Edit = tuple[int, int, int, int]  # where a replacement starts and ends, and then what it replaced


@dataclass(frozen=True)
class PlainText:
    """A text, and the way back from a place in it to that place in what the pupil handed in."""

    text: str
    rounds: tuple[list[Edit], ...] = ()

    def replaced(self, pattern: str, replace: str | Callable[[str], str]) -> "PlainText":
        edits: list[Edit] = []

        def substitute(found: re.Match[str]) -> str:
            new = replace if isinstance(replace, str) else replace(found[0])
            if len(new) != len(found[0]):
                start = found.start() + (edits[-1][1] - edits[-1][3] if edits else 0)
                edits.append((start, start + len(new), *found.span()))
            return new

        text = re.sub(pattern, substitute, self.text, flags=re.IGNORECASE | re.DOTALL)
        return PlainText(text, (*self.rounds, edits) if edits else self.rounds)

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        for edits in reversed(self.rounds):
            if before := bisect_right(edits, start, key=lambda edit: edit[0]):
                _, new_end, old_start, old_end = edits[before - 1]
                start = old_start if start < new_end else start - new_end + old_end
            if before := bisect_left(edits, end, key=lambda edit: edit[0]):
                _, new_end, _, old_end = edits[before - 1]
                end = max(end - new_end, 0) + old_end
        return start, end

    def plain_span(self, start: int, end: int) -> tuple[int, int]:
        """The other way: where a passage of what the pupil handed in lies in this text."""
        back = [[(*edit[2:], *edit[:2]) for edit in edits] for edits in reversed(self.rounds)]
        return PlainText("", tuple(back)).original_span(start, end)


def _plain_characters(run: str) -> str:
    shown = (c for c in run.translate(PLAIN) if c in "\n\t" or unicodedata.category(c) not in ("Cf", "Cc", "Cs"))
    return in_normal_form("NFKC", "".join(shown)).translate(PLAIN)


def in_plain_characters(plain: PlainText) -> PlainText:
    if "&" in plain.text:
        plain = plain.replaced(r"&(?:[a-z]\w{1,30}|#\d{1,7}|#x[\da-f]{1,6});", html.unescape)
    if "\r" in plain.text:
        plain = plain.replaced(r"\r\n?", "\n")
    if not (plain.text.isascii() and plain.text.replace("\n", "").isprintable()):
        plain = plain.replaced("\xad *\n *", "")  # a word that was broken at the end of a line
        plain = plain.replaced("(?-i:[^\n\t -~]|[a-zA-Z](?=[\u0300-\u036f]))[\u0300-\u036f]*", _plain_characters)
    return plain


def flowing(text: str) -> str:
    """Give a plain text as the encoder reads it: neither the layout of lines nor the style of a dash is evidence."""
    return re.sub(r" ?-[- ]*", "-", " ".join(text.split()))
