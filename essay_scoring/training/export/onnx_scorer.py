"""An essay scorer that needs only: pip install onnxruntime tokenizers numpy

python onnx_scorer.py essay.txt ...

from onnx_scorer import OnnxScorer
OnnxScorer().score("Dear Editor, computers help people learn.")
"""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or the import stores an id for this computer, and starts an uploader

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

if not __package__:  # this is an export, which has the model's text handling beside it
    sys.path.append(str(Path(__file__).parent))

from essay_scoring.reading.encoded import EncodedEssay
from essay_scoring.reading.flags import WordStatistics
from essay_scoring.reading.scores import ScoreRules, score_of
from essay_scoring.reading.sentences import ClassStatistics
from essay_scoring.reading.text import Reader

FORMAT_VERSION = 3
GRAPH, SETTINGS, TOKENIZER, WORDING = "scorer.onnx", "scorer.json", "tokenizer.json", "wording.npz"


class _Settings(ScoreRules, SimpleNamespace):
    """These settings stand in place of the model's config."""


class OnnxScorer:
    def __init__(self, folder: str | Path = Path(__file__).parent) -> None:
        self.settings = json.loads(Path(folder, SETTINGS).read_text("utf-8"))
        if self.settings["format_version"] != FORMAT_VERSION:
            raise ValueError(f"{folder} is another release's export. Use the onnx_scorer.py that came with it.")
        self.config = config = _Settings(**self.settings | {"format_version": self.settings["model_format"]})
        onnxruntime.disable_telemetry_events()  # Windows has a second kind
        self.session = onnxruntime.InferenceSession(Path(folder, GRAPH), providers=["CPUExecutionProvider"])
        self.tokenizer = Tokenizer.from_file(str(Path(folder, TOKENIZER)))
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        self.tokenizer.encode_special_tokens = True  # an essay that spells out "[SEP]" is text like any other
        with np.load(Path(folder, WORDING)) as file:
            arrays = dict(file)
        vectors = arrays.pop("word_vectors", None)
        self.statistics = WordStatistics(**arrays) if vectors is None else ClassStatistics(**arrays)
        frame = config.opening, config.closing, config.special_tokens
        self.reader = Reader(config, self._tokenize, *frame, self.statistics)
        self.reader.embed, self.reader.unknown_token = lambda tokens: vectors[tokens], config.unknown_token

    def _tokenize(self, texts: list[str]) -> list[list[int]]:
        return [tokens.ids for tokens in self.tokenizer.encode_batch(texts, add_special_tokens=False)]

    def outputs_of(self, essay: EncodedEssay) -> list[float]:
        if not essay.windows:
            return []
        input_ids = np.full((len(essay.windows), max(map(len, essay.windows))), self.config.pad_token_id, np.int64)
        mask = np.zeros_like(input_ids)
        for row, window in enumerate(essay.windows):
            input_ids[row, : len(window)], mask[row, : len(window)] = window, 1
        inputs = {"input_ids": input_ids, "attention_mask": mask, "counts": np.array(essay.counts, np.float32)}
        return self.session.run(None, {node.name: inputs[node.name] for node in self.session.get_inputs()})[0].tolist()

    def outputs(self, text: str) -> list[float]:
        """The head's output and then each trait's, or nothing if the essay is empty."""
        return self.outputs_of(self.reader.encode([text])[0])

    def _score(self, essay: EncodedEssay) -> dict[str, Any] | None:
        outputs = self.outputs_of(essay)
        if not outputs:
            return None
        others = self.outputs_of(essay.without_doubtful) if essay.without_doubtful else []
        return score_of(self.config, self.statistics, essay, outputs, others)

    def score(self, texts: str | Sequence[str]) -> Any:
        """The pipeline's fields for one essay, or a list of them for many. An empty essay gives None."""
        if isinstance(texts, str):
            return self.score([texts])[0]
        return list(map(self._score, self.reader.encode(list(texts))))


if __name__ == "__main__":
    scorer = OnnxScorer()
    for name in sys.argv[1:] or sys.exit(__doc__):
        try:
            print(name, json.dumps(scorer.score(Path(name).read_text("utf-8-sig"))))
        except (OSError, ValueError) as error:
            sys.exit(f"error: {name}: {error}")
