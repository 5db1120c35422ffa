"""What the reader of an OpenDocument text sees."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from essay_scoring.data.content import check_unpacked_size
from essay_scoring.reading.legibility import HIDDEN_TEXT, Look

UNSEEN = (
    *("office:annotation", "text:tracked-changes", "text:note", "text:placeholder"),
    *("svg:title", "svg:desc"),  # a picture's alt text
)
HIDDEN = (
    "text:hidden-text",
    "text:section[@text:display='none']",
    "text:p[text:hidden-paragraph/@text:is-hidden='true']",
)
# Each property of a style that bears on whether its text shows, and the property of CSS that means the same.
AS_CSS = {
    "text:display": "display",
    "fo:color": "color",
    "fo:font-size": "font-size",
    "fo:background-color": "background",
    "draw:fill-color": "background",
}
STYLE_NAMES = "@text:style-name|@table:style-name|@draw:style-name"
NOT_READ = {"draw:image": "a picture", "draw:object": "an embedded object", "text:note": "footnotes"}


def _styles(document: Any) -> dict[str, str]:
    """Spell each style as CSS, after all that it inherits."""
    styles: dict[str, Any] = {}
    for part in (document.styles, document.content):
        styles |= {style.get_attribute("style:name"): style for style in part.get_elements("//style:style")}
    own = {
        name: ";".join(
            f"{css}:{x}" for key, css in AS_CSS.items() for x in style.xpath(f"*[not(@draw:fill='none')]/@{key}")
        )
        for name, style in styles.items()
    }

    def with_parents(name: str) -> str:
        chain = []
        while name in styles and name not in chain:
            chain.append(name)
            name = styles[name].get_attribute("style:parent-style-name")
        return ";".join(own[link] for link in reversed(chain))

    return {name: with_parents(name) for name in styles}


def _dropping_illegible(element: Any, outer: Look, styles: dict[str, str]) -> Iterator[str]:
    """Take out the text that its style hides, and yield it."""
    look = outer.inside({"style": ";".join(styles.get(name, "") for name in element.xpath(STYLE_NAMES))})
    children = element.children
    if not look.shows:
        yield from (element.text or "", *(child.tail or "" for child in children))
        element.text = ""
        for child in children:
            child.tail = ""
    for child in children:
        yield from _dropping_illegible(child, look, styles)
    if not look.is_displayed:
        element.delete()


def read_odt(content: bytes, path: Path, encoding: str | None) -> tuple[str, set[str]]:
    import odfdo

    check_unpacked_size(content, path)
    document = odfdo.Document(io.BytesIO(content))
    body, styles = document.body, _styles(document)
    not_read = {kind for tag, kind in NOT_READ.items() if body.get_elements(f".//{tag}")}
    for element in body.get_elements("|".join(f".//{tag}" for tag in UNSEEN)):
        element.delete()
    hidden = []
    for element in body.get_elements("|".join(f".//{tag}" for tag in HIDDEN)):
        hidden.append(element.inner_text)
        element.delete()
    page = document.styles.xpath("//style:page-layout-properties/@fo:background-color")
    hidden += _dropping_illegible(body, Look().inside({"bgcolor": "".join(map(str, page[:1]))}), styles)
    if "".join(hidden).strip():
        not_read.add(HIDDEN_TEXT)
    for link in body.get_elements(".//text:a"):  # odfdo would spell out a link's address
        link.tag = "text:span"

    paragraphs = body.get_elements(".//text:p|.//text:h")
    # A text box lies inside a paragraph. Its own paragraphs follow that one.
    for inner in body.get_elements(".//*[self::text:p or self::text:h][ancestor::text:p or ancestor::text:h]"):
        inner.delete()
    for frame in body.get_elements(".//draw:frame"):
        frame.delete()
    return "\n".join(paragraph.inner_text for paragraph in paragraphs), not_read
