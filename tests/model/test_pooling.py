import pytest
import torch
from helpers import make_encoder, mixed_texts, scorer
from transformers import AutoModel

from modeling_aes import TOKEN_POOLERS, parse_pooling


def naive_token_pooling(name, pooler, windows):
    """`windows` holds one (tokens, hidden) matrix for each window, with no padding."""
    tokens = [token for window in windows for token in window]
    mean = sum(tokens) / len(tokens)
    largest = torch.tensor([max(token[i] for token in tokens) for i in range(len(mean))])
    if name == "att":
        weight, bias, query = pooler.projection.weight, pooler.projection.bias, pooler.query.weight[0]
        weights = [torch.exp(query @ torch.tanh(weight @ token + bias)) for token in tokens]
        return sum(w * token for w, token in zip(weights, tokens, strict=True)) / sum(weights)
    if name == "conv":
        kernel, zero, best = pooler.conv.weight, torch.zeros_like(mean), torch.zeros_like(mean)
        for window in windows:
            for left, right in zip([zero, *window], [*window, zero], strict=True):
                best = torch.maximum(best, kernel[:, :, 0] @ left + kernel[:, :, 1] @ right + pooler.conv.bias)
        return best
    cls = sum(window[0] for window in windows) / len(windows)
    return {"cls": cls, "mean": mean, "max": largest, "mm": torch.cat([mean, largest])}[name]


@pytest.mark.parametrize("name", TOKEN_POOLERS)
@torch.no_grad()
def test_token_pooler_matches_a_loop_and_ignores_padding(name):
    torch.manual_seed(0)
    lengths = torch.tensor([[7, 6, 6], [1, 0, 0], [4, 3, 0]])
    mask = torch.arange(7) < lengths[..., None]
    states = torch.where(mask[..., None], torch.randn(3, 3, 7, 5) - 1, 1e4)
    pooler = TOKEN_POOLERS[name](5)
    for essay, pooled in enumerate(pooler(states, mask)):
        windows = [states[essay, w, :n] for w, n in enumerate(lengths[essay]) if n]
        torch.testing.assert_close(pooled, naive_token_pooling(name, pooler, windows))


def weighted(vectors):
    return sum((i + 1) * vector for i, vector in enumerate(vectors)) / sum(range(1, len(vectors) + 1))


# h[n] is layer n of the stock encoder for one unpadded window; h[0] is the embeddings.
BY_HAND = {
    "lhs-cls": lambda h: h[12][0],
    "3lhs-mean": lambda h: h[10].mean(0),
    "gl4-cc": lambda h: torch.cat([h[n][0] for n in (9, 10, 11, 12)]),
    "gl2-max-concat": lambda h: torch.cat([h[11].amax(0), h[12].amax(0)]),
    "gl4-mean-hs": lambda h: sum(h[n][0] for n in (9, 10, 11, 12)) / 4,
    "gf3-mean-mean-hs": lambda h: sum(h[n].mean(0) for n in (1, 2, 3)) / 3,
    "gf8-wl": lambda h: weighted([h[n][0] for n in range(1, 9)]),
    "ahs-mm-cc": lambda h: torch.cat([v for n in range(1, 13) for v in (h[n].mean(0), h[n].amax(0))]),
    "ahs-max-wlcc": lambda h: torch.cat([weighted([x[0] for x in h[1:9]]), *(x.amax(0) for x in h[9:])]),
    "ahs-wm-wlcc": lambda h: BY_HAND["ahs-max-wlcc"](h),
}


@pytest.mark.parametrize("model_type", ["bert", "roberta", "distilbert", "modernbert"])
@torch.no_grad()
def test_poolings_match_the_stock_encoder_pooled_by_hand(model_type, tmp_path):
    stock = AutoModel.from_pretrained(make_encoder(tmp_path, model_type, 12))
    for name, by_hand in BY_HAND.items():
        model, tokenizer = scorer(tmp_path, name)
        for key, weights in model.pooling.named_parameters():
            assert key.endswith("layer_weights") and weights.tolist() == [1] * len(weights)
            weights.copy_(torch.arange(1, len(weights) + 1))
        inputs = model.collate(model.encode(["Computers help people learn.", *mixed_texts()], tokenizer))
        mask = inputs["attention_mask"].bool()
        pooled = model.pooling(model.layer_states(inputs["input_ids"], mask, "fp32"), mask)
        ids = tokenizer("Computers help people learn.", return_tensors="pt")["input_ids"]
        hidden = [states[0] for states in stock(ids, output_hidden_states=True).hidden_states]
        torch.testing.assert_close(pooled[0], by_hand(hidden), atol=1e-4, rtol=1e-4, msg=name)


@pytest.mark.parametrize(("name", "widths"), [("ahs-max-wlcc", 5), ("ahs-mm-wlcc", 9), ("ahs-mm-cc", 24)])
def test_width(encoder, name, widths):
    assert scorer(encoder, name)[0].head[0].in_features == widths * 16


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        *((name, "does not parse") for name in ("", "lhs", "ahs-mean", "lhs-cc", "0lhs-cls", "gl0-cc", "ahs-sum-cc")),
        ("13lhs-cls", "needs 13 layers, and the encoder has 12"),
        ("gf13-cc", "needs 13 layers"),
        ("gl4-max-wlcc", "needs more than 4 layers"),
    ],
)
def test_a_bad_name_shows_the_valid_forms(name, cause):
    with pytest.raises(ValueError, match=f"(?s){cause}.*Valid forms.*ahs-max-wlcc"):
        parse_pooling(name, 12)
