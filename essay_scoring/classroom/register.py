"""From submissions to pupils: one for each person, with all that they handed in."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from essay_scoring.classroom.class_list import ClassList
from essay_scoring.classroom.ids import PERSONAL, PLAIN, disagree
from essay_scoring.classroom.names import Words, without_extras, words_of
from essay_scoring.classroom.records import Author, Pupil, Submission
from essay_scoring.classroom.set_aside import set_aside

MOST_UNDER_ONE_NAME = 3  # files; a name that more of them share is the essay's title
MOST_UNDER_ONE_ID = 10  # an id that more share is no pupil's, as when a teacher filled in a form for each
FEWEST_TO_DOUBT_A_COLUMN = 3


def _leader(submission: Submission, submissions: Sequence[Submission]) -> Submission:
    """The submission whose author this one has, as the teacher has said."""
    seen = {submission.row}
    while submission.decisions.same_pupil_as not in (None, *seen):
        submission = submissions[submission.decisions.same_pupil_as or 0]
        seen.add(submission.row)
    return submission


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


def _by_person(leaders: Sequence[Submission]) -> list[list[Submission]]:
    identities = [_identity(leader.signed) for leader in leaders]
    uses, people = Counter(identities), defaultdict(list)
    for leader, identity in zip(leaders, identities, strict=True):
        has_id = any(kind in PERSONAL for kind, _ in leader.signed.ids)
        is_known = identity and uses[identity] <= (MOST_UNDER_ONE_ID if has_id else MOST_UNDER_ONE_NAME)
        people[identity if is_known else leader.row].append(leader)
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


def _rows_on_list(leaders: Sequence[Submission], class_list: ClassList) -> dict[int, int]:
    """Return the class list's row for each submission whose author is sure."""
    authors = _without_row_numbers([leader.signed for leader in leaders], class_list)
    claims = defaultdict(list)
    for leader, author in zip(leaders, authors, strict=True):
        row = leader.decisions.class_list_row
        if row is None:
            row = class_list.matcher.sure_row(author)
        if row is not None:
            claims[row].append(leader)

    def personal_ids(leader: Submission) -> list:
        return [one_id for one_id in leader.signed.ids if one_id[0] in PERSONAL]

    rows = {}
    for row, claimants in claims.items():
        rivals = {frozenset(personal_ids(leader)) for leader in claimants if not leader.decisions.removal}
        for leader in claimants:
            # Two people with one name cannot both be the one who is on the list.
            has_rival = any(disagree(personal_ids(leader), ids) for ids in rivals)
            is_proved = leader.decisions.class_list_row is not None or leader.signed.ids & class_list.people[row].ids
            if is_proved or not has_rival:
                rows[leader.row] = row
    return rows


def pupils_of(submissions: Sequence[Submission], class_list: ClassList | None) -> list[Pupil]:
    """List the pupils on the class list in its order, and then any others."""
    followers = defaultdict(list)
    for submission in submissions:
        if submission.decisions.removal not in ("merged", "reread"):
            followers[_leader(submission, submissions).row].append(submission)
    leaders = [submissions[row] for row in sorted(followers)]

    listed: dict[int, Pupil] = {}
    if class_list:
        listed = {row: Pupil(class_list.describe(row), class_list_row=row) for row in class_list.people}
        rows = _rows_on_list(leaders, class_list)
        for leader_row, row in rows.items():
            listed[row].submissions += followers[leader_row]
        leaders = [leader for leader in leaders if leader.row not in rows]
    pupils = list(listed.values())
    for group in _by_person(leaders):
        author = min((leader.signed for leader in group), key=lambda author: len(author.label))
        handed_in = [submission for leader in group for submission in followers[leader.row]]
        pupils.append(Pupil(author.label, handed_in, offers=class_list.matcher.offers(author) if class_list else ()))
    for pupil in pupils:
        pupil.submissions.sort(key=lambda submission: submission.row)
        pupil.set_aside = set_aside(pupil.submissions)
    return pupils
