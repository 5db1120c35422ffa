"""The statistics of the training essays' words, kept among the model's weights."""

from dataclasses import fields

import torch
from torch import nn

from .flags import WordStatistics
from .older_scorers import UNREAD_SHAPES
from .sentences import STEMS, ClassStatistics
from .writing import DICTIONARY_BITS

WORD_CLASSES = 256  # one for each of the commonest words, and the last for all other words
WHOLE_NUMBERS = {"common_words": torch.long, "dictionary": torch.uint8}


class StoredStatistics(nn.Module):
    """The buffers of this module are the fields of `WordStatistics` or, from format 3, of `ClassStatistics`."""

    def __init__(self, format_version: int, vocab_size: int, hidden_size: int) -> None:
        super().__init__()
        self.kind = ClassStatistics if format_version >= 3 else WordStatistics
        shapes: dict[str, tuple[int, ...]] = {
            "topic_weights": (vocab_size,),
            "is_word": (vocab_size,),
            "usual_length": (1,),
            "common_words": (WORD_CLASSES - 1,),
            "pair_weights": (WORD_CLASSES, WORD_CLASSES),
        }
        if format_version >= 3:
            shapes |= {
                "stem_shares": (STEMS,),
                "general_vector": (hidden_size,),
                "subject_vector": (hidden_size,),
                "dictionary": (DICTIONARY_BITS // 8,),
            }
        if format_version == 3:
            shapes |= UNREAD_SHAPES
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape, dtype=WHOLE_NUMBERS.get(name)))

    def widen(self) -> None:
        """Undo the narrower types in which a head alone is saved."""
        for name, buffer in self.named_buffers():
            setattr(self, name, buffer.to(WHOLE_NUMBERS.get(name, torch.float32)))

    def as_arrays(self) -> WordStatistics:
        return self.kind(**{field.name: self.get_buffer(field.name).cpu().numpy() for field in fields(self.kind)})
