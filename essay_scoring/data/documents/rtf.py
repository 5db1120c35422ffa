"""What the reader of an RTF file sees. striprtf alone would also give hidden text, deletions and links' addresses."""

import re
from collections.abc import Iterator
from pathlib import Path

TOKEN = re.compile(r"\\([a-z]+)(-?\d+)? ?|\\'..|\\.|[{}]|[^\\{}]+", re.DOTALL)
HIDING = ("v", "deleted")  # each holds to the end of its group, or until it is given with a 0, or until \plain
NEVER_SHOWN = ("fldinst", "footnote")  # whole groups
NOT_READ = {"pict": "a picture", "footnote": "footnotes", "shptxt": "a text box", "object": "an embedded object"}


def _shown_tokens(source: str) -> Iterator[str]:
    hidden_by: list[set[str]] = [set()]  # for each open group
    for token in TOKEN.finditer(source):
        word, number = token[1], token[2]
        if token[0] == "{":
            hidden_by.append(set(hidden_by[-1]))
        elif token[0] == "}" and len(hidden_by) > 1:
            hidden_by.pop()
        elif word == "plain":
            hidden_by[-1] -= set(HIDING)
        elif word in HIDING and number == "0":
            hidden_by[-1].discard(word)
        elif word in HIDING or word in NEVER_SHOWN:
            hidden_by[-1].add(word)

        if word in ("cell", "nestcell"):  # striprtf would write a bar
            yield "\\par "
        elif token[0] in "{}" or not hidden_by[-1]:
            yield token[0]
        elif word in HIDING:
            yield "{}"  # this ends any control word before it, as the dropped one did


def read_rtf(content: bytes, path: Path, encoding: str | None) -> tuple[str, set[str]]:
    from striprtf.striprtf import remove_pict_groups, rtf_to_text

    if not content.lstrip().startswith(b"{\\rtf") or not content.rstrip(b"\0 \r\n").endswith(b"}"):
        raise ValueError("it does not start and end as one")
    source = content.decode("latin-1")
    text = rtf_to_text("".join(_shown_tokens(remove_pict_groups(source))), errors="replace")
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.rstrip("\n"), {kind for word, kind in NOT_READ.items() if re.search(rf"\\{word}(?![a-z])", source)}
