"""What the reader of a web page sees, such as a platform's online text or a page saved from Google Docs."""

import re
from pathlib import Path

from essay_scoring.data.content import decode
from essay_scoring.reading.older_scorers import without_tags

HIDDEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden|mso-element\s*:\s*comment", re.IGNORECASE)
# Google Docs puts each comment or footnote in a div at the end, with a link to it and a link back.
LINKED_NOTES = "//div[p/a[starts-with(@href, '#{0}_ref')]] | //a[starts-with(@href, '#{0}')]"
NOT_THE_ESSAY = "//head | //title | //script | //style | //del | //*[@class='MsoCommentReference']"


def read_web_page(content: bytes, path: Path, encoding: str | None) -> tuple[str, set[str]]:
    from lxml import etree, html

    source = decode(content, path, encoding)
    if not source.strip():
        return "", set()
    page = html.document_fromstring(source.encode(), html.HTMLParser(encoding="utf-8"))
    footnotes = page.xpath(LINKED_NOTES.format("ftnt"))
    unseen = [*page.xpath(NOT_THE_ESSAY), *page.xpath(LINKED_NOTES.format("cmnt")), *footnotes]
    for element in page.xpath("//body//*"):
        if "hidden" in element.attrib or HIDDEN_STYLE.search(element.get("style", "")):
            unseen.append(element)
    if re.search(r"_\d+_text\.html$", path.name):  # Canvas adds the assignment's title and the pupil's name
        unseen += page.xpath("//h1")[:1]
    for element in dict.fromkeys(unseen):
        element.drop_tree()
    etree.strip_tags(page, etree.Comment)

    for element in page.xpath("//*"):
        element.attrib.clear()
    for element in page.xpath("//body//*[not(ancestor-or-self::pre)]"):  # a line end in the source is only a space
        element.text, element.tail = (re.sub(r"\s+", " ", text or "") for text in (element.text, element.tail))
    lines = without_tags(html.tostring(page, encoding="unicode")).text.split("\n")

    not_read = {"footnotes"} if footnotes else set()
    if page.xpath("//img"):
        not_read.add("a picture")
    return "\n".join(filter(None, map(str.strip, lines))), not_read
