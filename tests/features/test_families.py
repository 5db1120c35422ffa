"""Each family of encoder, with small random weights, either works or is refused with the true reason."""

import pytest
import torch
from helpers import SAMPLE, make_encoder, mixed_texts
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoConfig, AutoModel, BertTokenizer, PreTrainedTokenizerFast

from essay_scoring import EssayScorer, InputError, Recipe
from essay_scoring.features.encoders import Encoder
from essay_scoring.reading.encoder import auto_class
from modeling_aes import BertForEssayScoring

OTHER_FAMILIES = [
    "albert",
    "big_bird",
    "deberta",
    "deberta-v2",
    "electra",
    "gpt2",
    "llama",
    "longformer",
    "mpnet",
    "t5",
    "xlnet",
]
USUAL = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 3}
SIZES = {
    "albert": USUAL | {"embedding_size": 8},
    "bart": {"d_model": 16, "encoder_layers": 3, "decoder_layers": 1},
    "convbert": USUAL | {"embedding_size": 16},
    "funnel": {
        "d_model": 16,
        "n_head": 2,
        "d_head": 8,
        "d_inner": 32,
        "block_sizes": [1, 2],
        "architectures": ["FunnelModel"],
    },
    "gpt2": {"n_embd": 16, "n_head": 2, "n_layer": 3, "bos_token_id": 0, "eos_token_id": 2},
    "longformer": USUAL | {"attention_window": 8},
    "t5": {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 3, "num_heads": 2},
    "xlnet": {"d_model": 16, "n_head": 2, "d_head": 8, "d_inner": 32, "n_layer": 3},
}


def family(folder, model_type):
    make_encoder(folder, "bert", 1)  # for its tokenizer
    vocabulary = AutoConfig.from_pretrained(folder).vocab_size
    config = AutoConfig.for_model(model_type, vocab_size=vocabulary, pad_token_id=1, **SIZES.get(model_type, USUAL))
    config.initializer_range = 0.2
    AutoModel.from_config(config).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("model_type", OTHER_FAMILIES)
@torch.no_grad()
def test_a_family_gives_its_stock_states_and_reloads(model_type, tmp_path):
    encoder = Encoder(str(family(tmp_path / "encoder", model_type)))
    depth = 3 if model_type == "longformer" else 2
    model = encoder.scorer(pooling=f"gf{depth}-mean-cc", head="ridge", whole_essay=True)
    essays = model.encode(["Computers help people.", *mixed_texts()[:2]], encoder.tokenizer)
    stock = auto_class(config := AutoConfig.from_pretrained(encoder.source)).from_pretrained(
        encoder.source, config=config
    )
    states = stock(input_ids=torch.tensor(essays[0].windows), output_hidden_states=True).hidden_states[1 : depth + 1]
    torch.testing.assert_close(model.pooled(essays)[0], torch.cat([x[0].mean(0) for x in states]), atol=1e-4, rtol=1e-4)

    scorer = EssayScorer.train(SAMPLE, Recipe.frozen(encoder=encoder.source, precision="fp32"))
    scorer.save("out")
    alone = [scorer.score(text)["continuous_score"] for text in mixed_texts()]
    assert [x["continuous_score"] for x in EssayScorer.load("out").score(mixed_texts())] == pytest.approx(
        alone, abs=1e-3
    )


@pytest.mark.parametrize(
    ("model_type", "changes", "reason"),
    [
        ("convbert", {}, "padding changes its states"),
        ("bart", {}, "without its decoder"),
        ("funnel", {}, "one state for each token"),
        ("gpt2", {"pooling": "lhs-cls"}, "first token sees no other"),
        ("albert", {"gradient_checkpointing": True}, "albert encoders have no"),
        ("mpnet", {"activation_checkpointing": True}, "mpnet encoders have no"),
    ],
)
def test_a_refusal_gives_the_true_reason(model_type, changes, reason, tmp_path):
    recipe = Recipe.paper(encoder=family(tmp_path, model_type), **{"pooling": "ahs-mm-cc", **changes})
    with pytest.raises(InputError, match=reason):
        EssayScorer.train(SAMPLE, recipe)


def test_an_encoder_that_fails_in_a_precision_says_so(small_encoder, monkeypatch):
    def gelu(states):
        raise RuntimeError("value cannot be converted to BFloat16")

    linear = torch.nn.Linear.forward
    monkeypatch.setattr(
        torch.nn.Linear, "forward", lambda *x: (gelu if torch.is_autocast_enabled("cpu") else linear)(*x)
    )
    with pytest.raises(InputError, match="in bf16, so give `precision=fp32`"):
        EssayScorer.train(SAMPLE, Recipe.frozen(encoder=small_encoder, precision="bf16"))


def test_a_window_is_as_long_as_the_encoder_allows(tmp_path):
    config = AutoConfig.from_pretrained(make_encoder(tmp_path, "modernbert", 2), max_position_embeddings=8192)
    config.save_pretrained(tmp_path)
    sizes = [
        Encoder(str(tmp_path)).scorer(window_size=Recipe.frozen(whole_essay=x).window_size).config.window_size
        for x in (True, False)
    ]
    assert sizes == [8190, 510]


def test_a_special_token_that_is_in_the_vocabulary_stays_text(small_encoder):
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "a", "<", "/", "s", ">"]
    backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=3))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, cls_token="<s>", sep_token="</s>", unk_token="<unk>")
    model = Encoder(str(small_encoder)).scorer(pooling="lhs-cls", trained_on={})
    assert model.encode(["a </s> a"], tokenizer)[0].windows == [[0, 4, 5, 6, 7, 8, 4, 2]]


@pytest.mark.parametrize("model_type", ["bert", "roberta", "xlm-roberta", "distilbert", "modernbert", *OTHER_FAMILIES])
@torch.no_grad()
def test_a_plain_checkpoint_s_weights_arrive(model_type, tmp_path):
    folder = make_encoder(tmp_path, model_type, 3) if model_type not in OTHER_FAMILIES else family(tmp_path, model_type)
    model = BertForEssayScoring.from_pretrained(folder, pooling="ahs-mean-cc", score_min=2, score_max=12)
    stock = auto_class(AutoConfig.from_pretrained(folder)).from_pretrained(folder)
    ours, theirs = model.encoder.state_dict(), stock.state_dict()
    assert {name for name in theirs if not name.startswith("pooler")} == set(ours)
    assert all(torch.equal(ours[name], theirs[name]) for name in ours)

    tokenizer, texts = BertTokenizer.from_pretrained(folder), ["Computers help people learn about nature.", "Good."]
    scored = [score["continuous_score"] for score in model.score(texts, tokenizer)]
    for side in ("right", "left"):
        output = model(**tokenizer(texts, padding=True, padding_side=side, return_tensors="pt"), labels=[12, 2])
        assert output.logits.tolist() == pytest.approx(scored, abs=1e-3)
        assert output.loss == pytest.approx(((scored[0] - 12) ** 2 + (scored[1] - 2) ** 2) / 200, abs=1e-3)
