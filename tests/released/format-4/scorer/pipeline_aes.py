"""The "essay-scoring" pipeline."""

from typing import Any

from transformers import Pipeline

from .head_only import named_tokenizer
from .text import checked_texts

PIPELINES = {"essay-scoring": {"impl": "pipeline_aes.EssayScoringPipeline", "pt": ["AutoModel"]}}


class EssayScoringPipeline(Pipeline):
    """This pipeline gives scores, an interval and flags: one dict for an essay, a list of dicts for many."""

    model: Any
    _load_tokenizer: Any = None  # a head that was saved alone has none in its folder
    _load_processor: Any = False
    _load_image_processor: Any = False
    _load_feature_extractor: Any = False

    def __init__(self, model: Any, tokenizer: Any = None, *args: Any, **kwargs: Any) -> None:
        if model.config.encoder_source:
            tokenizer = named_tokenizer(model.config.encoder_source)
        if tokenizer is None:
            raise ValueError("The essay-scoring pipeline needs the scorer's tokenizer.")
        super().__init__(model, tokenizer, *args, **kwargs)

    def _sanitize_parameters(
        self, precision: str | None = None, explain: bool | None = None, **unknown: Any
    ) -> tuple[dict, dict, dict]:
        if unknown:
            raise TypeError(f"The essay-scoring pipeline takes `precision` and `explain`, not {', '.join(unknown)}.")
        return {}, {name: x for name, x in (("precision", precision), ("explain", explain)) if x is not None}, {}

    def __call__(self, inputs: Any, *args: Any, num_workers: Any = None, batch_size: Any = None, **kwargs: Any) -> Any:
        # The model batches essays by length itself, so the stock loader and its batch size are bypassed.
        if args or isinstance(inputs, dict):
            raise TypeError("Give one essay, or one list of essays.")
        parameters = {**self._forward_params, **self._sanitize_parameters(**kwargs)[1]}
        scores = self.postprocess(self._forward(self.preprocess(inputs), **parameters))
        return scores[0] if isinstance(inputs, str) else scores

    def preprocess(self, input_: Any, **parameters: Any) -> dict[str, Any]:
        return {"texts": [input_] if isinstance(input_, str) else checked_texts(input_)}

    def _forward(self, input_tensors: dict[str, Any], **parameters: Any) -> Any:
        return self.model.score(input_tensors["texts"], self.tokenizer, **parameters)

    def postprocess(self, model_outputs: Any, **parameters: Any) -> Any:
        return model_outputs
