"""From submissions to pupils: one for each person, with all that they handed in."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from essay_scoring.classroom.class_list import ClassList
from essay_scoring.classroom.ids import PERSONAL, PLAIN, disagree
from essay_scoring.classroom.names import Words, without_extras, words_of
from essay_scoring.classroom.records import UNLISTED, Author, Pupil, Submission
from essay_scoring.classroom.set_aside import set_aside

MOST_UNDER_ONE_NAME = 3  # files; a name that more of them share is the essay's title
MOST_UNDER_ONE_ID = 10  # an id that more share is no pupil's, as when a teacher filled in a form for each
FEWEST_TO_DOUBT_A_COLUMN = 3


@dataclass
class _Claim:
    """Submissions that are one pupil's, by the teacher's word or because one was made from another."""

    author: Author
    row: int  # of the submission that the pupil is known by
    class_list_row: int | None
    submissions: list[Submission] = field(default_factory=list)


def anchor_of(submission: Submission, submissions: Sequence[Submission]) -> int:
    """Return the row whose sender wrote this submission. It does not matter whose that row is now."""
    if submission.decisions.same_pupil_as is not None:
        return submission.decisions.same_pupil_as
    while submission.made_from is not None:
        submission = submissions[submission.made_from]
    return submission.row


def _claims(submissions: Sequence[Submission], keeps_senders: bool) -> list[_Claim]:
    """With `keeps_senders`, a pupil whose essay was given to another still has a claim, and can be given one."""
    claims: dict[tuple, _Claim] = {}

    def claim_of(row: int, name: str | None, class_list_row: int | None) -> _Claim:
        sender = submissions[row].author
        author = Author(name, name, task=sender.task, group=sender.group) if name else sender
        return claims.setdefault((row, name, class_list_row), _Claim(author, row, class_list_row))

    listed = [submission for submission in submissions if submission.decisions.removal not in UNLISTED]
    for submission in listed:
        row, decisions = anchor_of(submission, submissions), submission.decisions
        claim_of(row, decisions.name, decisions.class_list_row).submissions.append(submission)
    authors = {claim.author for claim in claims.values()}
    for sent in listed if keeps_senders else ():
        if sent.made_from is None and anchor_of(sent, submissions) != sent.row and sent.author not in authors:
            authors.add(claim_of(sent.row, None, None).author)
    return sorted(claims.values(), key=lambda claim: claim.row)


def apparent_name(author: Author) -> Words:
    """Return the author's name or, failing that, what is left of their file's name."""
    words = words_of(author.name or without_extras(PurePosixPath(author.file).stem))
    return () if all(map(str.isdecimal, words)) else words


def _identity(author: Author) -> Hashable | None:
    """What is the same for all that one person handed in, with no class list to go by."""
    personal = sorted(one_id for one_id in author.ids if one_id[0] in PERSONAL)
    if personal:
        return author.task, *personal
    if not author.file:
        return None  # two rows with one name may be namesakes
    words = apparent_name(author)
    return (str(PurePosixPath(author.file).parent), words) if words else None


def _by_person(claims: Sequence[_Claim]) -> list[list[_Claim]]:
    identities = [_identity(claim.author) for claim in claims]
    uses, people = Counter(identities), defaultdict(list)
    for claim, identity in zip(claims, identities, strict=True):
        has_id = any(kind in PERSONAL for kind, _ in claim.author.ids)
        is_known = identity and uses[identity] <= (MOST_UNDER_ONE_ID if has_id else MOST_UNDER_ONE_NAME)
        people[identity if is_known else id(claim)].append(claim)
    return list(people.values())


def _without_row_numbers(authors: list[Author], class_list: ClassList) -> list[Author]:
    """A column named ID is not the list's ID if it only counts up, and most of its numbers are other pupils'."""
    bare = [replace(author, ids=frozenset(one for one in author.ids if one[0] != PLAIN)) for author in authors]
    numbers = [value for author in authors for kind, value in author.ids if kind == PLAIN]
    if not (numbers and all(map(str.isdecimal, numbers)) and numbers == sorted(numbers, key=lambda n: (len(n), n))):
        return authors
    rows = map(class_list.matcher.sure_row, bare)
    pairs = [(author, class_list.people[row]) for author, row in zip(authors, rows, strict=True) if row is not None]
    clashes = sum(disagree(author.ids, person.ids) for author, person in pairs)
    return bare if clashes >= FEWEST_TO_DOUBT_A_COLUMN and 2 * clashes > len(pairs) else authors


def _place_on_list(claims: Sequence[_Claim], class_list: ClassList) -> None:
    """Give its row of the class list to each claim whose author is sure."""
    authors = _without_row_numbers([claim.author for claim in claims], class_list)
    claimed = defaultdict(list)
    for claim, author in zip(claims, authors, strict=True):
        row = class_list.matcher.sure_row(author) if claim.class_list_row is None else claim.class_list_row
        if row is not None:
            claimed[row].append(claim)

    def personal_ids(claim: _Claim) -> list:
        return [one_id for one_id in claim.author.ids if one_id[0] in PERSONAL]

    for row, claimants in claimed.items():
        standing = (claim for claim in claimants if not all(x.decisions.removal for x in claim.submissions))
        rivals = {frozenset(personal_ids(claim)) for claim in standing}
        for claim in claimants:
            # Two people with one name cannot both be the one who is on the list.
            has_rival = any(disagree(personal_ids(claim), ids) for ids in rivals)
            if claim.author.ids & class_list.people[row].ids or not has_rival:
                claim.class_list_row = row


def pupils_of(submissions: Sequence[Submission], class_list: ClassList | None) -> list[Pupil]:
    """List the pupils on the class list in its order, and then any others."""
    claims, listed = _claims(submissions, keeps_senders=not class_list), dict[int, Pupil]()
    if class_list:
        people = class_list.people.items()
        listed = {row: Pupil(class_list.describe(row), class_list_row=row, author=person) for row, person in people}
        _place_on_list(claims, class_list)
    for claim in claims:
        if claim.class_list_row in listed:
            listed[claim.class_list_row or 0].submissions += claim.submissions
    pupils = list(listed.values())
    for group in _by_person([claim for claim in claims if claim.class_list_row not in listed]):
        author = min((claim.author for claim in group), key=lambda author: len(author.label))
        handed_in = [submission for claim in group for submission in claim.submissions]
        offers = class_list.matcher.offers(author) if class_list else ()
        pupils.append(Pupil(author.label, handed_in, offers=offers, author=author, first_row=group[0].row))
    for pupil in pupils:
        pupil.submissions.sort(key=lambda submission: submission.row)
        pupil.set_aside = set_aside(pupil.submissions)
    return pupils
