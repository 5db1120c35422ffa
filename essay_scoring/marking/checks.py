"""Which essays a person should read, and why."""

from collections import defaultdict

from essay_scoring.errors import some
from essay_scoring.marking.assignment import Assignment
from essay_scoring.marking.copying import near_copies
from essay_scoring.marking.records import Check, Submission
from essay_scoring.model.format2_passages import without

# Most urgent first. An essay with no mark comes before one whose mark may have been bought, or may be wrong.
SENTENCES = {
    "missing": "Missing. No submission matches this pupil.",
    "unread": "It could not be read.",
    "empty": "It has no text.",
    "unmatched": "Unmatched. {}",
    "doubled": "Doubled. {} has {} submissions, so no mark was filled in.",
    "partly_read": "Part of it could not be read.",
    "copy": "Much of it is word for word the same as {}.",
    "off_topic": "Some or all of it seems to be on another subject.",
    "repetitive": "It repeats itself.",
    "incoherent": "Some of its words do not read as sentences.",
    "copied_question": "Most of it is not an answer, but the question or the like.",
    "unusual": "Its words or punctuation are unlike those of the marked essays.",
    "pass_mark": "Its likely marks lie on both sides of the pass mark.",
    "too_long": "It is much longer than any marked essay.",
    "too_short": "It is shorter than nearly all the marked essays.",
    "unfit_scorer": "The scorer's own report says not to use its marks.",
}
URGENCY = {kind: place for place, kind in enumerate(SENTENCES)}
MISSING = Check("missing", SENTENCES["missing"])


def checks_of(assignment: Assignment) -> dict[int, list[Check]]:
    """By row of the submissions that have any, the most urgent first."""
    found: dict[int, list[Check]] = defaultdict(list)
    for submission in assignment.submissions:
        if submission.teacher_mark is None:
            found[submission.row] += _of_the_score(submission, assignment.pass_mark)
    for row, check in [*_of_copying(assignment).items(), *match_checks(assignment).items()]:
        found[row].append(check)

    def urgency(row: int) -> tuple[int, float, int]:
        score, distance = assignment.submissions[row].score, 0.0
        if score and score.continuous is not None and assignment.pass_mark is not None:
            distance = abs(score.continuous - assignment.pass_mark)
        return min(URGENCY[check.kind] for check in found[row]), distance, row

    rows = sorted((row for row in found if found[row]), key=urgency)
    return {row: sorted(found[row], key=lambda check: URGENCY[check.kind]) for row in rows}


def _of_the_score(submission: Submission, pass_mark: float | None) -> list[Check]:
    sentences = {flag: SENTENCES[flag] for flag in submission.flags}
    if submission.fault:
        sentences[submission.fault.flag] += f" {submission.fault.cause}"
    score = submission.score
    if score and score.scorer_is_unfit:
        sentences["unfit_scorer"] = SENTENCES["unfit_scorer"]
    if score and score.likely_range and pass_mark is not None:
        low, high = score.likely_range
        if low < pass_mark <= high:
            sentences["pass_mark"] = SENTENCES["pass_mark"]
    return [Check(kind, sentence) for kind, sentence in sentences.items()]


def _of_copying(assignment: Assignment) -> dict[int, Check]:
    """What a scorer left out, such as the question, is no copy."""
    answers = []
    for submission in assignment.submissions:
        left_out = submission.score.left_out if submission.score else []
        answers.append(without(submission.text, [(passage["start"], passage["end"]) for passage in left_out]))
    return {
        row: Check("copy", SENTENCES["copy"].format(assignment.submissions[other].author.label))
        for row, other in near_copies(answers).items()
    }


def match_checks(assignment: Assignment) -> dict[int, Check]:
    """For each submission whose mark cannot go into the class list."""
    checks: dict[int, Check] = {}
    if not assignment.class_list:
        return checks
    for submission, rows in zip(assignment.submissions, assignment.candidates, strict=True):
        if len(rows) != 1:
            names = sorted(assignment.class_list.labels[row] for row in rows)
            doubt = f"It could be the work of {some(names)}." if names else "It matches nobody on the class list."
            checks[submission.row] = Check("unmatched", SENTENCES["unmatched"].format(doubt))
    for pupil in assignment.pupils:
        if len(pupil.submissions) > 1:
            doubled = Check("doubled", SENTENCES["doubled"].format(pupil.name, len(pupil.submissions)))
            checks.update({submission.row: doubled for submission in pupil.submissions})
    return dict(sorted(checks.items()))
