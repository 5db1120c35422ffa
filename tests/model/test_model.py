import json
import math
import random

import pytest
import torch
from helpers import make_encoder, mixed_texts, scorer
from transformers import AutoModel

from essay_scoring.errors import InputError
from essay_scoring.features.encoders import load_scorer, save_scorer
from essay_scoring.reading import arithmetic, batching, int8
from essay_scoring.reading.encoded import EncodedEssay
from essay_scoring.reading.measures import clean, equal_windows, normalize, surface_counts
from modeling_aes import TOKEN_POOLERS, EssayScoringConfig

POOLINGS = [f"2lhs-{token}" for token in TOKEN_POOLERS] + [
    f"gf5-{token}-{join}" for token in TOKEN_POOLERS for join in ("mean-hs", "cc", "wl", "wlcc")
]


def continuous(model, texts, tokenizer):
    return [score["continuous_score"] for score in model.score(texts, tokenizer)]


@pytest.fixture(scope="module")
def five_layers(tmp_path_factory):
    return make_encoder(tmp_path_factory.mktemp("five"), "bert", 5)


@pytest.mark.parametrize("head", ["linear", "double", "lstm", "ridge"])
@pytest.mark.parametrize("pooling", POOLINGS)
@torch.no_grad()
def test_every_pooling_and_head_reloads_and_ignores_its_batch(five_layers, pooling, head, tmp_path):
    model, tokenizer = scorer(five_layers, pooling, head, use_counts=head == "ridge", calibration_slope=0.01)
    for tensor in model.state_dict().values():
        # A tensor that loading sets afresh will now differ.
        tensor += torch.rand_like(tensor) / 50 if tensor.is_floating_point() else 1
    essays = model.encode(mixed_texts()[:3], tokenizer)
    alone = [model.predict([essay])[0] for essay in essays]
    assert len(set(alone)) == 3
    marks = [2 + 10 * 0.01 * output for output in alone]
    assert model(**model.collate(essays)).logits.tolist() == pytest.approx(marks, abs=1e-5)

    save_scorer(model, tokenizer, tmp_path)
    reloaded = AutoModel.from_pretrained(tmp_path)
    torch.testing.assert_close(reloaded.state_dict(), model.state_dict(), atol=0, rtol=0)
    assert reloaded.predict(essays) == pytest.approx(alone, abs=1e-5)
    expected = continuous(model, mixed_texts()[:3], tokenizer)
    assert continuous(reloaded, mixed_texts()[:3], tokenizer) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("model_type", ["bert", "roberta", "distilbert", "modernbert"])
@pytest.mark.parametrize(("pooling", "layers"), [("gf2-att-wl", 2), ("3lhs-cls", 4), ("ahs-max-wlcc", 6)])
def test_each_encoder_builds_only_what_gets_a_gradient(model_type, pooling, layers, tmp_path):
    model, tokenizer = scorer(make_encoder(tmp_path / "encoder", model_type, 6), pooling)
    assert model.encoder.config.num_hidden_layers == layers
    # RoBERTa spends two positions; a window that filled all 64 would index past them.
    assert model.config.window_size == (60 if model_type == "roberta" else 62)
    texts = [*mixed_texts(), "good " * model.config.window_size]
    model(**model.collate(model.encode(texts, tokenizer)), labels=2 + torch.rand(6)).loss.backward()
    assert [name for name, weights in model.named_parameters() if weights.grad is None] == []

    save_scorer(model, tokenizer, tmp_path / "saved")
    alone = [continuous(model, [text], tokenizer)[0] for text in texts]
    assert continuous(load_scorer(str(tmp_path / "saved")), texts, tokenizer) == pytest.approx(alone, abs=1e-4)


@torch.no_grad()
def test_heads_match_their_formulas(encoder):
    x = torch.randn(3, 32)
    _, output, _ = scorer(encoder, "gl2-cc", "bert-finetune")[0].head
    torch.testing.assert_close(scorer(encoder, "gl2-cc", "linear")[0].head(x), torch.sigmoid(output(x)))

    double = scorer(encoder, "gl2-cc", "double")[0].head
    assert double[0].out_features == 100
    torch.testing.assert_close(double(x), torch.sigmoid(double[3](double[0](x).clamp(min=0))))

    head = scorer(encoder, "gl2-cc", "lstm")[0].head
    cell, state = torch.nn.LSTMCell(16, 16), None
    cell.load_state_dict({name.removesuffix("_l0"): value for name, value in head.lstm.state_dict().items()})
    for piece in (x[:, :16], x[:, 16:]):
        state = cell(piece, state)
    torch.testing.assert_close(head(x), torch.sigmoid(head.output[1](state[0])))


def test_an_encoder_saved_in_half_precision_loads_as_fp32(small_encoder, tmp_path):
    make_encoder(tmp_path, "bert", 2)
    AutoModel.from_pretrained(small_encoder, dtype=torch.bfloat16).save_pretrained(tmp_path)
    model, tokenizer = scorer(tmp_path, "lhs-cls")
    assert {weights.dtype for weights in model.parameters()} == {torch.float32}
    with pytest.raises(ValueError, match="float32"):
        model.bfloat16().score(["good"], tokenizer)


def test_an_encoder_with_missing_weights_is_refused(tmp_path):
    stock = AutoModel.from_pretrained(make_encoder(tmp_path / "whole", "bert", 2))
    weights = {name: tensor for name, tensor in stock.state_dict().items() if "layer.1.output.dense" not in name}
    stock.save_pretrained(tmp_path / "holed", state_dict=weights)
    with pytest.raises(InputError, match=r"no weights for encoder\.layer\.1\.output\.dense"):
        scorer(tmp_path / "holed", "lhs-cls")


def test_bf16_is_close_to_fp32_and_the_head_stays_fp32(small_encoder):
    model, tokenizer = scorer(small_encoder, "ahs-mean-cc")
    inputs = model.collate(model.encode(mixed_texts(), tokenizer))
    exact, output = model(**inputs).logits, model(**inputs, precision="bf16")
    assert list(output) == ["logits"]  # hidden states would fill memory during evaluation
    assert output.logits.dtype == torch.float32
    assert 0 < (output.logits - exact).abs().max() < 0.05


def test_int8_is_close_to_fp32_and_ignores_the_batch(small_encoder):
    model, tokenizer = scorer(small_encoder, "ahs-mean-cc")
    essays = model.encode(mixed_texts(), tokenizer)
    assert (
        0 < max(abs(a - b) for a, b in zip(model.predict(essays, "int8"), model.predict(essays), strict=True)) < 0.005
    )
    assert model.predict(essays, "int8") == pytest.approx([model.predict([x], "int8")[0] for x in essays], abs=1e-4)


def test_int8_by_hand():
    layer = int8.Int8Layer(torch.tensor([[127.0, 0.6], [0.012, -254]]), 127)  # it holds 127, 1 and 0, -254
    outputs = layer(torch.tensor([[255.0, 0], [-1, 1.55]]), torch.tensor([1.0, 0]))
    torch.testing.assert_close(outputs, torch.tensor([[255 * 127 + 1, 0], [-127 + 1.55 + 1, 1.55 * -254]]))
    rounded = int8.Int8Layer(torch.eye(3), 63)(torch.tensor([[-5, 2.6, 250], [7, 7, 7]]), None)
    torch.testing.assert_close(rounded, torch.tensor([[-5.0, 3, 250], [7, 7, 7]]))


def test_int8_stays_fine_beside_a_huge_input_that_small_weights_read():
    torch.manual_seed(0)
    inputs, weight = torch.randn(50, 64), torch.randn(32, 64)
    inputs[:, 0] *= 100
    weight[:, 0] /= 100
    exact = inputs @ weight.T
    assert (int8.int8_linear(inputs, weight, limit=127) - exact).norm() < 0.015 * exact.norm()
    weight *= 2
    assert (int8.int8_linear(inputs, weight, limit=127) - 2 * exact).norm() < 0.03 * exact.norm()


@pytest.mark.parametrize(
    "options", [{}, {"scale": 0.5}, {"is_causal": True}, {"attn_mask": "bool"}, {"attn_mask": "add"}]
)
def test_attention_in_bf16_is_torchs(options):
    torch.manual_seed(0)
    inputs, sees = torch.randn(3, 2, 4, 9, 16).bfloat16().unbind(), torch.rand(2, 1, 9, 9) < 0.7
    masks = {"bool": sees, "add": torch.where(sees, 0, torch.finfo(torch.float32).min)}
    options = {name: masks.get(value, value) for name, value in options.items()}
    exact = torch.nn.functional.scaled_dot_product_attention(*(x.float() for x in inputs), **options)
    torch.testing.assert_close(arithmetic.bf16_attention(*inputs, **options).float(), exact, atol=0.04, rtol=0)
    assert arithmetic.bf16_attention(*inputs, attn_mask=torch.zeros_like(sees)).isfinite().all()


def test_a_micro_batch_fits_one_pass_once_it_is_padded():
    rng = random.Random(0)
    windows = [equal_windows([0] * rng.randint(5, 1500), 512) for _ in range(300)]
    essays = [EncodedEssay(x, [], False, [], {}) for x in windows]
    for most in (None, 2):
        groups = list(batching.micro_batches(essays, torch.device("cpu"), True, True, most))
        assert sorted(i for group in groups for i in group) == list(range(300))
        assert (max(map(len, groups)) == 2) == bool(most)
        for lengths in ([len(window) for i in group for window in windows[i]] for group in groups):
            assert len(lengths) * max(lengths) <= batching.CPU_TOKEN_BUDGET


def test_weights_cast_once_give_the_same_outputs_and_do_not_outlive_the_call(small_encoder, monkeypatch):
    monkeypatch.setattr(batching, "CPU_TOKEN_BUDGET", 4)  # one essay to a pass
    model, tokenizer = scorer(small_encoder, "ahs-mean-cc")
    essays, seen = model.encode(mixed_texts(), tokenizer), []
    for _ in range(2):
        seen.append(model.predict(essays, "bf16"))
        with torch.no_grad():
            assert seen[-1] == pytest.approx(
                [(model(**model.collate([x]), precision="bf16").logits.item() - 2) / 10 for x in essays], abs=1e-6
            )
            model.encoder.encoder.layer[0].output.dense.weight.mul_(20)
    assert seen[0] != seen[1]


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="This build of torch has no oneDNN.")
@pytest.mark.parametrize("model_type", ["bert", "roberta", "distilbert", "modernbert"])
def test_multiplying_with_onednn_gives_the_plain_outputs(tmp_path, monkeypatch, model_type):
    model, tokenizer = scorer(make_encoder(tmp_path / "encoder", model_type, 2), "ahs-mm-cc")
    essays, outputs, converted = model.encode(mixed_texts(), tokenizer), {}, []
    to_mkldnn = torch.Tensor.to_mkldnn
    monkeypatch.setattr(torch.Tensor, "to_mkldnn", lambda x: converted.append(x) or to_mkldnn(x))
    for slow in (False, True):
        monkeypatch.setattr(arithmetic, "mkl_is_slow", lambda slow=slow: slow)
        outputs[slow] = model.predict(essays)
        assert bool(converted) == slow
    assert outputs[True] == pytest.approx(outputs[False], abs=1e-5)


def test_forward_raises_for_a_missing_input(small_encoder):
    model, tokenizer = scorer(small_encoder, "lhs-cls", use_counts=True)
    inputs = model.collate(model.encode(["good"], tokenizer))
    with pytest.raises(ValueError, match="counts"):
        model(**{**inputs, "counts": None})
    with pytest.raises(ValueError, match="attention_mask"):
        model(tokenizer(["good", "good work"], padding=True, return_tensors="pt")["input_ids"])
    with pytest.raises(ValueError, match="right"):
        model(**{**inputs, "attention_mask": torch.tensor([[[0, 1, 1]]])})


@pytest.mark.parametrize("token", TOKEN_POOLERS)
def test_the_end_of_a_long_essay_counts_unless_it_is_cut(small_encoder, token):
    texts = ["people use computers " * 60 + ending for ending in ("to learn about nature", "and play bad games")]
    model, tokenizer = scorer(small_encoder, f"ahs-{token}-cc")
    first, second = continuous(model, texts, tokenizer)
    assert abs(first - second) > 1e-4
    model.config.whole_essay = False
    first, second = continuous(model, texts, tokenizer)
    assert first == pytest.approx(second, abs=1e-6)
    assert [essay.truncated for essay in model.encode([*texts, "good " * 62], tokenizer)] == [True, True, False]


def test_an_essay_too_long_for_one_pass_has_the_same_gradient(small_encoder, monkeypatch):
    gradients = []
    for budget in (10_000, 100):
        monkeypatch.setattr(batching, "CPU_TOKEN_BUDGET", budget)
        model, tokenizer = scorer(small_encoder, "ahs-att-cc")
        model(**model.collate(model.encode(mixed_texts()[:1], tokenizer)), labels=[12]).loss.backward()
        gradients.append([weights.grad for weights in model.parameters()])
    torch.testing.assert_close(*gradients)


def test_windows_are_equal_and_lose_nothing():
    rng = random.Random(0)
    for _ in range(200):
        ids, size = list(range(rng.randint(1, 300))), rng.randint(1, 80)
        windows = equal_windows(ids, size)
        lengths = list(map(len, windows))
        assert [token for window in windows for token in window] == ids
        assert max(lengths) <= size and max(lengths) - min(lengths) <= 1
        assert (len(windows) - 1) * size < len(ids)


def test_how_a_file_was_saved_does_not_reach_the_tokenizer():
    assert normalize(" A\xa0cafe\u0301. \t\r\nNext.\r") == "A caf\xe9.\nNext."


def test_cleaning():
    text = "Dear @CAPS1, it\u2019s 50% fun/work_\n(Café)! Why?"
    assert clean(text) == "dear caps1, it's 50 fun work café ! why?"


def test_surface_counts_by_hand():
    counts = [40, 7, 6, 2, 1, 2]
    expected = [*(math.log(1 + n) for n in counts), *(n**0.5 for n in counts), 32 / 7, 3.5]
    assert surface_counts("Well, computers help.  Computers do it ok") == pytest.approx(expected)


def test_special_tokens_in_an_essay_are_text(small_encoder):
    model, tokenizer = scorer(small_encoder, "lhs-cls")
    (window,) = model.encode(["good [SEP] bad [PAD]"], tokenizer)[0].windows
    assert window.count(tokenizer.sep_token_id) == 1 and tokenizer.pad_token_id not in window


def test_an_empty_essay_gets_no_score(small_encoder):
    model, tokenizer = scorer(small_encoder, "lhs-cls", clean_text=True)
    scores = continuous(model, ["", "good", " \n", "@#%"], tokenizer)
    assert scores == [None, continuous(model, ["good"], tokenizer)[0], None, None]
    with pytest.raises(TypeError, match="Essay 1 is nan"):
        model.score(["good", math.nan], tokenizer)
    with pytest.raises(TypeError, match="Essay 1030 is None"):
        model.score(["good"] * 1030 + [None], tokenizer)


def test_scores_are_clipped_and_rounded_to_the_scale():
    config = EssayScoringConfig(
        score_min=1, score_max=5, score_step=0.5, calibration_slope=2, calibration_intercept=-0.5
    )
    assert [config.scale.continuous_score(output) for output in (0.1, 0.5, 0.625, 0.9)] == [1, 3, 4, 5]
    assert [config.scale.nearest_score(score) for score in (1.24, 1.25, 2.25, 4.9)] == [1, 1.5, 2.5, 5]
    assert EssayScoringConfig(score_min=-20, score_max=60, score_step=20).scale.nearest_score(-9) == 0
    with pytest.raises(FloatingPointError):
        config.scale.continuous_score(math.nan)


def test_a_later_format_is_refused(small_encoder, tmp_path):
    save_scorer(*scorer(small_encoder, "lhs-cls"), tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    assert config["format_version"] == 4
    (tmp_path / "config.json").write_text(json.dumps({**config, "format_version": 5}))
    with pytest.raises(InputError, match="format version 5"):
        load_scorer(str(tmp_path))
