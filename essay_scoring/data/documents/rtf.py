"""What the reader of an RTF file sees. striprtf alone would also give hidden text, deletions and links' addresses."""

import re
from collections.abc import Iterator
from pathlib import Path

from essay_scoring.reading.legibility import HIDDEN_TEXT, USUAL_TYPE, WHITE, Colour, is_legible

TOKEN = re.compile(r"\\([a-z]+)(-?\d{1,10})? ?|\\'..|\\.|[{}]|[^\\{}]+", re.DOTALL)
# Each of these holds to the end of its group, or until it is given again, or until the word that resets it.
RESETS = {
    "plain": ("v", "deleted", "cf", "fs", "highlight", "chcbpat", "cb"),
    "pard": ("cbpat",),
    "trowd": ("clcbpat",),
}
SETTINGS = {word for words in RESETS.values() for word in words}
PAPERS = ("highlight", "chcbpat", "cb", "cbpat", "clcbpat")  # from the top down
NEVER_SHOWN = ("fldinst", "footnote", "pict")  # whole groups
DEFINITIONS = ("fonttbl", "colortbl", "stylesheet", "listtable", "info", "header", "footer")  # which are no text
NOT_READ = {"pict": "a picture", "footnote": "footnotes", "shptxt": "a text box", "object": "an embedded object"}
# striprtf's table of the Mac's character sets is out of order, and names encodings that Python lacks.
MAC_ENCODINGS = {
    78: "shift_jis",
    79: "euc_kr",
    80: "gb2312",
    81: "big5",
    82: "johab",
    83: "iso8859_8",
    84: "mac_arabic",
}
MAC_ENCODINGS |= {85: "mac_greek", 86: "mac_turkish", 87: "cp874", 88: "mac_latin2", 89: "mac_cyrillic"}

Settings = dict[str, int]


def _tokens(source: str) -> Iterator[re.Match[str]]:
    place = 0
    while token := TOKEN.match(source, place):
        place = token.end()
        if token[1] == "bin":  # so many bytes follow, which may look like anything
            place += max(int(token[2] or 0), 0)
        else:
            yield token


def _colours(source: str) -> list[Colour | None]:
    table = re.search(r"\\colortbl([^}]*)", source)
    entries = (re.findall(r"\\(?:red|green|blue)(\d{1,3})", entry) for entry in (table[1] if table else "").split(";"))
    return [tuple(map(int, channels)) if len(channels) == 3 else None for channels in entries]


def _is_legible(settings: Settings, colours: dict[int, Colour | None]) -> bool:
    papers = (colours.get(settings[word]) for word in PAPERS if settings.get(word))
    points = settings.get("fs", 0) / 2 or USUAL_TYPE
    is_inked = is_legible(colours.get(settings.get("cf", -1)), next(filter(None, papers), WHITE), points)
    return is_inked and not settings.get("v")


def _shown_tokens(source: str, not_read: set[str]) -> Iterator[str]:
    groups: list[Settings] = [{}]
    colours = dict(enumerate(_colours(source)))
    for token in _tokens(source):
        word, settings = token[1], groups[-1]
        if token[0] == "{":
            groups.append(dict(settings))
        elif token[0] == "}" and len(groups) > 1:
            groups.pop()
        elif word in RESETS:
            groups[-1] = {name: value for name, value in settings.items() if name not in RESETS[word]}
        elif word in SETTINGS or word in NEVER_SHOWN:
            settings[word] = int(token[2] or 1)
        elif word in DEFINITIONS or token[0] == "\\*":
            settings["defines"] = 1
        if word in NOT_READ:
            not_read.add(NOT_READ[word])

        is_text = (not word or word == "u") and token[0] not in "{}" and not settings.get("defines")
        is_gone = any(settings.get(name) for name in (*NEVER_SHOWN, "deleted"))
        if word in ("cell", "nestcell"):  # striprtf would write a bar
            yield "\\par "
        elif token[0] in "{}":
            yield token[0]
        elif is_gone or (word == "par" and settings.get("v")):
            yield "{}"  # this ends any control word before it, as the dropped one did
        elif is_text and token[0].strip("\\ \r\n") and not _is_legible(settings, colours):
            not_read.add(HIDDEN_TEXT)
            yield "{}"
        else:
            yield token[0]


def read_rtf(content: bytes, path: Path, encoding: str | None) -> tuple[str, set[str]]:
    from striprtf.striprtf import charset_map, rtf_to_text

    if not content.lstrip().startswith(b"{\\rtf") or not content.rstrip(b"\0 \r\n").endswith(b"}"):
        raise ValueError("it does not start and end as one")
    charset_map.update(MAC_ENCODINGS)
    not_read: set[str] = set()
    shown = "".join(_shown_tokens(content.decode("latin-1"), not_read))
    # A raw byte means what its escape does, in the document's own code page.
    text = rtf_to_text(re.sub("[\x80-\xff]", lambda byte: f"\\'{ord(byte[0]):02x}", shown), errors="replace")
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").rstrip("\n"), not_read
