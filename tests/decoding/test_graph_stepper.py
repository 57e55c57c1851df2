"""The fixed-shape step, uncaptured on the CPU. tests/test_cuda.py captures it."""

import gc
import weakref

import pytest
from support import assert_close_traces, get_test_model, make_tiny_model

from attnviz import decode, stream
from attnviz.decoding import graph_stepper

STRATEGY_SETS = [["greedy"], ["beam:width=3"], ["greedy", "beam:width=4", "sample:count=2"]]


@pytest.mark.parametrize("name", ["transformer", "t5", "bart", "marian"])
def test_the_fixed_shape_step_equals_the_eager_one(monkeypatch, name):
    model = get_test_model(name)
    requests = [(text, *specs) for specs in STRATEGY_SETS for text in ("bad cafe face", "a b")]
    expected = [decode(model, *request, max_length=9) for request in requests]
    monkeypatch.setattr(graph_stepper, "uses_graphs", lambda device: True)
    for request, trace in zip(requests, expected, strict=True):
        assert_close_traces(decode(model, *request, max_length=9), trace)
    idle_steppers = graph_stepper._idle_steppers[model.get_inference_network()]
    assert [stepper.key.row_count for stepper in idle_steppers] == [1, 4, 8]


def test_interleaved_streams_do_not_share_buffers_and_the_network_is_freed(monkeypatch):
    model, texts = make_tiny_model("transformer"), ("bad cafe", "headache")
    expected = [decode(model, text, "beam:min_length=12") for text in texts]
    monkeypatch.setattr(graph_stepper, "uses_graphs", lambda device: True)
    *_, last = zip(*(stream(model, text, "beam:min_length=12") for text in texts), strict=True)
    for pair in zip(last, expected, strict=True):
        assert_close_traces(*pair)
    network = weakref.ref(model.network)
    del model
    gc.collect()
    assert network() is None
