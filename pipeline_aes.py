"""The "essay-scoring" pipeline's public name."""

from essay_scoring.model.pipeline_aes import EssayScoringPipeline
