"""Reading the essays that a command is to score, with no need for torch."""

from dataclasses import replace

from essay_scoring.data.columns import find_column
from essay_scoring.data.corpus import Corpus
from essay_scoring.data.formats import read_table
from essay_scoring.data.marks import pass_score
from essay_scoring.data.settings import DataSettings
from essay_scoring.data.splits import Split, prompt_of
from essay_scoring.marking.class_list import ClassList
from essay_scoring.marking.intake import UnscoredEssays, read_unscored
from essay_scoring.marking.routing import route
from essay_scoring.scoring.settings import ScoringSettings


def read_class_list(data: DataSettings, scoring: ScoringSettings) -> ClassList | None:
    if not scoring.roster_file:
        return None
    return ClassList(read_table(scoring.roster_file, data.encoding), scoring.grade_column)


def essays_beside(
    corpus: Corpus, splits: list[Split], data: DataSettings, scoring: ScoringSettings, trains: bool
) -> UnscoredEssays | None:
    """What a run is to score once it has trained on these splits: a file, or the sheet's own rows with no mark."""
    prompts = [prompt_of(split.place) for split in splits]
    if scoring.predict_file:
        if data.prompt == ["all"] and None not in prompts and set(corpus.essays.unique("prompt")) - set(prompts):
            data = replace(data, prompt=[prompt for prompt in prompts if prompt])  # some had too few marks
        essays = read_unscored(scoring.predict_file, data, prompts, beside_marks=True)
    elif corpus.unmarked and data.data_file is not None and trains and data.fold != "all":
        essays = _partly_marked_sheet(corpus, data, prompts)
    else:
        scoring.refuse_idle_settings()
        return None
    essays.class_list = read_class_list(data, scoring)
    pass_score(scoring.pass_mark, corpus.grades)  # a wrong one is refused before the long work
    return essays


def _partly_marked_sheet(corpus: Corpus, data: DataSettings, prompts: list[str | None]) -> UnscoredEssays:
    """A row for a prompt with no scorer gets no score."""
    essays = read_unscored(data.data_file, data, [None])
    marks = dict(zip(corpus.essays["where"][:], corpus.essays["score"][:], strict=True))
    for submission in essays.submissions:
        submission.teacher_mark = marks.get(submission.where)
    column = None if prompts == [None] else find_column(essays.table, "prompt", data.prompt_column)
    essays.rows_by_prompt = route(essays.table, column, prompts, only_one_wanted=True)
    return essays


def with_unmarked(split: Split, essays: UnscoredEssays | None) -> Split:
    submissions = essays.for_prompt(prompt_of(split.place)) if essays else []
    return split.with_unmarked([submission.text for submission in submissions if submission.teacher_mark is None])
