"""A valid request gives a valid trace, which survives a link and a file. A bad link is refused."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_same_trace, load_cached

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
    load_trace,
)
from attnviz.decoding.plan import DecodingPlan
from attnviz.models.catalog import BUNDLED
from attnviz.plotting.trace_payload import serialize_overview
from attnviz.server.form import apply_defaults
from attnviz.server.links import from_link, to_link

small = st.integers(0, 3)
words = st.sampled_from(["cat", "1+2", "%20", "&a=b", '"x"', "a,b=c", "</s>", "東京", " + ", "\\"])
texts = st.lists(words | st.text(max_size=4), max_size=4).map(" ".join)
outputs = st.sampled_from(["1+2", "%20", "&a=b", '"x"', "a,b=c", "\\", "a + b"]) | st.lists(
    st.integers(4, 12), min_size=1, max_size=4
)
rules = {"no_repeat_ngram": small, "repetition_penalty": st.floats(0.1, 10)}
any_strategy = (
    st.builds(Greedy, prefix=st.none() | outputs, **rules)
    | st.builds(Beam, st.integers(1, 5), st.floats(-10, 10), min_length=small, **rules)
    | st.builds(
        Sample, st.floats(0.001, 100), top_p=st.floats(0.001, 1), min_p=st.floats(0, 1), **rules
    )
    | st.builds(Forced, outputs)
)
kinds = st.sampled_from(["cross", "encoder", "decoder"])
any_edit = (
    st.builds(HideSource, st.lists(st.integers(0, 1), max_size=2))
    | st.builds(Sharpen, st.floats(0, 100))
    | st.builds(Focus, small, st.just(2))
    | st.builds(DropHeads, st.lists(st.tuples(small, small), max_size=2), kinds)
    | st.builds(Window, st.integers(1, 3))
)


@st.composite
def valid_requests(draw):
    """Every one must decode."""
    model = load_cached(draw(st.sampled_from(BUNDLED)))
    score = draw(st.sampled_from(model.scores or [None]))
    text = draw(st.tuples(words, texts).map(" ".join)).strip()
    while not 2 < len(model.source.encode_ids(text)) <= model.config.max_source:
        text = f"{text}a1" if len(model.source.encode_ids(text)) <= 2 else text[:-1]
    edits = draw(st.lists(any_edit, max_size=2)) if score else []
    layers, heads = model.network.count_heads("cross")

    def is_applicable(edit):
        if isinstance(edit, DropHeads):
            has_kind = model.network.count_heads(edit.kind)[0] > 0
            return has_kind and all(a < layers and b < heads for a, b in edit.heads)
        return edit.supports_score(score)

    return model, text, score, list(filter(is_applicable, edits))


@settings(max_examples=150)
@given(valid_requests(), st.lists(any_strategy, max_size=3), st.sampled_from([".json", ".npz"]))
def test_any_valid_request(tmp_path_factory, request, strategies, suffix):
    model, text, score, edits = request
    trace = decode(model, text, *strategies, score=score, edits=edits, max_length=9)
    for h in (h for result in trace.results for h in result.hypotheses):
        assert np.isfinite([h.score, *h.log_probs]).all()
        if model.scores:
            sums = h.attention().sum(axis=-1)
            assert h.attention().shape[2:] == (len(h.ids), len(trace.source.ids))
            assert np.allclose(sums[sums > 0], 1, atol=1e-4)
            assert sums.all() or any(isinstance(edit, DropHeads) for edit in edits)
            assert np.isfinite(h.alignment(words=True).to_numpy()).all()
    assert serialize_overview(trace, {}, {})["path"]["text"] == trace.best.text

    path = tmp_path_factory.getbasetemp() / f"any{suffix}"
    trace.save(path)
    assert_same_trace(load_trace(path), trace)
    linked = apply_defaults(from_link(to_link(trace.request, model), ""), model).to_request(model)
    assert DecodingPlan.from_request(model, linked).request == trace.request


LINK_VALUES = {
    "text": {"The+cat.": "The cat.", "1%2B1": "1+1", "%E6%9D%B1": "東"},
    "strategy": {"greedy": ("greedy",), "BEAM:width%3D2": ("beam:width=2",)},
    "edit": {"sharpen:temperature=2": ("sharpen:temperature=2.0",)},
    "score": {"dot": "dot", "local": "local"},
    "max_length": {"1": 1, "512": 512},
}
REQUEST_FIELDS = {"strategy": "strategies", "edit": "edits"}
valid_parameters = st.fixed_dictionaries(
    {}, optional={key: st.sampled_from(list(values)) for key, values in LINK_VALUES.items()}
)
bad_values = words | st.sampled_from(["beam:width=", "hide:positions=[", "²", "1e999", "%ff"])


def plan_link(query):
    model = load_cached("luong-en-es")
    form = apply_defaults(replace(from_link(query, ""), model=model.name), model)
    return DecodingPlan.from_request(model, form.to_request(model))


@given(valid_parameters)
def test_a_valid_link_gives_its_values_and_the_models_defaults(parameters):
    expected = {REQUEST_FIELDS.get(k, k): LINK_VALUES[k][v] for k, v in parameters.items()}
    query = "&".join(map("=".join, parameters.items()))
    assert plan_link(query).request == replace(plan_link("").request, **expected)


@settings(max_examples=200)
@given(valid_parameters, st.sampled_from(["edit", "score", "max_length", "v"]), bad_values)
def test_one_bad_value_in_a_link_is_refused(parameters, key, value):
    query = "&".join(map("=".join, (parameters | {key: value.replace("&", "%26")}).items()))
    with pytest.raises(InputError):
        plan_link(query)
