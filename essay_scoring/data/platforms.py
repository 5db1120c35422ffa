"""The pupil's name and id, from the name that a learning platform gives a submitted file."""

import re
from collections import Counter
from pathlib import PurePosixPath

PATTERNS = (
    # Moodle, mod/assign: the name, or "Participant" in blind marking, then an id that is the assignment's own.
    re.compile(r"(?:^|/)(?P<name>[^/]+?)_(?P<id>\d+)_assignsubmission_"),
    # Canvas, lib/content_zipper.rb: the sortable name in lower case, run together, then the user's id.
    re.compile(r"(?:^|/)(?P<name>[^\W\dA-Z_]+)(?:_LATE)?_(?P<id>\d+)_(?:\d+_[^/]+|text\.html|link\.html)$"),
)


def name_parts(file: str) -> list[str]:
    """Google Classroom joins a pupil's name and a title with " - ", in either order."""
    return PurePosixPath(file).stem.split(" - ")


def authors(files: list[str]) -> list[tuple[str, str]]:
    """A name and an id for each file, each blank unless it is plain."""
    uses = Counter(part for file in files for part in set(name_parts(file)))

    def author(file: str) -> tuple[str, str]:
        if found := next(filter(None, (pattern.search(file) for pattern in PATTERNS)), None):
            key = "" if found["name"] == "anon" else found["id"]
            if found.re is PATTERNS[0]:
                # Moodle's class list spells its id so, and no other list's id can then be mistaken for it.
                key = f"Participant {found['id']}"
            return "" if found["name"] in ("Participant", "anon") else found["name"], key
        # What most of the class shares is the title.
        own = [part for part in name_parts(file) if uses[part] <= max(len(files) / 2, 1)]
        return own[0].strip() if len(own) == 1 < len(name_parts(file)) else "", ""

    return list(map(author, files))
