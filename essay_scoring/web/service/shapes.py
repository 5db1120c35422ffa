"""What a client sends and gets, as OpenAPI describes it."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError, WrapValidator

from essay_scoring.reading.text import MAX_ESSAY_CHARACTERS

MAX_ESSAYS, LONGEST_ID = 256, 200

Number = int | float
Text = Annotated[str, StringConstraints(max_length=MAX_ESSAY_CHARACTERS)]
Id = Annotated[str, StringConstraints(max_length=LONGEST_ID)] | int


class _Sent(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Essay(_Sent):
    text: Text
    id: Id | None = Field(None, description="It comes back with the score.")


@dataclass
class BadEssay:
    cause: str
    id: str | int | None


def _fails_alone(sent: Any, validate: Any) -> Essay | BadEssay:
    try:
        return Essay.model_validate(sent if isinstance(sent, dict) else {"text": sent})
    except ValidationError as error:
        faults = error.errors()
        has_sound_id = isinstance(sent, dict) and all(fault["loc"][:1] not in ((), ("id",)) for fault in faults)
        field = ascii(faults[0]["loc"][0] if faults[0]["loc"] else "essay").strip("'")[:40]
        return BadEssay(f"{field}: {faults[0]['msg']}.", sent.get("id") if has_sound_id else None)


class Essays(_Sent):
    essays: list[Annotated[Text | Essay, WrapValidator(_fails_alone)]] = Field(max_length=MAX_ESSAYS)
    explain: bool = False
    digest: str | None = Field(None, description="Refuse the request unless the scorer has this digest.")
    pass_mark: Number | str | None = Field(None, description="Review a score whose likely marks lie on both sides.")
    least_confidence: float | None = Field(None, ge=0, le=1, description="Review a score with less.")


class Passage(BaseModel):
    start: int = Field(description="In characters (Unicode code points) of the text as it was sent.")
    end: int
    reason: str


class Effect(BaseModel):
    start: int
    end: int
    opening: str
    effect: float


class Explanation(BaseModel):
    reasons: list[str]
    passages: list[Effect]
    raising: list[Effect]
    lowering: list[Effect]
    traits: dict[str, Number]
    words: int
    usual_words: int


class ReviewReason(BaseModel):
    kind: str = Field(description="A flag, or pass_mark or unsure.")
    sentence: str


class Score(BaseModel):
    """Any further field is `predicted_` and a trait's name. A field that the scorer does not have is left out."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Number | None]

    id: str | int | None
    predicted_score: Number | None
    continuous_score: float | None
    score_low: Number | None
    score_high: Number | None
    flags: list[str]
    predicted_grade: str | None = None
    left_out: list[Passage] | None = None
    confidence: float | None = Field(None, description="The chance that a person would give this very mark.")
    doubtful: list[Passage] | None = None
    score_without_doubtful: Number | None = None
    explanation: Explanation | None = None
    review: bool = Field(description="Whether a person should read the essay.")
    review_reasons: list[ReviewReason]
    error: str | None = Field(description="Why this essay could not be scored.")


class Scores(BaseModel):
    scorer: str
    digest: str = Field(description="Of the scorer that gave these scores.")
    scores: list[Score] = Field(description="One for each essay, in order.")


class Scorer(BaseModel):
    name: str
    digest: str
    score_min: Number
    score_max: Number
    score_step: Number
    grades: list[str] | str | None
    format_version: int


class Scorers(BaseModel):
    scorers: list[Scorer]


class Status(BaseModel):
    status: str


class Readiness(Status):
    unusable: int  # scorers


class Refusal(BaseModel):
    detail: str
