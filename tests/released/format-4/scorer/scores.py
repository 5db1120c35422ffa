"""From the head's outputs to all that is said of an essay."""

from dataclasses import fields
from typing import Any

from .confidence import Confidence
from .encoded import EncodedEssay
from .flags import WordStatistics
from .scale import Grades, ScoreScale, named_scores

FORMAT_VERSION = 4  # of a saved scorer
SCORE_FIELDS = ("predicted_score", "continuous_score", "score_low", "score_high", "flags")


class ScoreRules:
    """The part of a scorer's settings that needs no transformers."""

    format_version: int
    answer_only: bool
    interval_radius: float | None
    flag_limits: dict[str, list[float | None]] | None
    traits: list[dict[str, Any]] | None
    grades: Grades
    rubric: dict[str, Any] | None
    trained_on: dict[str, Any] | None
    fewest_words: int
    confidence: dict[str, Any] | None

    @property
    def scale(self) -> ScoreScale:
        return ScoreScale(*(getattr(self, field.name) for field in fields(ScoreScale)))

    @property
    def trait_scales(self) -> dict[str, ScoreScale]:
        return {trait["name"]: ScoreScale(**trait["scale"]) for trait in self.traits or []}

    @property
    def int8_weight_limit(self) -> int:
        """Seven bits cannot overflow on a processor without VNNI, so every processor gives the same sums quickly."""
        return 63 if self.format_version >= 3 else 127

    @property
    def score_fields(self) -> tuple[str, ...]:
        names = list(SCORE_FIELDS)
        if self.grades:
            names.append("predicted_grade")
        names += [f"predicted_{trait}" for trait in self.trait_scales]
        if self.answer_only:
            names.append("left_out")
        if self.format_version >= 3:
            names.append("confidence")
        if self.format_version >= 3 and self.answer_only:
            names += ["doubtful", "score_without_doubtful"]
        return tuple(names)

    @property
    def scorer_flags(self) -> list[str]:
        """What every score carries. A format-1 scorer goes on giving the flags that it gave."""
        is_unfit = (self.trained_on or {}).get("unfit")
        flags = ["unfit_scorer"] if is_unfit and self.format_version > 1 else []
        return [*flags, "guessed_level"] if self.level_is_guessed else flags

    @property
    def level_is_guessed(self) -> bool:
        """Whether no mark on its own question has shown it how high the marks should be."""
        record = self.trained_on or {}
        # An older scorer does not say so, but only such a one was never judged on held-out marks.
        return record.get(
            "level_is_guessed", self.format_version < 4 and "data_sha256" in record and "unfit" not in record
        )

    def is_non_answer(self, essay: EncodedEssay) -> bool:
        return not essay.has_answer or len(set(essay.words)) < self.fewest_words

    def earned(self, essay: EncodedEssay, outputs: list[float]) -> list[float]:
        """The outputs or, for a non-answer, those that give the lowest mark on every scale."""
        if not self.is_non_answer(essay):
            return outputs
        scales = [self.scale, *self.trait_scales.values()]
        return [-scale.calibration_intercept / scale.calibration_slope for scale in scales]

    def scores_of(self, outputs: list[float]) -> dict[str, Any]:
        """Turn the head's output and each trait's into scores. With a rubric, the traits add up to the mark."""
        return named_scores(outputs, self.scale, self.interval_radius, self.trait_scales, self.grades, self.rubric)


def score_of(
    rules: ScoreRules,
    statistics: WordStatistics,
    essay: EncodedEssay,
    outputs: list[float],
    without_doubtful: list[float],
) -> dict[str, Any]:
    """The outputs are empty where there is no text to read. A mark that rests on doubtful text is referred."""
    score: dict[str, Any] = dict.fromkeys(rules.score_fields)
    flags = statistics.flags(essay, rules.flag_limits)
    if outputs:
        score |= rules.scores_of(rules.earned(essay, outputs))
        if rules.confidence and not rules.level_is_guessed:
            score["confidence"] = Confidence(**rules.confidence).of(rules.scale, score["continuous_score"])
        if rules.is_non_answer(essay):
            telling = ("too_short", *essay.padding_flags)  # so few words are unusual in every other way too
            flags = ["no_answer", *(flag for flag in flags if flag in telling)]
        elif essay.without_doubtful:
            other = rules.scores_of(rules.earned(essay.without_doubtful, without_doubtful or outputs))
            score["score_without_doubtful"] = other["predicted_score"]
            if other["predicted_score"] != score["predicted_score"]:
                flags.append("referred")
        flags += rules.scorer_flags
    lists = {"flags": flags, "left_out": essay.left_out, "doubtful": essay.doubtful}
    return score | {name: value for name, value in lists.items() if name in score}
