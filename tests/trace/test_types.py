import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import load_cached

from attnviz import Forced, Greedy, InputError, decode


@pytest.mark.parametrize(
    ("name", "layers", "heads", "hidden"),
    [("luong-en-es", 2, 0, 256), ("transformer-en-es", 3, 4, 192)],
)
def test_arrays_have_the_documented_shapes(name, layers, heads, hidden):
    trace = decode(load_cached(name), "The black cat sleeps.")
    best, source = trace.best, len(trace.source.tokens)
    target = len(best.tokens)
    assert trace.encoder_states.shape == (layers, source, hidden)
    assert best.decoder_states.shape == (layers, target, hidden)
    assert best.attention().dtype == best.decoder_states.dtype == best.log_probs.dtype == np.float32
    assert best.alignment().shape == (target, source)
    if heads:
        assert best.attention().shape == (layers, heads, target, source)
        assert trace.encoder_attention.shape == (layers, heads, source, source)
        assert not np.triu(best.attention("decoder"), 1).any()
        assert_allclose(best.attention("decoder").sum(axis=-1), 1, atol=1e-5)
    else:
        assert best.attention().shape == (1, 1, target, source)
        assert trace.encoder_attention is None
        with pytest.raises(InputError, match="no decoder self-attention"):
            best.attention("decoder")


def test_row_t_is_the_attention_that_produced_token_t(translator):
    best = decode(translator, "Tom has a cat at home.", Forced("Tom tiene un gato en casa.")).best
    peaks = best.alignment(words=True).idxmax(axis=1)
    assert peaks[["Tom", "tiene", "gato"]].tolist() == ["Tom", "has", "cat"]


def test_spaced_punctuation_is_a_word_of_its_own(translator):
    words = decode(translator, "Yes , 12 .", Forced("Sí , 12 .")).best.alignment(words=True)
    assert (list(words.columns), list(words.index)) == (
        ["Yes", ",", "12", "."],
        ["Sí", ",", "12", "."],
    )


def test_greedy_takes_each_steps_first_candidate(translator):
    best = decode(translator, "I am tired.", Greedy()).best
    assert [record.candidates[0].id for record in best.records] == best.ids
    assert_allclose([record.log_probs[0] for record in best.records], best.log_probs)


def test_a_trace_is_immutable(translator):
    with pytest.raises(ValueError, match="read-only"):
        decode(translator, "Hi.").encoder_states[0] = 0
