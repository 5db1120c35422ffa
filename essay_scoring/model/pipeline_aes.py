"""The "essay-scoring" pipeline."""

from typing import Any

from transformers import Pipeline


class EssayScoringPipeline(Pipeline):
    """Gives scores, an interval and flags: one dict for an essay, a list of dicts for many."""

    model: Any
    _load_tokenizer: Any = True
    _load_processor: Any = False
    _load_image_processor: Any = False
    _load_feature_extractor: Any = False

    def _sanitize_parameters(self, precision: str | None = None, **unknown: Any) -> tuple[dict, dict, dict]:
        if unknown:
            raise TypeError(f"The essay-scoring pipeline takes `precision` alone, not {', '.join(unknown)}.")
        return {}, {"precision": precision} if precision else {}, {}

    def __call__(self, inputs: Any, *args: Any, num_workers: Any = None, batch_size: Any = None, **kwargs: Any) -> Any:
        # The model batches essays by length itself, so the stock loader and its batch size are bypassed.
        if args or isinstance(inputs, dict):
            raise TypeError("Give one essay, or one list of essays.")
        parameters = {**self._forward_params, **self._sanitize_parameters(**kwargs)[1]}
        scores = self.postprocess(self._forward(self.preprocess(inputs), **parameters))
        return scores[0] if isinstance(inputs, str) else scores

    def preprocess(self, input_: Any, **parameters: Any) -> dict[str, Any]:
        return {"texts": [input_] if isinstance(input_, str) else list(input_)}

    def _forward(self, input_tensors: dict[str, Any], **parameters: Any) -> Any:
        return self.model.score(input_tensors["texts"], self.tokenizer, **parameters)

    def postprocess(self, model_outputs: Any, **parameters: Any) -> Any:
        return model_outputs
