"""What a learning platform says of a submitted file: in its name, and in Blackboard's receipt."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import PurePosixPath

# By the kind of id that each holds.
PATTERNS = {
    # Moodle, mod/assign: the name, or "Participant" in blind marking, then an id that is the assignment's own.
    "moodle": re.compile(r"(?:^|/)(?P<name>[^/]+?)_(?P<id>\d+)_assignsubmission_"),
    # Blackboard: the assignment, the username and the time, then the file's own name unless it is the receipt.
    "username": re.compile(r"(?:^|/)(?P<start>[^/]+)_attempt_\d{4}(?:-\d\d){5}(?P<end>_[^/]+|\.txt)$"),
    # Canvas, lib/content_zipper.rb: the sortable name in lower case, run together, then the user's id.
    "canvas": re.compile(r"(?:^|/)(?P<name>[^\W\dA-Z_]+)(?:_LATE)?_(?P<id>\d+)_(?:\d+_[^/]+|text\.html|link\.html)$"),
}
# Moodle's word for a pupil, in the language packs that were checked.
PARTICIPANT = re.compile(r"Participante?|Teilnehmer[/_:*]?in|Partecipante|Partaidea|Участник")
RECEIPT_NAME = re.compile(r"\A[^:\n]+: (.+) \((.+)\)$", re.MULTILINE)
RECEIPT_TEXT = re.compile(r"^Submission Field:\n(.*?)^Comments:$", re.MULTILINE | re.DOTALL)
NO_TEXT = "There is no student submission text data"


@dataclass(frozen=True)
class Origin:
    kind: str  # of id
    id: str  # blank if the marking is anonymous
    name: str


def origin_of(file: str) -> Origin | None:
    """Return what a file's name says of its origin, or None unless a platform named the file."""
    for kind, pattern in PATTERNS.items():
        found = pattern.search(file)
        if found and kind == "username":
            return Origin(kind, found["start"].rpartition("_")[2], "")
        if found and found["name"] == "anon":
            return Origin(kind, "", "")
        if found:
            return Origin(kind, found["id"], "" if PARTICIPANT.fullmatch(found["name"]) else found["name"])
    return None


def is_receipt(file: str) -> bool:
    found = PATTERNS["username"].search(file)
    return bool(found and found["end"] == ".txt")


def typed_into(receipt: str) -> str:
    """What the pupil typed into Blackboard's own box. The rest of a receipt is nobody's essay."""
    found = RECEIPT_TEXT.search(receipt)
    if found:
        return "" if NO_TEXT in found[1] else found[1].strip()
    blocks = receipt.split("\n\n")  # in another language it is still the second block, under its heading
    return blocks[1].partition("\n")[2].strip() if blocks[1:] else ""


def _attempt(file: str) -> str:
    """What the files of one pupil's attempts in Blackboard start with."""
    found = PATTERNS["username"].search(file)
    return found["start"] if found else ""


def name_parts(file: str) -> list[str]:
    """Google Classroom joins a pupil's name and a title with " - ", in either order."""
    return PurePosixPath(file).stem.split(" - ")


def authors(files: list[str], texts: list[str]) -> list[tuple[str, str]]:
    """A name and an id for each file, each blank unless it is plain."""
    uses = Counter(part for file in files for part in set(name_parts(file)))
    named = zip(files, texts, strict=True)
    receipts = {_attempt(file): RECEIPT_NAME.search(text) for file, text in named if is_receipt(file)}

    def author(file: str) -> tuple[str, str]:
        origin, receipt = origin_of(file), receipts.get(_attempt(file))
        if receipt:  # it is surer than the file's name, where a username may hold an underscore
            return receipt[1], receipt[2]
        if origin:
            return origin.name, f"Participant {origin.id}" if origin.kind == "moodle" else origin.id
        # What most of the class shares is the title.
        rare = [part for part in name_parts(file) if uses[part] <= max(len(files) / 2, 1)]
        return rare[0].strip() if len(rare) == 1 < len(name_parts(file)) else "", ""

    return list(map(author, files))
