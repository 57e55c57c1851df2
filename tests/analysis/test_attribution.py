"""Attribution against Captum, and rollout against products of whole matrices."""

from functools import reduce

import numpy as np
import pytest
import torch
from captum.attr import FeatureAblation, InputXGradient, IntegratedGradients
from numpy.testing import assert_allclose
from support import FAMILIES, NETWORKS, get_test_model, load_cached

from attnviz import (
    DropHeads,
    Focus,
    Forced,
    HideSource,
    InputError,
    Sharpen,
    compute_attribution,
    decode,
    occlude,
)
from attnviz.analysis import gradients, integration
from attnviz.analysis.rollout import compute_rollout
from attnviz.decoding.edits import EditHooks
from attnviz.models.forward import encode_sources, run_teacher_forced

all_models = pytest.mark.parametrize("name", [*NETWORKS, *FAMILIES])


class EmbeddingHooks(EditHooks):
    def __init__(self, model, replacement=None, edits=()):
        super().__init__(model.choose_score(None), edits)
        self.replacement = replacement

    def on_embeddings(self, side, embeddings):
        if side == "encoder" and self.replacement is None:
            self.replacement = embeddings.detach()
        return self.replacement if side == "encoder" else embeddings


def embed_source(model, ids):
    hooks = EmbeddingHooks(model)
    encode_sources(model.network, [ids], hooks)
    return hooks.replacement


def compute_log_probs(model, sources, output, embeddings=None, edits=()):
    hooks, start = EmbeddingHooks(model, embeddings, edits), model.constraints.start
    logits = run_teacher_forced(model.network, sources, output, start, hooks)
    return logits.log_softmax(dim=-1)[:, range(len(output)), output]


def run_captum(method, model, trace, edits=(), **options):
    """[target, source]"""
    source, output = trace.source.ids, trace.best.ids
    explainer = method(lambda x: compute_log_probs(model, [source] * len(x), output, x, edits))
    inputs = embed_source(model, source).requires_grad_()
    rows = [explainer.attribute(inputs, target=step, **options) for step in range(len(output))]
    return torch.cat(rows).sum(dim=-1).detach().numpy()


def decode_example(name, edits=()):
    model = get_test_model(name)
    text, output = ("badc", "fac") if name in NETWORKS else ("the council said", "a to")
    return model, decode(model, text, Forced(output), edits=edits)


def assert_close_values(actual, expected):
    assert np.abs(expected).max() > 1e-4
    assert_allclose(actual, expected, atol=2e-3 * np.abs(expected).max())


@all_models
def test_input_x_gradient_equals_captums(name):
    model, trace = decode_example(name)
    with torch.inference_mode(), torch.autocast("cpu"):  # the caller's modes do not matter
        values = compute_attribution(model, trace, "input_x_gradient").values
    assert_close_values(values, run_captum(InputXGradient, model, trace))
    assert all(parameter.grad is None for parameter in model.network.parameters())


@pytest.mark.parametrize("name", [*NETWORKS, "t5", "bart"])
@pytest.mark.parametrize("baseline", ["zeros", "padding"])
def test_integrated_gradients_equal_captums(name, baseline, monkeypatch):
    monkeypatch.setattr(gradients, "BATCH_TOKENS", 40)  # several batches
    model, trace = decode_example(name)
    result = compute_attribution(model, trace, baseline=baseline, step_count=7)
    assert (result.baseline_ids is None, result.step_count) == (baseline == "zeros", 7)
    baselines = result.baseline_ids and embed_source(model, result.baseline_ids)
    expected = run_captum(IntegratedGradients, model, trace, baselines=baselines, n_steps=7)
    assert_close_values(result.values, expected)


@pytest.mark.parametrize("name", ["bahdanau", "transformer"])
def test_gradients_follow_the_traces_edits(name):
    edits = [HideSource([0]), Focus(1, 2), Sharpen(0.5)]
    edits += [DropHeads([(0, 1)])] * (name == "transformer")
    model, trace = decode_example(name, edits)
    values = compute_attribution(model, trace, "input_x_gradient").values
    assert_close_values(values, run_captum(InputXGradient, model, trace, edits))


@pytest.mark.parametrize("name", ["luong", "transformer", "t5"])
def test_occlusion_equals_captums_ablation_of_each_token(name):
    model, trace = decode_example(name)
    source, output = torch.tensor(trace.source.ids), trace.best.ids
    explainer = FeatureAblation(
        lambda mask: compute_log_probs(model, [source[mask[0] > 0].tolist()], output)
    )
    expected = explainer.attribute(torch.ones(1, len(source))).numpy()
    assert_close_values(compute_attribution(model, trace, "occlusion").values, expected)


def assert_is_complete(model, trace):
    result = compute_attribution(model, trace)
    ids = result.baseline_ids or trace.source.ids
    embeddings = None if result.baseline_ids else 0 * embed_source(model, ids)
    baseline = compute_log_probs(model, [ids], trace.best.ids, embeddings)[0].detach().numpy()
    changes = trace.best.log_probs - baseline
    assert_allclose(result.log_prob_changes, changes, atol=2e-3)
    assert (abs(result.values.sum(axis=1) - changes) <= 0.051 * abs(changes).clip(0.1)).all()
    return result


@all_models
def test_integrated_gradients_sum_to_the_change_in_log_probability(name):
    assert_is_complete(*decode_example(name))


def test_a_translators_sums_are_complete_and_its_gradients_do_not_vanish(translator):
    trace = decode(translator, "The red apple is good.")
    assert assert_is_complete(translator, trace).baseline_ids is None
    forced = decode(translator, "The red apple is good.", Forced("El perro"))
    assert abs(compute_attribution(translator, forced, "input_x_gradient").values).max() > 0.5


@pytest.mark.exhaustive
def test_t5_small_starts_from_padding_and_is_complete():
    model = load_cached("google-t5/t5-small")
    trace = decode(model, "translate English to German: The red apple is good.", "greedy")
    result = assert_is_complete(model, trace)
    assert result.baseline_ids == [*trace.source.ids[:5], *[0] * 6, 1]
    assert result.to_frame("words").loc["Apfel"].idxmax() == "apple"


def test_sums_that_stay_incomplete_are_reported(monkeypatch):
    monkeypatch.setattr(integration, "TOLERANCE", 0)
    monkeypatch.setattr(integration, "MAX_STEP_COUNT", 32)
    with pytest.warns(RuntimeWarning, match="After 32 steps"):
        compute_attribution(*decode_example("luong"))


def test_refinement_stops_at_a_jump():
    class StepFunction:
        def compute_log_probs(self, alphas):
            return np.float32([[alpha + (alpha > 0.3)] for alpha in alphas])

        def compute_gradients(self, alphas, progress):
            return np.ones((len(alphas), 1, 1), np.float32)

    values, step_count = integration.integrate_adaptively(StepFunction(), float)
    assert values.item() == pytest.approx(1)  # the slope's part of the change of 2
    assert step_count < 200


def multiply_layers(matrices):
    return reduce(lambda x, weights: (np.eye(len(x)) + weights) @ x / 2, matrices[1:], matrices[0])


def normalize_rows(values):
    return values / values.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("name", ["transformer", "t5"])
def test_rollout_equals_the_product_over_all_positions(name):
    model, trace = decode_example(name)
    encoder, decoder, cross = (trace.attention(k).mean(1) for k in ("encoder", "decoder", "cross"))
    target_count, source_count = cross.shape[1:]
    size, source, target = (
        source_count + target_count,
        slice(source_count),
        slice(source_count, None),
    )
    blocks = [(source, source, weights) for weights in encoder]
    for self_weights, cross_weights in zip(decoder, cross, strict=True):
        blocks += [(target, target, self_weights), (target, source, cross_weights)]
    matrices = [np.eye(size)]
    for rows, columns, weights in blocks:
        matrices.append(np.eye(size))
        matrices[-1][rows], matrices[-1][rows, columns] = 0, weights
    expected = normalize_rows(multiply_layers(matrices)[target, source])
    assert_close_values(compute_attribution(model, trace, "attention_rollout").values, expected)


def test_a_decoder_only_rollout_equals_that_of_the_whole_sequence():
    weights = np.tril(np.random.default_rng(0).random((3, 2, 7, 7), np.float32))
    weights /= weights.sum(axis=-1, keepdims=True)
    decoder = np.pad(weights[..., 3:, 4:], [(0, 0)] * 3 + [(0, 1)])  # the prompt has 4 tokens
    actual = compute_rollout(weights[..., :4, :4], decoder, weights[..., 3:, :4], True)
    expected = multiply_layers([np.eye(7), *weights.mean(axis=1)])[3:, :4]
    assert_close_values(actual, normalize_rows(expected))


def test_words_sum_their_tokens_and_peaks_are_compared_with_attention(translator):
    trace = decode(translator, "Beekeepers sleep.", "greedy", Forced("Los apicultores duermen."))
    hypothesis = trace.results[1].best
    result = compute_attribution(translator, trace, "input_x_gradient", hypothesis)
    words, attention = result.to_frame("words"), occlude(translator, trace, hypothesis).attention
    assert words.index.tolist() == ["Los", "apicultores", "duermen."]
    assert words.to_numpy().sum() == pytest.approx(result.values[:-1, :-1].sum(), abs=1e-4)
    is_shared = (words.idxmax(axis=1) == attention.idxmax(axis=1)) & (words.max(axis=1) > 0)
    assert result.peak_agreement == pytest.approx(is_shared.mean())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "lime"}, "Unknown method 'lime'.*input_x_gradient"),
        ({"method": "attention_rollout"}, "luong does not support 'attention_rollout'"),
        ({"step_count": 0}, "step_count must be a whole number from 1"),
        ({"baseline": "mean"}, "baseline must be"),
        ({"method": "occlusion", "step_count": 8}, "apply to integrated_gradients"),
    ],
)
def test_bad_arguments_name_the_cause(options, message):
    with pytest.raises(InputError, match=message):
        compute_attribution(*decode_example("luong"), **options)
