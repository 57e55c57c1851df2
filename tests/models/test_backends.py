"""A loaded model's network is an ordinary `nn.Module`, beside the packed copy that decodes."""

import copy
import pickle

import pytest
import torch
from checkpoints import build_checkpoint
from numpy.testing import assert_allclose
from support import get_test_model, make_tiny_model

from attnviz import Forced, decode, load
from attnviz.models import loading
from attnviz.models.forward import run_teacher_forced
from attnviz.models.hooks import Hooks


@pytest.fixture(params=["luong", "transformer", "bart", "large bart"])
def model(request, tmp_path, monkeypatch):
    if "bart" in request.param:
        build_checkpoint("bart", tmp_path / "model")
    else:
        make_tiny_model(request.param, directory=tmp_path / "model")
    if "large" in request.param:
        monkeypatch.setattr(loading, "MAPPED_BYTES", 0)
    return load(tmp_path / "model", "cpu")


def compute_log_probs(model):
    return decode(model, "abc", Forced([5, 6, 7])).best.log_probs


def test_the_network_pickles_and_gives_the_decoded_probabilities_and_gradients(model):
    network = pickle.loads(pickle.dumps(model.network))
    hooks = Hooks(model.choose_score(None))
    logits = run_teacher_forced(
        network, [model.source.encode_ids("abc")], [5, 6, 7], model.constraints.start, hooks
    )
    log_probs = logits[0].log_softmax(-1)[range(3), [5, 6, 7]]
    assert_allclose(log_probs.detach(), compute_log_probs(model), atol=1e-4)
    log_probs.sum().backward()
    assert all(parameter.grad.any() for parameter in network.output.parameters())
    assert model.get_inference_network() is not model.network


def test_decoding_follows_hooks_and_updated_weights(model):
    expected = compute_log_probs(model)
    with model.network.output.register_forward_hook(lambda module, inputs, output: output * 0):
        assert len(set(compute_log_probs(model))) == 1
    assert model.get_inference_network() is not model.network
    with torch.no_grad():
        model.network.output.weight.mul_(2)
    assert abs(compute_log_probs(model) - expected).max() > 0.01


def test_a_checkpoints_tied_weights_stay_tied_when_the_network_is_converted():
    network = copy.deepcopy(get_test_model("t5").network).to(torch.float64)
    assert network.output.weight is network.encoder.embedding is network.decoder.embedding
