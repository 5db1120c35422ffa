"""The model's public names. Importing this registers the model with AutoConfig and AutoModel."""

from essay_scoring.model.arithmetic import PRECISIONS, OneDnnLinear, fastest_multiply, mkl_is_slow, reused_casts
from essay_scoring.model.batching import (
    CPU_PADDING_BUDGET,
    CPU_TOKEN_BUDGET,
    GPU_TOKEN_BUDGET,
    micro_batches,
    token_budget,
)
from essay_scoring.model.configuration_aes import FORMAT_VERSION, EssayScoringConfig
from essay_scoring.model.encoded import EncodedEssay
from essay_scoring.model.format2_flags import FLAGS, REPEATED_RUN, STRETCH, repeated_share
from essay_scoring.model.format2_measures import (
    clean,
    equal_windows,
    hashed_words,
    normalize,
    style_measures,
    surface_counts,
)
from essay_scoring.model.heads import HEADS, CountFeatures, DoubleHead, LinearHead, LstmHead, RidgeHead, Standardizer
from essay_scoring.model.modeling_aes import ESSAYS_PER_CHUNK, BertForEssayScoring, EssayScoringOutput
from essay_scoring.model.poolers import (
    HYBRID_TOP_LAYERS,
    LAYER_POOLERS,
    TOKEN_POOLERS,
    AttentionPooler,
    ClsPooler,
    ConcatenatedLayers,
    ConvPooler,
    HybridLayers,
    LayerPooler,
    MaxPooler,
    MeanMaxPooler,
    MeanOfLayers,
    MeanPooler,
    TokenPooler,
    WeightedLayers,
)
from essay_scoring.model.pooling import POOLING_ALIASES, EssayPooling, parse_pooling
from essay_scoring.model.scale import ScoreScale, named_scores
from essay_scoring.model.scores import SCORE_FIELDS
from essay_scoring.model.screen import Screen
from essay_scoring.model.text import MAX_ESSAY_CHARACTERS
