"""A request's result does not depend on the other requests in its batch."""

import weakref
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import FAMILIES, NETWORKS, assert_close_traces, get_test_model, make_tiny_model

from attnviz import (
    Beam,
    DropHeads,
    Focus,
    Forced,
    Greedy,
    HideSource,
    InputError,
    Sample,
    Sharpen,
    Window,
    decode,
    decode_batch,
)
from attnviz.decoding import batching
from attnviz.decoding.api import decode_plan
from attnviz.decoding.edits import EDITS, Edit
from attnviz.decoding.engine import DecodingBatch
from attnviz.decoding.plan import DecodingPlan
from attnviz.decoding.specs import STRATEGIES
from attnviz.decoding.strategy import Chooser
from attnviz.utils.gc import disable_gc

TEXTS = ["bad cafe face", "a b", "headache faded", "abc", "dead beef cabbage bag"]
small = st.integers(0, 3)
texts = st.lists(st.sampled_from(["a", "bad", "cafe", "faded"]), min_size=2, max_size=6)
strategies = (
    st.builds(Greedy, prefix=st.none() | st.just([7, 8]), no_repeat_ngram=small)
    | st.builds(
        Beam, st.integers(1, 10), min_length=small, repetition_penalty=st.sampled_from([1, 2])
    )
    | st.builds(Sample, top_k=st.none() | st.just(5), count=st.integers(1, 3), seed=small)
    | st.builds(Forced, st.lists(st.integers(5, 10), min_size=1, max_size=4))
)


@dataclass(frozen=True)
class Mirror(Edit):
    """Would move weight onto padding if it saw any."""

    def weights(self, weights, site):
        return weights.flip(-1) if site.kind == "cross" else weights

    def note(self, source):
        return "mirror"


@pytest.fixture(autouse=True)
def _register_mirror(monkeypatch):
    monkeypatch.setitem(EDITS, "mirror", Mirror)


@st.composite
def draw_plan(draw, model):
    score = draw(st.sampled_from(model.scores[-2:] or [None]))
    edits = [HideSource([0]), Sharpen(0.5), Focus(1, 1), DropHeads([(0, 0)]), Mirror()]
    if model.capabilities.self_attention:
        edits += [DropHeads([(0, 1)], "encoder"), DropHeads([(0, 1)], "decoder")]
    edits += [Window(1)] * (score == "local")
    return DecodingPlan.of(
        model,
        " ".join(draw(texts)),
        draw(st.lists(strategies, min_size=1, max_size=3)),
        score,
        draw(st.lists(st.sampled_from(edits), max_size=2)) if score else (),
        draw(st.integers(4, 9)),
    )


@pytest.mark.parametrize("name", [*NETWORKS, *FAMILIES, "gemma2"])
def test_a_batched_trace_equals_the_single_one(name):
    @settings(max_examples=12)
    @given(st.lists(draw_plan(get_test_model(name)), min_size=3, max_size=7))
    def compare_traces(plans):
        for plan, trace in zip(plans, batching.decode_plans_in_order(plans), strict=True):
            assert_close_traces(trace, decode_plan(plan))

    compare_traces()


def test_decode_batch_keeps_the_order_across_windows_and_shares_passes(monkeypatch):
    model, row_counts = make_tiny_model("transformer"), []
    model.network.output.register_forward_hook(lambda _, x, y: row_counts.append(len(y)))
    monkeypatch.setattr(batching, "SORT_WINDOW_SIZE", 3)
    traces = decode_batch(
        model, pd.Series(TEXTS, index=range(5, 0, -1)), Greedy(min_length=4), max_length=4
    )
    assert [trace.request.text for trace in traces] == TEXTS
    assert row_counts == [3] * 4 + [2] * 4
    assert decode_batch(model, []) == []


def test_a_trace_does_not_hold_its_batch_in_memory():
    trace = decode_batch(make_tiny_model("transformer"), TEXTS, "greedy")[0]
    for array in trace.encoder_attention, trace.encoder_states, trace.best.records[0].cross:
        assert array.base.size == array.size
        assert not array.flags.writeable


def test_a_batch_is_freed_without_a_garbage_collection():
    plan = DecodingPlan.of(
        make_tiny_model("transformer"), "abc", ["beam", Forced([5])], None, (), 4
    )
    with disable_gc():
        batch = DecodingBatch([plan, plan])
        while batch.step():
            pass
        references = weakref.ref(batch), weakref.ref(batch.runs[0])
        del batch
        assert [reference() for reference in references] == [None, None]


def test_a_brief_trace_has_the_same_output_and_alignment_but_no_states():
    model = make_tiny_model("transformer")
    plans = [DecodingPlan.of(model, text, ["beam"], None, (), None) for text in TEXTS]
    for plan, brief in zip(plans, batching.decode_plans_in_order(plans, True), strict=True):
        full = decode_plan(plan)
        assert brief.best.ids == full.best.ids
        assert_allclose(brief.best.alignment_weights(), full.best.alignment_weights(), atol=1e-5)
        assert (brief.encoder_attention, brief.best.decoder_states.size) == (None, 0)


@dataclass(frozen=True)
class FailingChooser(Chooser):
    def choose(self, search, start):
        yield [start]
        raise KeyError("strategy")


@dataclass(frozen=True)
class FailingEdit(Mirror):
    def weights(self, weights, site):
        if site.step:
            raise KeyError("edit")
        return weights


@pytest.mark.parametrize("name", ["transformer", "bahdanau"])
def test_an_error_or_a_stop_ends_only_its_own_run(monkeypatch, name):
    monkeypatch.setitem(STRATEGIES, "failing", FailingChooser)
    model, beam = make_tiny_model(name), Beam(min_length=5)
    requests = [
        (FailingChooser(), ()),
        (beam, ()),
        (beam, [FailingEdit()]),
        (Greedy(min_length=99), ()),
        (beam, ()),
    ]
    plans = [
        DecodingPlan.of(model, text, [strategy], None, edits, None)
        for text, (strategy, edits) in zip(TEXTS, requests, strict=True)
    ]
    batch = DecodingBatch(plans)
    batch.step()
    batch.runs[4].fail(TimeoutError("stop"))
    while batch.step():
        pass
    assert_close_traces(batch.runs[1].build_trace(), decode_plan(plans[1]))
    for index, error in ((0, KeyError), (2, KeyError), (3, InputError), (4, TimeoutError)):
        with pytest.raises(error):
            batch.runs[index].build_trace()


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ("one text", "list of strings, not str"),
        (pd.DataFrame({"en": ["abc"]}), "Pass one column"),
        (["abc", " "], r"texts\[1\]: The source text is blank"),
        (["abc", np.nan], r"texts\[1\]: The source text must be a string"),
    ],
)
def test_decode_batch_names_the_bad_text(texts, message):
    with pytest.raises(InputError, match=message):
        decode_batch(make_tiny_model("luong"), texts)


def test_greedy_and_beam_search_never_copy_a_whole_distribution(monkeypatch):
    model = get_test_model("t5")
    expected = decode(model, TEXTS[0], "greedy", "beam:width=4", max_length=6)
    monkeypatch.delattr("attnviz.decoding.prediction.Prediction.log_probs")
    assert_close_traces(decode(model, TEXTS[0], "greedy", "beam:width=4", max_length=6), expected)
