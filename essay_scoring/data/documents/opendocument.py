"""What the reader of an OpenDocument text sees."""

import io
from pathlib import Path
from typing import Any

from essay_scoring.data.content import check_unpacked_size

UNSEEN = (
    *("office:annotation", "text:tracked-changes", "text:note", "text:placeholder"),
    *("svg:title", "svg:desc"),  # a picture's alt text
    *("text:hidden-text", "text:section[@text:display='none']", "text:p[text:hidden-paragraph/@text:is-hidden='true']"),
)
NOT_READ = {"draw:image": "a picture", "draw:object": "an embedded object", "text:note": "footnotes"}


def _hiding_styles(document: Any) -> set[str]:
    """Name the styles that hide text, and those that inherit from one."""
    styles: dict[str, Any] = {}
    for part in (document.styles, document.content):
        styles |= {style.get_attribute("style:name"): style for style in part.get_elements("//style:style")}

    def hides(name: str) -> bool:
        for _ in styles:  # no honest chain is longer
            if name not in styles:
                break
            display = styles[name].xpath("style:text-properties/@text:display")
            if display:
                return display[0] == "none"
            name = styles[name].get_attribute("style:parent-style-name")
        return False

    return set(filter(hides, styles))


def read_odt(content: bytes, path: Path, encoding: str | None) -> tuple[str, set[str]]:
    import odfdo

    check_unpacked_size(content, path)
    document = odfdo.Document(io.BytesIO(content))
    body, hiding = document.body, _hiding_styles(document)
    not_read = {kind for tag, kind in NOT_READ.items() if body.get_elements(f".//{tag}")}
    for element in body.get_elements("|".join(f".//{tag}" for tag in UNSEEN)):
        element.delete()
    for element in body.get_elements(".//*[@text:style-name]"):
        if element.get_attribute("text:style-name") in hiding:
            element.delete()
    for link in body.get_elements(".//text:a"):  # odfdo would spell out a link's address
        link.tag = "text:span"

    paragraphs = body.get_elements(".//text:p|.//text:h")
    # A text box lies inside a paragraph. Its own paragraphs follow that one.
    for inner in body.get_elements(".//*[self::text:p or self::text:h][ancestor::text:p or ancestor::text:h]"):
        inner.delete()
    for frame in body.get_elements(".//draw:frame"):
        frame.delete()
    return "\n".join(paragraph.inner_text for paragraph in paragraphs), not_read
