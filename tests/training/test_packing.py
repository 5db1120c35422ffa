import pytest
import torch
from helpers import make_encoder, mixed_texts, scorer

from essay_scoring.training import packing
from essay_scoring.training.packing import PACKABLE, can_pack, dropout, packed


@pytest.mark.parametrize("model_type", PACKABLE)
def test_packing_keeps_the_outputs_and_the_gradient(model_type, tmp_path):
    model, tokenizer = scorer(make_encoder(tmp_path, model_type, 5), "ahs-mm-wlcc")
    inputs = {**model.collate(model.encode(mixed_texts(), tokenizer)), "labels": 2 + 10 * torch.rand(5)}

    def step():
        output = model(**inputs)
        return output.logits, torch.autograd.grad(output.loss, list(model.parameters()))

    stock = step()
    assert can_pack(model.encoder)
    with packed(model.encoder):
        torch.testing.assert_close(step(), stock, atol=1e-5, rtol=1e-4)
    torch.testing.assert_close(step(), stock, atol=0, rtol=0)


def test_sliding_attention_is_not_packed(tmp_path):
    assert not can_pack(scorer(make_encoder(tmp_path, "modernbert", 2), "lhs-cls")[0].encoder)


def test_packed_training_keeps_every_dropout(small_encoder, monkeypatch):
    rates = []
    monkeypatch.setattr(packing, "dropout", lambda values, rate: rates.append(rate) or values)
    model, tokenizer = scorer(small_encoder, "lhs-cls")
    with packed(model.train().encoder):
        model(**model.collate(model.encode(["good"], tokenizer)))
    assert rates == [0.1] * (1 + 2 * 3)  # the embeddings; then in each layer the attention and both sublayers


@pytest.mark.parametrize("rate", [0.1, 0.3])
def test_dropout_has_its_rate_and_follows_torchs_seed(rate):
    ones = torch.ones(999, 1001)
    torch.manual_seed(0)
    first, second = dropout(ones, rate), dropout(ones, rate)
    assert first.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    assert (first == 0).float().mean() == pytest.approx(rate, abs=0.002)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(rate**2, abs=0.002)
    torch.manual_seed(0)
    assert torch.equal(dropout(ones, rate), first)
