"""The statistics of the training essays' words, kept among the model's weights."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from transformers import initialization as init

from .encoded import EncodedEssay
from .format2_flags import WordStatistics
from .format3_detector import HIDDEN_UNITS, INPUTS, MEASURES
from .format3_sentences import STEMS, ClassStatistics
from .format3_writing import DICTIONARY_BITS


class Screen(nn.Module):
    """Its buffers are the fields of `WordStatistics` or, given format 3's `hidden_size`, of `ClassStatistics`."""

    classes = 256  # one for each of the commonest words, and the last for all other words

    def __init__(self, vocab_size: int, hidden_size: int | None = None) -> None:
        super().__init__()
        self.register_buffer("topic_weights", torch.empty(vocab_size))
        self.register_buffer("is_word", torch.empty(vocab_size))
        self.register_buffer("usual_length", torch.empty(1))
        self.register_buffer("common_words", torch.empty(self.classes - 1, dtype=torch.long))
        self.register_buffer("pair_weights", torch.empty(self.classes, self.classes))
        self.kind = ClassStatistics if hidden_size else WordStatistics
        if hidden_size:
            self.register_buffer("stem_shares", torch.empty(STEMS))
            self.register_buffer("general_vector", torch.empty(hidden_size))
            self.register_buffer("subject_vector", torch.empty(hidden_size))
            self.register_buffer("measure_scaling", torch.empty(2, MEASURES))
            self.register_buffer("detector_hidden", torch.empty(INPUTS + 1, HIDDEN_UNITS))
            self.register_buffer("detector_output", torch.empty(HIDDEN_UNITS + 1))
            self.register_buffer("dictionary", torch.empty(DICTIONARY_BITS // 8, dtype=torch.uint8))

    def reset_parameters(self) -> None:
        for buffer in self.buffers():
            init.zeros_(buffer)

    @property
    def statistics(self) -> WordStatistics:
        return self.kind(**{name: buffer.cpu().numpy() for name, buffer in self.named_buffers()})

    wording = statistics  # its name in a released interface

    def token_uses(self, essay: EncodedEssay) -> tuple[Tensor, Tensor]:
        ids, uses = self.statistics.token_uses(essay)
        return torch.from_numpy(ids), torch.from_numpy(uses).float()

    def word_classes(self, words: Sequence[int]) -> Tensor:
        return torch.from_numpy(self.statistics.word_classes(words))

    def measures(self, essay: EncodedEssay) -> dict[str, float]:
        return self.statistics.measures(essay)

    def measures_from(self, essay: EncodedEssay, tokens: object, classes: object) -> dict[str, float]:
        return self.measures(essay)

    def flags(self, essay: EncodedEssay, limits: dict[str, list[float | None]] | None) -> list[str]:
        return self.statistics.flags(essay, limits)
