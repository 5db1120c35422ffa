"""What the reader of a Word document sees. python-docx opens neither Strict files nor those with a dangling link."""

import io
import posixpath
import zipfile
from collections.abc import Callable, Iterator
from typing import Any

from defusedxml import ElementTree

from essay_scoring.reading.legibility import BLACK, HIDDEN_TEXT, USUAL_TYPE, WHITE, Colour, hex_colour, is_legible

# Word stores a text box twice, once as a fallback. Tracked changes count as accepted.
UNSEEN = {"del", "moveFrom", "Fallback", "pPr", "rPr", "instrText", "rt"}
CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
BEFORE_MATHS = {"den": "/", "sup": "^", "rad": "\u221a"}
NOT_READ = {
    "object": "an embedded object",
    "blip": "a picture",
    "imagedata": "a picture",
    "chart": "a chart",
    "relIds": "a diagram",
    "sym": "a symbol",
    "footnoteReference": "footnotes",
    "endnoteReference": "endnotes",
}
MOST_COLUMNS = 63  # Word's own limit
HIGHLIGHTS = {"white": WHITE, "black": BLACK}
SHAPES = ("wsp", "shape", "rect", "roundrect")  # which may hold a text box


def _name(element: Any) -> str:
    return element.tag.rpartition("}")[2]


def _attribute(element: Any, name: str = "val", default: str = "") -> str:
    """Whatever its namespace, which differs in Strict files. A missing element has no value."""
    if element is None:
        return ""
    return next((value for key, value in element.items() if key.rpartition("}")[2] == name), default)


class WordDocument:
    """`embedded` reads a part that the document takes in whole, from its name and bytes."""

    def __init__(self, content: bytes, embedded: Callable[[str, bytes], str | None]) -> None:
        self.archive, self.embedded = zipfile.ZipFile(io.BytesIO(content)), embedded
        main = next(target for _, kind, target in self._links("") if kind == "officeDocument")
        self.links, self.root = list(self._links(main)), ElementTree.fromstring(self.archive.read(main))
        sheets = [ElementTree.fromstring(self.archive.read(x)) for _, kind, x in self.links if kind == "styles"]
        self.styles = {_attribute(x, "styleId"): x for sheet in sheets for x in sheet.iterfind("{*}style")}
        usual = (key for key, x in self.styles.items() if _attribute(x, "default") in ("1", "true"))
        self.usual_style = next((key for key in usual if _attribute(self.styles[key], "type") == "paragraph"), "")
        self.not_read: set[str] = set()
        background = self.root.find("{*}background")
        self.paper = WHITE if background is None else hex_colour(_attribute(background, "color"))
        self.defaults = [x for sheet in sheets for x in sheet.iterfind("{*}docDefaults/{*}rPrDefault")]
        self.text = self._text_of(self.root)

    def _text_of(self, element: Any) -> str:
        return "".join(self._pieces(element, "", self.paper)).strip("\n")

    def tables(self) -> list[list[list[str]]]:
        """Return the cells of each table, by row. A cell that spans columns is followed by blanks."""

        def cells_of(row: Any) -> Iterator[str]:
            for cell in row.iterfind("{*}tc"):
                yield "".join(self._pieces(cell, "", None)).strip()
                yield from [""] * (min(int(_attribute(cell.find("{*}tcPr/{*}gridSpan")) or 1), MOST_COLUMNS) - 1)

        return [[list(cells_of(row)) for row in x.iterfind("{*}tr")] for x in self.root.iterfind(".//{*}tbl")]

    def _links(self, part: str) -> Iterator[tuple[str, str, str]]:
        folder, name = posixpath.split(part)
        names = set(self.archive.namelist())
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        if listing in names:
            for link in ElementTree.fromstring(self.archive.read(listing)):
                target = posixpath.normpath(posixpath.join("/", folder, link.get("Target")))[1:]
                if target in names:
                    yield link.get("Id"), link.get("Type").rpartition("/")[2], target

    def _property(self, run: Any, paragraph_style: str, name: str) -> str:
        """Return a property as the run has it, or else its own style, or else its paragraph's."""
        holders = [run]
        for key in (_attribute(run.find("{*}rPr/{*}rStyle")), paragraph_style or self.usual_style):
            while key in self.styles and self.styles[key] not in holders:
                holders.append(self.styles[key])
                key = _attribute(holders[-1].find("{*}basedOn"))
        values = (_attribute(x.find(f"{{*}}rPr/{{*}}{name}"), default="1") for x in [*holders, *self.defaults])
        return next(filter(None, values), "")

    def _shows(self, run: Any, style: str, paper: Colour | None) -> bool:
        hidden, ink, size, highlight = (self._property(run, style, x) for x in ("vanish", "color", "sz", "highlight"))
        if highlight not in ("", "none"):
            paper = HIGHLIGHTS.get(highlight)
        points = int(size) / 2 if size.isdecimal() else USUAL_TYPE
        if hidden not in ("1", "true", "on") and is_legible(hex_colour(ink), paper, points):
            return True
        if "".join(text for part in run.iterfind("{*}t") for text in part.itertext()).strip():
            self.not_read.add(HIDDEN_TEXT)
        return False

    def _paper_under(self, element: Any, paper: Colour | None) -> Colour | None:
        name = _name(element)
        if name in SHAPES and not (element.get("filled") == "f" or element.find("{*}spPr/{*}noFill") is not None):
            fill = element.find("{*}spPr/{*}solidFill/*")
            named = element.get("fillcolor", "") if fill is None else fill.get("val", "")
            return WHITE if named.partition(" ")[0] in ("white", "lt1", "bg1") else hex_colour(named.partition(" ")[0])
        holders = [element]
        if name in ("p", "tbl"):
            holders += [
                self.styles[key]
                for key in [_attribute(element.find(f"{{*}}{name}Pr/{{*}}{name}Style"))]
                if key in self.styles
            ]
        if name == "tbl" and any(x.find("{*}tblStylePr//{*}shd") is not None for x in holders):
            return None  # its style shades some of its rows
        fills = (hex_colour(_attribute(x.find(f"{{*}}{name}Pr/{{*}}shd"), "fill")) for x in holders)
        return next(filter(None, fills), paper)

    def _pieces(self, element: Any, style: str, paper: Colour | None) -> Iterator[str]:
        name = _name(element)
        if name in ("p", "r", "tc", "tbl", *SHAPES):
            paper = self._paper_under(element, paper)
        if name == "p":
            style = _attribute(element.find("{*}pPr/{*}pStyle"))
        if name in UNSEEN or (name == "r" and not self._shows(element, style, paper)):
            return
        if name == "sdt" and _attribute(element.find("{*}sdtPr/{*}showingPlcHdr"), default="1") in ("1", "true", "on"):
            return  # a template's "Click here to enter text"
        if name in NOT_READ:
            self.not_read.add(NOT_READ[name])
        elif name == "altChunk":
            parts = [target for key, _, target in self.links if key == _attribute(element, "id")]
            text = self.embedded(parts[0], self.archive.read(parts[0])) if parts else None
            if text is None:
                self.not_read.add("an embedded document")
            else:
                yield text + "\n"
        elif name in BEFORE_MATHS and (name == "rad" or len(element)):
            yield BEFORE_MATHS[name]
        if name == "t":
            yield element.text or ""
        elif name == "symEx":  # an emoji
            yield chr(int(_attribute(element, "char"), 16))
        elif name == "txbxContent":
            yield "\n"
        elif name in CHARACTERS:
            yield CHARACTERS[name]
        for child in element:
            yield from self._pieces(child, style, paper)
        if name == "p":
            yield "\n"
