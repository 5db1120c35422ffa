"""A scorer's settings."""

from dataclasses import fields
from typing import Any

from transformers import PreTrainedConfig

from .scale import Grades, ScoreScale, named_scores

FORMAT_VERSION = 2
SCORE_FIELDS = ("predicted_score", "continuous_score", "score_low", "score_high", "flags")


class EssayScoringConfig(PreTrainedConfig):
    """All that a score depends on, apart from the weights. `docs/engineers/saved-models.md` has the fields."""

    model_type = "essay-scoring"

    def __init__(
        self,
        encoder_config: dict[str, Any] | None = None,
        pooling: str = "ahs-max-wlcc",
        head: str = "double",
        head_dropout: float = 0.1,
        clean_text: bool = False,
        whole_essay: bool = True,
        window_size: int = 510,
        use_counts: bool = False,
        score_min: float = 0,
        score_max: float = 1,
        score_step: float = 1,
        calibration_slope: float = 1.0,
        calibration_intercept: float = 0.0,
        interval_radius: float | None = None,
        flag_limits: dict[str, list[float | None]] | None = None,
        trained_on: dict[str, Any] | None = None,
        format_version: int = FORMAT_VERSION,
        traits: list[dict[str, Any]] | None = None,
        precision: str = "fp32",
        grades: Grades = None,
        answer_only: bool = False,
        passage_limits: dict[str, float] | None = None,
        question_runs: list[int] | None = None,
        encoder_source: dict[str, str] | None = None,
        kernel_head: bool = False,
        rubric: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if format_version > FORMAT_VERSION:
            raise ValueError(
                f"This model has format version {format_version}, and this code reads up to {FORMAT_VERSION}. "
                "Upgrade essay-scoring."
            )
        self.encoder_config = encoder_config or {"model_type": "bert"}
        self.pooling = pooling
        self.head = head
        self.head_dropout = head_dropout
        self.clean_text = clean_text
        self.whole_essay = whole_essay
        self.window_size = window_size
        self.use_counts = use_counts
        self.score_min = score_min
        self.score_max = score_max
        self.score_step = score_step
        self.calibration_slope = calibration_slope
        self.calibration_intercept = calibration_intercept
        self.interval_radius = interval_radius
        self.flag_limits = flag_limits
        self.trained_on = trained_on
        self.traits = traits
        self.precision = precision
        self.grades = grades
        self.answer_only = answer_only
        self.passage_limits = passage_limits
        self.question_runs = question_runs
        self.encoder_source = encoder_source
        self.kernel_head = kernel_head
        self.rubric = rubric
        self.format_version = format_version
        super().__init__(**kwargs)

    @property
    def scale(self) -> ScoreScale:
        return ScoreScale(*(getattr(self, field.name) for field in fields(ScoreScale)))

    @property
    def trait_scales(self) -> dict[str, ScoreScale]:
        return {trait["name"]: ScoreScale(**trait["scale"]) for trait in self.traits or []}

    @property
    def score_fields(self) -> tuple[str, ...]:
        names = list(SCORE_FIELDS)
        if self.grades:
            names.append("predicted_grade")
        names += [f"predicted_{trait}" for trait in self.trait_scales]
        if self.answer_only:
            names.append("left_out")
        return tuple(names)

    @property
    def scorer_flags(self) -> list[str]:
        """What every score carries. A format-1 scorer goes on giving the flags that it gave."""
        is_unfit = (self.trained_on or {}).get("unfit")
        return ["unfit_scorer"] if is_unfit and self.format_version > 1 else []

    def scores_of(self, outputs: list[float]) -> dict[str, Any]:
        """From the head's output and then each trait's. With a rubric, the traits add up to the mark."""
        adds_up = bool(self.rubric)
        return named_scores(outputs, self.scale, self.interval_radius, self.trait_scales, self.grades, adds_up)

    def continuous_score(self, output: float, calibrated: bool = True) -> float:
        return self.scale.continuous_score(output, calibrated)

    def nearest_score(self, continuous: float) -> float:
        return self.scale.nearest_score(continuous)

    def interval(self, continuous: float) -> tuple[float, float]:
        return self.scale.interval(continuous, self.interval_radius)


EssayScoringConfig.register_for_auto_class()
