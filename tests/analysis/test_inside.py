from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import ATTENDING, FAMILIES, get_test_model, load_cached, make_tiny_model

from attnviz import Focus, Forced, Greedy, InputError, Inside, Sample, Sharpen, decode

TEXT, HELD = "bad cafe", Forced([7, 8, 9, 7])


@pytest.mark.parametrize("name", [*ATTENDING, *FAMILIES])
def test_the_numbers_of_every_cell_give_its_recorded_weight(name):
    model = get_test_model(name)
    for score in model.scores:
        trace = decode(model, TEXT, HELD, score=score)
        inside = Inside(model, trace)
        kinds = ["cross"] if trace.encoder_attention is None else ["cross", "encoder", "decoder"]
        for kind in kinds:
            weights = trace.attention(kind)
            layer, head, _, columns = (size - 1 for size in weights.shape)
            cells = [inside.cell(2, column, kind, layer, head) for column in range(columns + 1)]
            exponentials = np.exp([cell.score - cell.scores.max() for cell in cells])
            assert_allclose(exponentials / exponentials.sum(), weights[layer, head, 2], atol=1e-3)
            assert len(cells[0].terms) == len(cells[0].query) > 1
            if score not in ("concat", "additive"):
                assert_allclose(cells[1].terms, cells[1].query * cells[1].key, atol=1e-5)


def test_a_recurrent_models_context_is_the_weighted_encoder_states():
    model = get_test_model("luong")
    trace = decode(model, TEXT, HELD, edits=[Sharpen(0.2)])
    cell, weights = Inside(model, trace).cell(1, 0), trace.best.attention()[0, 0, 1]
    assert_allclose(cell.context, weights @ trace.encoder_states[-1], atol=1e-5)
    assert not np.allclose(cell.softmax, cell.weights, atol=1e-4)


@pytest.mark.parametrize("name", ["transformer", *FAMILIES])
def test_the_last_layers_lens_is_the_models_own_distribution(name):
    model = get_test_model(name)
    trace = decode(model, TEXT, HELD, edits=[Focus(1, 0)])
    lens = Inside(model, trace).logit_lens()
    assert_allclose(lens.log_probs[-1], trace.best.log_probs, atol=1e-4)
    assert [p.id for p in lens.best[-1]] == [r.candidates[0].id for r in trace.best.records]
    assert not np.allclose(lens.log_probs[0], lens.log_probs[-1])


def test_an_early_layers_lens_is_the_model_cut_off_at_that_layer():
    model, short = make_tiny_model("transformer"), make_tiny_model("transformer")
    del short.network.decoder.layers[1:]
    short.network.decoder.shape = replace(short.network.decoder.shape, layers=1)
    lens = Inside(model, decode(model, TEXT, HELD)).logit_lens()
    assert_allclose(lens.log_probs[0], decode(short, TEXT, HELD).best.log_probs, atol=1e-5)


def test_positions_are_sinusoids_or_a_bias_that_depends_on_distance_alone():
    model, t5 = get_test_model("transformer"), get_test_model("t5")
    rows = Inside(model, decode(model, TEXT, HELD)).positions()
    assert_allclose(rows[:, 0], np.sin(np.arange(len(rows))), atol=1e-5)
    bias = Inside(t5, decode(t5, TEXT, HELD)).positions()
    assert_allclose(bias[:, :-1, :-1], bias[:, 1:, 1:])
    assert bias.std() > 0


@pytest.mark.parametrize("name", ["luong", "bahdanau", "copier", "plain"])
def test_recomputed_gates_reproduce_the_recorded_states(name):
    model, read = make_tiny_model(name), []
    model.network.encoder[-1].register_forward_hook(lambda _, __, made: read.append(made[0][0]))
    trace = decode(model, TEXT, HELD)
    inside = Inside(model, trace)
    halves = inside.gates("encoder", len(trace.encoder_states) - 1)
    assert len(halves) == 1 + model.network.config.bidirectional
    outputs = np.concatenate([half["output"] for half in halves.values()], axis=1)
    assert_allclose(inside.gates()["forward"]["output"], trace.best.decoder_states[0], atol=1e-5)
    in_order = read[0].flip(0) if model.network.config.reverse_source else read[0]
    assert_allclose(outputs, in_order, atol=1e-5)


def test_the_distribution_shown_is_the_one_that_was_drawn_from(translator):
    sample = Sample(1.4, top_k=20, top_p=0.9, min_p=0.01, repetition_penalty=1.3, seed=3)
    trace = decode(translator, "Where did you put my old shoes?", sample)
    inside = Inside(translator, trace)
    for step, choice in enumerate(trace.best.choices):
        after, token = inside.distribution(step, sample), choice.piece.id
        assert after[token] == pytest.approx(choice.draw.chance, abs=1e-4)
        assert np.count_nonzero(after) == choice.draw.kept
        assert np.log(inside.distribution(step)[token]) == pytest.approx(
            trace.best.log_probs[step], abs=1e-3
        )


@pytest.mark.parametrize(
    ("name", "call", "message"),
    [
        ("luong", lambda inside: inside.logit_lens(), "not a Transformer"),
        ("transformer", lambda inside: inside.gates(), "not recurrent"),
        ("luong", lambda inside: inside.gates("decoder", 2), "from 0 to 1"),
        ("luong", lambda inside: inside.cell(4, 0), "row must be"),
        ("plain", lambda inside: inside.cell(0, 0), "no attention"),
    ],
)
def test_a_missing_capability_raises_a_named_error(name, call, message):
    with pytest.raises(InputError, match=message):
        call(Inside(get_test_model(name), decode(get_test_model(name), TEXT, HELD)))


def test_another_models_trace_is_rejected():
    with pytest.raises(InputError, match="luong-en-es"):
        Inside(
            load_cached("transformer-en-es"), decode(load_cached("luong-en-es"), "Hi.", Greedy())
        )
