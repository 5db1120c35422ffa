"""What the reader of a web page sees, such as a platform's online text or a page saved from Google Docs."""

import re
from pathlib import Path
from typing import Any

from essay_scoring.data.content import decode
from essay_scoring.reading.legibility import HIDDEN_TEXT, Look
from essay_scoring.reading.older_scorers import without_tags

WORD_COMMENT = re.compile(r"mso-element\s*:\s*comment", re.IGNORECASE)
# Google Docs puts each comment or footnote in a div at the end, with a link to it and a link back.
LINKED_NOTES = "//div[p/a[starts-with(@href, '#{0}_ref')]] | //a[starts-with(@href, '#{0}')]"
NOT_THE_ESSAY = "//head | //title | //script | //style | //del | //*[@class='MsoCommentReference']"


def _drop_illegible(page: Any) -> str:
    """Take out the text that its style hides, and return it."""
    looks, dropped = {None: Look()}, []
    for element in page.xpath("//*"):
        parent = looks[element.getparent()]
        looks[element] = look = parent.inside(dict(element.attrib))
        for part, its_look in (("text", look), ("tail", parent)):
            if not its_look.shows and getattr(element, part):
                dropped.append(getattr(element, part))
                setattr(element, part, "" if dropped[-1].strip() else " ")
    return "".join(dropped)


def read_web_page(content: bytes, path: Path, encoding: str | None) -> tuple[str, set[str]]:
    import css_inline
    from lxml import etree, html

    source = decode(content, path, encoding)
    if not source.strip():
        return "", set()
    styled = css_inline.inline(source, load_remote_stylesheets=False, resolve_css_variables=True, media_type="screen")
    page = html.document_fromstring(styled.encode(), html.HTMLParser(encoding="utf-8"))
    footnotes = page.xpath(LINKED_NOTES.format("ftnt"))
    unseen = [*page.xpath(NOT_THE_ESSAY), *page.xpath(LINKED_NOTES.format("cmnt")), *footnotes]
    unseen += [element for element in page.xpath("//body//*") if WORD_COMMENT.search(element.get("style", ""))]
    if re.search(r"_\d+_text\.html$", path.name):  # Canvas adds the assignment's title and the pupil's name
        unseen += page.xpath("//h1")[:1]
    for element in dict.fromkeys(unseen):
        element.drop_tree()
    etree.strip_tags(page, etree.Comment)
    not_read = {HIDDEN_TEXT} if _drop_illegible(page).strip() else set()

    for element in page.xpath("//*"):
        element.attrib.clear()
    for element in page.xpath("//body//*[not(ancestor-or-self::pre)]"):  # a line end in the source is only a space
        element.text, element.tail = (re.sub(r"\s+", " ", text or "") for text in (element.text, element.tail))
    lines = without_tags(html.tostring(page, encoding="unicode")).text.split("\n")

    if footnotes:
        not_read.add("footnotes")
    if page.xpath("//img"):
        not_read.add("a picture")
    return "\n".join(filter(None, map(str.strip, lines))), not_read
