import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from support import NETWORKS, make_tiny_model

from attnviz import Forced, Greedy, InputError, decode
from attnviz.models.backends.packed import pack_in_place
from attnviz.models.hooks import Hooks


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def compute_in_numpy(name, w, s, h):
    if name == "dot":
        return softmax(s @ h.T)
    if name == "scaled":
        return softmax((s @ w["Q.weight"].T) @ (h @ w["K.weight"].T).T / np.sqrt(s.shape[1]))
    if name in ("concat", "additive"):
        joined = np.hstack([w["W_s.weight"], w["W_h.weight"]])
        v = w["v.weight"][0]
        return softmax(np.array([[v @ np.tanh(joined @ np.r_[a, b]) for b in h] for a in s]))
    general = softmax(s @ (w["W.weight"] / 4) @ h.T)
    if name == "general":
        return general
    gate = np.tanh(s @ w["U.weight"].T + w["U.bias"]) @ w["v.weight"].T + w["v.bias"]
    offset, window = np.arange(len(h)) - len(h) / (1 + np.exp(-gate)), 2
    weights = general * np.exp(-(offset**2) / (2 * (window / 2) ** 2)) * (abs(offset) <= window)
    return weights / weights.sum(axis=1, keepdims=True)


def score_weights(model, name):
    return {k: v.numpy() for k, v in model.network.attention[name].score.state_dict().items()}


@pytest.mark.parametrize("name", NETWORKS["luong"]["scores"])
def test_recorded_states_and_the_formula_give_the_recorded_attention(name):
    model = make_tiny_model("luong")
    trace = decode(model, "abcdefg", Forced("hgfe"), score=name)
    s, h = trace.best.decoder_states[-1], trace.encoder_states[-1]
    expected = compute_in_numpy(name, score_weights(model, name), s, h)
    assert_allclose(trace.best.attention()[0, 0], expected, atol=1e-6)


def test_bahdanaus_query_is_the_previous_state():
    model = make_tiny_model("bahdanau")
    trace = decode(model, "abcdefg", Forced("hgfe"))
    s, h = trace.best.decoder_states[-1], trace.encoder_states[-1]
    expected = compute_in_numpy("additive", score_weights(model, "additive"), s[:-1], h)
    assert_allclose(trace.best.attention()[0, 0, 1:], expected, atol=1e-6)


@pytest.mark.parametrize(("name", "moves"), [("bahdanau", False), ("luong", True)])
def test_the_token_fed_at_a_step_moves_only_luongs_attention_at_that_step(name, moves):
    model = make_tiny_model(name)
    a, b = (decode(model, "abcd", Forced(out)).best.attention()[0, 0] for out in ("abc", "ahc"))
    assert_allclose(a[:2], b[:2])
    assert (abs(a[2] - b[2]).max() > 1e-6) == moves


def test_every_score_function_sees_the_same_states():
    model = make_tiny_model("luong")
    a, b = (decode(model, "abcd", Forced("dcb"), score=s).best for s in ("dot", "concat"))
    assert_allclose(a.decoder_states, b.decoder_states)
    assert abs(a.attention() - b.attention()).max() > 1e-3


@torch.no_grad()
def test_each_decoder_layer_starts_from_both_directions_of_its_encoder_layer():
    network, lasts = make_tiny_model("luong").network, []
    for lstm in network.encoder:
        lstm.register_forward_hook(lambda _, __, output: lasts.append(output[1]))
    state = network.encode(torch.tensor([[4, 5, 3]]), None, Hooks("dot"))
    for started, (h, c) in zip(state.cells, lasts, strict=True):
        assert torch.equal(started[:, 0, 0], torch.stack([h[:, 0].flatten(), c[:, 0].flatten()]))


def test_a_reversed_source_is_read_last_token_first_but_recorded_in_order():
    model = make_tiny_model("plain")
    a, b = (decode(model, text, Greedy()).encoder_states for text in ("abcd", "hbcd"))
    assert_allclose(a[:, 1:], b[:, 1:], atol=1e-6)
    assert abs(a[:, 0] - b[:, 0]).max() > 0.01


def test_without_attention_there_is_a_vector_and_no_picture():
    trace = decode(make_tiny_model("plain"), "abcd", Greedy())
    assert trace.vector.shape == (4, 16)
    for call in (trace.best.attention, trace.best.alignment):
        with pytest.raises(InputError, match="no attention"):
            call()
    with pytest.raises(InputError, match="no attention"):
        decode(make_tiny_model("plain"), "abcd", score="dot")


@pytest.mark.parametrize(("bias", "share"), [(20, 1), (-20, 0)])
def test_the_copied_share_follows_the_gate(bias, share):
    model = make_tiny_model("copier")
    torch.nn.init.constant_(model.network.gate.bias, bias)
    assert_allclose(decode(model, "abca", Forced("ab")).best.copied, share, atol=1e-4)


def test_a_token_that_is_not_in_the_source_is_never_copied():
    best = decode(make_tiny_model("copier"), "abc", Forced("ah")).best
    assert 0 < best.copied[0] < 1
    assert best.copied[1] == 0


@pytest.mark.parametrize("name", ["luong", "bahdanau", "copier", "plain"])
def test_packed_cells_compute_what_torchs_own_do(name):
    plain, packed = make_tiny_model(name), make_tiny_model(name)
    pack_in_place(packed.network)
    actual, reference = (decode(m, "abcd", "beam:width=3,min_length=4") for m in (packed, plain))
    assert actual.best.ids == reference.best.ids
    assert_allclose(actual.best.decoder_states, reference.best.decoder_states, atol=1e-5)
