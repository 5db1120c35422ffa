"""A scorer's settings."""

from typing import Any

from transformers import PreTrainedConfig

from .format3_passages import LIMITS
from .scale import Grades
from .scores import ScoreRules

FORMAT_VERSION = 3


class EssayScoringConfig(ScoreRules, PreTrainedConfig):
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
        writing_measures: bool = False,
        usual_places: dict[str, float] | None = None,
        fewest_words: int = 0,
        confidence: dict[str, Any] | None = None,
        head_sha256: str | None = None,
        vocabulary_sha256: str | None = None,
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
        self.passage_limits = passage_limits or (dict(LIMITS) if format_version >= 3 else None)
        self.question_runs = question_runs
        self.encoder_source = encoder_source
        self.kernel_head = kernel_head
        self.rubric = rubric
        self.writing_measures = writing_measures
        self.usual_places = usual_places
        self.fewest_words = fewest_words
        self.confidence = confidence
        self.head_sha256 = head_sha256
        self.vocabulary_sha256 = vocabulary_sha256
        self.format_version = format_version
        super().__init__(**kwargs)

    @property
    def int8_weight_limit(self) -> int:
        """Seven bits cannot overflow on a processor without VNNI, so every processor gives the same sums quickly."""
        return 63 if self.format_version >= 3 else 127


EssayScoringConfig.register_for_auto_class()
